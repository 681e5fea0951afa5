// The library's calls that only the llama.cpp plug-in uses.
#include <fttt/graph.hpp>
#include <fttt/model.hpp>
#include <fttt/trace.hpp>
#include <random>

#include "tests/support/device.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {
namespace {

// BF16 holds these exactly.
std::vector<float> byte_sized_numbers(size_t count, uint32_t seed) {
  std::minstd_rand random{seed};
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 256) - 128;
  return values;
}

}  // namespace

TEST_CASE("the host reads what a node appended, and attention reads what the host wrote") {
  constexpr uint32_t heads = 3, head_size = 64, width = heads * head_size, rows = 4;
  const ft_tt::Device device{open_handle()};
  const ft_tt::Tensor cache = ok(ft_tt::make_cache(device, {0, 3, heads, head_size, 1024}));
  const std::vector<uint32_t> scalars{2, 2, 2, 2, 511, 512, 513, 514};  // Across the end of a span.
  const std::vector<float> keys = byte_sized_numbers(size_t{rows} * width, 1);
  const std::vector<float> values = byte_sized_numbers(keys.size(), 2);
  ft_tt::Graph appending{device};
  const ft_tt::Value first_input = appending.input(rows, width);
  appending.append(first_input, appending.input(rows, width),
                   {appending.bind(cache), appending.scalars(rows), appending.scalars(rows)});
  ok(ok(appending.plan()).launch({ft_tt::in(keys), ft_tt::in(values)}, scalars));
  std::vector<float> keys_out(keys.size()), values_out(keys.size());
  ok(ft_tt::read_cache(cache, {2, 510, rows}, keys_out, values_out));
  CHECK(keys_out == keys);
  CHECK(values_out == values);

  // Other positions, and the other half of the same ones, stay as they were.
  ok(ft_tt::write_cache(cache, {2, 511, 2}, std::span{values}.first(size_t{2} * width), {}));
  ok(ft_tt::read_cache(cache, {2, 510, rows}, keys_out, values_out));
  std::vector<float> wanted = keys;
  std::copy_n(values.begin(), 2 * width, wanted.begin() + width);
  CHECK(keys_out == wanted);
  CHECK(values_out == values);

  // Each query is one position's key, which outweighs all others by far. Two nodes share the mask.
  const std::vector<float> many_keys = byte_sized_numbers(size_t{64} * width, 3);
  const std::vector<float> many_values = byte_sized_numbers(many_keys.size(), 4);
  ok(ft_tt::write_cache(cache, {1, 0, 64}, many_keys, many_values));
  ft_tt::Graph attending{device};
  const ft_tt::Value query = attending.input(1, width), mask = attending.input(1, 64);
  const ft_tt::Graph::Cached where{attending.bind(cache), attending.scalars(1), attending.scalars(1)};
  attending.output(
      attending.add(attending.attention(query, where, 1, mask), attending.attention(query, where, 2, mask)));
  std::vector<float> hidden(64), y(width);
  hidden[5] = -INFINITY;
  std::vector<std::string> warnings;
  ft_tt_set_log_callback(
      [](void* user, const char* text) { static_cast<decltype(warnings)*>(user)->emplace_back(text); },
      &warnings);
  const auto ticket =
      ok(attending.plan())
          .launch({ft_tt::in({&many_keys[size_t{50} * width], width}), ft_tt::in(hidden), ft_tt::out(y)},
                  std::array{1U, 64U});
  ft_tt_set_log_callback(nullptr, nullptr);
  ok(device.wait(ok(ticket)));
  CHECK(warnings.empty());
  for (uint32_t column = 0; column < width; column++)
    CHECK(y[column] == doctest::Approx(2 * many_values[50 * width + column]).epsilon(1e-4));
}

TEST_CASE("an input that two nodes read is copied first, unless it is so large that it arrives in DRAM") {
  constexpr uint32_t width = 2048;
  const ft_tt::Device device{open_handle()};
  for (const uint32_t rows : {32, 128}) {
    ft_tt::Graph graph{device};
    const ft_tt::Value x = graph.input(rows, width), row = graph.input(1, width);
    graph.output(graph.add(graph.add(x, row), x));
    const std::vector<float> values = byte_sized_numbers(size_t{rows} * width, 1), ones(width, 1);
    std::vector<float> y(values.size()), wanted = values;
    for (float& value : wanted) value = 2 * value + 1;
    const std::array operands{ft_tt::in(values), ft_tt::in(ones), ft_tt::out(y)};
    const ft_tt::Trace trace = ok(ft_tt::Trace::of_launch(ok(graph.plan()), operands));
    CHECK(contains(std::string{ok(trace.text(FT_TT_TRACE_EVENTS_CSV))}, "copy 2048") == (rows == 32));
    CHECK(y == wanted);
  }
}

TEST_CASE("a range that a cache lacks, or a wrong count, is refused") {
  const ft_tt::Device device{open_handle()};
  const ft_tt::Tensor cache = ok(ft_tt::make_cache(device, {0, 2, 1, 32, 64}));
  std::vector<float> row(32), two_rows(64);
  for (const ft_tt::CacheRange range :
       {ft_tt::CacheRange{2, 0, 1}, {0, 64, 1}, {0, UINT32_MAX, 1}, {0, 0, 2}}) {
    CHECK(refusal_of(ft_tt::read_cache(cache, range, row, {})).code == FT_TT_EINVAL);
    CHECK(refusal_of(ft_tt::write_cache(cache, range, {}, row)).code == FT_TT_EINVAL);
  }
  CHECK(refusal_of(ft_tt::read_cache(cache, {0, 0, 2}, row, two_rows)).code == FT_TT_EINVAL);
  const ft_tt::Tensor dense = ok(device.tensor(1, 32, FT_TT_FORMAT_FP32));
  CHECK(contains(refusal_of(ft_tt::read_cache(dense, {0, 0, 1}, row, {})).message, "not a cache"));
}

TEST_CASE("a renamed model keeps its values, replaces another, and is not uploaded again" * only_on_fake()) {
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "card.dram";
  const std::vector<float> values = byte_sized_numbers(size_t{40} * 8, 1);
  {
    const ft_tt::Device device = ok(ft_tt::Device::open(spec.c_str()));
    ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BF16, 40, 8, 1, 0, "old"}, values));
    ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BF16, 8, 40, 1, 0, "new"}, values));
    const uint64_t uploaded = ok(device.counters()).uploaded_bytes;
    CHECK(refusal_of(ft_tt::Model::rename(device, "absent", "new")).code == FT_TT_ENOTFOUND);
    CHECK(refusal_of(ft_tt::Model::rename(device, "old", "")).code == FT_TT_EINVAL);
    ok(ft_tt::Model::rename(device, "old", "old"));
    ok(ft_tt::Model::rename(device, "old", "new"));
    CHECK(ok(device.counters()).uploaded_bytes == uploaded);
  }
  const ft_tt::Device device = ok(ft_tt::Device::open(spec.c_str()));
  CHECK(ok(ft_tt::Model::list(device)) == std::vector<std::string>{"new"});
  std::vector<float> read(values.size());
  ok(ft_tt::read_weight_rows(ok(ok(ft_tt::Model::attach(device, "new")).tensor(FT_TT_WEIGHT_TENSOR)), 0, 8,
                             read));
  CHECK(read == values);
}

}  // namespace fttt::test
