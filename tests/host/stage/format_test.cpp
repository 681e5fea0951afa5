// The stored format, byte for byte. These bytes were worked out from docs/staging.md by a separate program,
// and cards may hold them: a change that breaks this test needs a new directory version.
#include <xxhash.h>

#include <cstring>

#include "tests/host/stage/memory.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

// On two banks: the empty model "old" is added, then "llama", and then "old" is removed.
constexpr std::string_view version_1_root =
    "46545454 44495200 01000000 02000000 d116360a 608ef875 a096c35a 00000000 "
    "00000000 98000000 141c9564 6505e06d 3439f473 a4018a82 00000000 84000000 "
    "c8bf33da 6465cc95 40f52d2b 40d9d308 ";
constexpr std::string_view version_1_log =
    "01000000 00000000 00000000 03000000 6f6c6400 01000000 01000000 02000000 "
    "05000000 6c6c616d 61000000 88776655 44332211 00ffeedd ccbbaa99 00009000 "
    "46000000 40000000 03000000 0f000000 00020002 75700000 01000000 00000000 "
    "02000000 00000000 40269000 01000000 27000000 01000000 06000000 01000104 "
    "6e6f726d 02000000 00000000 00000000 03000000 6f6c6400 ";
constexpr std::string_view version_1_first_check_words_of_bank_1 = "2e79db64 3559bc2f ff58a7e3 05885b57 ";

constexpr uint32_t fixture_check_words = 0x1'0000, fixture_root = 0x1'1000, fixture_log = 0x10'0000;

std::vector<std::byte> from_hex(std::string_view text) {
  std::string digits{text};
  std::erase(digits, ' ');
  std::vector<std::byte> bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(digits.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

std::vector<std::byte> fixture_check_words_of(uint32_t bank) {
  std::vector<std::byte> bytes(1024);
  for (uint32_t index = 0; index < 128; ++index) {
    const std::array key{bank, index};
    const uint64_t word = XXH3_64bits(key.data(), 8);
    std::memcpy(&bytes[8 * index], &word, 8);
  }
  return bytes;
}

void poke_fixture(Banks& banks, std::vector<std::byte> root = from_hex(version_1_root)) {
  banks.poke(0, fixture_root, root);
  banks.poke(0, fixture_log, from_hex(version_1_log));
  for (const uint32_t bank : {0, 1}) banks.poke(bank, fixture_check_words, fixture_check_words_of(bank));
}

void seal(std::vector<std::byte>& root, size_t at, std::span<const std::byte> covered) {
  const uint64_t checksum = XXH3_64bits(covered.data(), covered.size());
  std::memcpy(&root[at], &checksum, 8);
}

constexpr TensorShape fixture_up{TensorShape::Kind::weight, tile::Format::bfp8, 70, 64, 3};
constexpr TensorShape fixture_norm{TensorShape::Kind::dense, tile::Format::fp32, 1, 39, 1};

}  // namespace

TEST_CASE("a version 1 directory is read") {
  Banks banks{2};
  poke_fixture(banks);
  const auto store = banks.open();
  REQUIRE(store->models().size() == 1);
  const Store::ModelPointer model = must(store->find("llama"));
  CHECK(model->flags == 1);
  REQUIRE(model->tensors.size() == 2);
  const StoredTensor& up = model->tensors[0];
  CHECK(up.name == "up");
  CHECK(up.tensor.shape == fixture_up);
  CHECK(up.tensor.address == 0x90'0000);
  CHECK(up.role == 15);
  CHECK(up.source_hash == 0x1122'3344'5566'7788);
  CHECK(up.content_hash == 0x99AA'BBCC'DDEE'FF00);
  CHECK_FALSE(up.damaged);
  CHECK(model->tensors[1].tensor.shape == fixture_norm);
  CHECK(model->tensors[1].damaged);
  CHECK(store->total_bytes() - store->free_bytes() == 2 * (9 * 1088 + 128));
}

TEST_CASE("a version 1 directory is written") {
  Banks banks{2};
  const auto store = banks.open();
  must(store->commit({.name = "old", .flags = 0, .tensors = {}}));
  const StoredTensor up{
      "up", must(store->allocate(fixture_up)), 15, 0x1122'3344'5566'7788, 0x99AA'BBCC'DDEE'FF00, false};
  const StoredTensor norm{"norm", must(store->allocate(fixture_norm)), 6, 1, 2, true};
  must(store->commit({.name = "llama", .flags = 1, .tensors = {up, norm}}));
  must(store->remove("old"));

  CHECK(banks.peek(0, fixture_root, 80) == from_hex(version_1_root));
  CHECK(banks.peek(0, fixture_log, from_hex(version_1_log).size()) == from_hex(version_1_log));
  CHECK(banks.peek(1, fixture_check_words, 16) == from_hex(version_1_first_check_words_of_bank_1));
  CHECK(banks.peek(0, fixture_check_words, 1024) == fixture_check_words_of(0));
}

TEST_CASE("one flipped bit in anything that the directory uses says to stage again") {
  Banks banks{2};
  poke_fixture(banks);
  struct Range {
    uint32_t bank, address, bytes, stride;
  };
  const uint32_t log_bytes = from_hex(version_1_log).size();
  for (const Range range : {Range{0, fixture_root, 28, 1}, Range{0, fixture_root + 32, 24, 1},
                            Range{0, fixture_log, log_bytes, 1}, Range{0, fixture_check_words, 1024, 31},
                            Range{1, fixture_check_words, 1024, 31}}) {
    for (uint32_t at = 0; at < range.bytes; at += range.stride) {
      banks.flip_bit(range.bank, range.address + at, at % 8);
      const Error error = error_of(banks.open()->find("llama"));
      CHECK(error.code == Errc::stale);
      CHECK(contains(error.message, "stage it again"));
      banks.flip_bit(range.bank, range.address + at, at % 8);
    }
  }
  must(banks.open()->find("llama"));
}

TEST_CASE("a log that has the right checksum but makes no sense is damage, and takes no DRAM") {
  int refused = 0;
  check_property(300, [&] {
    std::vector<std::byte> log = from_hex(version_1_log);
    const size_t changed = pick<size_t>(0, log.size() - 1);
    log[changed] = static_cast<std::byte>(pick(0, 255));
    std::vector<std::byte> root = from_hex(version_1_root);
    seal(root, 40, log);
    seal(root, 48, std::span{root}.subspan(32, 16));
    Banks banks{2};
    poke_fixture(banks, root);
    banks.poke(0, fixture_log, log);
    const auto store = banks.open();
    if (store->health()) return;
    ++refused;
    RC_ASSERT(store->free_bytes() == store->total_bytes());
  });
  CHECK(refused > 50);
}

TEST_CASE("a directory of a later version is left alone") {
  Banks banks{2};
  std::vector<std::byte> root = from_hex(version_1_root);
  root[8] = std::byte{2};
  seal(root, 16, std::span{root}.first(16));
  poke_fixture(banks, root);
  const Error error = error_of(banks.try_open());
  CHECK(error.code == Errc::unsupported);
  CHECK(contains(error.message, "version 2"));
}

TEST_CASE("check words show a staging whose root is gone, and a bank that has another number now") {
  Banks banks{2};
  poke_fixture(banks);
  const auto check_stale = [&](std::string_view cause) {
    const Error error = error_of(banks.open()->find("llama"));
    CHECK(error.code == Errc::stale);
    CHECK_MESSAGE(contains(error.message, cause), error.message);
  };
  banks.poke(1, fixture_check_words, fixture_check_words_of(7));
  check_stale("bank 7 is now bank 1");
  banks.poke(0, fixture_root, std::vector<std::byte>(80));
  check_stale("bank 7 is now bank 1");
  banks.poke(1, fixture_check_words, fixture_check_words_of(1));
  check_stale("bank 0 lacks the directory");
}

TEST_CASE("models staged on other banks than work now are stale") {
  Banks banks{2};
  poke_fixture(banks);
  banks.count = 1;
  CHECK(contains(error_of(banks.open()->find("llama")).message, "staged on 2 DRAM banks, and 1 work now"));
}

}  // namespace fttt::test
