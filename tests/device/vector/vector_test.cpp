// The vector unit and the unpacker's transpose, against what ttsim gives.
#include <fmt/core.h>
#include <xxhash.h>

#include <map>

#include "firmware/hw/tensix_table.hpp"
#include "tests/device/vector/trials.hpp"
#include "tests/support/device.hpp"
#include "tests/support/vector_data.hpp"

namespace fttt::test {
namespace {

// Hashes of all of Dst after the trials of seeds 1 and 2, as ttsim 1.10.0 left it. `make test-ttsim` checks
// them again, and a failure there shows the new ones.
const std::map<std::string_view, uint32_t> recorded_hashes = {
    {"SFPLOAD", 0xaa0828bc},  {"SFPLOADI", 0xa5a07636},  {"SFPSTORE", 0x256726be}, {"SFPMULI", 0x23991148},
    {"SFPADDI", 0x3219efa2},  {"SFPDIVP2", 0x30ac07c5},  {"SFPEXEXP", 0x852dca08}, {"SFPEXMAN", 0xf032de1d},
    {"SFPIADD", 0x4960d2af},  {"SFPSHFT", 0x79d3bb76},   {"SFPSETCC", 0xba9fd9c4}, {"SFPMOV", 0x928295d8},
    {"SFPABS", 0x5249388f},   {"SFPAND", 0x0a1a3a6b},    {"SFPOR", 0xe235d6e9},    {"SFPNOT", 0x6c9cffa9},
    {"SFPLZ", 0x3f9ab358},    {"SFPSETEXP", 0x56321900}, {"SFPMAD", 0xba54ed2f},   {"SFPADD", 0xb4907ce6},
    {"SFPMUL", 0x69c9138c},   {"SFPSETSGN", 0x8a8f7e46}, {"SFPENCC", 0xe09d9300},  {"SFPTRANSP", 0x1fcf58b6},
    {"SFPXOR", 0x3342895b},   {"SFPNOP", 0xe9779482},    {"SFPCAST", 0x3a6ce095},  {"SFPCONFIG", 0x511931e5},
    {"SFPSWAP", 0x3c4a1204},  {"SFPSHFT2", 0x1a4622c4},  {"SFPLE", 0x44538846},    {"SFPGT", 0x028a3268},
    {"SFPMUL24", 0xc1854d16}, {"SFPARECIP", 0x55906888},
};

TEST_CASE("every vector instruction of the table has trials" * only_on_fake()) {
  std::vector<std::string_view> in_table, tried;
  for (uint32_t opcode = 0; opcode < 256; ++opcode) {
    const hw::tensix::Decoded row = hw::tensix::decode(opcode << 24);
    if (row.kind == hw::tensix::Kind::vector) in_table.emplace_back(row.mnemonic);
  }
  for (const VectorForm& form : vector_forms()) {
    tried.push_back(form.mnemonic);
    CHECK(hw::tensix::decode(form.word).mnemonic == form.mnemonic);
  }
  CHECK(tried == in_table);
}

TEST_CASE("each vector instruction gives the bits that were recorded from ttsim") {
  ThreadBench bench;
  for (const VectorForm& form : vector_forms()) {
    uint32_t hash = 0;
    for (const uint64_t seed : {1, 2}) {
      const TrialBatch batch = make_trials(form, seed);
      const std::vector<uint32_t> dst = bench.run(batch.list, batch.input, dst_datums);
      hash = XXH32(dst.data(), dst.size() * sizeof dst[0], hash);
    }
    const auto recorded = recorded_hashes.find(form.mnemonic);
    const bool same = recorded != recorded_hashes.end() && recorded->second == hash;
    CHECK_MESSAGE(same, fmt::format("got {{\"{}\", {:#010x}}}; `make check-vector` shows the lanes",
                                    form.mnemonic, hash));
  }
}

// The number of datums that differ; the first is reported.
uint32_t count_differences(const TrialBatch& batch, const std::vector<uint32_t>& device,
                           const std::vector<uint32_t>& fake) {
  if (device == fake) return 0;
  uint32_t count = 0;
  for (uint32_t index = 0; index < dst_datums; ++index) {
    if (device[index] == fake[index] || count++ != 0) continue;
    const uint32_t vector = index / 64 * 2 + index % 2;
    const uint32_t word = vector < batch.word_of_vector.size() ? batch.word_of_vector[vector] : 0;
    MESSAGE(fmt::format(
        "after {:#010x}, lane {} at Dst address {} is {:#010x}, but {:#010x} on the fake; it was {:#010x}",
        word, index % 64 / 2, 2 * vector, device[index], fake[index], batch.input[index]));
  }
  return count;
}

// When the device is the fake too, this shows that the bits depend on neither its garbage nor its timing.
TEST_CASE("each vector instruction gives the same bits on the device and on another fake") {
  const uint32_t wanted_lanes = repeats(1, 1'000'000);
  ThreadBench device, fake{wanted_lanes > 1 ? "fake" : "fake:seed=5"};
  for (const VectorForm& form : vector_forms()) {
    uint64_t trials = 0, lanes = 0, differences = 0;
    for (uint64_t seed = property_seed() << 20; lanes < wanted_lanes && differences == 0; ++seed) {
      const TrialBatch batch = make_trials(form, seed);
      differences += count_differences(batch, device.run(batch.list, batch.input, dst_datums),
                                       fake.run(batch.list, batch.input, dst_datums));
      trials += batch.trials;
      lanes += 32 * batch.trials_with_all_lanes;
    }
    CHECK_MESSAGE(differences == 0, form.mnemonic);
    if (wanted_lanes == 1) continue;
    fmt::print("{:<10} {:>6} runs, {:>7} words with all lanes enabled and {:>6} with some, {} differ\n",
               form.mnemonic, trials, lanes, 32 * trials - lanes, differences);
  }
}

constexpr uint32_t face_datums = 256, tile_datums = 4 * face_datums;
constexpr uint32_t identity_address = input_address + 2 * tile_datums;

// Unpacks the tile at input_address to SrcA, and brings it to Dst by multiplying the identity by each face.
WordList copy_through_src_a(uint32_t format, bool transpose) {
  WordList list;
  list.configure();
  list.set_word(64, 0x10 | format);
  list.set_word(72, (transpose ? 0x120 : 0x20) | format);
  list.set_word(73, 1);
  list.set_word(76, input_address / 16 - 1);
  list.set_word(124, identity_address / 16 - 1);
  list.set_thread_word(5, 4);
  // Address mode 1 steps SrcB by eight rows. Mode 2 rewinds it, and steps SrcA by a face.
  list.set_thread_word(13, 0x0800);
  list.set_thread_word(29, 0);
  list.set_thread_word(14, 0x8010);
  list.words.insert(list.words.end(), {0x5E43'FC00, 0x4200'00C1, 0x4280'00C1, 0x1018'0000});
  for (const uint32_t phase_step : {0x2000, 0}) {
    for (uint32_t face = 0; face < 4; ++face) {
      list.set_thread_word(30, face == 3 ? phase_step : 0);
      list.add(0x2600'4000 | 16 * face);
      list.add(0x2600'8000 | (16 * face + 8));
    }
  }
  list.add(0x37C0'000F);
  list.pack_dst(64);
  return list;
}

TEST_CASE("the unpacker transposes each face on its way to SrcA, in every format") {
  ThreadBench device, fake{"fake"};
  VectorData data{property_seed()};
  for (uint32_t tile = 0; tile < repeats(6, 1002); ++tile) {
    const uint32_t format = 5 + tile % 3;  // bf16, Bfp8_b and Bfp4_b.
    INFO("format ", format);
    // Exponents stay in the middle of the range, where multiplying by one is exact.
    std::vector<uint32_t> input((tile_datums + face_datums) / 2);
    for (uint32_t index = 0; index < tile_datums / 2; ++index) {
      input[index] = data.bits();
      if (format == 5) input[index] = (input[index] & 0x87FF'87FF) | 0x4000'4000;
      if (format != 5 && index < 16) input[index] = (input[index] & 0x0F0F'0F0F) | 0x7070'7070;
    }
    for (uint32_t datum = 0; datum < face_datums; datum += 17) {
      input[(tile_datums + datum) / 2] = 0x3F80U << 16 * (datum % 2);
    }

    const std::vector<uint32_t> plain = device.run(copy_through_src_a(format, false), input, tile_datums);
    std::vector<uint32_t> expected(tile_datums);
    for (uint32_t index = 0; index < tile_datums; ++index) {
      expected[index] = plain[index / face_datums * face_datums + index % 16 * 16 + index / 16 % 16];
    }
    REQUIRE(expected != plain);
    CHECK(device.run(copy_through_src_a(format, true), input, tile_datums) == expected);
    CHECK(fake.run(copy_through_src_a(format, true), input, tile_datums) == expected);
  }
}

}  // namespace
}  // namespace fttt::test
