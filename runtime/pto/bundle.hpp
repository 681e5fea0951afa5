// One PTO bundle, field by field. A field holds what was given, legal or not; the checker judges it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/pto/ops.hpp"
#include "runtime/pto/types.hpp"

namespace fttt::pto {

enum class OperationClass : uint8_t { control, tile_element, tile_memory, tile_matrix, fixed_point };

struct Descriptor {
  OperationClass operation_class = OperationClass::control;
  std::optional<uint32_t> selector{}, dtype{}, mode{}, branch_type{};
};

inline constexpr uint32_t pre_quant_bf16 = 16;

// B.FPATR.
struct PostProcess {
  uint32_t pre_quant = 0, relu = 0, group_n = 0;
  bool row_max = false, row_max_init = false, group_max = false, max_abs = false, c_scale = false;
  bool transpose_a = false, transpose_b = false;
};

// B.SUBVIEW. A negative offset is a very large one, as in a 64-bit register.
struct Subview {
  Affine offset_cells;
  uint32_t size_code = 0;
};

struct Source {
  Source(TileId tile) : tile{tile} {}
  Source(TileId tile, const Affine& offset_cells, uint32_t size_code)
      : tile{tile}, subview{Subview{offset_cells, size_code}} {}

  TileId tile;
  std::optional<Subview> subview;
};

struct Destination {
  TileId tile = 0;
  uint32_t hand = 0, size_code = 0;
};

// B.IOT.
struct Binding {
  std::optional<Destination> destination{};
  std::array<std::optional<Source>, 2> sources{};
  bool last = false;
};

// B.IOR. Register 0 marks an unused slot.
struct ScalarBinding {
  uint32_t destination = 0;
  std::array<uint32_t, 3> sources{};
};

// The layout field of B.DATR. Source: tlsu-layout-conversion.asl.
namespace conversion {
inline constexpr uint32_t none = 0;
inline constexpr uint32_t load_m32 = 21, load_m16 = 22, load_n8 = 23;
inline constexpr uint32_t store_m32 = 24, store_m16 = 25, store_n8 = 26;
inline constexpr uint32_t max_code = 31;

// The code that makes or undoes a CUBE layout; `none` for any other layout.
constexpr uint32_t code_for(Layout layout, bool store) {
  if (layout == Layout::m32) return store ? store_m32 : load_m32;
  if (layout == Layout::m16) return store ? store_m16 : load_m16;
  if (layout == Layout::n8) return store ? store_n8 : load_n8;
  return none;
}

// The tile's side of a conversion; row-major for any other code.
constexpr Layout layout_of(uint32_t code) {
  if (code == load_m32 || code == store_m32) return Layout::m32;
  if (code == load_m16 || code == store_m16) return Layout::m16;
  if (code == load_n8 || code == store_n8) return Layout::n8;
  return Layout::row_major;
}
}  // namespace conversion

// Where the first element that TLOAD or TSTORE moves lies. It takes the place of their address and stride.
struct Address {
  uint32_t tensor = 0;
  Affine row, column;
};

struct Bundle {
  Descriptor descriptor;
  std::optional<uint32_t> attribute_dtype;  // B.DATR.
  uint32_t attribute_layout = conversion::none;
  uint32_t comparison = 0;
  // LB0 to LB2: M, N and K, or valid columns, valid rows and physical columns.
  std::array<std::optional<uint32_t>, 3> dimensions;
  std::vector<Binding> bindings;
  std::optional<ScalarBinding> scalar;
  std::vector<Affine> values;  // What the scalar binding's registers hold, by slot.
  std::optional<PostProcess> post;
  uint32_t shared_sources = 0;  // B.IOS bindings.
  std::optional<Address> address;

  uint32_t dimension(size_t index) const { return dimensions.at(index).value_or(1); }
  Affine register_value(size_t slot) const;  // Zero for an unused slot.
  // Both in stream order.
  std::vector<const Source*> sources() const;
  std::vector<Destination> destinations() const;
};

}  // namespace fttt::pto
