// What the coprocessor's probes share: configuring its units, and keeping the NoC busy with the core's L1.
#pragma once

#include "firmware/hw/tensix_config.hpp"
#include "firmware/hw/tensix_vector.hpp"
#include "runtime/cli/bench/silicon/stopwatch.hpp"

namespace fttt::bench::in_core {

namespace isa = hw::tensix;

// Both unpackers, so that each UNPACR moves the same `datums` datums to Src.
Code set_up_unpackers(isa::Format format, uint32_t datums);

// The address modes of set_up_math().
enum MathMode : uint32_t { stay, next_phase, first_phase, next_block };
// The matrix and the vector unit. With `keep_banks`, releasing a bank of Src only turns to the other.
Code set_up_math(bool keep_banks = false);

// The address modes of set_up_packer().
enum PackMode : uint32_t { next_rows, next_face, first_face };
Code set_up_packer(isa::Format format);

// Hands the matrix unit a bank of SrcA and one of SrcB, as soon as they are free.
Code give_banks();

// Each of these sends requests of `bytes` for ever, between two buffers, of which the timed core has one or
// both.
Guest writes_to_itself(uint32_t bytes, uint32_t noc = 0);
Guest reads_from_itself(uint32_t bytes);
Guest neighbour_writes(uint32_t bytes);
Guest neighbour_reads(uint32_t bytes);

}  // namespace fttt::bench::in_core
