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

// base + per_member * member + the sum of per_loop[d] * (index of the loop at depth d, outermost first).
struct Affine {
  int64_t base = 0;
  int64_t per_member = 0;
  std::array<int64_t, max_loop_depth> per_loop{};
  bool operator==(const Affine&) const = default;
};

// The element types that libfttt computes with.
enum class Element : uint8_t { bf16, fp32 };

// A program's name for a tile. Writing it again replaces its value; that is how a loop carries one.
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

struct Op;

// Every iteration's operations have the same extents.
struct Repeat {
  uint32_t count = 0;
  std::vector<Op> body;
};

struct Op {
  uint32_t bundle = 0;  // Its place in the program, for messages.
  std::variant<Load, Store, Move, Multiply, Repeat> what;
};

// What a run of consecutive members executes, with the member guards resolved.
struct Path {
  uint32_t first_member = 0, member_count = 0;
  std::vector<Op> ops;
};

}  // namespace fttt::pto
