#include "tests/device/vector/trials.hpp"

#include "tests/support/vector_data.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t dst_vectors = dst_datums / 32;
constexpr uint32_t sfpload = 0x7000'0000, sfpstore = 0x7200'0000, enable_lanes = 0x8A00'300A;
constexpr uint32_t keep_bits = 4, zero_register = 9, one_register = 10;

class TrialWriter {
 public:
  TrialWriter(const VectorForm& form, uint64_t seed) : form_{form}, data_{seed << 8 | form.word >> 24} {}

  TrialBatch write() && {
    batch_.input.resize(dst_datums);
    for (uint32_t& datum : batch_.input) datum = data_.datum();
    batch_.list.configure();
    batch_.list.load_dst();
    offset_ = 2 * data_.below(512);
    batch_.list.set_thread_word(1, offset_);
    add(enable_lanes);
    add(0x9100'00F1);
    for (uint32_t constant = 11; constant <= 14; ++constant) set_constant(constant);
    for (uint32_t index = 0; index < 8; ++index) move(sfpload, index, index);
    constexpr uint32_t most_vectors = 9;
    while (batch_.word_of_vector.size() + most_vectors <= dst_vectors) write_trial();
    batch_.list.pack_dst(512);
    return std::move(batch_);
  }

 private:
  void add(uint32_t word) { batch_.list.add(word); }

  // A load or a store. The address makes up for the thread's offset and for the Dst counter.
  uint32_t move(uint32_t opcode, uint32_t index, uint32_t vector, uint32_t format = keep_bits,
                uint32_t mode = 0) {
    const uint32_t word =
        opcode | index << 20 | format << 16 | mode << 13 | (2 * vector - offset_ - counter_) % 1024;
    add(word);
    counter_ = mode == 7 ? 0 : counter_ + 6 * mode;
    return word;
  }

  uint32_t set_constant(uint32_t constant) {
    const uint32_t value = data_.datum();
    add(0x7100'0000 | value >> 16);
    add(0x710A'0000 | (value & 0xFFFF));
    add(0x9100'0000 | constant << 4);
    return batch_.list.words.back();
  }

  uint32_t any_source() { return data_.below(data_.below(4) == 0 ? 16 : 8); }

  // Makes some lanes of C close to D, or to the product of A and B.
  void correlate(uint32_t first_vector, bool has_product) {
    const auto at = [&](uint32_t operand, uint32_t lane) -> uint32_t& {
      const uint32_t vector = first_vector + operand;
      return batch_.input[vector / 2 * 64 + 2 * lane + vector % 2];
    };
    for (uint32_t lane = 0; lane < 32; ++lane) {
      if (data_.below(4) != 0) continue;
      const uint32_t a = form_.operands == Operands::sum ? 0x3F80'0000 : has_product ? at(3, lane) : 0;
      at(1, lane) = has_product ? data_.near_product(a, at(2, lane)) : data_.near(at(0, lane));
    }
  }

  // D, C, and as many of B and A as the instruction has.
  std::vector<uint32_t> draw_registers() {
    switch (form_.operands) {
      case Operands::transpose:
        return {0, 1, 2, 3, 4, 5, 6, 7};
      case Operands::product:
        return {data_.below(8), any_source(), any_source(), any_source()};
      case Operands::sum:
        if (data_.below(4) == 0) return {data_.below(8), any_source(), one_register, any_source()};
        return {data_.below(8), any_source(), any_source(), one_register};
      case Operands::product_only:
        return {data_.below(8), zero_register, any_source(), any_source()};
      case Operands::with_b:
        return {data_.below(8), any_source(), any_source()};
      case Operands::swap:
      case Operands::store:
        return {data_.below(12), any_source()};
      default:
        return {data_.below(8), any_source()};
    }
  }

  uint32_t draw_immediate(uint32_t mod) {
    if (mod % 2 == 0 && form_.mnemonic != "SFPDIVP2") return 0;
    return (form_.least_immediate + data_.below(form_.most_immediate - form_.least_immediate + 1)) & 0xFFF;
  }

  // Returns the word under test. `spare` is a vector of the trial that holds no operand.
  uint32_t add_instruction(const std::vector<uint32_t>& registers, uint32_t spare) {
    const uint32_t mod = form_.mods[data_.below(form_.mods.size())], d = registers[0], c = registers[1];
    const uint32_t mode = data_.below(4) == 0 ? 7 : data_.below(2);
    uint32_t operands = c << 8 | d << 4 | mod;
    switch (form_.operands) {
      case Operands::load:
      case Operands::store:
        return move(form_.word, d, spare, mod, mode);
      case Operands::constant: {
        const uint32_t word = set_constant(11 + d % 4);
        add(0x7C00'0000 | (11 + d % 4) << 8 | d << 4);
        return word;
      }
      case Operands::loadi:
        operands = d << 20 | mod << 16 | data_.datum() >> 16;
        break;
      case Operands::imm16:
        operands = data_.datum() >> 16 << 8 | d << 4;
        break;
      case Operands::product:
      case Operands::sum:
      case Operands::product_only:
        operands |= registers[3] << 16 | registers[2] << 12;
        break;
      case Operands::with_b:
        operands |= mod * registers[2] << 12;
        break;
      case Operands::lanes_only:
        operands = c << 8 | mod;
        break;
      case Operands::transpose:
      case Operands::fixed:
        operands = 0;
        break;
      case Operands::d_and_c:
      case Operands::swap:
        operands |= draw_immediate(mod) << 12;
    }
    add(form_.word | operands);
    return form_.word | operands;
  }

  void write_trial() {
    const std::vector<uint32_t> registers = draw_registers();
    const uint32_t first = batch_.word_of_vector.size(), spare = first + registers.size();
    correlate(first, registers.size() == 4);
    for (uint32_t operand = 0; operand < registers.size(); ++operand) {
      if (registers[operand] < 8) move(sfpload, registers[operand], first + operand);
    }
    const bool some_lanes = form_.operands != Operands::constant && data_.below(4) == 0;
    if (some_lanes) {
      const uint32_t left = data_.below(8);
      add(0x9600'0001 | any_source() << 8 | left << 4);
    }
    const uint32_t word = add_instruction(registers, spare);

    // Ones in the spare vector show which lanes are now enabled.
    if (form_.operands != Operands::store) move(sfpstore, one_register, spare);
    add(enable_lanes);
    const uint32_t results = form_.operands == Operands::transpose ? 8 : 2;
    for (uint32_t operand = 0; operand < results; ++operand) {
      if (registers[operand] < 12) move(sfpstore, registers[operand], first + operand);
    }
    batch_.word_of_vector.resize(spare + 1, word);
    ++batch_.trials;
    if (!some_lanes) ++batch_.trials_with_all_lanes;
  }

  const VectorForm& form_;
  VectorData data_;
  TrialBatch batch_;
  uint32_t offset_ = 0, counter_ = 0;
};

}  // namespace

const std::vector<VectorForm>& vector_forms() {
  using enum Operands;
  static const std::vector<VectorForm> forms = {
      {"SFPLOAD", sfpload, load, {3, 4}},
      {"SFPLOADI", 0x7100'0000, loadi, {0, 1, 2, 4, 8, 10}},
      {"SFPSTORE", sfpstore, store, {3, 4}},
      {"SFPMULI", 0x7400'0000, imm16, {0}},
      {"SFPADDI", 0x7500'0000, imm16, {0}},
      {"SFPDIVP2", 0x7600'0000, d_and_c, {0, 1}, -128, 127},
      {"SFPEXEXP", 0x7700'0000, d_and_c, {0, 1}},
      {"SFPEXMAN", 0x7800'0000, d_and_c, {0, 1}},
      {"SFPIADD", 0x7900'0000, d_and_c, {0, 1, 2, 4, 5, 6, 8, 9, 10}, -2048, 2047},
      {"SFPSHFT", 0x7A00'0000, d_and_c, {0, 1, 2, 3, 5, 7}, -2048, 2047},
      {"SFPSETCC", 0x7B00'0000, lanes_only, {0, 2, 4, 6}},
      {"SFPMOV", 0x7C00'0000, d_and_c, {0, 1, 2}},
      {"SFPABS", 0x7D00'0000, d_and_c, {0, 1}},
      {"SFPAND", 0x7E00'0000, with_b, {0, 1}},
      {"SFPOR", 0x7F00'0000, with_b, {0, 1}},
      {"SFPNOT", 0x8000'0000, d_and_c, {0}},
      {"SFPLZ", 0x8100'0000, d_and_c, {0, 4}},
      {"SFPSETEXP", 0x8200'0000, d_and_c, {0, 1, 2}, 0, 255},
      {"SFPMAD", 0x8400'0000, product, {0, 1, 2, 3}},
      {"SFPADD", 0x8500'0000, sum, {0, 1, 2, 3}},
      {"SFPMUL", 0x8600'0000, product_only, {0, 1}},
      {"SFPSETSGN", 0x8900'0000, d_and_c, {0, 1}, 0, 1},
      {"SFPENCC", enable_lanes, fixed, {0}},
      {"SFPTRANSP", 0x8C00'0000, transpose, {0}},
      {"SFPXOR", 0x8D00'0000, d_and_c, {0}},
      {"SFPNOP", 0x8F00'0000, fixed, {0}},
      {"SFPCAST", 0x9000'0000, d_and_c, {0, 3}},
      {"SFPCONFIG", 0x9100'0000, constant, {0}},
      {"SFPSWAP", 0x9200'0000, swap, {0, 1}},
      {"SFPSHFT2", 0x9400'0000, d_and_c, {3, 4}},
      {"SFPLE", 0x9600'0000, d_and_c, {1, 8}},
      {"SFPGT", 0x9700'0000, d_and_c, {1, 8}},
      {"SFPMUL24", 0x9800'0000, product_only, {0, 1}},
      {"SFPARECIP", 0x9900'0000, d_and_c, {0}},
  };
  return forms;
}

TrialBatch make_trials(const VectorForm& form, uint64_t seed) { return TrialWriter{form, seed}.write(); }

}  // namespace fttt::test
