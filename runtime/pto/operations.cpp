#include "runtime/pto/operations.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace fttt::pto {
namespace {

constexpr OperationClass tepl = OperationClass::tile_element;
constexpr OperationClass tlsu = OperationClass::tile_memory;
constexpr OperationClass cube = OperationClass::tile_matrix;

// Sorted by class and code.
constexpr std::array<Operation, 109> operation_table{{
    {tepl, 0x00, "TADD", 1, 2, 0},
    {tepl, 0x01, "TSUB", 1, 2, 0},
    {tepl, 0x02, "TMUL", 1, 2, 0},
    {tepl, 0x03, "TDIV", 1, 2, 0},
    {tepl, 0x04, "TREM", 1, 2, 0},
    {tepl, 0x06, "TAND", 1, 2, 0},
    {tepl, 0x07, "TOR", 1, 2, 0},
    {tepl, 0x08, "TXOR", 1, 2, 0},
    {tepl, 0x09, "TSHL", 1, 2, 0},
    {tepl, 0x0A, "TSHR", 1, 2, 0},
    {tepl, 0x0B, "TMAX", 1, 2, 0},
    {tepl, 0x0C, "TMIN", 1, 2, 0},
    {tepl, 0x0D, "TCMP", 1, 2, 0},
    {tepl, 0x0F, "TABS", 1, 1, 0},
    {tepl, 0x10, "TNOT", 1, 1, 0},
    {tepl, 0x11, "TNEG", 1, 1, 0},
    {tepl, 0x12, "TEXP", 1, 1, 0},
    {tepl, 0x13, "TLOG", 1, 1, 0},
    {tepl, 0x14, "TRECIP", 1, 1, 0},
    {tepl, 0x15, "TSQRT", 1, 1, 0},
    {tepl, 0x16, "TRSQRT", 1, 1, 0},
    {tepl, 0x17, "TRELU", 1, 1, 0},
    {tepl, 0x1A, "TSEL", 1, 3, 0},
    {tepl, 0x1B, "TCVT", 1, 1, 0},
    {tepl, 0x1C, "TFMA", 1, 3, 0},
    {tepl, 0x20, "TADDS", 1, 1, 1},
    {tepl, 0x21, "TSUBS", 1, 1, 1},
    {tepl, 0x22, "TMULS", 1, 1, 1},
    {tepl, 0x23, "TDIVS", 1, 1, 1},
    {tepl, 0x24, "TREMS", 1, 1, 1},
    {tepl, 0x26, "TANDS", 1, 1, 1},
    {tepl, 0x27, "TORS", 1, 1, 1},
    {tepl, 0x28, "TXORS", 1, 1, 1},
    {tepl, 0x29, "TSHLS", 1, 1, 1},
    {tepl, 0x2A, "TSHRS", 1, 1, 1},
    {tepl, 0x2B, "TMAXS", 1, 1, 1},
    {tepl, 0x2C, "TMINS", 1, 1, 1},
    {tepl, 0x2D, "TCMPS", 1, 1, 1},
    {tepl, 0x3A, "TSELS", 1, 2, 1},
    {tepl, 0x3B, "TEXPANDS", 1, 0, 1},
    {tepl, 0x40, "TROWSUM", 1, 1, 0},
    {tepl, 0x41, "TROWMAX", 1, 1, 0},
    {tepl, 0x42, "TROWMIN", 1, 1, 0},
    {tepl, 0x43, "TROWPROD", 1, 1, 0},
    {tepl, 0x44, "TROWEXPAND", 1, 1, 0},
    {tepl, 0x45, "TROWEXPANDADD", 1, 2, 0},
    {tepl, 0x46, "TROWEXPANDSUB", 1, 2, 0},
    {tepl, 0x47, "TROWEXPANDMUL", 1, 2, 0},
    {tepl, 0x48, "TROWEXPANDDIV", 1, 2, 0},
    {tepl, 0x49, "TROWEXPANDMAX", 1, 2, 0},
    {tepl, 0x4A, "TROWEXPANDMIN", 1, 2, 0},
    {tepl, 0x4B, "TROWEXPANDEXPDIF", 1, 2, 0},
    {tepl, 0x4C, "TROWARGMAX", 1, 1, 0},
    {tepl, 0x4D, "TROWARGMIN", 1, 1, 0},
    {tepl, 0x50, "TCOLSUM", 1, 1, 0},
    {tepl, 0x51, "TCOLMAX", 1, 1, 0},
    {tepl, 0x52, "TCOLMIN", 1, 1, 0},
    {tepl, 0x53, "TCOLPROD", 1, 1, 0},
    {tepl, 0x54, "TCOLEXPAND", 1, 1, 0},
    {tepl, 0x55, "TCOLEXPANDADD", 1, 2, 0},
    {tepl, 0x56, "TCOLEXPANDSUB", 1, 2, 0},
    {tepl, 0x57, "TCOLEXPANDMUL", 1, 2, 0},
    {tepl, 0x58, "TCOLEXPANDDIV", 1, 2, 0},
    {tepl, 0x59, "TCOLEXPANDMAX", 1, 2, 0},
    {tepl, 0x5A, "TCOLEXPANDMIN", 1, 2, 0},
    {tepl, 0x5B, "TCOLEXPANDEXPDIF", 1, 2, 0},
    {tepl, 0x5C, "TCOLARGMAX", 1, 1, 0},
    {tepl, 0x5D, "TCOLARGMIN", 1, 1, 0},
    {tepl, 0x60, "TCONCAT", 1, 2, 0},
    {tepl, 0x62, "TEXTRACT", 1, 1, 0},
    {tepl, 0x63, "TINSERT", 1, 2, 0},
    {tepl, 0x64, "TIMG2COL", 1, 1, 0},
    {tepl, 0x65, "TFILLPAD", 1, 1, 1},
    {tepl, 0x66, "TCI", 1, 0, 2},
    {tepl, 0x67, "TTRI", 1, 0, 2},
    {tepl, 0x68, "THISTOGRAM", 1, 2, 0},
    {tepl, 0x6A, "TQUANT", 1, 1, 2},
    {tepl, 0x6B, "TDEQUANT", 1, 1, 2},
    {tepl, 0x6C, "TSORT", 2, 1, 1},
    {tepl, 0x6D, "TMRGSORT", 1, 2, 1},
    {tepl, 0x6E, "TTRANS", 1, 1, 0},
    {tepl, 0x6F, "TGATHER", 1, 2, 0},
    {tepl, 0x70, "TSCATTER", 1, 2, 0},
    {tepl, 0x71, "TPARTADD", 1, 2, 0},
    {tepl, 0x72, "TPARTMUL", 1, 2, 0},
    {tepl, 0x73, "TPARTMAX", 1, 2, 0},
    {tepl, 0x74, "TPARTMIN", 1, 2, 0},
    {tlsu, 0x00, "TLOAD", 1, 0, 2},
    {tlsu, 0x01, "TSTORE", 0, 1, 2},
    {tlsu, 0x02, "TMOV", 1, 1, 0},
    {tlsu, 0x03, "TPREFETCH", 0, 0, 2},
    {tlsu, 0x04, "MGATHER", 1, 1, 1},
    {tlsu, 0x05, "MSCATTER", 0, 2, 1},
    {tlsu, 0x06, "MGATHER_MASK", 1, 2, 1},
    {tlsu, 0x07, "MSCATTER_MASK", 0, 3, 1},
    {tlsu, 0x08, "MGATHER_CAS", 1, 3, 1},
    {tlsu, 0x0D, "GMOV", 1, 1, 1},
    {cube, 0x00, "TMATMUL", 1, 2, 0},
    {cube, 0x01, "TMATMUL_BIAS", 1, 3, 0},
    {cube, 0x02, "TMATMUL_ACC", 1, 3, 0},
    {cube, 0x04, "TMATMUL_MX", 1, 4, 0},
    {cube, 0x05, "TMATMUL_MX_BIAS", 1, 5, 0},
    {cube, 0x06, "TMATMUL_MX_ACC", 1, 5, 0},
    {cube, 0x10, "TGEMV", 1, 2, 0},
    {cube, 0x11, "TGEMV_BIAS", 1, 3, 0},
    {cube, 0x12, "TGEMV_ACC", 1, 3, 0},
    {cube, 0x14, "TGEMV_MX", 1, 4, 0},
    {cube, 0x15, "TGEMV_MX_BIAS", 1, 5, 0},
    {cube, 0x16, "TGEMV_MX_ACC", 1, 5, 0},
}};

constexpr uint32_t max_selector = 1023;
constexpr uint32_t max_mode = 3;
constexpr uint32_t selectors_per_mode = 32;

}  // namespace

std::span<const Operation> all_operations() { return operation_table; }

const Operation* decode(const Descriptor& descriptor) {
  if (!descriptor.selector || *descriptor.selector > max_selector) return nullptr;
  uint32_t selected = *descriptor.selector;
  if (descriptor.mode) {
    if (*descriptor.mode > max_mode) return nullptr;
    selected = *descriptor.mode * selectors_per_mode + selected % selectors_per_mode;
  }
  const auto key_of = [](const Operation& operation) {
    return std::pair{operation.operation_class, operation.code};
  };
  const std::pair key{descriptor.operation_class, selected};
  const auto* found = std::ranges::lower_bound(operation_table, key, {}, key_of);
  return found != operation_table.end() && key_of(*found) == key ? found : nullptr;
}

std::optional<Transfer> transfer_of(uint32_t branch_type) {
  for (const Transfer transfer :
       {Transfer::fallthrough, Transfer::indirect, Transfer::indirect_call, Transfer::function_return}) {
    if (static_cast<uint32_t>(transfer) == branch_type) return transfer;
  }
  return std::nullopt;
}

Verdict<void> check_descriptor(const Descriptor& descriptor, RuleSet rules) {
  constexpr Fault illegal = Fault::illegal_instruction;
  if (descriptor.branch_type && !transfer_of(*descriptor.branch_type)) {
    return forbid(illegal, "", "the branch type must be 1, 5, 6 or 7, not {}", *descriptor.branch_type);
  }
  if (descriptor.operation_class == OperationClass::control) return {};
  if (descriptor.operation_class == OperationClass::fixed_point) {
    return forbid(illegal, "", "the FixedPoint class has no operations");
  }
  if (!descriptor.selector) return forbid(illegal, "", "a tile operation needs a selector");
  const Operation* operation = decode(descriptor);
  if (operation == nullptr) {
    return forbid(illegal, "", "selector {}{} names no operation of its class", *descriptor.selector,
                  descriptor.mode ? fmt::format(" in mode {}", *descriptor.mode) : "");
  }
  if (!descriptor.dtype) return forbid(illegal, "", "{} needs a data type", operation->name);
  if (!dtype_field_valid(*descriptor.dtype)) {
    return forbid(illegal, "", "data type code {} is reserved", *descriptor.dtype);
  }
  if (*descriptor.dtype == dtype_none && !operation->is_memory(code::tmov)) {
    return forbid(illegal, "", "only TMOV may have DTYPE_NONE; give {} a data type", operation->name);
  }
  if (rules == RuleSet::a2a3 && operation->is_matrix_with(code::mx)) {
    return forbid(illegal, "", "the A2A3 rule set refuses MX forms such as {}", operation->name);
  }
  return {};
}

std::optional<DType> effective_dtype(const Descriptor& descriptor, std::optional<uint32_t> attribute_dtype,
                                     std::span<const std::optional<DType>> sources) {
  if (const auto dtype = dtype_of(attribute_dtype)) return dtype;
  if (const auto dtype = dtype_of(descriptor.dtype)) return dtype;
  const Operation* operation = decode(descriptor);
  if (operation == nullptr || !operation->is_memory(code::tmov)) return std::nullopt;
  const auto first = std::ranges::find_if(sources, [](const auto& dtype) { return dtype.has_value(); });
  return first == sources.end() ? std::nullopt : *first;
}

}  // namespace fttt::pto
