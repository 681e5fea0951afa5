#include "loader/convert/rotary.hpp"

#include <algorithm>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Starts of the GGUF architectures that llama.cpp rotates split-half (llama_model_rope_type). Reordering
// their rows as if interleaved would scramble them.
constexpr std::string_view split_half_in_gguf[] = {
    "qwen",      "gemma",         "phi",         "falcon",       "gpt-oss",      "gptneox",  "grok",
    "dbrx",      "stablelm",      "olmo2",       "olmoe",        "plamo",        "bitnet",   "exaone",
    "openelm",   "starcoder2",    "orion",       "lfm2",         "hunyuan",      "minicpm3", "nemotron",
    "glm4moe",   "codeshell",     "dream",       "dots1",        "apertus",      "seed_oss", "minimax-m2",
    "llada-moe", "grovemoe",      "bailingmoe2", "smallthinker", "afmoe",        "mimo2",    "step35",
    "jais2",     "nomic-bert",    "eurobert",    "modern-bert",  "jina-bert-v3", "cogvlm",   "rnd1",
    "paddleocr", "pangu-embedded"};

}  // namespace

uint64_t Reordering::source_of(uint64_t row) const {
  const uint64_t slot = row % head_rows, half = rotary_rows / 2;
  if (slot >= rotary_rows) return row;
  return row - slot + (to_split_half ? slot % half * 2 + slot / half : slot % 2 * half + slot / 2);
}

Result<RotaryOrder> RotaryOrder::choose(const Checkpoint& checkpoint, Rope rope) {
  RotaryOrder order;
  order.heads_ = checkpoint.heads;
  order.split_half_ = rope == Rope::source ? checkpoint.reordered_to_split_half : rope == Rope::split_half;
  order.moves_ = order.split_half_ != checkpoint.reordered_to_split_half;
  if (!order.moves_) return order;

  if (std::any_of(std::begin(split_half_in_gguf), std::end(split_half_in_gguf),
                  [&](std::string_view start) { return checkpoint.architecture.starts_with(start); })) {
    return fail(Errc::invalid,
                "the rows of architecture {} are split-half already, under flags 0; drop --rope",
                quote(checkpoint.architecture));
  }
  const auto& [queries, keys, rows, rotary_rows] = checkpoint.heads;
  if (queries == 0 || rotary_rows == 0 || rotary_rows > rows || rotary_rows % 2 != 0) {
    return fail(Errc::invalid,
                "--rope needs the head geometry from config.json or the GGUF metadata, but it is "
                "missing or impossible: {} heads of {} rows, {} of them rotary; supply it or drop --rope",
                queries, rows, rotary_rows);
  }
  return order;
}

Result<Reordering> RotaryOrder::for_tensor(const fttw::Entry& entry) const {
  const std::string_view name = fttw::name_of(entry);
  const bool is_query = name.find("attn_q") != name.npos, is_key = name.find("attn_k") != name.npos;
  const fttw::Role role = fttw::role_for_name(name);
  // Fused projections have a role of their own, to which the header's flags do not apply.
  if (!moves_ || (!is_query && !is_key) || name.find("attn_qkv") != name.npos) return Reordering{};

  const uint64_t heads = is_query ? heads_.queries : heads_.keys;
  const auto rows = checked_mul(heads, heads_.rows);
  const uint64_t length = fttw::inputs_of(entry);
  const bool fits =
      fttw::is_vector(entry)
          ? length <= max_reordered_vector && (length == rows || length == heads_.rows)
          : entry.n_dims == 2 && role == fttw::Role::attention && fttw::outputs_of(entry) == rows;
  if (!fits) {
    return fail(Errc::invalid,
                "cannot reorder {}: its shape {} is not that of {} heads of {} rows; drop --rope",
                quote(name), fttw::dims_to_string(fttw::dims_of(entry)), heads, heads_.rows);
  }
  return Reordering{heads_.rows, heads_.rotary_rows, split_half_};
}

}  // namespace fttt::convert
