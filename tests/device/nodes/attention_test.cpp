// Appending to a cache and attending over it, against plain code in double precision.
#include "runtime/exec/tensors.hpp"
#include "tests/device/nodes/rig.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

struct Row {
  uint32_t slot, length;
};

// A cache on the card, and the same on the host.
struct Cache {
  Cache(const std::shared_ptr<Device>& on, uint32_t slots, uint32_t head_count, uint32_t head_size,
        uint32_t positions)
      : device{on},
        heads{head_count},
        size{head_size},
        context{positions},
        tensor{must(exec::create_cache(*on, slots, heads, size, context))},
        keys(slots, {context, heads * size}),
        values(keys) {}

  std::shared_ptr<Device> device;
  uint32_t heads, size, context;
  Tensor tensor;
  std::vector<Matrix> keys, values;  // By slot.
};

// One graph that appends its rows, and attends if it has query heads.
class Step {
 public:
  Step(Cache& cache, uint32_t rows, uint32_t query_heads, uint32_t seed, bool is_masked = false,
       const library::PlacementRequest& placement = {}, bool in_blocks = false, graph::Fidelity fidelity = {})
      : cache_{cache},
        rig_{cache.device, seed},
        keys_{rig_.input(rows, cache.heads * cache.size)},
        values_{rig_.input(rows, cache.heads * cache.size)} {
    rig_.placement = placement;
    const graph::View on_card = rig_.bind(cache.tensor);
    const graph::Sequences sequences{rig_.graph.row_scalars(rows, 0, cache.keys.size() - 1),
                                     rig_.graph.row_scalars(rows, 0, cache.context)};
    rig_.graph.add(graph::AppendNode{keys_.view, values_.view, on_card, sequences});
    if (query_heads == 0) return;
    q = &rig_.input(rows, query_heads * cache.size);
    y = &rig_.output(rows, query_heads * cache.size);
    graph::AttentionNode node{rig_.copied(q->view), on_card, y->view, {}, sequences, scale(), fidelity};
    if (in_blocks) {
      node.q = rig_.graph.result(bf16_matrix(rows, q->columns), graph::Travel::in_l1);
      rig_.graph.add(graph::ElementwiseNode{.a = q->view, .y = node.q});
    }
    if (is_masked) {
      mask = &rig_.input(rows, cache.context, true);
      for (float& value : mask->values) value = value < -0.5F ? -INFINITY : value;
      node.mask = mask->view;
    }
    rig_.graph.add(node);
  }

  Result<void> run(const std::vector<Row>& rows, bool draws = true) {
    std::normal_distribution<float> normal;
    std::vector<uint32_t> scalars(2 * rows.size());
    for (size_t row = 0; row < rows.size(); row++) {
      const auto [slot, length] = rows[row];
      scalars[row] = slot;
      scalars[rows.size() + row] = length;
      for (uint32_t column = 0; column < keys_.columns && length != 0; column++) {
        float &key = cache_.keys[slot].at(length - 1, column),
              &value = cache_.values[slot].at(length - 1, column);
        keys_.at(row, column) = draws ? key = rounded_to_bf16(normal(rig_.random)) : key;
        values_.at(row, column) = draws ? value = rounded_to_bf16(normal(rig_.random)) : value;
      }
    }
    return rig_.run(scalars);
  }

  // The largest error in one head of one row, as a share of its largest output.
  double worst_error(const std::vector<Row>& rows) const {
    double worst = 0;
    for (size_t row = 0; row < rows.size(); row++) {
      for (uint32_t first = 0; first < q->columns && rows[row].length != 0; first += cache_.size) {
        const std::vector<double> wanted = attend(row, rows[row], first);
        double largest = 1e-30, error = 0;
        for (uint32_t column = 0; column < cache_.size; column++) {
          const double difference = std::abs(y->at(row, first + column) - wanted[column]);
          largest = std::max(largest, std::abs(wanted[column]));
          error = std::isnan(difference) ? INFINITY : std::max(error, difference);
        }
        worst = std::max(worst, error / largest);
      }
    }
    return worst;
  }

  Matrix *q = nullptr, *y = nullptr, *mask = nullptr;

 private:
  float scale() const { return 2 / std::sqrt(static_cast<float>(cache_.size)); }

  std::vector<double> attend(size_t row, const Row& sequence, uint32_t first) const {
    const uint32_t shared = first / (q->columns / cache_.heads) * cache_.size;
    std::vector<double> output(cache_.size);
    double sum = 0;
    for (uint32_t position = 0; position < sequence.length; position++) {
      const float *key = &cache_.keys[sequence.slot].at(position, shared),
                  *value = &cache_.values[sequence.slot].at(position, shared);
      double score = 0;
      for (uint32_t column = 0; column < cache_.size; column++)
        score += rounded_to_bf16(q->at(row, first + column)) * key[column];
      const double weight = std::exp(score * scale() + (mask != nullptr ? mask->at(row, position) : 0));
      sum += weight;
      for (uint32_t column = 0; column < cache_.size; column++) output[column] += weight * value[column];
    }
    for (double& value : output) value = sum == 0 ? 0 : value / sum;
    return output;
  }

  Cache& cache_;
  NodeRig rig_;
  Matrix &keys_, &values_;
};

void fill_slots(Cache& cache, const std::vector<uint32_t>& lengths) {
  constexpr uint32_t batch = 128;
  std::vector<Row> rows;
  for (uint32_t slot = 0; slot < lengths.size(); slot++) {
    for (uint32_t length = 1; length <= lengths[slot]; length++) rows.push_back({slot, length});
  }
  rows.resize(round_up<size_t>(rows.size(), batch));
  Step step{cache, batch, 0, 7};
  for (auto first = rows.begin(); first != rows.end(); first += batch) must(step.run({first, first + batch}));
}

TEST_CASE("attention is right for any heads, lengths and masks, in a cache that was never cleared") {
  for (const auto& device : node_devices()) {
    check_property(repeats(5, 120), [&] {
      const uint32_t size = 32 * (pick(0, 1) == 0 ? pick<uint32_t>(1, 2) : pick<uint32_t>(1, 8));
      const uint32_t context = pick<uint32_t>(4, size <= 64 ? 1200 : 300), slots = pick<uint32_t>(1, 2);
      Cache cache{device, slots, pick<uint32_t>(1, size <= 64 ? 3 : 1), size, context};
      std::vector<uint32_t> lengths(slots);
      for (uint32_t& length : lengths) length = pick<uint32_t>(0, context - 4);
      fill_slots(cache, lengths);
      const uint32_t row_count = pick<uint32_t>(1, 4);
      Step step{cache,       row_count,       cache.heads * pick<uint32_t>(1, 10),
                *any_bits(), pick(0, 2) == 0, any_placement()};
      std::vector<Row> rows(row_count);
      for (Row& row : rows) {
        row.slot = pick<uint32_t>(0, slots - 1);
        row.length = pick(0, 5) == 0 ? 0 : ++lengths[row.slot];
      }
      const Result<void> ran = step.run(rows);
      if (!ran) RC_FAIL(ran.error().message);
      RC_ASSERT(step.worst_error(rows) < 0.01);
    });
  }
}

TEST_CASE(
    "attention is right at the edges of pages, blocks and spans, with the same bits alone and in a batch") {
  std::vector<float> first_bits;
  for (const auto& device : node_devices()) {
    Cache cache{device, 2, 2, 32, 1100};
    fill_slots(cache, {0, 1100});
    const std::vector<Row> rows{{1, 1}, {1, 32}, {1, 33}, {1, 128}, {1, 129}, {1, 512}, {1, 513}, {1, 1025}};
    Step batch{cache, 8, 6, 1}, alone{cache, 1, 6, 2};
    must(batch.run(rows, false));
    CHECK(batch.worst_error(rows) < 0.01);
    for (const size_t row : {0, 4, 6, 7}) {
      std::ranges::copy(batch.q->row(row), alone.q->values.begin());
      must(alone.run({rows[row]}, false));
      CHECK(same_bits(alone.y->values, batch.y->row(row)));
    }
    if (first_bits.empty()) first_bits = batch.y->values;
    CHECK(same_bits(first_bits, batch.y->values));
  }
}

TEST_CASE(
    "blocks of rows attend rightly, with the bits of single rows, however slots and lengths are mixed") {
  for (const auto& device : node_devices()) {
    check_property(repeats(2, 60), [&] {
      const uint32_t size = 32 * (pick(0, 2) != 0 ? pick<uint32_t>(1, 2) : pick<uint32_t>(3, 8));
      const uint32_t count = pick<uint32_t>(33, 70), slots = pick<uint32_t>(1, 3);
      const uint32_t context = count + pick<uint32_t>(0, size <= 64 ? 1100 : 540);
      Cache cache{device, slots, pick<uint32_t>(1, size <= 64 ? 2 : 1), size, context};
      std::vector<uint32_t> lengths(slots);
      for (uint32_t& length : lengths)
        length = pick(0, 1) == 0 ? context - count : pick<uint32_t>(0, context - count);
      fill_slots(cache, lengths);
      std::vector<Row> rows(count);
      uint32_t slot = 0;
      for (Row& row : rows) {
        if (pick(0, 15) == 0) slot = pick<uint32_t>(0, slots - 1);
        row = {slot, pick(0, 15) == 0 ? 0 : ++lengths[slot]};
      }
      const uint32_t heads = cache.heads * pick<uint32_t>(1, size <= 64 ? 4 : 2), seed = *any_bits();
      const bool is_masked = pick(0, 2) == 0;
      Step blocks{cache, count, heads, seed, is_masked, any_placement(), true};
      const Result<void> ran = blocks.run(rows);
      if (!ran) RC_FAIL(ran.error().message);
      RC_ASSERT(blocks.worst_error(rows) < 0.01);

      Step single{cache, 1, heads, seed, is_masked};
      for (const uint32_t row : {pick<uint32_t>(0, 31), count - 1}) {
        if (rows[row].length == 0) continue;
        std::ranges::copy(blocks.q->row(row), single.q->values.begin());
        if (is_masked) std::ranges::copy(blocks.mask->row(row), single.mask->values.begin());
        must(single.run({rows[row]}, false));
        RC_ASSERT(same_bits(single.y->values, blocks.y->row(row)));
      }
    });
  }
}

TEST_CASE("attention at HiFi2 is near the default, and LoFi counts as HiFi2") {
  Cache cache{open_device(), 1, 1, 64, 600};
  fill_slots(cache, {600});
  std::vector<Row> rows;
  for (uint32_t length = 500; length < 540; length++) rows.push_back({0, length});
  const auto outputs = [&](graph::Fidelity fidelity, bool in_blocks) {
    Step step{cache, 40, 2, 1, false, {}, in_blocks, fidelity};
    must(step.run(rows, false));
    CHECK(step.worst_error(rows) < (fidelity == graph::Fidelity::standard ? 0.01 : 0.05));
    return step.y->values;
  };
  const std::vector<float> at_hifi2 = outputs(graph::Fidelity::hifi2, true);
  CHECK(same_bits(at_hifi2, outputs(graph::Fidelity::lofi, true)));
  CHECK(same_bits(at_hifi2, outputs(graph::Fidelity::hifi2, false)));
  CHECK(!same_bits(at_hifi2, outputs(graph::Fidelity::standard, true)));
}

TEST_CASE("attention refuses a scale that its exponential cannot take") {
  const Cache cache{open_device(), 1, 1, 32, 64};
  for (const float scale : {-1.F, 1e-31F, 1e31F, NAN}) {
    NodeRig rig{cache.device, 1};
    const graph::View q = rig.input(1, 32).view, y = rig.output(1, 32).view;
    const graph::Sequences sequences{rig.graph.row_scalars(1, 0, 0), rig.graph.row_scalars(1, 0, 64)};
    rig.graph.add(graph::AttentionNode{q, rig.bind(cache.tensor), y, {}, sequences, scale});
    CHECK(contains(error_of(rig.run({0, 1})).message, "scale"));
  }
}

TEST_CASE("a span that is wholly masked adds nothing, and a row that is gives zeros") {
  Cache cache{open_device(), 1, 1, 32, 600};
  fill_slots(cache, {598});
  Step step{cache, 2, 2, 1, true};
  std::fill_n(&step.mask->at(0, 0), 512, -INFINITY);
  std::fill_n(&step.mask->at(1, 0), 600, -INFINITY);
  const std::vector<Row> rows{{0, 599}, {0, 600}};
  must(step.run(rows));
  CHECK(step.worst_error(rows) < 0.01);
}

TEST_CASE("two rows cannot append to one position") {
  Cache cache{open_device(), 2, 1, 32, 64};
  Step step{cache, 3, 0, 1};
  CHECK(contains(error_of(step.run({{1, 9}, {0, 9}, {1, 9}})).message,
                 "rows 0 and 2 would both append to position 8 of slot 1"));
  must(step.run({{1, 0}, {0, 9}, {1, 0}}));
}

}  // namespace
}  // namespace fttt::test
