// A tile program: declarations of tensors and scalars, then bundles inside counted loops and member guards.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/pto/affine.hpp"
#include "runtime/pto/bundle.hpp"
#include "runtime/pto/cells.hpp"

namespace fttt::pto {

inline constexpr uint32_t max_statements = 4096;  // Bundles, loops and guards together.
inline constexpr uint32_t max_nesting = 16;       // Loops and guards together.
inline constexpr uint32_t max_tensors = 16;
inline constexpr uint32_t max_tiles = max_statements;
inline constexpr uint32_t max_members = 140;
inline constexpr uint32_t max_bindings = 16;

// A weight has dtype BF16, is loaded only as N8 and is never stored.
enum class Storage : uint8_t { dense, weight_bf16, weight_bfp8, weight_bfp4 };

struct TensorDeclaration {
  uint32_t rows = 0, columns = 0;
  DType dtype = DType::bf16;
  Storage storage = Storage::dense;
};

// A number that each launch gives.
struct ScalarDeclaration {
  uint32_t least = 0, most = 0;
};

struct MemberRange {
  uint32_t first = 0, count = 0;
  bool holds(uint32_t member) const { return member >= first && member - first < count; }
};

// A loop's or guard's body is the statements after it, up to but not including `end`.
struct Loop {
  uint32_t count = 0, end = 0;
  std::optional<uint32_t>
      scalar{};  // If set, this scalar is the count, and `count` is the most that it can be.
};
struct Guard {
  MemberRange members;
  uint32_t end = 0;
};
struct Numbered {
  uint32_t number = 0;  // Its place among the bundles.
};
using Statement = std::variant<Numbered, Loop, Guard>;

// Zero leaves a side to the helper.
struct Extent {
  uint32_t rows = 0, columns = 0;
};

enum class Vector : uint32_t;

struct VectorOptions {
  double number = 0;               // A scalar operand is this plus values[0].
  std::array<Affine, 2> values{};  // As in Compute.
  std::optional<DType> dtype{};    // The result's.
  Comparison comparison = Comparison::equal;
  Extent extent{}, room{};  // The result's valid and physical shapes, where the sources do not give them.
};

// The builder refuses only what passes a limit or names nothing. The first such error sticks: later calls
// change nothing, and check() reports it.
class Program {
 public:
  uint32_t tensor(const TensorDeclaration& declaration);
  uint32_t scalar(const ScalarDeclaration& declaration);
  TileId new_tile();

  static constexpr Affine member() { return {.per_member = 1}; }
  Affine scalar_value(uint32_t scalar);
  Affine begin_loop(uint32_t count);  // Returns the loop's index. A count of 0 is allowed.
  Affine begin_scalar_loop(uint32_t scalar);
  void begin_members(uint32_t first, uint32_t count);
  void end();  // Closes the innermost loop or guard.

  void add(Bundle bundle);

  // These fill in a bundle with the smallest size code, taking shapes from the sources' latest writes.
  // The result is a new tile, or a new value of `into`.
  using Into = std::optional<TileId>;
  TileId tload(const Block& from, Layout layout, Into into = {}, const Extent& room = {});
  void tstore(const Block& to, const Source& from);
  TileId tmov(const Source& from, Into into = {});

  struct Product {
    Source a, b;
    std::optional<Source> c{}, bias{};
    PostProcess post{};
    bool gemv = false;
  };
  // TMATMUL or TGEMV; the _ACC form with `c`, the _BIAS form with `bias`.
  TileId multiply(const Product& product, Into into = {});

  TileId apply(Vector code, const std::vector<Source>& sources, const VectorOptions& options = {},
               Into into = {});

  Verdict<void> status() const;
  void refuse(const Rejected& rejected);
  bool is_closed() const { return open_.empty(); }
  uint32_t tile_count() const { return static_cast<uint32_t>(writes_.size()); }
  std::span<const TensorDeclaration> tensors() const { return tensors_; }
  std::span<const ScalarDeclaration> scalars() const { return scalars_; }
  std::span<const Statement> statements() const { return statements_; }
  std::span<const Bundle> bundles() const { return bundles_; }

 private:
  struct Write {
    MemberRange members{};
    Shape shape{};
    uint32_t size_code = 1;
    uint32_t row_length = 1;  // As a vector operation would see it.
  };

  bool append(const Statement& statement);
  bool open(const Statement& statement);
  Affine open_loop(const Loop& loop);
  bool has_scalar(uint32_t scalar);
  void refuse_bundle(Rejection rejection);  // The one that would be added next.
  Verdict<void> validate(const Bundle& bundle) const;
  MemberRange current_members() const;
  Write value_of(const Source& source) const;
  TileDescriptor row_major_value(const Source& source) const;
  std::optional<Shape> result_shape(const Bundle& bundle) const;
  void record_write(const Bundle& bundle);
  Destination destination(Into into, uint32_t size_code);

  std::vector<TensorDeclaration> tensors_;
  std::vector<ScalarDeclaration> scalars_;
  std::vector<Statement> statements_;
  std::vector<Bundle> bundles_;
  std::vector<uint32_t> open_;              // Statements that await their end().
  std::vector<std::vector<Write>> writes_;  // By tile, oldest first.
  uint32_t loop_depth_ = 0;
  std::optional<Rejection> refusal_;
};

// A listing for people, one line a statement, with each bundle's number.
std::string to_string(const Program& program);

}  // namespace fttt::pto
