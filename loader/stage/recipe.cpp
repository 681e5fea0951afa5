#include "loader/stage/recipe.hpp"

#include <array>
#include <cstring>

#include "runtime/base/text.hpp"

namespace fttt::stage {
namespace {

constexpr uint32_t vector_tile_bytes = tile::side * sizeof(float);

void broadcast_rows(std::span<const std::byte> values, std::byte* out) {
  for (size_t at = 0; at < values.size(); at += vector_tile_bytes) {
    std::array<float, tile::side> row{};
    std::memcpy(row.data(), &values[at], std::min<size_t>(vector_tile_bytes, values.size() - at));
    tile::Values rows;
    for (uint32_t index = 0; index < tile::elements; ++index) rows[index] = row[index % tile::side];
    tile::encode(tile::Format::bf16, rows, out);
    out += tile::bytes(tile::Format::bf16);
  }
}

}  // namespace

uint32_t Recipe::source_tile_bytes() const {
  return shape.kind == TensorShape::Kind::dense ? vector_tile_bytes : tile::bytes(source_format);
}

uint64_t Recipe::hash_seed() const {
  if (step == Step::copy) return 0;
  return static_cast<uint64_t>(step) << 16 | static_cast<uint64_t>(source_format) << 8 |
         static_cast<uint64_t>(source_layout);
}

std::span<const std::byte> Recipe::apply(std::span<const std::byte> source,
                                         std::span<std::byte> scratch) const {
  const auto out = scratch.first(ceil_div(source.size(), source_tile_bytes()) * shape.tile_bytes());
  switch (step) {
    case Step::copy:
      return source;
    case Step::widen:
      tile::widen_bfp6(source, out.data());
      break;
    case Step::to_bf16:
      tile::to_bf16_n_major(source_format, source_layout, source, out.data());
      break;
    case Step::row:  // The short tiles of a single row are its values in order, padded with zeros.
      std::fill(std::copy(source.begin(), source.end(), out.begin()), out.end(), std::byte{0});
      break;
    case Step::broadcast_rows:
      broadcast_rows(source, out.data());
      break;
  }
  return out;
}

Result<Recipe> recipe_for(const fttw::Entry& entry, bool broadcast_norms) {
  const uint64_t inputs = fttw::inputs_of(entry);
  const uint64_t outputs = fttw::outputs_of(entry);
  const uint64_t experts = fttw::experts_of(entry);
  if (std::max({inputs, outputs, experts}) > UINT32_MAX) {
    return fail(Errc::unsupported, "tensor {} is {} x {} x {}; no dimension may exceed {} on the card",
                quote(fttw::name_of(entry)), experts, outputs, inputs, UINT32_MAX);
  }
  Recipe recipe{
      .source_format = fttw::format_of(entry), .source_layout = fttw::layout_of(entry), .shape = {}};
  TensorShape& shape = recipe.shape;
  if (fttw::is_vector(entry)) {
    const bool broadcast = broadcast_norms && fttw::role_of(entry) == fttw::Role::norm;
    recipe.step = broadcast ? Recipe::Step::broadcast_rows : Recipe::Step::row;
    shape.kind = TensorShape::Kind::dense;
    shape.format = broadcast ? tile::Format::bf16 : tile::Format::fp32;
    shape.rows = broadcast ? tile::side : 1;
    shape.columns = inputs;
    return recipe;
  }
  shape.kind = TensorShape::Kind::weight;
  shape.format = recipe.source_format;
  shape.rows = inputs;
  shape.columns = outputs;
  shape.experts = experts;
  if (recipe.source_layout == tile::Layout::source || recipe.source_format == tile::Format::fp32) {
    recipe.step = Recipe::Step::to_bf16;
    shape.format = tile::Format::bf16;
  } else if (recipe.source_format == tile::Format::bfp6) {
    recipe.step = Recipe::Step::widen;
    shape.format = tile::Format::bfp8;
  }
  return recipe;
}

}  // namespace fttt::stage
