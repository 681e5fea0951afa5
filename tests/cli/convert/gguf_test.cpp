#include <cstdio>

#include "tests/cli/convert/fixture.hpp"
#include "tests/support/probes.hpp"

namespace fttt::convert {
namespace {

GgufBuilder small_gguf() { return {{{"a_norm", {3}}, {"blk.0.ffn_up.weight", {5, 3}, 1}}}; }

TEST_CASE_FIXTURE(Workshop, "version, alignment, trailing padding and other metadata change nothing") {
  const std::string expected = converted_bytes(put("plain.gguf", small_gguf().bytes()));
  for (const uint32_t alignment : {1, 8, 24, 64, 4096}) {
    GgufBuilder gguf = small_gguf();
    gguf.version = 2;
    gguf.alignment = alignment;
    const std::string strings =
        raw(8U) + raw<uint64_t>(2) + GgufBuilder::string("a") + GgufBuilder::string("");
    gguf.keyed("nested", raw(9U) + raw(9U) + raw<uint64_t>(1) + strings)
        .text("longer than the buffer", std::string(70'000, 'x'))
        .number("general.alignment", alignment)
        .number("split.count", 0);
    CHECK((converted_bytes(put("odd.gguf", gguf.bytes() + std::string(77, '\0'))) == expected));
  }
}

TEST_CASE_FIXTURE(Workshop, "a split model converts like the whole, from any part or its folder") {
  const std::string expected = converted_bytes(sample("llama.gguf"), with(Preset::bfp8, Rope::split_half));
  for (const std::string part : {"llama-00001-of-00003.gguf", "llama-00003-of-00003.gguf", ""}) {
    CHECK((converted_bytes(sample("split/" + part), with(Preset::bfp8, Rope::split_half)) == expected));
  }
}

TEST_CASE_FIXTURE(Workshop, "a part that is missing, misplaced, renamed or a pointer is named") {
  const std::string folder = copy("split");
  const std::string first = folder + "/llama-00001-of-00003.gguf",
                    second = folder + "/llama-00002-of-00003.gguf";
  check_says(refusal(put("model.gguf", test::read_text(second))), "is part 2 of a GGUF split in 3");
  test::write_text(second, test::read_text(first));
  check_says(refusal(first), second + " is not part 2 of this model");
  test::write_text(second, "version https://git-lfs.github.com/spec/v1\n");
  check_says(refusal(first), second + " is not a GGUF or safetensors checkpoint: it is a Git LFS pointer");
  std::remove(second.c_str());
  check_says(refusal(first), "shard 2 of 3 is missing: " + second);
}

TEST_CASE_FIXTURE(Workshop, "a GGUF cut at any byte is refused as truncated") {
  const std::string whole = small_gguf().text("general.architecture", "llama").bytes();
  for (size_t size = 0; size < whole.size(); ++size)
    check_says(refusal(put("a", whole.substr(0, size))), "truncated");
}

TEST_CASE_FIXTURE(Workshop,
                  "a download that was resumed from too early a byte is refused or converts rightly") {
  const std::string unpadded = GgufBuilder{{{"a_norm", {3}}, {"blk.0.ffn_up.weight", {25, 3}, 1}}}.bytes();
  const std::string whole = unpadded + std::string(-unpadded.size() % 32, '\0');
  const std::string expected = converted_bytes(put("a.gguf", whole));
  for (size_t stopped = 4; stopped <= whole.size(); stopped += 37) {
    for (size_t resumed = 0; resumed < stopped; resumed += 29) {
      if (!try_convert(put("a.gguf", whole.substr(0, stopped) + whole.substr(resumed)))) continue;
      CHECK_MESSAGE((test::read_text(output) == expected), stopped, " from ", resumed);
    }
  }
  check_says(refusal(put("a.gguf", whole + whole)),
             fmt::format("too long: it has {} bytes", 2 * whole.size()));

  const std::string folder = copy("split"), last = folder + "/llama-00003-of-00003.gguf";
  test::write_text(last, test::read_text(last) + "stray");
  check_says(refusal(folder), last + ": too long");
}

TEST_CASE_FIXTURE(Workshop, "data between tensors draws a warning, since a damaged type leaves some") {
  GgufBuilder gguf{{{"blk.0.ffn_up.weight", {8, 8}}, {"a_norm", {3}}}};
  gguf.tensors[0].gguf_type = 30;
  const test::CaughtWarnings warnings;
  convert(put("a.gguf", gguf.bytes()));
  check_says(warnings.lines.at(0), "has data after tensor 'blk.0.ffn_up.weight'");
}

TEST_CASE_FIXTURE(Workshop, "impossible sizes, offsets and alignments are refused") {
  const auto refusal_of = [&](const std::string& bytes) { return refusal(put("a.gguf", bytes)); };
  const std::string whole = small_gguf().bytes();
  const std::string dims = raw<uint64_t>(5) + raw<uint64_t>(3), place = raw(0U) + raw<uint64_t>(32);
  check_says(refusal_of(replaced(whole, dims, raw(1ULL << 62) + raw<uint64_t>(4))), "overflows");
  check_says(refusal_of(replaced(whole, dims, raw<uint64_t>(0) + raw<uint64_t>(3))), "none of them 0");
  check_says(refusal_of(replaced(whole, dims + place, dims + raw(8U) + raw<uint64_t>(32))),
             "not whole Q8_0 blocks");
  check_says(refusal_of(replaced(whole, dims + place, dims + raw(0U) + raw<uint64_t>(0))), "overlap");
  check_says(refusal_of(replaced(whole, dims + place, dims + raw(0U) + raw<uint64_t>(16))),
             "cannot be at offset 16");
  check_says(refusal_of(replaced(whole, dims + place, dims + raw(0U) + raw(~31ULL))), "cannot be at offset");
  check_says(refusal_of(replaced(whole, raw(3U), raw(1U))), "GGUF version 1");
  check_says(refusal_of(replaced(whole, raw(3U), raw(3U << 24))), "big-endian");
  for (const uint32_t alignment : {0, 3, 12}) {
    check_says(refusal_of(small_gguf().number("general.alignment", alignment).bytes()),
               "general.alignment is");
  }
  check_says(refusal_of(small_gguf().number("a", 1).number("a", 1).bytes()), "appears twice");
  check_says(refusal_of(GgufBuilder{{{"a", {1}}, {"a", {1}}}}.bytes()), "two tensors");
  check_says(refusal_of(GgufBuilder{}.bytes()), "no tensors");
}

TEST_CASE_FIXTURE(Workshop, "GGUF counts, lengths and nesting have limits") {
  const auto refusal_of = [&](const std::string& bytes) { return refusal(put("a.gguf", bytes)); };
  const std::string start = "GGUF" + raw(3U), huge = raw(~0ULL), none = raw(0ULL);
  check_says(refusal_of(start + huge + none), "tensors; the limit is 131072");
  check_says(refusal_of(start + none + huge), "metadata keys; the limit is 65536");
  check_says(refusal_of(small_gguf().number(std::string(257, 'k'), 1).bytes()), "name; the limit is 256");
  check_says(refusal_of(small_gguf().keyed("k", raw(8U) + huge).bytes()), "string; the limit is");
  check_says(refusal_of(small_gguf().keyed("k", raw(9U) + raw(4U) + huge).bytes()), "array; the limit is");

  const auto nested = [&](int depth) {
    std::string value = raw(9U);
    for (int i = 1; i < depth; ++i) value += raw(9U) + raw(1ULL);
    return put("a.gguf", small_gguf().keyed("k", value + raw(4U) + none).bytes());
  };
  CHECK(try_convert(nested(32)).has_value());
  check_says(refusal(nested(33)), "deeper than the limit of 32");
}

}  // namespace
}  // namespace fttt::convert
