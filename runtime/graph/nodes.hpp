// The kinds of node. All but the matmul and the program read FP32, compute in FP32, and write FP32 or BF16.
// A row's result depends on that row and on the shapes alone, never on how many rows there are.
//
// A tile program defines each node's arithmetic. Those for picking rows, appending and attention run once for
// each row, with that row's number and its own scalars. They see a cache as the dense BF16 matrix that
// tensor/cache.hpp describes. They use no transpose, so they take a weight's column, and attention's
// positions, one at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/pto/check.hpp"
#include "runtime/tensor/region.hpp"

namespace fttt::graph {

inline constexpr uint32_t max_head_size = 256;
inline constexpr float min_scale = 1e-30F, max_scale = 1e30F;  // Of attention.

enum class Fidelity : uint32_t { standard, lofi, hifi2, hifi3, hifi4 };

using ValueId = uint32_t;

struct View {
  ValueId value = 0;
  Region region;
  bool operator==(const View&) const = default;
};

// Consecutive scalars, one for each row of a node. This is the first one's place among the graph's scalars.
using RowScalars = uint32_t;

enum class Addend : uint8_t { none, bias, matrix };

// How a matmul's y is dealt to the members.
enum class Split : uint8_t {
  columns,           // Each member takes some columns of every row.
  rows_and_columns,  // Each group takes an equal number of rows, and deals their columns to its members.
};

// y = relu(x W + addend), where the addend and the ReLU are optional.
struct MatmulNode {
  View x, weight, y;
  Addend addend_kind = Addend::none;
  std::optional<View> addend{};
  bool relu = false;
  Fidelity fidelity = Fidelity::standard;
  Split split = Split::columns;
};

// A user's own tile program. It runs on the first members, as many as it was checked for.
struct ProgramNode {
  std::shared_ptr<const pto::Program> program;
  std::shared_ptr<const pto::Checked> checked;
  std::vector<View> tensors;  // One for each that it declares.
  Fidelity fidelity = Fidelity::standard;
  // One for each that it declares, in terms of the graph's scalars and loops, and within its bounds.
  std::vector<Index> scalars{};
  uint32_t new_tensors = 0;  // A bit for each that it must store whole, even if that is an operand.
};

enum class Combine : uint8_t {
  copy,      // y = a, with no b.
  add,       // y = a + b
  multiply,  // y = a b
  swiglu,    // y = b a / (1 + exp(-a))
};

// b has a's shape, or one row that serves every row of a.
struct ElementwiseNode {
  Combine combine = Combine::copy;
  View a;
  std::optional<View> b{};
  View y;
};

// Each run of `width` columns becomes x / sqrt(sum(x^2) / count + epsilon), times the gain.
struct NormNode {
  View x;
  std::optional<View> gain{};  // One row of `width`.
  View y;
  uint32_t width = 0;  // All of x's columns, or a multiple of 32 that divides them.
  uint32_t count = 0;  // It is less than `width` where a head was padded with zeros.
  float epsilon = 0;
};

enum class Pairing : uint8_t {
  neighbours,  // Columns 2i and 2i + 1 of a head.
  halves,      // Columns i and i + half the head's size.
};

// In each head, a pair (u, v) becomes (u cos - v sin, u sin + v cos). `angles` has a row for each of x's, and
// is as wide as a head, which is a multiple of 32. It holds cos in u's column and sin in v's.
struct RotateNode {
  View x, angles, y;
  Pairing pairing = Pairing::neighbours;
};

// Each run of `from` columns of x becomes a run of `to` columns of y: cut short, or padded with zeros. It
// brings heads of any size to a multiple of 32 and back. x may be BF16. A hart does it, so it is slow.
struct RegroupNode {
  View x, y;
  uint32_t from = 0, to = 0;
};

// Row r of y is row rows[r] of a dense table, FP32 or BF16. Of a weight it is that output's K values.
struct PickNode {
  View table, y;
  RowScalars rows = 0;
};

// y is FP32 and has one column: the lowest index at which each row of x is largest. A NaN is largest of all.
struct ArgMaxNode {
  View x, y;
};

// Which slot of a cache each row belongs to, and how many of its positions are in use, counting the row's
// own. A row whose length is zero is not in use: it appends nothing, and its attention is undefined.
struct Sequences {
  RowScalars slots = 0, lengths = 0;
  auto operator<=>(const Sequences&) const = default;
};

// Writes each row's keys and values, rounded to BF16, to the last position in use.
struct AppendNode {
  View keys, values, cache;
  Sequences sequences;
};

// For each row and query head: softmax(scale q K^T + mask) V over the positions in use. Consecutive query
// heads share a head of the cache. q and the probabilities are rounded to BF16. Over 32 rows of q may be BF16
// already. They then share their reads of the cache, which is much quicker for a prompt and gives the same
// bits.
struct AttentionNode {
  View q, cache, y;
  // A row for each of q's, and a column for each position. Minus infinity replaces a score.
  std::optional<View> mask{};
  Sequences sequences;
  float scale = 1;                         // From min_scale to max_scale.
  Fidelity fidelity = Fidelity::standard;  // Of both products. LoFi counts as HiFi2.
};

// The last two kinds are only in the graphs that divide() makes.

// Every card of a list gives its columns of y, and gets all of them. It is also a barrier.
struct ExchangeNode {
  std::optional<View> part;  // Empty if this card has no columns.
  View y;                    // The whole of its matrix.
  uint32_t card = 0;
  std::vector<uint32_t> edges;  // Of the cards' tile columns.
  RowScalars scalars = 0;       // The first of the abi::ExchangeScalars.
};

// x is FP32, and has blocks of columns side by side, each as wide as y's tiles. Row r of y is from block
// blocks[r].
struct SelectNode {
  View x, y;
  RowScalars blocks = 0;
};

// What a node does with one of its views.
struct Access {
  const View* view;
  bool reads, writes;
};

// In the order of the node's fields, but an optional view comes last.
std::vector<Access> accesses_of(const MatmulNode& node);
std::vector<Access> accesses_of(const ProgramNode& node);
std::vector<Access> accesses_of(const ElementwiseNode& node);
std::vector<Access> accesses_of(const NormNode& node);
std::vector<Access> accesses_of(const RotateNode& node);
std::vector<Access> accesses_of(const RegroupNode& node);
std::vector<Access> accesses_of(const PickNode& node);
std::vector<Access> accesses_of(const ArgMaxNode& node);
std::vector<Access> accesses_of(const AppendNode& node);
std::vector<Access> accesses_of(const AttentionNode& node);
std::vector<Access> accesses_of(const ExchangeNode& node);
std::vector<Access> accesses_of(const SelectNode& node);

}  // namespace fttt::graph
