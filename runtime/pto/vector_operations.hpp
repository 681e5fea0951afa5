// The TEPL operations that libfttt does. Each is a function of elements, applied in one of a few forms.
// Source: tile-operations.json.
#pragma once

#include "runtime/pto/operations.hpp"

namespace fttt::pto {

// Valued by their codes.
enum class Vector : uint32_t {
  tadd = 0x00,
  tsub,
  tmul,
  tdiv,
  tmax = 0x0B,
  tmin,
  tcmp,
  tabs = 0x0F,
  tneg = 0x11,
  texp,
  trecip = 0x14,
  trsqrt = 0x16,
  trelu,
  tsel = 0x1A,
  tcvt,
  tfma,
  tadds = 0x20,
  tsubs,
  tmuls,
  tdivs,
  tmaxs = 0x2B,
  tmins,
  tcmps,
  tsels = 0x3A,
  texpands,
  trowsum = 0x40,
  trowmax,
  trowmin,
  trowexpand = 0x44,
  trowexpandadd,
  trowexpandsub,
  trowexpandmul,
  trowexpanddiv,
  trowexpandmax,
  trowexpandmin,
  trowexpandexpdif,
  trowargmax,
  tcolexpand = 0x54,
  tcolexpandadd,
  tcolexpandsub,
  tcolexpandmul,
  tcolexpanddiv,
  tcolexpandmax,
  tcolexpandmin,
  tcolexpandexpdif,
  tconcat = 0x60,
  textract = 0x62,
  tci = 0x66,
  ttri,
};

struct VectorOperation {
  Vector code;
  Form form;
  Function function;

  const Operation& operation() const;
  // How many registers it reads. The catalogue gives TEXTRACT none, but its own page gives it two.
  uint32_t registers() const { return form == Form::extract ? 2 : operation().scalars; }
  bool expands() const { return form == Form::row_expand || form == Form::column_expand; }
  // Whether B.DATR may give the result another type than the header gives the sources.
  bool converts() const { return code == Vector::tcvt || function == Function::exp_difference; }
  // The source whose shape LB0 to LB2 give, if there is one.
  std::optional<uint32_t> main_source() const;
};

std::span<const VectorOperation> all_vector_operations();

// Null if libfttt does not do it.
const VectorOperation* find_vector_operation(uint32_t code);
const VectorOperation* find_vector_operation(const Operation& operation);

}  // namespace fttt::pto
