#include "runtime/pto/vector_operations.hpp"

#include <algorithm>

namespace fttt::pto {
namespace {

constexpr auto vector_table = std::to_array<VectorOperation>({
    {Vector::tadd, Form::elementwise, Function::add},
    {Vector::tsub, Form::elementwise, Function::subtract},
    {Vector::tmul, Form::elementwise, Function::multiply},
    {Vector::tdiv, Form::elementwise, Function::divide},
    {Vector::tmax, Form::elementwise, Function::maximum},
    {Vector::tmin, Form::elementwise, Function::minimum},
    {Vector::tcmp, Form::elementwise, Function::compare},
    {Vector::tabs, Form::elementwise, Function::absolute},
    {Vector::tneg, Form::elementwise, Function::negate},
    {Vector::texp, Form::elementwise, Function::exp},
    {Vector::trecip, Form::elementwise, Function::reciprocal},
    {Vector::trsqrt, Form::elementwise, Function::rsqrt},
    {Vector::trelu, Form::elementwise, Function::relu},
    {Vector::tsel, Form::elementwise, Function::select},
    {Vector::tcvt, Form::elementwise, Function::copy},
    {Vector::tfma, Form::elementwise, Function::multiply_add},
    {Vector::tadds, Form::scalar, Function::add},
    {Vector::tsubs, Form::scalar, Function::subtract},
    {Vector::tmuls, Form::scalar, Function::multiply},
    {Vector::tdivs, Form::scalar, Function::divide},
    {Vector::tmaxs, Form::scalar, Function::maximum},
    {Vector::tmins, Form::scalar, Function::minimum},
    {Vector::tcmps, Form::scalar, Function::compare},
    {Vector::tsels, Form::scalar, Function::select},
    {Vector::texpands, Form::scalar, Function::copy},
    {Vector::trowsum, Form::row_reduce, Function::add},
    {Vector::trowmax, Form::row_reduce, Function::maximum},
    {Vector::trowmin, Form::row_reduce, Function::minimum},
    {Vector::trowargmax, Form::row_reduce, Function::arg_max},
    {Vector::trowexpand, Form::row_expand, Function::copy},
    {Vector::trowexpandadd, Form::row_expand, Function::add},
    {Vector::trowexpandsub, Form::row_expand, Function::subtract},
    {Vector::trowexpandmul, Form::row_expand, Function::multiply},
    {Vector::trowexpanddiv, Form::row_expand, Function::divide},
    {Vector::trowexpandmax, Form::row_expand, Function::maximum},
    {Vector::trowexpandmin, Form::row_expand, Function::minimum},
    {Vector::trowexpandexpdif, Form::row_expand, Function::exp_difference},
    {Vector::tcolexpand, Form::column_expand, Function::copy},
    {Vector::tcolexpandadd, Form::column_expand, Function::add},
    {Vector::tcolexpandsub, Form::column_expand, Function::subtract},
    {Vector::tcolexpandmul, Form::column_expand, Function::multiply},
    {Vector::tcolexpanddiv, Form::column_expand, Function::divide},
    {Vector::tcolexpandmax, Form::column_expand, Function::maximum},
    {Vector::tcolexpandmin, Form::column_expand, Function::minimum},
    {Vector::tcolexpandexpdif, Form::column_expand, Function::exp_difference},
    {Vector::tconcat, Form::concatenate, Function::copy},
    {Vector::textract, Form::extract, Function::copy},
    {Vector::tci, Form::count, Function::copy},
    {Vector::ttri, Form::triangle, Function::copy},
});

}  // namespace

const Operation& VectorOperation::operation() const {
  return *decode({OperationClass::tile_element, static_cast<uint32_t>(code)});
}

std::optional<uint32_t> VectorOperation::main_source() const {
  if (function == Function::select) return 1;
  if (function != Function::copy || code == Vector::tcvt) return 0;
  return std::nullopt;
}

std::span<const VectorOperation> all_vector_operations() { return vector_table; }

const VectorOperation* find_vector_operation(uint32_t code) {
  const auto* found = std::ranges::find(vector_table, static_cast<Vector>(code), &VectorOperation::code);
  return found == vector_table.end() ? nullptr : found;
}

const VectorOperation* find_vector_operation(const Operation& operation) {
  if (operation.operation_class != OperationClass::tile_element) return nullptr;
  return find_vector_operation(operation.code);
}

}  // namespace fttt::pto
