// A rig whose vector unit is set up. The lower half of Dst is cleared, and the upper holds garbage.
#pragma once

#include "tests/host/tensix/rig.hpp"

namespace fttt::test {

inline constexpr uint32_t sfpnop = 0x8F00'0000, all_lanes_word = 0x8A00'300A;
inline constexpr uint32_t mad_into_0 = 0x8401'2300;  // L0 = L1 L2 + L3.
inline constexpr uint32_t vector_after_matrix = 0xA280'0010, matrix_after_vector = 0xA220'0800;

constexpr uint32_t load_word(uint32_t index, uint32_t address) { return 0x7003'0000 | index << 20 | address; }
constexpr uint32_t store_word(uint32_t index, uint32_t address) {
  return 0x7203'0000 | index << 20 | address;
}

class VectorRig : public Rig {
 public:
  explicit VectorRig(uint64_t seed = 1) : Rig{seed} {
    configure();
    add(math_thread, {all_lanes_word, 0x9100'00F1});
    run();
  }

  // Unpacks 64 rows to Dst. Unpacker 0 stays aimed there.
  void load_rows(uint32_t first_row) {
    aim_unpacker_at_dst(first_row);
    add(unpack_thread, {unpack_to_dst});
    run();
  }

  // Hands both Src banks to the matrix unit.
  void fill_src() {
    unpack_tiles(a_address, b_address);
    run();
  }

  // Runs all that is queued and then these words, and gives the name of the fault.
  std::string outcome(uint32_t thread, std::initializer_list<uint32_t> words) {
    add(thread, words);
    run();
    return fault_name();
  }
};

}  // namespace fttt::test
