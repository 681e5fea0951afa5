#include "loader/convert/plan.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "loader/artifact/writer.hpp"
#include "loader/convert/generic.hpp"
#include "loader/convert/gguf_roles.hpp"
#include "loader/convert/shape_check.hpp"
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
  bool is_tied_copy = false;  // The embedding as the head, or the head as the embedding.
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
  if (checkpoint.naming == Naming::generic) return candidates;
  const SourceTensor* embedding = find_tensor(checkpoint, "token_embd.weight");
  const SourceTensor* head = find_tensor(checkpoint, "output.weight");
  if (embedding != nullptr && embedding->dims.size() == 2 && head == nullptr && !checkpoint.head_is_untied)
    candidates.push_back({"output.weight", embedding->dims, embedding, 0, true});
  if (head != nullptr && head->dims.size() == 2 && embedding == nullptr && checkpoint.settings.tied == true)
    candidates.push_back({"token_embd.weight", head->dims, head, 0, true});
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
  // A tied copy is not what the original's stored name means.
  if (candidate.is_tied_copy) return false;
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

  // Empty if no pattern matches.
  Result<std::optional<Value>> value_for(const Candidate& candidate) {
    std::optional<Value> value;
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

Failure unknown_names(const Candidate& candidate) {
  return fail(
      Errc::invalid,
      "the role of matrix {} is unknown, since the tensors' names are of no known family; give --generic to "
      "keep their names and guess their roles",
      quote(candidate.name));
}

// Applies the options to one candidate after another.
class Planner {
 public:
  Planner(const Checkpoint& checkpoint, const Options& options, const RotaryOrder& order)
      : checkpoint_{checkpoint},
        options_{options},
        order_{order},
        skips_{options.skips},
        roles_{options.roles},
        formats_{options.formats},
        transposes_{options.transposes} {}

  Result<Plan> plan(std::span<const Candidate> candidates) {
    const std::vector<Kept> kept = FT_TRY(select(candidates));
    for (const Kept& each : kept) FT_TRY(add(each));
    FT_TRY(skips_.check_all_used("--skip", "tensor"));
    FT_TRY(roles_.check_all_used("--role", "matrix"));
    FT_TRY(formats_.check_all_used("--format", "weight matrix (vectors, norms and biases stay fp32)"));
    FT_TRY(transposes_.check_all_used("--transpose", "matrix"));
    if (plan_.entries.empty()) return fail(Errc::invalid, "there are no tensors to convert");
    FT_TRY(check_shapes(checkpoint_, plan_));
    plan_.header = FT_TRY(fttw::lay_out(plan_.entries, FT_TRY(rotary_flags())));
    for (const std::string& warning : checkpoint_.warnings) warn(warning);
    const Result<std::string> trailer = fttw::encode_trailer(checkpoint_.recorded);
    if (!trailer) warn(trailer.error().message + ", so the artifact has none");
    plan_.trailer = trailer.value_or("");
    for (const auto& [remark, names] : remarks_) {
      warn(fmt::format("{}: {}{}", remark, quote(names.first),
                       names.count > 1 ? fmt::format(" and {} more", names.count - 1) : ""));
    }
    return std::move(plan_);
  }

 private:
  struct Kept {
    const Candidate* candidate;
    std::optional<Role> given_role;
  };
  struct Names {
    std::string first;
    size_t count = 0;
  };

  void remark(std::string_view text, const Candidate& candidate) {
    Names& names = remarks_[text];
    if (names.count++ == 0) names.first = candidate.source->stored_name;
  }

  // A tensor that cannot be read is reported first, since no other option would help.
  Result<std::vector<Kept>> select(std::span<const Candidate> candidates) {
    std::vector<Kept> unskipped, kept;
    std::set<std::string> covered_biases;  // The role of a weight covers its bias.
    for (const Candidate& candidate : candidates) {
      if (FT_TRY(skips_.value_for(candidate))) continue;
      const Standing standing = candidate.source->standing;
      std::optional<Role> role;
      if (candidate.dims.size() > 1 || standing != Standing::member)
        role = FT_TRY(roles_.value_for(candidate));
      if (role && standing != Standing::member) covered_biases.insert(bias_name(candidate.name));
      unskipped.push_back({&candidate, role});
    }
    const SourceTensor* foreign = nullptr;
    for (const Kept& each : unskipped) {
      const SourceTensor& source = *each.candidate->source;
      const bool covered = each.given_role || covered_biases.contains(each.candidate->name);
      if (source.standing == Standing::other_part && !covered) {
        remark("left out what is not part of the language model", *each.candidate);
        continue;
      }
      if (!source.fault.empty()) return fail(Errc::unsupported, "{}", source.fault);
      if (source.standing == Standing::foreign && !covered && foreign == nullptr) foreign = &source;
      kept.push_back(each);
    }
    if (foreign != nullptr) return fail(Errc::invalid, "{}", foreign->objection);
    return kept;
  }

  Result<Role> role_of(const Kept& kept) {
    const Candidate& candidate = *kept.candidate;
    const size_t rank = candidate.dims.size();
    if (kept.given_role && rank > 1) return *kept.given_role;
    if (checkpoint_.naming == Naming::generic) {
      const Role role = generic_role(candidate.name, rank);
      if (role == Role::embedding) remark("guessed from the name that rows are looked up", candidate);
      if (role == Role::projection) remark("guessed that inputs are multiplied by the matrix", candidate);
      if (role == Role::unknown && rank > 2) remark("gave no role to what has more than two axes", candidate);
      return role;
    }
    if (checkpoint_.naming == Naming::gguf && rank > 1) {
      const GgufRole found = gguf_role(checkpoint_.architecture, candidate.name, rank);
      if (!found.guess.empty()) remark(found.guess, candidate);
      if (found.role != Role::unknown) return found.role;
    }
    const Role role = fttw::role_for_name(candidate.name);
    if (role != Role::unknown || rank == 1) return role;
    return checkpoint_.naming == Naming::unknown ? unknown_names(candidate) : unknown_role(candidate);
  }

  Result<bool> is_transposed(const Candidate& candidate) {
    const SourceTensor& source = *candidate.source;
    if (candidate.dims.size() == 1) return false;
    // Tied tensors are one matrix, so they turn together.
    if (!FT_TRY(transposes_.value_for({source.name, {}, &source}))) return source.transposed;
    if (source.type->block_elements != 1 || !source.fused_dims.empty() || candidate.dims != source.dims ||
        (source.pieces.size() > 1 && source.dims.size() != 3)) {
      return fail(Errc::invalid, "cannot transpose {}, which is not stored as plain, whole matrices",
                  quote(source.stored_name));
    }
    return !source.transposed;
  }

  Result<void> add(const Kept& kept) {
    const Candidate& candidate = *kept.candidate;
    const Role role = FT_TRY(role_of(kept));
    Format format = Format::fp32;
    if (candidate.dims.size() > 1 && role != Role::norm && role != Role::bias) {
      format = FT_TRY(formats_.value_for(candidate))
                   .value_or(preset_format(options_.preset, role, checkpoint_.architecture));
    }
    const bool transposed = FT_TRY(is_transposed(candidate));
    std::vector<uint64_t> dims = candidate.dims;
    if (transposed) std::swap(dims[0], dims[1]);
    const tile::Layout layout = role == Role::unknown ? tile::Layout::source : fttw::layout_for_role(role);
    const auto entry = fttw::make_entry(candidate.name, dims, role, format, layout);
    if (!entry && candidate.name != candidate.source->stored_name)
      return in_context(quote(candidate.source->stored_name), entry.error());
    if (!entry) return Failure{entry.error()};

    const Reordering reordering = FT_TRY(order_.for_tensor(*entry));
    if (transposed && reordering.moves())
      return fail(Errc::invalid, "cannot both transpose and reorder {}; drop --rope", quote(candidate.name));
    plan_.entries.push_back(*entry);
    plan_.origins.push_back({candidate.source, candidate.first_column, reordering, transposed});
    return {};
  }

  // An attention matrix that the family lacks may hold query or key rows, in an order that nothing tells.
  Result<uint32_t> rotary_flags() const {
    const auto stranger = std::ranges::find_if(plan_.origins, [](const Origin& origin) {
      const SourceTensor& tensor = *origin.tensor;
      return tensor.standing == Standing::foreign && tensor.dims.size() > 1 &&
             tensor.name == tensor.stored_name &&
             (tensor.name.find("attn") != std::string::npos ||
              tensor.name.find("attention") != std::string::npos);
    });
    if (stranger == plan_.origins.end()) return order_.header_flags();
    if (options_.rope != Rope::source) {
      return fail(Errc::invalid, "{} may hold query or key rows, in an unknown order; drop --rope",
                  quote(stranger->tensor->stored_name));
    }
    const bool has_queries = std::ranges::any_of(
        plan_.origins, [](const Origin& origin) { return origin.tensor->name.ends_with(".attn_q.weight"); });
    return has_queries ? order_.header_flags() : 0;
  }

  const Checkpoint& checkpoint_;
  const Options& options_;
  const RotaryOrder& order_;
  Matcher<bool> skips_;
  Matcher<Role> roles_;
  Matcher<Format> formats_;
  Matcher<bool> transposes_;
  Plan plan_{};
  std::map<std::string_view, Names> remarks_;  // Warnings, each for all the tensors that it is about.
};

}  // namespace

Result<Plan> make_plan(const Checkpoint& checkpoint, const Options& options) {
  if ((checkpoint.naming == Naming::generic && options.rope != Rope::source) ||
      (checkpoint.naming == Naming::unknown && options.rope == Rope::split_half)) {
    return fail(Errc::invalid, "with no family, the order of the rotary rows is unknown; drop --rope");
  }
  const RotaryOrder order = FT_TRY(RotaryOrder::choose(checkpoint, options.rope));
  const std::vector<Candidate> candidates =
      options.prediction_block ? FT_TRY(prediction_candidates(checkpoint)) : model_candidates(checkpoint);
  return Planner{checkpoint, options, order}.plan(candidates);
}

}  // namespace fttt::convert
