// A program as text for people.
#include <array>
#include <bit>

#include "runtime/pto/operations.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/vector_operations.hpp"

namespace fttt::pto {
namespace {

std::string offset_text(const Affine& offset) {
  std::string text;
  const auto add_term = [&](int64_t step, const std::string& variable) {
    if (step == 0) return;
    if (!text.empty() && step > 0) text += '+';
    text += step == 1 ? variable : fmt::format("{}*{}", step, variable);
  };
  if (offset.base != 0) text = std::to_string(offset.base);
  add_term(offset.per_member, "member");
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth)
    add_term(offset.per_loop[depth], fmt::format("i{}", depth));
  for (uint32_t scalar = 0; scalar < max_scalars; ++scalar)
    add_term(offset.per_scalar[scalar], fmt::format("s{}", scalar));
  return text.empty() ? "0" : text;
}

std::string dtype_text(uint32_t code) {
  if (const auto dtype = dtype_of(code)) return std::string{name_of(*dtype)};
  return code == dtype_none ? "DTYPE_NONE" : fmt::format("dtype {}", code);
}

std::string header_text(const Bundle& bundle) {
  const Operation* operation = decode(bundle.descriptor);
  std::string text =
      bundle.descriptor.operation_class == OperationClass::control ? "(control)" : "(no operation)";
  if (operation != nullptr) text = operation->name;
  if (bundle.descriptor.dtype) text += " " + dtype_text(*bundle.descriptor.dtype);
  if (bundle.attribute_dtype) text += "/" + dtype_text(*bundle.attribute_dtype);
  if (const Layout layout = conversion::layout_of(bundle.attribute_layout); is_cube(layout)) {
    text += fmt::format(" {}", name_of(layout));
  }
  if (operation == nullptr) return text;
  if (!operation->is_matrix()) return text + fmt::format(" {}x{}", bundle.dimension(1), bundle.dimension(0));
  return text + fmt::format(" M={} N={} K={}", bundle.dimension(0), bundle.dimension(1), bundle.dimension(2));
}

// A vector operation's registers and comparison.
std::string registers_text(const Bundle& bundle) {
  const Operation* operation = decode(bundle.descriptor);
  const VectorOperation* vector = operation != nullptr ? find_vector_operation(*operation) : nullptr;
  if (vector == nullptr) return {};
  std::string text;
  const std::optional<DType> dtype = dtype_of(bundle.descriptor.dtype);
  for (uint32_t slot = 0; slot < vector->registers(); ++slot) {
    const Affine value = bundle.register_value(slot);
    const bool is_number = vector->form == Form::scalar && value == constant(value.base) &&
                           (dtype == DType::fp32 || dtype == DType::bf16);
    const uint32_t word = static_cast<uint32_t>(value.base) << (dtype == DType::bf16 ? 16 : 0);
    text += ", " + (is_number ? fmt::format("{}", std::bit_cast<float>(word)) : offset_text(value));
  }
  constexpr std::array comparisons{"EQ", "NE", "LT", "GT", "LE", "GE"};
  if (vector->function != Function::compare || bundle.comparison >= comparisons.size()) return text;
  return text + ", " + comparisons.at(bundle.comparison);
}

std::string bundle_text(const Bundle& bundle) {
  std::string text;
  for (const Destination& destination : bundle.destinations()) {
    text +=
        fmt::format("t{} (hand {}, size {}) = ", destination.tile, destination.hand, destination.size_code);
  }
  text += header_text(bundle);
  for (const Source* source : bundle.sources()) {
    text += fmt::format(", t{}", source->tile);
    if (!source->subview) continue;
    text += fmt::format("[cell {}, size {}]", offset_text(source->subview->offset_cells),
                        source->subview->size_code);
  }
  text += registers_text(bundle);
  if (const auto& address = bundle.address) {
    text += fmt::format(", tensor {}[{}, {}]", address->tensor, offset_text(address->row),
                        offset_text(address->column));
  }
  const PostProcess post = bundle.post.value_or(PostProcess{});
  if (post.relu != 0) text += fmt::format(", relu {}", post.relu);
  if (post.pre_quant == pre_quant_bf16) return text + ", to BF16";
  return post.pre_quant == 0 ? text : text + fmt::format(", pre-quant {}", post.pre_quant);
}

}  // namespace

std::string to_string(const Program& program) {
  constexpr std::array storage_names{"", ", a bf16 weight", ", a Bfp8_b weight", ", a Bfp4_b weight"};
  std::string text;
  for (size_t index = 0; index < program.tensors().size(); ++index) {
    const TensorDeclaration& tensor = program.tensors()[index];
    text += fmt::format("tensor {}: {} x {} {}{}\n", index, tensor.rows, tensor.columns,
                        name_of(tensor.dtype), storage_names.at(static_cast<size_t>(tensor.storage)));
  }
  for (size_t index = 0; index < program.scalars().size(); ++index)
    text +=
        fmt::format("s{}: {} to {}\n", index, program.scalars()[index].least, program.scalars()[index].most);

  struct Scope {
    uint32_t end, loop_depth;
  };
  std::vector<Scope> scopes;
  for (uint32_t index = 0; index < program.statements().size(); ++index) {
    // A scope that is still open has an end of 0.
    while (!scopes.empty() && scopes.back().end == index) scopes.pop_back();
    const std::string indent(2 * scopes.size(), ' ');
    const uint32_t loop_depth = scopes.empty() ? 0 : scopes.back().loop_depth;
    const Statement& statement = program.statements()[index];
    if (const auto* numbered = std::get_if<Numbered>(&statement)) {
      text += fmt::format("{:4}  {}{}\n", numbered->number, indent,
                          bundle_text(program.bundles()[numbered->number]));
    } else if (const auto* loop = std::get_if<Loop>(&statement)) {
      text += fmt::format("      {}for i{} < {}:\n", indent, loop_depth,
                          loop->scalar ? fmt::format("s{}", *loop->scalar) : std::to_string(loop->count));
      scopes.push_back({loop->end, loop_depth + 1});
    } else if (const auto* guard = std::get_if<Guard>(&statement)) {
      const uint64_t first = guard->members.first;
      text += fmt::format("      {}if {} <= member < {}:\n", indent, first, first + guard->members.count);
      scopes.push_back({guard->end, loop_depth});
    }
  }
  return text;
}

}  // namespace fttt::pto
