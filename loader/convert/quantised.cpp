#include "loader/convert/quantised.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "loader/convert/container.hpp"
#include "loader/convert/safetensors_types.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// How a scale's name ends, and how its weight's does. Every one multiplies, even those called an inverse.
constexpr std::pair<std::string_view, std::string_view> scale_endings[] = {
    {".weight_scale_inv", ".weight"}, {".weight_scale", ".weight"},   {".qscale_weight", ".weight"},
    {".scale_weight", ".weight"},     {".scale", ".weight"},          {"_proj_scale_inv", "_proj"},
    {"_proj_scale", "_proj"},         {"_proj_weight_scale", "_proj"}};

// These serve kernels that quantise activations or the KV cache. They do not change what the weights mean.
constexpr std::string_view activation_scale_endings[] = {
    "input_scale", "input_scale_ub", "activation_scale", ".output_scale", ".qscale_act", ".scale_input",
    ".q_scale",    ".k_scale",       ".v_scale",         ".kv_scale",     ".prob_scale", "scaled_fp8"};

// Integer tensors with these endings are a model's weights, so leaving them out is no remedy.
constexpr std::string_view packed_weight_endings[] = {"weight", "weight_packed", "_proj", "_blocks"};

bool ends_with_any(std::string_view name, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

// Empty if this is not the name of a scale.
std::string scaled_name(const std::string& name) {
  for (const auto& [ending, weight_ending] : scale_endings) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size()).append(weight_ending);
  }
  return "";
}

void advise_on_integers(Checkpoint& checkpoint) {
  const auto packed = std::ranges::find_if(checkpoint.tensors, [](const SourceTensor& tensor) {
    return tensor.type->decode == nullptr && ends_with_any(tensor.name, packed_weight_endings);
  });
  const std::string& method = checkpoint.settings.quantisation_method;
  const std::string scheme = method.empty() ? ", as GPTQ and AWQ models are" : " with " + quote(method);
  for (SourceTensor& tensor : checkpoint.tensors) {
    if (tensor.type->decode != nullptr) continue;
    tensor.fault += packed == checkpoint.tensors.end()
                        ? fmt::format("; if it is not a weight, give --skip {}", quote(tensor.name))
                        : fmt::format(
                              ": the model is quantised{}; download its original BF16, F16 or F32 "
                              "weights, an FP8 folder or a GGUF instead",
                              scheme);
  }
}

struct Extent2D {
  uint64_t rows, columns;
};

struct ScaleBlock {
  Extent2D size;
  bool guessed = false;
};

// The weights that share one scale, given the shape of a matrix and of its grid of scales.
std::optional<ScaleBlock> scale_block(Extent2D matrix, Extent2D grid, const ModelSettings& settings,
                                      bool in_stack) {
  constexpr uint64_t usual_side = 128;
  const auto fits = [&](Extent2D block) {
    return block.rows != 0 && block.columns != 0 && ceil_div(matrix.rows, block.rows) == grid.rows &&
           ceil_div(matrix.columns, block.columns) == grid.columns;
  };
  const Extent2D labelled{settings.scale_block_rows, settings.scale_block_columns};
  for (const Extent2D block : {matrix, labelled, Extent2D{1, matrix.columns}}) {
    if (fits(block)) return ScaleBlock{block};
  }
  // Stacks may be stored inputs first, and then each output is a column.
  if (in_stack && fits({matrix.rows, 1})) return ScaleBlock{{matrix.rows, 1}};

  const Extent2D even{matrix.rows / grid.rows, matrix.columns / grid.columns};
  const bool divides = matrix.rows % grid.rows == 0 && matrix.columns % grid.columns == 0;
  if (divides && even.rows == 1) return ScaleBlock{even};
  if (labelled.rows == 0 && fits({usual_side, usual_side})) return ScaleBlock{{usual_side, usual_side}, true};
  if (divides && even.rows == even.columns) return ScaleBlock{even, true};
  const uint64_t side =
      std::bit_ceil(std::max(ceil_div(matrix.rows, grid.rows), ceil_div(matrix.columns, grid.columns)));
  if (labelled.rows == 0 && fits({side, side})) return ScaleBlock{{side, side}, true};
  return std::nullopt;
}

// The scales of one matrix of the weight. A stack's scales have the expert as their first axis.
std::optional<Extent2D> scale_grid(const SourceTensor& weight, const SourceTensor& scale) {
  std::vector<uint64_t> dims = scale.dims;
  if (element_count(dims) == 1) return Extent2D{1, 1};
  if (weight.dims.size() == 3) {
    if (dims.back() != weight.dims[2]) return std::nullopt;
    dims.pop_back();
  } else if (weight.dims.size() != 2) {
    return std::nullopt;
  }
  if (dims.size() > 2 || element_count(dims) == 0) return std::nullopt;
  return dims.size() == 2 ? Extent2D{dims[1], dims[0]} : Extent2D{element_count(dims), 1};
}

// Gives a note if the size of the blocks was guessed.
std::string attach_scale(SourceTensor& weight, const SourceTensor& scale, const ModelSettings& settings) {
  if (element_count(weight.dims) == 0) return "";
  const Extent2D matrix{weight.dims.size() > 1 ? weight.dims[1] : 1, weight.dims[0]};
  const auto grid = scale_grid(weight, scale);
  const auto block = grid ? scale_block(matrix, *grid, settings, weight.dims.size() == 3) : std::nullopt;
  SourceTensor::Piece& piece = weight.pieces[0];
  if (!scale.fault.empty()) {
    weight.fault = fmt::format(
        "the scale {} is not of a floating-point type; download the model's BF16 weights", quote(scale.name));
  } else if (piece.scales) {
    weight.fault =
        fmt::format("tensor {} has two scales, one of them {}", quote(weight.name), quote(scale.name));
  } else if (!grid || !block) {
    weight.fault = fmt::format(
        "the scales {} have shape {}, which is not one for each tensor, row or block of {}, of shape {}; "
        "download the model again, with its config.json",
        quote(scale.name), numpy_shape(scale.dims), quote(weight.name), numpy_shape(weight.dims));
  } else {
    const uint64_t count = element_count(scale.dims);
    piece.scales = Scales{.type = scale.type,
                          .file = scale.pieces[0].file,
                          .offset = scale.pieces[0].offset,
                          .count = count,
                          .block_rows = block->size.rows,
                          .block_columns = block->size.columns,
                          .row_stride = grid->columns,
                          .matrix_stride = count == 1 ? 0 : grid->rows * grid->columns};
    if (block->guessed) {
      return fmt::format("no configured block size fits {}; guessed blocks of {} x {} from its shape",
                         quote(scale.name), block->size.rows, block->size.columns);
    }
  }
  return "";
}

// Weights that were only cast to FP8 have no scales. In any other model, a missing scale is a lost one.
void check_unscaled(Checkpoint& checkpoint, bool has_scales) {
  const SourceTensor* cast = nullptr;
  for (SourceTensor& tensor : checkpoint.tensors) {
    if (!is_fp8(*tensor.type) || tensor.pieces[0].scales || !tensor.fault.empty()) continue;
    if (!has_scales && !checkpoint.settings.labelled_quantised) {
      if (cast == nullptr) cast = &tensor;
    } else if (tensor.dims.size() > 1) {
      tensor.fault =
          fmt::format("the FP8 tensor {} has no scale, such as {} or {}; download the model again",
                      quote(tensor.name), quote(tensor.name + "_scale"), quote(tensor.name + "_scale_inv"));
    }
  }
  if (cast != nullptr) {
    checkpoint.warnings.push_back(fmt::format(
        "{} is FP8, and the model has no scales; guessed that its values need none", quote(cast->name)));
  }
}

}  // namespace

void resolve_quantisation(Checkpoint& checkpoint) {
  advise_on_integers(checkpoint);
  std::map<std::string_view, SourceTensor*> by_name;
  bool has_fp8 = false, has_scales = false;
  for (SourceTensor& tensor : checkpoint.tensors) {
    by_name[tensor.name] = &tensor;
    has_fp8 |= is_fp8(*tensor.type);
  }
  // With no family and no FP8, these names could mean anything.
  if (!has_fp8 && checkpoint.naming != Naming::family) return;

  std::vector<bool> absorbed;
  std::string first_guess;
  for (SourceTensor& tensor : checkpoint.tensors) {
    const std::string weight_name = scaled_name(tensor.name);
    const auto found = weight_name.empty() ? by_name.end() : by_name.find(weight_name);
    SourceTensor* weight = found == by_name.end() ? nullptr : found->second;
    const bool is_scale = !weight_name.empty() && !tensor.name.ends_with(".scale");
    bool absorb = ends_with_any(tensor.name, activation_scale_endings);
    if (weight != nullptr && is_fp8(*weight->type)) {
      std::string guess = attach_scale(*weight, tensor, checkpoint.settings);
      if (first_guess.empty()) first_guess = std::move(guess);
      absorb = has_scales = true;
    } else if (is_scale && weight == nullptr) {
      has_scales = true;
      absorb = checkpoint.naming == Naming::family;  // The family's check names the missing weight.
    } else if (is_scale && weight->fault.empty()) {
      tensor.fault = fmt::format(
          "tensor {} is {}, yet has the scale {}, which may or may not have been applied; download the "
          "model's "
          "FP8 or original weights",
          quote(weight->name), weight->type->name, quote(tensor.name));
    }
    absorbed.push_back(absorb);
  }
  if (!first_guess.empty()) checkpoint.warnings.push_back(first_guess);

  const SourceTensor* first = checkpoint.tensors.data();
  std::erase_if(checkpoint.tensors, [&](const SourceTensor& tensor) { return absorbed[&tensor - first]; });
  check_unscaled(checkpoint, has_scales);
}

}  // namespace fttt::convert
