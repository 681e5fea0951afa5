// Tile programs in C++. Building returns no errors: the first one is kept, and check(), interpret() or
// planning reports it. The manual's pto.md has examples and the rules.
#ifndef FTTT_PTO_HPP
#define FTTT_PTO_HPP

#include <fttt/pto.h>

#include <concepts>
#include <cstdint>
#include <fttt/result.hpp>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

namespace ft_tt::pto {

// A number that may step with loop indices and the member's index, such as `member * 128 + i * 32`.
struct Offset : ft_tt_pto_offset {
  constexpr Offset(int64_t value = 0) : ft_tt_pto_offset{value, 0, {}} {}
  constexpr explicit Offset(const ft_tt_pto_offset& offset) : ft_tt_pto_offset{offset} {}

  friend constexpr Offset operator+(Offset left, const Offset& right) {
    left.base += right.base;
    left.per_member += right.per_member;
    for (int depth = 0; depth < FT_TT_PTO_MAX_LOOP_DEPTH; ++depth)
      left.per_loop[depth] += right.per_loop[depth];
    return left;
  }
  friend constexpr Offset operator*(Offset left, int64_t factor) {
    left.base *= factor;
    left.per_member *= factor;
    for (int64_t& step : left.per_loop) step *= factor;
    return left;
  }
  friend constexpr Offset operator*(int64_t factor, const Offset& right) { return right * factor; }
  friend constexpr Offset operator-(const Offset& left, const Offset& right) { return left + right * -1; }
};

// The index of the core that runs the program, within its group.
inline constexpr Offset member{ft_tt_pto_offset{0, 1, {}}};

// An offset that may also step with a launch's scalars, such as `page * 32 + member`.
struct Index : ft_tt_pto_index {
  constexpr Index(int64_t value = 0) : Index{Offset{value}} {}
  constexpr Index(const Offset& fixed) : ft_tt_pto_index{fixed, {}} {}

  friend constexpr Index operator+(Index left, const Index& right) {
    left.offset = Offset{left.offset} + Offset{right.offset};
    for (int scalar = 0; scalar < FT_TT_PTO_MAX_SCALARS; ++scalar)
      left.per_scalar[scalar] += right.per_scalar[scalar];
    return left;
  }
  friend constexpr Index operator*(Index left, int64_t factor) {
    left.offset = Offset{left.offset} * factor;
    for (int64_t& step : left.per_scalar) step *= factor;
    return left;
  }
  friend constexpr Index operator*(int64_t factor, const Index& right) { return right * factor; }
  friend constexpr Index operator-(const Index& left, const Index& right) { return left + right * -1; }
};

// A declared scalar. Each launch gives its value, as scalar `number`.
struct Scalar : Index {
  uint32_t number = 0;
};

inline constexpr ft_tt_pto_layout m32 = FT_TT_PTO_M32;
inline constexpr ft_tt_pto_layout m16 = FT_TT_PTO_M16;
inline constexpr ft_tt_pto_layout n8 = FT_TT_PTO_N8;
inline constexpr ft_tt_pto_layout row_major = FT_TT_PTO_ROW_MAJOR;

using Block = ft_tt_pto_block;

// A block whose place depends on scalars.
struct MovingBlock {
  Index row, column;
  uint32_t rows, columns, tensor;
};

// A declared tensor. It is bound at each launch, as operand `index`.
struct Tensor {
  uint32_t index = 0;

  Block block(const Offset& row, const Offset& column, uint32_t rows, uint32_t columns) const {
    return {row, column, rows, columns, index, 0};
  }
  template <class Row, class Column>
  requires std::derived_from<Row, Index> || std::derived_from<Column, Index> MovingBlock
  block(const Row& row, const Column& column, uint32_t rows, uint32_t columns)
  const { return {row, column, rows, columns, index}; }
};

// 128 << (code - 1) bytes.
struct SizeCode {
  uint16_t code;
};

using Source = ft_tt_pto_source;

// A name for a tile. It cannot be assigned: a loop's body is recorded once, so `c = p.tmatmul_acc(c, ...)`
// would add to the first C every time. To give a name a new value, pass it as `into`.
class Tile {
 public:
  explicit Tile(ft_tt_pto_tile name) : name_{name} {}
  Tile(const Tile&) = default;
  Tile& operator=(const Tile&) = delete;

  ft_tt_pto_tile name() const { return name_; }
  operator Source() const { return {name_, 0, 0, {}}; }
  Source subview(const Offset& first_cell, SizeCode size) const { return {name_, 1, size.code, first_cell}; }
  // All of a CUBE tile, such as a product, as the subview through which a vector operation can read it.
  Source all() const { return subview(0, SizeCode{10}); }

 private:
  ft_tt_pto_tile name_;
};

// Options for a product's result.
struct Output {
  bool relu = false;
  bool to_bf16 = false;
  std::optional<Tile> into{};  // Otherwise it gets a new name.
};

// What a vector operation takes beside its sources. ft_tt_pto_operation explains each field.
struct Arguments {
  double number = 0;
  Index value{}, second_value{};
  uint32_t dtype = 0;
  ft_tt_pto_comparison comparison = FT_TT_PTO_EQ;
  uint32_t rows = 0, columns = 0;
  uint32_t room_rows = 0, room_columns = 0;
  std::optional<Tile> into{};  // Otherwise the result gets a new name.
};

// `code` is FT_TT_EPTO if PTO forbids the program, and FT_TT_ENOTSUP if libfttt does not do it.
struct Rejection : Error {
  ft_tt_pto_fault fault = FT_TT_PTO_FAULT_NONE;
  std::optional<uint32_t> bundle{};
  std::string operand{}, rule{};
};

// The detail of an error that this thread has just had from checking, interpreting or planning a program.
inline Rejection rejection_of(const Error& error) {
  Rejection rejection{error};
  ft_tt_pto_rejection last{};
  last.size = sizeof last;
  if (ft_tt_pto_last_rejection(&last) != FT_TT_OK || last.status != error.code) return rejection;
  rejection.fault = static_cast<ft_tt_pto_fault>(last.fault);
  if (last.bundle >= 0) rejection.bundle = static_cast<uint32_t>(last.bundle);
  rejection.operand = last.operand;
  rejection.rule = last.rule;
  return rejection;
}

class Program {
 public:
  explicit Program(ft_tt_pto_rules rules = FT_TT_PTO_RULES_NONE) {
    ft_tt_pto_program* program = nullptr;
    ft_tt_pto_program_create(rules, &program);  // If that fails, so does every later call.
    handle_.reset(program);
  }

  ft_tt_pto_program* get() const { return handle_.get(); }

  Tensor tensor(uint32_t rows, uint32_t columns, ft_tt_tensor_format format) {
    Tensor tensor;
    ft_tt_pto_declare_tensor(get(), rows, columns, format, &tensor.index);
    return tensor;
  }

  Tensor weight(uint32_t rows, uint32_t columns, ft_tt_tensor_format format) {
    Tensor tensor;
    ft_tt_pto_declare_weight(get(), rows, columns, format, &tensor.index);
    return tensor;
  }

  Scalar scalar(uint32_t least, uint32_t most) {
    Scalar scalar;
    if (ft_tt_pto_declare_scalar(get(), least, most, &scalar.number) == FT_TT_OK)
      scalar.per_scalar[scalar.number] = 1;
    return scalar;
  }

  // A name with no value yet, for a raw bundle or for a tile that guarded code writes.
  Tile new_tile() {
    ft_tt_pto_tile name = 0;
    ft_tt_pto_new_tile(get(), &name);
    return Tile{name};
  }

  // Calls `body(index)` once; what it records runs `count` times.
  template <class Body>
  void repeat(uint32_t count, Body&& body) {
    ft_tt_pto_offset index{};
    ft_tt_pto_begin_loop(get(), count, &index);
    body(Offset{index});
    ft_tt_pto_end(get());
  }

  template <class Body>
  void repeat(const Scalar& count, Body&& body) {
    ft_tt_pto_offset index{};
    ft_tt_pto_begin_scalar_loop(get(), count.number, &index);
    body(Offset{index});
    ft_tt_pto_end(get());
  }

  // Calls `body()` once; what it records runs on members `first` to `first + count - 1` only.
  template <class Body>
  void on_members(uint32_t first, uint32_t count, Body&& body) {
    ft_tt_pto_begin_members(get(), first, count);
    body();
    ft_tt_pto_end(get());
  }

  // Fills in the bundle's size and bindings.
  void add(ft_tt_pto_bundle bundle, std::initializer_list<ft_tt_pto_binding> bindings) {
    bundle.size = sizeof bundle;
    bundle.bindings = bindings.begin();
    bundle.binding_count = static_cast<uint32_t>(bindings.size());
    ft_tt_pto_add_bundle(get(), &bundle);
  }

  Tile tload(const Block& from, ft_tt_pto_layout layout, const std::optional<Tile>& into = {}) {
    ft_tt_pto_tile name = 0;
    ft_tt_pto_tload(get(), &from, layout, name_of(into), &name);
    return Tile{name};
  }

  void tstore(const Block& to, const Source& from) { ft_tt_pto_tstore(get(), &to, &from); }

  // These are templates so that a braced list still means a Block.
  template <std::same_as<MovingBlock> Moving>
  Tile tload(const Moving& from, ft_tt_pto_layout layout, const std::optional<Tile>& into = {}) {
    ft_tt_pto_operation operation = transfer(FT_TT_PTO_TLOAD, from);
    operation.layout = layout;
    return append(operation, into);
  }
  template <std::same_as<MovingBlock> Moving>
  void tstore(const Moving& to, const Source& from) {
    ft_tt_pto_operation operation = transfer(FT_TT_PTO_TSTORE, to);
    operation.sources[0] = from;
    append(operation, {});
  }

  // A vector operation, such as `apply(FT_TT_PTO_TMULS, {x}, {.number = 0.5})`.
  struct Sources {
    Source first{}, second{}, third{};
  };
  Tile apply(ft_tt_pto_opcode opcode, const Sources& sources, const Arguments& with = {}) {
    return append({sizeof(ft_tt_pto_operation),
                   opcode,
                   {sources.first, sources.second, sources.third},
                   with.number,
                   {with.value, with.second_value},
                   with.dtype,
                   with.comparison,
                   with.rows,
                   with.columns,
                   with.room_rows,
                   with.room_columns,
                   0,
                   0},
                  with.into);
  }

  Tile tmov(const Source& from, const std::optional<Tile>& into = {}) {
    ft_tt_pto_tile name = 0;
    ft_tt_pto_tmov(get(), &from, name_of(into), &name);
    return Tile{name};
  }

  Tile tmatmul(const Source& a, const Source& b, const Output& output = {}) {
    return multiply(false, a, b, {}, {}, output);
  }
  Tile tmatmul_acc(const Source& c, const Source& a, const Source& b, const Output& output = {}) {
    return multiply(false, a, b, c, {}, output);
  }
  Tile tmatmul_bias(const Source& a, const Source& b, const Source& bias, const Output& output = {}) {
    return multiply(false, a, b, {}, bias, output);
  }
  Tile tgemv(const Source& a, const Source& b, const Output& output = {}) {
    return multiply(true, a, b, {}, {}, output);
  }
  Tile tgemv_acc(const Source& c, const Source& a, const Source& b, const Output& output = {}) {
    return multiply(true, a, b, c, {}, output);
  }
  Tile tgemv_bias(const Source& a, const Source& b, const Source& bias, const Output& output = {}) {
    return multiply(true, a, b, {}, bias, output);
  }

  // Applies PTO's rules for a group of that many cores. It needs no device.
  [[nodiscard]] tl::expected<void, Rejection> check(uint32_t member_count = 1) const {
    return outcome(ft_tt_pto_check(get(), member_count));
  }

  // Runs it on the host in PTO's own arithmetic. It may read tensors on the card, but stores only to the
  // host.
  [[nodiscard]] tl::expected<void, Rejection> interpret(uint32_t member_count,
                                                        std::span<const ft_tt_operand> operands) const {
    return outcome(
        ft_tt_pto_interpret(get(), member_count, operands.data(), static_cast<uint32_t>(operands.size())));
  }
  [[nodiscard]] tl::expected<void, Rejection> interpret(uint32_t member_count,
                                                        std::initializer_list<ft_tt_operand> operands) const {
    return interpret(member_count, std::span{operands.begin(), operands.size()});
  }

  [[nodiscard]] tl::expected<void, Rejection> interpret(uint32_t member_count,
                                                        std::span<const ft_tt_operand> operands,
                                                        std::span<const uint32_t> scalars) const {
    return outcome(ft_tt_pto_interpret_with_scalars(get(), member_count, operands.data(),
                                                    static_cast<uint32_t>(operands.size()), scalars.data(),
                                                    static_cast<uint32_t>(scalars.size())));
  }
  [[nodiscard]] tl::expected<void, Rejection> interpret(uint32_t member_count,
                                                        std::initializer_list<ft_tt_operand> operands,
                                                        std::initializer_list<uint32_t> scalars) const {
    return interpret(member_count, std::span{operands.begin(), operands.size()},
                     std::span{scalars.begin(), scalars.size()});
  }

  std::string listing() const {
    const char* text = "";
    ft_tt_pto_listing(get(), &text);
    return text;
  }

 private:
  static ft_tt_pto_tile name_of(const std::optional<Tile>& tile) { return tile ? tile->name() : 0; }

  [[nodiscard]] static tl::expected<void, Rejection> outcome(int code) {
    if (code == FT_TT_OK) return {};
    return tl::make_unexpected(rejection_of(detail::failure(code).value()));
  }

  static ft_tt_pto_operation transfer(ft_tt_pto_opcode opcode, const MovingBlock& block) {
    return {sizeof(ft_tt_pto_operation),
            opcode,
            {},
            0,
            {block.row, block.column},
            0,
            0,
            block.rows,
            block.columns,
            0,
            0,
            block.tensor,
            0};
  }

  Tile append(const ft_tt_pto_operation& operation, const std::optional<Tile>& into) {
    ft_tt_pto_tile name = 0;
    ft_tt_pto_apply(get(), &operation, name_of(into), &name);
    return Tile{name};
  }

  Tile multiply(bool gemv, const Source& a, const Source& b, const Source& c, const Source& bias,
                const Output& output) {
    const ft_tt_pto_post post{output.to_bf16 ? uint32_t{FT_TT_PTO_TO_BF16} : 0U, output.relu ? 1U : 0U, 0, 0};
    const ft_tt_pto_product product{sizeof product, gemv ? 1U : 0U, a, b, c, bias, post};
    ft_tt_pto_tile name = 0;
    ft_tt_pto_multiply(get(), &product, name_of(output.into), &name);
    return Tile{name};
  }

  detail::Handle<ft_tt_pto_program, ft_tt_pto_program_close> handle_;
};

}  // namespace ft_tt::pto

#endif
