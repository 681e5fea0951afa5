// What the checker derives from a program: operations whose every extent comes from a PTO descriptor.
// The planner turns these, and nothing else, into the kernel's step records.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

namespace fttt::pto {

inline constexpr uint32_t max_loop_depth = 4;
inline constexpr uint32_t max_scalars = 8;

// base + per_member * member + the sum of per_loop[d] * (index of the loop at depth d, outermost first)
// + the sum of per_scalar[s] * (the launch's scalar s).
struct Affine {
  int64_t base = 0;
  int64_t per_member = 0;
  std::array<int64_t, max_loop_depth> per_loop{};
  std::array<int64_t, max_scalars> per_scalar{};
  bool operator==(const Affine&) const = default;
};

// The element types that libfttt computes with.
enum class Element : uint8_t { bf16, fp32, s32, u32, predicate };

constexpr bool is_float(Element element) { return element == Element::bf16 || element == Element::fp32; }

// A program's name for a tile. Writing it again replaces its value; that is how a loop passes a value to its
// next iteration.
using TileId = uint32_t;

// Elements of a tensor, all inside it.
struct Block {
  uint32_t tensor = 0;  // Its place among the program's tensors.
  Affine row, column;
  uint32_t rows = 0, columns = 0;
};

// Elements of a tile's valid region: all of it, or what a subview selects.
struct View {
  TileId tile = 0;
  Element element = Element::bf16;
  uint32_t parent_rows = 0, parent_columns = 0;
  Affine row, column;
  uint32_t rows = 0, columns = 0;
};

struct Load {
  TileId tile = 0;
  Element element = Element::bf16;
  Block from;
  bool right_operand = false;  // Layout N8.
  bool every_member = false;   // No member guard encloses it.
  bool row_major = false;
};

struct Store {
  View from;
  Block to;
};

struct Move {
  TileId tile = 0;
  View from;
};

// tile = (c or bias or nothing) + a * b, then ReLU, then conversion to `element`.
struct Multiply {
  TileId tile = 0;
  Element element = Element::fp32;
  bool relu = false;
  View a, b;
  std::optional<View> c, bias;
};

// Where a vector operation finds the operands for one element of its result.
enum class Form : uint8_t {
  elementwise,    // At the same place in each source.
  scalar,         // The same, followed by values[0], which is an element's encoding.
  row_expand,     // The same, but the last source has one column.
  column_expand,  // The same, but the last source has one row.
  row_reduce,     // The whole row of the source.
  extract,        // values[0] rows down and values[1] columns across.
  concatenate,    // In the first source, and past its last column in the second.
  count,          // values[0] plus the column, or minus it if values[1] is 1.
  triangle,       // Whether the column is at most the row + values[0], or at least that if values[1] is 1.
};

enum class Function : uint8_t {
  copy,  // It converts if the result has another type.
  add,
  subtract,
  multiply,
  divide,
  multiply_add,
  maximum,
  minimum,
  arg_max,
  exp_difference,
  negate,
  absolute,
  relu,
  exp,
  reciprocal,
  rsqrt,
  compare,
  select,  // Its operands are a predicate, the value if true, and the value if false.
};

// Valued as in B.DATR.
enum class Comparison : uint32_t { equal, not_equal, less, greater, less_equal, greater_equal };

// A vector operation. The element type and the extents are its result's.
struct Compute {
  TileId tile = 0;
  Element element = Element::fp32;
  uint32_t rows = 0, columns = 0;
  Form form = Form::elementwise;
  Function function = Function::copy;
  Comparison comparison = Comparison::equal;
  std::vector<View> sources;
  std::array<Affine, 2> values;

  Element operand_element() const { return sources.empty() ? element : sources.back().element; }
};

struct Op;

// Every iteration's operations have the same extents.
struct Repeat {
  uint32_t count = 0;
  std::vector<Op> body;
  std::optional<uint32_t>
      scalar{};                // If set, this scalar is the count, and `count` is the most that it can be.
  std::vector<TileId> held{};  // With a scalar count: the tiles that have a value before each iteration.
};

struct Op {
  uint32_t bundle = 0;  // Its place in the program, for messages.
  std::variant<Load, Store, Move, Multiply, Compute, Repeat> what;
};

// What a run of consecutive members executes, with the member guards resolved.
struct Path {
  uint32_t first_member = 0, member_count = 0;
  std::vector<Op> ops;
};

}  // namespace fttt::pto
