// Graphs as llama.cpp builds them for a decoder, and its uses of the cache.
#include <cmath>
#include <numeric>

#include "tests/device/ggml/rig.hpp"
#include "tests/support/process.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using plugin::Op;
using plugin::Role;
using plugin::Type;

constexpr double token_tolerance = 0.02;

struct Family {
  size_t head_size = 32;
  bool is_qwen = false;  // With biases, norms of heads, and halves that turn together.
  size_t slots = 1;
  Type cache_type = Type::f16;
};

struct Tokens {
  std::vector<float> cells;                  // Of each token, counted through all slots.
  std::function<bool(size_t, size_t)> sees;  // Whether a token sees a position of its slot.
  size_t positions = 256, first_slot = 0, sequences = 1;
  std::vector<float> value_cells = cells;
};

Tokens causal(size_t first, size_t count, size_t positions = 256) {
  std::vector<float> cells(count);
  std::iota(cells.begin(), cells.end(), first);
  return {cells, [first](size_t token, size_t position) { return position <= first + token; }, positions};
}

class TinyLlama : public PluginRig {
 public:
  static constexpr size_t hidden = 64, heads = 2, inner = 96, cells = 512;

  explicit TinyLlama(Family given = {}, const std::string& spec = "", const char* trace = "")
      : PluginRig{spec, "bf16", trace}, family{given} {
    const size_t size = family.head_size;
    const auto matrix = [&](size_t inputs, size_t outputs) {
      return leaf(weights, Role::model, {inputs, outputs, 1, 1});
    };
    const auto gain = [&](size_t count) {
      return leaf(weights, Role::model, {count, 1, 1, 1}, Type::f32, 1);
    };
    const auto half = [&] {
      return leaf(cache, Role::constant, {size, cells, family.slots, 1}, family.cache_type);
    };
    for (Layer& layer : layers) {
      layer = {gain(hidden),
               gain(size),
               matrix(size, 1),
               matrix(hidden, heads * size),
               matrix(hidden, size),
               matrix(hidden, size),
               matrix(heads * size, hidden),
               matrix(hidden, inner),
               matrix(hidden, inner),
               matrix(inner, hidden),
               half(),
               half()};
    }
  }

  // Gives the last token's row.
  Node build(const Tokens& tokens) {
    new_graph();
    const size_t count = tokens.cells.size(), each = count / tokens.sequences;
    std::vector<float> mask(tokens.positions * count);
    for (size_t index = 0; index < mask.size(); index++)
      mask[index] = tokens.sees(index / tokens.positions, index % tokens.positions) ? 0 : -INFINITY;
    Node x = input({hidden, count, 1, 1}, random_floats(hidden * count));
    positions_ = input({count, 1, 1, 1}, tokens.cells, Type::i32);
    cells_ = {input({count, 1, 1, 1}, tokens.cells, Type::i64),
              input({count, 1, 1, 1}, tokens.value_cells, Type::i64)};
    mask_ = input({tokens.positions, each, 1, tokens.sequences}, mask);
    const Node last = input({1, 1, 1, 1}, {static_cast<float>(count - 1)}, Type::i32);
    for (const Layer& layer : layers) {
      Node attended = product(layer.output, attend(layer, norm(x, layer.gain), tokens));
      if (&layer == &layers.back()) {
        attended = &node(Op::get_rows, {hidden, 1, 1, 1}, {attended, last});
        x = &node(Op::get_rows, {hidden, 1, 1, 1}, {x, last});
      }
      x = &node(Op::add, x->counts, {attended, x});
      const Node normed = norm(x, layer.gain), gate = product(layer.gate, normed);
      const Node gated = &node(Op::swiglu, gate->counts, {gate, product(layer.up, normed)});
      x = &node(Op::add, x->counts, {product(layer.down, gated), x});
    }
    return x;
  }

  double error_after(const Tokens& tokens, const Way& way = {}) {
    const Node y = build(tokens);
    run(way);
    return error_of(*y);
  }

  struct Layer {
    plugin::Tensor gain, head_gain, bias, query, key, value, output, gate, up, down, keys, values;
  };
  const Family family;
  Space &weights = space(1 << 20), &cache = space(1 << 20);
  std::array<Layer, 2> layers;

 private:
  Node norm(Node x, const plugin::Tensor& gain) {
    plugin::Tensor& normed = node(Op::rms_norm, x->counts, {x});
    normed.number = 1e-5F;
    return &node(Op::mul, x->counts, {&normed, use(gain)});
  }

  Node turned(const Layer& layer, Node x) {
    x = view(x, {family.head_size, x->counts[0] / family.head_size, x->counts[1], 1});
    if (family.is_qwen) x = norm(x, layer.head_gain);
    plugin::Tensor& result = node(Op::rope, x->counts, {x, positions_});
    result.rope = {.turning = static_cast<uint32_t>(family.head_size), .halves = family.is_qwen};
    return &result;
  }

  Node attend(const Layer& layer, Node x, const Tokens& tokens) {
    const size_t size = family.head_size, count = x->counts[1], each = count / tokens.sequences;
    const Node queries = turned(layer, product(layer.query, x));
    Node values = product(layer.value, x);
    if (family.is_qwen) values = &node(Op::add, values->counts, {values, use(layer.bias)});
    const std::array rows{turned(layer, product(layer.key, x)), values};
    std::array<Node, 2> seen{use(layer.keys), use(layer.values)};
    for (const size_t half : {0, 1}) {
      const Node source = view(rows[half], {size, count, 1, 1});
      const Node all = view(seen[half], {size, cells * family.slots, 1, 1});
      node_into(all, Op::set_rows, {source, cells_[half], all});
    }
    for (Node& half : seen)
      half = view(half, {size, tokens.positions, 1, tokens.sequences}, {{1, size, size, size * cells}},
                  tokens.first_slot * size * cells);
    const Node by_head =
        view(queries, {size, each, heads, tokens.sequences}, {{1, heads * size, size, each * heads * size}});
    if (mask_->type == Type::f32) mask_ = &node(Op::copy, mask_->counts, {mask_}, Type::f16);
    plugin::Tensor& result =
        node(Op::attention, {size, heads, each, tokens.sequences}, {by_head, seen[0], seen[1], mask_});
    result.number = 0.2F;
    return view(&result, {heads * size, count, 1, 1});
  }

  Node positions_ = nullptr, mask_ = nullptr;
  std::array<Node, 2> cells_{};
};

}  // namespace

TEST_CASE("a prompt and each token are one launch, and the cache reads back as ggml's tensors") {
  for (const Family& family :
       {Family{}, Family{.head_size = 48, .is_qwen = true, .cache_type = Type::bf16}}) {
    TinyLlama llama{family};
    CHECK(llama.error_after(causal(0, 5)) < token_tolerance);
    CHECK(llama.error_after(causal(5, 1)) < token_tolerance);
    CHECK(llama.launches() == 2);
    CHECK(llama.cpu_operations() == 0);
    CHECK(llama.error_of(llama.layers[1].keys) < token_tolerance);
    CHECK(llama.error_of(llama.layers[1].values) < token_tolerance);
    CHECK(llama.warnings.empty());
    // The host keeps neither the weights nor the cache.
    CHECK(plugin::is_all_zero(llama.layers[0].up.memory()));
    CHECK(plugin::is_all_zero(llama.cache.buffer.memory()));
  }
}

TEST_CASE_FIXTURE(TinyLlama,
                  "a graph is described once for its id, and compiled once however the context grows") {
  CHECK(error_after(causal(0, 1), {.id = 7}) < token_tolerance);
  const Node y = build(causal(1, 1));
  run({.id = 7});
  CHECK(error_of(*y) < token_tolerance);
  CHECK(described == 1);
  // The cells in between were never written, and count as zeros.
  CHECK(error_after(causal(300, 1, 512), {.id = 8}) < token_tolerance);
  CHECK(engine.card().plans_made() == 1);
}

TEST_CASE_FIXTURE(TinyLlama,
                  "holes, shared cells and a row that sees nothing take a mask, and still one launch") {
  error_after(causal(0, 8));
  CHECK(error_after({{2, 8, 9}, [](size_t token, size_t at) {
                       return token != 0 && at < 8 + token && at % 3 != token;
                     }}) < token_tolerance);
  CHECK(error_of(layers[1].values) < token_tolerance);
  // It writes the fourth cell, and sees all of the first ten.
  CHECK(error_after({{3}, [](size_t, size_t at) { return at < 10; }}) < token_tolerance);
  CHECK(launches() == 3);
  CHECK(cpu_operations() == 0);
}

TEST_CASE("sequences have slots of their own, which the host can copy") {
  TinyLlama llama{{.slots = 3}};
  const auto sees = [](size_t token, size_t at) { return at <= token % 2; };
  CHECK(llama.error_after({{512, 513, 1024, 1025}, sees, 256, 1, 2}) < token_tolerance);
  for (const TinyLlama::Layer& layer : llama.layers) {
    for (const plugin::Tensor* half : {&layer.keys, &layer.values}) {
      std::vector<std::byte> slot(half->stride_bytes[2]);
      half->buffer->read(half->memory().last(slot.size()), slot.data());
      llama.write_bytes(*half, 0, slot);
    }
  }
  CHECK(llama.error_after(causal(2, 1)) < token_tolerance);
  CHECK(llama.cpu_operations() == 0);
}

TEST_CASE_FIXTURE(TinyLlama,
                  "a cache that was restored before the first graph, or shifted on the CPU, is attended to") {
  for (const Layer& layer : layers) {
    write(layer.keys, random_floats(layer.keys.elements(), 2));
    write(layer.values, random_floats(layer.values.elements(), 2));
  }
  CHECK(error_after(causal(40, 1)) < token_tolerance);
  new_graph();
  const Node keys = view(use(layers[0].keys), {32, 1, cells, 1});
  node_into(keys, Op::rope, {keys, input({cells, 1, 1, 1}, std::vector<float>(cells, -9), Type::i32)})
      .rope.turning = 32;
  run();
  CHECK(cpu_operations() == 1);
  CHECK(error_of(layers[0].keys) < token_tolerance);
  CHECK(error_after(causal(41, 1)) < token_tolerance);
  CHECK(launches() == 2);
}

TEST_CASE_FIXTURE(TinyLlama, "a graph may be cut anywhere, with or without counts of uses") {
  error_after(causal(0, 3));
  const size_t nodes = node_count();
  for (size_t split = 9; split < nodes / 2; split += 3) {
    CAPTURE(split);
    CHECK(error_after(causal(3, 1), {.counts_uses = split % 2 == 0, .split = split}) < token_tolerance);
  }
}

TEST_CASE_FIXTURE(TinyLlama,
                  "only the node that the card refuses goes to the CPU, and a bad index fails the graph") {
  Tokens crossed = causal(0, 2);
  crossed.value_cells = {1, 0};
  CHECK(error_after(crossed) < token_tolerance);
  CHECK(cpu_operations() == 4);
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "different cells"));
  CHECK_THROWS_WITH(error_after(causal(cells, 1)), doctest::Contains("an index is 512"));
  CHECK(error_after(causal(2, 1)) < token_tolerance);
}

TEST_CASE("on the card, a cache is read, written and cleared at any bytes as memory would be") {
  TinyLlama llama{{.head_size = 48, .slots = 2, .cache_type = Type::bf16}};
  llama.error_after(causal(0, 1));
  plugin::Buffer& buffer = llama.cache.buffer;
  std::vector<std::byte>& mirror = llama.cache.mirror;
  check_property(10, [&] {
    buffer.clear(0);
    std::ranges::fill(mirror, std::byte{0});
    for (int step = 0; step < 6; step++) {
      // Around the end of the first slot, or of the keys.
      const size_t offset = pick<size_t>(1, 2) * llama.layers[0].keys.stride_bytes[2] - pick<size_t>(0, 600);
      std::vector<std::byte> bytes(pick<size_t>(1, 900));
      if (pick(0, 1) == 0) {
        for (std::byte& byte : bytes) byte = static_cast<std::byte>(step % 3 == 2 ? 0 : llama.random() % 64);
        buffer.write(buffer.memory().subspan(offset, bytes.size()), bytes.data());
        std::ranges::copy(bytes, &mirror[offset]);
      }
      bytes.resize(bytes.size() + 300);
      buffer.read(buffer.memory().subspan(offset - 150, bytes.size()), bytes.data());
      RC_ASSERT(std::equal(bytes.begin(), bytes.end(), &mirror[offset - 150]));
    }
  });
}

TEST_CASE("the closing line has the counts and the modelled rates, and one token is traced" *
          only_on_fake()) {
  const Scratch scratch;
  TinyLlama llama{{}, "fake", (scratch / "token.json").c_str()};
  for (const Tokens& tokens : {causal(0, 3), causal(3, 1)})
    CHECK(llama.error_after(tokens) < token_tolerance);
  CHECK(json_size(read_text(scratch / "token.json"), "/traceEvents") > 100);
  const ft_tt::Fake fake = ok(ft_tt::Fake::from(llama.engine.card().device));
  const uint64_t start = ok(fake.counters()).cycles;
  llama.error_after(causal(4, 1));
  const double rate = 1.35e9 / static_cast<double>(ok(fake.counters()).cycles - start);
  CHECK(contains(
      llama.engine.summary(),
      fmt::format("14 weights uploaded, 0 already staged, 0 on the CPU; fake: 122880 bytes uploaded, 3 "
                  "launches, 0 operations on the CPU; modelled {:.1f} tokens/s; in a batch of 3, modelled ",
                  rate)));
}

}  // namespace fttt::test
