#include "loader/convert/rotary.hpp"

#include <algorithm>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Source: llama_model_rope_type() in llama.cpp. These turn neighbouring rows, starting at a head's first. Not
// here are DeepSeek 2 and its kin, which turn a head's last rows, and StarCoder, which turns none.
constexpr std::string_view interleaved_in_gguf =
    "llama llama4 llama-embed llada deci baichuan internlm2 minicpm xverse command-r cohere2 cohere2moe olmo "
    "arctic deepseek chatglm glm4 granite granitemoe granitehybrid chameleon bailingmoe neo-bert smollm3 "
    "arcee "
    "ernie4_5 ernie4_5-moe mistral3 eagle3 maincoder";

// Only the message depends on these starts of names.
constexpr std::string_view best_known_split_half[] = {"qwen", "gemma", "phi", "gpt-oss"};

Result<void> check_interleaved(const Checkpoint& checkpoint) {
  const std::string& architecture = checkpoint.architecture;
  // Positions of several axes, as for images, are always applied split-half.
  if (checkpoint.has_rotary_sections || std::ranges::any_of(best_known_split_half, [&](auto start) {
        return architecture.starts_with(start);
      })) {
    return fail(Errc::invalid, "the rows of this {} model are split-half already, under flags 0; drop --rope",
                quote(architecture));
  }
  if (is_listed(architecture, interleaved_in_gguf)) return {};
  return fail(Errc::invalid,
              "the heads of architecture {} are not known to start with interleaved rotary rows: they may be "
              "split-half already, or not rotary at all; drop --rope",
              quote(architecture));
}

bool may_hold_queries_or_keys(std::string_view name) {
  const auto has = [name](auto... parts) { return ((name.find(parts) != name.npos) || ...); };
  return has("attn_q", "attn_k", "attn.q", "attn.k", "qkv", "q_proj", "k_proj", ".wq", ".wk", "query");
}

}  // namespace

uint64_t Reordering::source_of(uint64_t row) const {
  const uint64_t slot = row % head_rows, half = rotary_rows / 2;
  if (slot >= rotary_rows) return row;
  return row - slot + (to_split_half ? slot % half * 2 + slot / half : slot % 2 * half + slot / 2);
}

Result<RotaryOrder> RotaryOrder::choose(const Checkpoint& checkpoint, Rope rope) {
  RotaryOrder order;
  order.checkpoint_ = &checkpoint;
  order.split_half_ = rope == Rope::source ? checkpoint.reordered_to_split_half : rope == Rope::split_half;
  order.moves_ = order.split_half_ != checkpoint.reordered_to_split_half;
  if (!order.moves_) return order;

  FT_TRY(check_interleaved(checkpoint));
  const auto& [queries, keys, rows, rotary_rows] = checkpoint.heads;
  if ((queries == 0 && checkpoint.layer_heads.empty()) || rotary_rows == 0 || rotary_rows > rows ||
      rotary_rows % 2 != 0) {
    return fail(Errc::invalid,
                "--rope needs the head geometry from config.json or the GGUF metadata, but it is "
                "missing or impossible: {} heads of {} rows, {} of them rotary; supply it or drop --rope",
                queries, rows, rotary_rows);
  }
  return order;
}

Heads RotaryOrder::heads_of(const GgufName& name) const {
  const std::vector<Heads>& layers = checkpoint_->layer_heads;
  if (layers.empty()) return checkpoint_->heads;
  // A prediction block that is converted alone has lost its number, which was the last.
  const uint64_t layer = name.layer.value_or(checkpoint_->block_count - 1);
  return layer < layers.size() ? layers[layer] : Heads{};
}

Result<Reordering> RotaryOrder::for_tensor(const fttw::Entry& entry) const {
  const std::string_view name = fttw::name_of(entry);
  if (!moves_ || !may_hold_queries_or_keys(name)) return Reordering{};
  const uint64_t length = fttw::inputs_of(entry);
  if (fttw::is_vector(entry) && length == 1) return Reordering{};  // One scale for a whole matrix.

  // The flags speak for the whole file, but the format defines them only for these.
  const GgufName parsed = GgufName::parse(name);
  if (!is_listed(parsed.module, "attn_q attn_k attn_q_norm attn_k_norm") ||
      (!parsed.stack.empty() && parsed.stack != "mtp.")) {
    return fail(
        Errc::invalid,
        "cannot reorder {}: only the language model's own attn_q and attn_k can be, not fused or other "
        "query and key rows; drop --rope",
        quote(name));
  }
  const Heads heads = heads_of(parsed);
  const uint64_t count = parsed.module.starts_with("attn_q") ? heads.queries : heads.keys;
  const auto rows = checked_mul(count, heads.rows);
  const bool is_norm = parsed.module.ends_with("_norm");
  const bool fits =
      fttw::is_vector(entry)
          ? length <= max_reordered_vector && (length == rows || (is_norm && length == heads.rows))
          : entry.n_dims == 2 && !is_norm && parsed.parameter == "weight" && fttw::outputs_of(entry) == rows;
  if (!fits) {
    return fail(Errc::invalid,
                "cannot reorder {}: its shape {} is not that of {} heads of {} rows; drop --rope",
                quote(name), fttw::dims_to_string(fttw::dims_of(entry)), count, heads.rows);
  }
  return Reordering{heads.rows, heads.rotary_rows, split_half_};
}

}  // namespace fttt::convert
