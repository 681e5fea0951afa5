#include "loader/convert/plan.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "loader/artifact/writer.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

using fttw::Role;
using tile::Format;

// A tensor of the artifact, before its role and format are known.
struct Candidate {
  std::string name;
  std::vector<uint64_t> dims;
  const SourceTensor* source;
  uint64_t first_column = 0;
};

const SourceTensor* find_tensor(const Checkpoint& checkpoint, std::string_view name) {
  const auto found = std::find_if(checkpoint.tensors.begin(), checkpoint.tensors.end(),
                                  [&](const SourceTensor& tensor) { return tensor.name == name; });
  return found == checkpoint.tensors.end() ? nullptr : &*found;
}

// "blk.L." if the last block L predicts further tokens; else empty.
std::string prediction_prefix(const Checkpoint& checkpoint) {
  const std::string prefix = fmt::format("blk.{}.", checkpoint.block_count - 1);
  return find_tensor(checkpoint, prefix + "nextn.eh_proj.weight") != nullptr ? prefix : "";
}

std::vector<Candidate> model_candidates(const Checkpoint& checkpoint) {
  const std::string left_out = prediction_prefix(checkpoint);
  std::vector<Candidate> candidates;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    if (left_out.empty() || !tensor.name.starts_with(left_out))
      candidates.push_back({tensor.name, tensor.dims, &tensor});
  }
  const SourceTensor* embedding = find_tensor(checkpoint, "token_embd.weight");
  if (embedding != nullptr && embedding->dims.size() == 2 && !find_tensor(checkpoint, "output.weight")) {
    if (checkpoint.head_is_untied) {
      warn("the model has no lm_head and its embeddings are not tied, so there is no output.weight");
    } else {
      candidates.push_back({"output.weight", embedding->dims, embedding});
    }
  }
  return candidates;
}

Result<std::vector<Candidate>> prediction_candidates(const Checkpoint& checkpoint) {
  const std::string prefix = prediction_prefix(checkpoint);
  if (prefix.empty()) return fail(Errc::invalid, "the model has no multi-token-prediction block; drop --mtp");
  std::vector<Candidate> candidates;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    if (!tensor.name.starts_with(prefix)) continue;
    std::string name = tensor.name.substr(prefix.size());
    if (name.starts_with("nextn.")) name.erase(0, name.find('.') + 1);
    if (name != "eh_proj.weight") {
      candidates.push_back({"mtp." + name, tensor.dims, &tensor});
      continue;
    }
    // Its inputs are the next token's embedding and then the hidden state.
    std::vector<uint64_t> half = tensor.dims;
    half[0] /= 2;
    if (tensor.dims[0] % (2 * tensor.type->block_elements) != 0) {
      return fail(Errc::invalid, "cannot halve the {} inputs of {} into whole {} blocks", tensor.dims[0],
                  quote(tensor.name), tensor.type->name);
    }
    candidates.push_back({"mtp.eh_proj_e.weight", half, &tensor, 0});
    candidates.push_back({"mtp.eh_proj_h.weight", half, &tensor, half[0]});
  }
  return candidates;
}

Format preset_format(Preset preset, Role role, std::string_view architecture) {
  switch (preset) {
    case Preset::fp32:
      return Format::fp32;
    case Preset::bf16:
      return Format::bf16;
    case Preset::bfp8:
      return Format::bfp8;
    case Preset::bfp4:
      return Format::bfp4;
    case Preset::moe_bfp6:
      if (role == Role::expert_up || role == Role::expert_down) return Format::bfp6;
      return role == Role::router ? Format::fp32 : Format::bfp8;
    case Preset::production:
      break;
  }
  if (role == Role::ssm_conv || role == Role::ssm_decay) return Format::fp32;
  if (role == Role::router || role == Role::ssm_gate) return Format::bf16;
  return role == Role::attention && architecture.starts_with("qwen") ? Format::bf16 : Format::bfp8;
}

Result<bool> matches(const std::string& pattern, const Candidate& candidate) {
  const auto covers = [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
  if (covers(candidate.name)) return true;
  // A tied head is not what its embedding's stored name means.
  if (candidate.name == "output.weight" && candidate.source->name != candidate.name) return false;
  const std::vector<std::string>& experts = candidate.source->expert_names;
  if (experts.empty()) return covers(candidate.source->stored_name);
  const size_t covered = std::ranges::count_if(experts, covers);
  if (covered == 0 || covered == experts.size()) return covered != 0;
  return fail(Errc::invalid, "{} matches {} of the {} experts that become one tensor, {}; match all or none",
              quote(pattern), covered, experts.size(), quote(candidate.name));
}

// One option's patterns, and which of them have matched anything.
template <class Value>
class Matcher {
 public:
  explicit Matcher(const std::vector<Override<Value>>& overrides)
      : overrides_{overrides}, used_(overrides.size()) {}

  Result<Value> value_for(const Candidate& candidate, Value value) {
    for (size_t i = 0; i < overrides_.size(); ++i) {
      if (!FT_TRY(matches(overrides_[i].pattern, candidate))) continue;
      value = overrides_[i].value;
      used_[i] = true;
    }
    return value;
  }

  Result<void> check_all_used(std::string_view option, std::string_view subject) const {
    const size_t unused = std::find(used_.begin(), used_.end(), false) - used_.begin();
    if (unused == used_.size()) return {};
    return fail(Errc::invalid, "{} {} matches no {}; a pattern covers the whole name, as in '*.ffn_down.*'",
                option, quote(overrides_[unused].pattern), subject);
  }

 private:
  const std::vector<Override<Value>>& overrides_;
  std::vector<bool> used_;
};

Failure unknown_role(const Candidate& candidate) {
  return fail(Errc::invalid,
              "the role of matrix {0} is unknown, and so is its layout; give --role {1} if inputs "
              "are multiplied by it, --role {2} if its rows are looked up, or --skip {0}",
              quote(candidate.name), quote(candidate.name + "=projection"),
              quote(candidate.name + "=embedding"));
}

}  // namespace

Result<Plan> make_plan(const Checkpoint& checkpoint, const Options& options) {
  const RotaryOrder order = FT_TRY(RotaryOrder::choose(checkpoint, options.rope));
  const std::vector<Candidate> candidates =
      options.prediction_block ? FT_TRY(prediction_candidates(checkpoint)) : model_candidates(checkpoint);
  Matcher skips{options.skips};
  Matcher roles{options.roles};
  Matcher formats{options.formats};

  Plan plan;
  for (const Candidate& candidate : candidates) {
    if (FT_TRY(skips.value_for(candidate, false))) continue;
    Role role = fttw::role_for_name(candidate.name);
    Format format = Format::fp32;
    if (candidate.dims.size() > 1) {
      role = FT_TRY(roles.value_for(candidate, role));
      if (role == Role::unknown) return unknown_role(candidate);
      if (role != Role::norm && role != Role::bias) {
        format = FT_TRY(
            formats.value_for(candidate, preset_format(options.preset, role, checkpoint.architecture)));
      }
    }
    const fttw::Entry entry =
        FT_TRY(fttw::make_entry(candidate.name, candidate.dims, role, format, fttw::layout_for_role(role)));
    const Reordering reordering = FT_TRY(order.for_tensor(entry));
    plan.entries.push_back(entry);
    plan.origins.push_back({candidate.source, candidate.first_column, reordering});
  }
  FT_TRY(skips.check_all_used("--skip", "tensor"));
  FT_TRY(roles.check_all_used("--role", "matrix"));
  FT_TRY(formats.check_all_used("--format", "weight matrix (vectors, norms and biases stay fp32)"));
  if (plan.entries.empty()) return fail(Errc::invalid, "there are no tensors to convert");
  plan.header = FT_TRY(fttw::lay_out(plan.entries, order.header_flags()));
  return plan;
}

}  // namespace fttt::convert
