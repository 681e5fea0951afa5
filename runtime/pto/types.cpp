#include "runtime/pto/types.hpp"

#include <array>

namespace fttt::pto {
namespace {

struct TypeFacts {
  std::string_view name{};  // Empty for a reserved code.
  uint32_t bits = 0;
  std::optional<DType> accumulator{};
};

// By code.
constexpr std::array<TypeFacts, 29> type_facts{{
    {"FP64", 64},
    {"FP32", 32, DType::fp32},
    {"TF32", 32, DType::fp32},
    {"HF32", 32, DType::fp32},
    {"FP16", 16, DType::fp32},
    {"BF16", 16, DType::fp32},
    {"HiF8", 8, DType::fp32},
    {"E4M3", 8, DType::fp32},
    {"E5M2", 8, DType::fp32},
    {"E3M2", 8, DType::fp32},
    {"E2M3", 8, DType::fp32},
    {"E2M1X2", 4, DType::fp32},
    {"E1M2X2", 4, DType::fp32},
    {"E8M0", 8},
    {"HiF4X2", 4},
    {},
    {"S64", 64},
    {"S32", 32},
    {"S16", 16, DType::s32},
    {"S8", 8, DType::s32},
    {"S4X2", 4, DType::s32},
    {},
    {},
    {},
    {"U64", 64},
    {"U32", 32},
    {"U16", 16, DType::u32},
    {"U8", 8, DType::u32},
    {"U4X2", 4, DType::u32},
}};

const TypeFacts& facts_of(DType dtype) { return type_facts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::optional<DType> dtype_of(std::optional<uint32_t> code) {
  if (!code || *code >= type_facts.size() || type_facts[*code].name.empty()) return std::nullopt;
  return static_cast<DType>(*code);
}

bool dtype_field_valid(uint32_t code) { return code == dtype_none || dtype_of(code).has_value(); }

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

uint32_t bits_of(DType dtype) { return facts_of(dtype).bits; }

std::optional<DType> accumulator_of(DType dtype) { return facts_of(dtype).accumulator; }

bool has_mx_scale(DType dtype) {
  return dtype == DType::e4m3 || dtype == DType::e5m2 || dtype == DType::e2m1x2 || dtype == DType::e1m2x2 ||
         dtype == DType::hif4x2;
}

bool is_mx_input(DType dtype) { return has_mx_scale(dtype) || dtype == DType::fp16 || dtype == DType::bf16; }

std::string_view name_of(Layout layout) {
  constexpr std::array names{"RowMajor", "ColumnMajor", "ZN",      "NZ",
                             "CUBE_M16", "CUBE_M32",    "CUBE_N8", "Predicate"};
  return names.at(static_cast<size_t>(layout));
}

std::string_view name_of(Fault fault) {
  constexpr std::array names{"None", "IllegalInstruction", "BundleControl", "TileLegality", "TileAllocation"};
  return names.at(static_cast<size_t>(fault));
}

}  // namespace fttt::pto
