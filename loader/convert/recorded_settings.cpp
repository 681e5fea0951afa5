#include "loader/convert/recorded_settings.hpp"

#include <algorithm>

#include "loader/convert/gguf_metadata.hpp"
#include "loader/convert/gguf_roles.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

constexpr std::string_view recorded_token_keys =
    "tokenizer.ggml.bos_token_id tokenizer.ggml.eos_token_id tokenizer.ggml.eot_token_id "
    "tokenizer.ggml.eom_token_id";

// Spells out what llama.cpp takes an absent key to mean, so that a GGUF gives the same keys as its folder.
void add_gguf_defaults(SettingsWriter& out, const Checkpoint& checkpoint) {
  constexpr uint64_t rotary_base = 10'000;
  const auto count = [&](std::string_view key, uint64_t value) {
    if (out.find(key) == nullptr) out.count(key, value);
  };
  if (const fttw::Setting* queries = out.find("attention.head_count");
      queries != nullptr && out.find("attention.head_count_kv") == nullptr && !queries->is_text())
    out.numbers("attention.head_count_kv", queries->numbers);
  const Heads& heads = checkpoint.heads;
  count("attention.key_length", heads.rows);
  count("attention.value_length", heads.rows);
  count("rope.dimension_count", heads.rotary_rows);
  count("rope.freq_base", rotary_base);
  const auto embedding = std::ranges::find(checkpoint.tensors, "token_embd.weight", &SourceTensor::name);
  if (embedding != checkpoint.tensors.end() && embedding->dims.size() == 2)
    count("vocab_size", embedding->dims[1]);
  if (out.find("hidden_activation") == nullptr) out.text("hidden_activation", "silu");

  if (const fttw::Setting* older = out.find("rope.scale_linear");
      older != nullptr && out.find("rope.scaling.factor") == nullptr && !older->is_text()) {
    out.numbers("rope.scaling.factor", older->numbers);
    out.erase("rope.scale_linear");
  }
  if (const fttw::Setting* factor = out.find("rope.scaling.factor");
      factor != nullptr && out.find("rope.scaling.type") == nullptr)
    out.text("rope.scaling.type", factor->numbers == std::vector{0.0} ? "none" : "linear");
}

}  // namespace

SettingsWriter::SettingsWriter(fttw::Settings& settings, std::string architecture)
    : settings_{settings}, architecture_{std::move(architecture)} {
  add({"general.architecture", {}, architecture_});
}

void SettingsWriter::add(fttw::Setting setting) {
  if (setting.numbers.size() > limits::setting_numbers || setting.text.size() > limits::setting_text_bytes) {
    setting.numbers.clear();
    setting.text = value_too_large;
  }
  for (std::string* text : {&setting.key, &setting.text}) {
    if (text->find('\0') != std::string::npos) *text = printable(*text);
  }
  settings_.set(std::move(setting));
}

void SettingsWriter::count(std::string_view key, uint64_t value) {
  if (value != 0) numbers(key, {static_cast<double>(value)});
}

void record_gguf_settings(Checkpoint& checkpoint, const GgufMetadata& metadata) {
  if (checkpoint.architecture.empty()) return;
  SettingsWriter out{checkpoint.recorded, checkpoint.architecture};
  const std::string own = metadata.key_of("");
  for (fttw::Setting& setting : metadata.settings()) {
    if (setting.key.starts_with(own) || is_listed(setting.key, recorded_token_keys))
      out.add(std::move(setting));
  }
  if (is_known_in_full(checkpoint.architecture)) add_gguf_defaults(out, checkpoint);
}

}  // namespace fttt::convert
