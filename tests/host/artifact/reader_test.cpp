#include <cstring>
#include <functional>
#include <numeric>

#include "loader/artifact/artifact.hpp"
#include "loader/artifact/writer.hpp"
#include "tests/support/support.hpp"

namespace fttt::fttw {
namespace {

std::vector<std::byte> two_tensor_file() {
  const Matrix matrices[] = {{"a_norm", {3}, {1, 2, 3}}, {"ffn_up", {2, 2}, {1, 2, 3, 4}}};
  return test::must(serialise(matrices));
}

std::string refusal_after(const std::function<void(Header&, Entry*)>& damage) {
  std::vector<std::byte> file = two_tensor_file();
  auto& header = *reinterpret_cast<Header*>(file.data());
  damage(header, reinterpret_cast<Entry*>(&file[header.directory_offset]));
  const auto parsed = parse(file);
  return parsed ? "accepted" : parsed.error().message;
}

TEST_CASE("a file cut at any byte is refused as truncated") {
  const std::vector<std::byte> file = two_tensor_file();
  for (size_t size = 0; size < file.size(); ++size) {
    const std::vector<std::byte> cut(file.begin(), file.begin() + size);
    REQUIRE(test::contains(test::error_of(parse(cut)).message, "truncated"));
  }
  CHECK(parse(file).has_value());
}

TEST_CASE("entries that contradict themselves are refused; an unknown role is not") {
  using test::contains;
  CHECK(refusal_after([](Header&, Entry* e) { e[1].role = 99; }) == "accepted");
  CHECK(contains(refusal_after([](Header& h, Entry*) { h.version = 1; }), "layout 1 for a version 1"));
  CHECK(contains(refusal_after([](Header& h, Entry*) { h.data_offset = 8; }), "bad header"));
  CHECK(contains(refusal_after([](Header&, Entry* e) { e[0].format = 1; }), "a vector is fp32"));
  CHECK(contains(refusal_after([](Header&, Entry* e) { e[1].dims[1] = 0; }), "bad shape"));
  CHECK(contains(refusal_after([](Header&, Entry* e) { e[1].dims[3] = 2; }), "bad shape"));
  // Each of these wraps to the stored size if the arithmetic is not checked.
  CHECK(contains(refusal_after([](Header&, Entry* e) { e[0].dims[0] += 1ULL << 62; }), "too large"));
  CHECK(contains(refusal_after([](Header&, Entry* e) { e[1].dims[0] += 1ULL << 63; }), "too large"));
}

TEST_CASE("a name cannot put control characters into a message") {
  const std::string message = refusal_after([](Header&, Entry* e) {
    std::strcpy(e[0].name, "a\n\x1B[2J");
    e[0].format = 9;
  });
  CHECK(test::contains(message, "unknown format 9"));
  CHECK(message.find_first_of("\n\x1B") == message.npos);
}

TEST_CASE("what the writer stores, the reader gives back") {
  std::vector<float> stack(5 * 32 * 3);
  std::iota(stack.begin(), stack.end(), 0.0F);
  const Matrix matrices[] = {{"blk.0.ffn_up_exps.weight", {5, 32, 3}, stack, tile::Format::fp32},
                             {"blk.0.attn_q.weight", {5, 32, 3}, stack, tile::Format::fp32}};
  const test::Scratch scratch;
  test::must(write(scratch / "a.fttw", matrices, flag_split_half));
  const Artifact artifact = test::must(Artifact::open(scratch / "a.fttw"));

  CHECK(artifact.header().version == 3);
  CHECK(artifact.header().flags == 1);
  CHECK(artifact.find("blk.0") == nullptr);
  const Entry &experts = artifact.entries()[0], &plain = artifact.entries()[1];
  CHECK(std::pair{experts_of(experts), outputs_of(experts)} == std::pair<uint64_t, uint64_t>{3, 32});
  CHECK(std::pair{experts_of(plain), outputs_of(plain)} == std::pair<uint64_t, uint64_t>{1, 96});
  CHECK(artifact.values(experts) == stack);
  CHECK(artifact.values(plain) == stack);
}

TEST_CASE("the writer refuses what the format cannot hold") {
  const auto refusal = [](const std::vector<Matrix>& matrices) {
    return test::error_of(serialise(matrices)).message;
  };
  CHECK(test::contains(refusal({{std::string(128, 'a'), {1}, {1}}}), "1 to 127"));
  CHECK(test::contains(refusal({{"a", {0, 2}, {}}}), "none of them 0"));
  CHECK(test::contains(refusal({{"a", {2}, {1}}}), "has 1 values"));
  CHECK(test::contains(refusal({{"a", {1}, {1}}, {"a", {1}, {1}}}), "two tensors"));
  CHECK(test::contains(refusal({{"ffn_up_exps", {1, 2, 1}, {1, 2}}}), "multiple of 32"));
}

}  // namespace
}  // namespace fttt::fttw
