#include "loader/convert/shape_check.hpp"

#include <algorithm>
#include <map>

#include "loader/convert/container.hpp"
#include "loader/convert/family.hpp"
#include "loader/convert/generic.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// "'name', of shape [2, 3]", as the checkpoint stores it.
std::string name_and_shape(const SourceTensor& tensor) {
  std::vector<uint64_t> dims = tensor.fused_dims.empty() ? tensor.dims : tensor.fused_dims;
  std::string experts;
  if (!tensor.expert_names.empty()) {
    experts = fmt::format(" in each of {} experts", dims.back());
    dims.pop_back();
  }
  return fmt::format("{}, of shape {}{}", quote(tensor.stored_name), numpy_shape(dims), experts);
}

std::vector<Axis> axes_of(const ParsedName& name) {
  std::vector<Axis> axes;
  for (const Axis axis : name.module->axes) {
    if (axis != Axis::none) axes.push_back(axis);
  }
  if (name.is_bias && axes.size() > 1) axes.erase(axes.begin());
  return axes;
}

// Where the settings leave a size open, the first tensor that has it decides for the others.
class SharedSizes {
 public:
  explicit SharedSizes(const Checkpoint& checkpoint) : checkpoint_{checkpoint} {}

  Result<void> check(const ParsedName& name, std::span<const uint64_t> dims, const SourceTensor& tensor) {
    const std::vector<Axis> axes = axes_of(name);
    if (axes.size() != dims.size()) {
      return fail(Errc::invalid, "tensor {}, has the wrong rank: {} has {} dimension{} in the {} family",
                  name_and_shape(tensor), name.gguf_name(), axes.size(), axes.size() == 1 ? "" : "s",
                  checkpoint_.family->model_type);
    }
    std::vector<uint64_t> expected(dims.begin(), dims.end());
    for (size_t i = 0; i < axes.size(); ++i) {
      const uint64_t size = configured_size(axes[i], checkpoint_.settings, *checkpoint_.family);
      if (size != 0) expected[i] = size;
    }
    if (!std::ranges::equal(expected, dims)) {
      return fail(
          Errc::invalid,
          "tensor {}, contradicts the model's configuration, by which {} is {}; download the weights and "
          "the configuration of one model",
          name_and_shape(tensor), name.gguf_name(), numpy_shape(expected));
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      // The layers of a pruned model differ in everything but their width.
      const uint32_t scope = axes[i] == Axis::width ? 0 : name.layer;
      const Witness& first = first_.try_emplace({axes[i], scope}, Witness{dims[i], &tensor}).first->second;
      if (first.size != dims[i]) {
        return fail(Errc::invalid, "tensor {}, and tensor {}, cannot both belong to one {} model",
                    name_and_shape(tensor), name_and_shape(*first.tensor), checkpoint_.family->model_type);
      }
    }
    return {};
  }

 private:
  struct Witness {
    uint64_t size;
    const SourceTensor* tensor;
  };

  const Checkpoint& checkpoint_;
  std::map<std::pair<Axis, uint32_t>, Witness> first_;
};

Result<void> check_members(const Checkpoint& checkpoint, const Plan& plan) {
  SharedSizes sizes{checkpoint};
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const SourceTensor& tensor = *plan.origins[i].tensor;
    const auto name = tensor.standing == Standing::member ? parse_name(tensor.name) : std::nullopt;
    if (name) FT_TRY(sizes.check(*name, fttw::dims_of(plan.entries[i]), tensor));
  }
  return {};
}

bool is_multiplied(const fttw::Entry& entry) {
  return entry.n_dims == 2 && fttw::layout_of(entry) == tile::Layout::n_major;
}

// GPT-2 and its relatives store these modules [inputs, outputs]. Other families use the same names and do
// not.
bool has_conv1d_name(std::string_view name) {
  const std::string_view module = last_module(name);
  return name.ends_with(".weight") &&
         (module == "c_attn" || module == "q_attn" || module == "c_proj" || module == "c_fc");
}

bool stores_conv1d(const Checkpoint& checkpoint) {
  // Both of these have more outputs than inputs.
  for (const SourceTensor& tensor : checkpoint.tensors) {
    const std::string_view module = last_module(tensor.stored_name);
    if ((module == "c_attn" || module == "c_fc") && tensor.dims.size() == 2 &&
        tensor.dims[0] != tensor.dims[1])
      return tensor.dims[0] > tensor.dims[1];
  }
  const std::string& type = checkpoint.settings.model_type;
  return type == "gpt2" || type == "openai-gpt" || type == "imagegpt" || type == "decision_transformer" ||
         checkpoint.settings.class_name.starts_with("GPT2");
}

Result<void> check_conv1d(const Checkpoint& checkpoint, const Plan& plan) {
  if (!stores_conv1d(checkpoint)) return {};
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const std::string& name = plan.origins[i].tensor->stored_name;
    if (!is_multiplied(plan.entries[i]) || plan.origins[i].transposed || !has_conv1d_name(name)) continue;
    return fail(Errc::invalid, "matrix {} is stored [inputs, outputs], as GPT-2's are; give --transpose {}",
                quote(name), quote(name.find(".c_") != name.npos ? "*.c_*.weight" : name));
  }
  return {};
}

// Square matrices have the right shape both ways, so only their neighbours can cast doubt on them.
void warn_of_squares(const Plan& plan, const SourceTensor& transposed) {
  std::vector<std::string_view> squares;
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const fttw::Entry& entry = plan.entries[i];
    if (is_multiplied(entry) && entry.dims[0] == entry.dims[1] && !plan.origins[i].transposed)
      squares.push_back(plan.origins[i].tensor->stored_name);
  }
  if (squares.empty()) return;
  warn(fmt::format(
      "{} is stored [inputs, outputs], but the square matrix {} and {} more were taken as [outputs, "
      "inputs]; they are wrong unless that is so",
      quote(transposed.stored_name), quote(squares.front()), squares.size() - 1));
}

Result<void> check_biases(const Plan& plan) {
  std::map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < plan.entries.size(); ++i) by_name[fttw::name_of(plan.entries[i])] = i;
  const SourceTensor* shown_transposed = nullptr;
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const fttw::Entry& entry = plan.entries[i];
    const auto found = by_name.find(bias_name(fttw::name_of(entry)));
    if (found == by_name.end() || (!is_multiplied(entry) && !fttw::is_vector(entry))) continue;
    const SourceTensor &weight = *plan.origins[i].tensor, &bias = *plan.origins[found->second].tensor;
    const uint64_t length = element_count(bias.dims);
    const bool transposed = plan.origins[i].transposed;
    if (length == entry.dims[entry.n_dims - 1]) {
      if (transposed && entry.dims[0] != length) shown_transposed = &weight;
      continue;
    }
    const std::string remedy =
        length != entry.dims[0] ? "download the model again"
        : transposed
            ? "leave it out of --transpose"
            : "if the model stores its matrices [inputs, outputs], name them all in --transpose, the "
              "square ones too";
    return fail(Errc::invalid, "tensor {}, does not have the outputs of its bias {}; {}",
                name_and_shape(weight), name_and_shape(bias), remedy);
  }
  if (shown_transposed != nullptr) warn_of_squares(plan, *shown_transposed);
  return {};
}

}  // namespace

Result<void> check_shapes(const Checkpoint& checkpoint, const Plan& plan) {
  if (checkpoint.naming == Naming::gguf) return {};
  if (checkpoint.naming == Naming::family) FT_TRY(check_members(checkpoint, plan));
  FT_TRY(check_conv1d(checkpoint, plan));
  return check_biases(plan);
}

}  // namespace fttt::convert
