#include "tests/support/programs/generator.hpp"

#include <bit>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <random>

#include "runtime/tile/format.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

namespace api = ft_tt::pto;

constexpr uint32_t side = 32;
constexpr uint32_t input_tiles = 10;  // Along each long side of an input, before its ragged edge.
constexpr uint32_t max_results = 4;   // For each job.
constexpr uint32_t long_loop_count = 19;
constexpr uint32_t max_right_tiles = 32;  // 64 KiB of BF16.

uint32_t tiles_in(uint32_t elements) { return (elements + side - 1) / side; }

// A tile that the statements being generated may use.
struct Held {
  api::Tile tile;
  ft_tt_pto_layout layout;
  bool fp32;
  uint32_t rows, columns;
};

// A whole tile or a view of one.
struct Chosen {
  api::Source source;
  uint32_t columns;
};

// A loop's index or the member's, counted from 0.
struct Variable {
  api::Offset index;
  uint32_t count;
};

class Generator {
 public:
  Generator(uint32_t seed, uint32_t attempt) : random_{seed * 64 + attempt}, whole_numbers_{seed % 2 == 0} {
    constexpr std::array<std::array<uint32_t, 2>, 8> groups{
        {{1, 1}, {3, 4}, {1, 2}, {2, 1}, {1, 3}, {2, 2}, {1, 6}, {2, 3}}};
    const auto group = groups.at(below(groups.size()));
    sample_.group_rows = group[0];
    sample_.group_columns = group[1];
    variables_.push_back({api::member, sample_.members()});
    ragged_ = one_in(3) ? 0 : 1 + below(side - 1);
  }

  Sample generate() {
    if (one_in(6)) {  // Some members have nothing to do.
      guarded(1 + below(sample_.members()), [&] { job(); });
    } else {
      job();
    }
    if (one_in(4)) job();
    return std::move(sample_);
  }

 private:
  uint32_t below(size_t limit) { return static_cast<uint32_t>(random_() % limit); }
  bool one_in(uint32_t odds) { return below(odds) == 0; }
  api::Program& p() { return sample_.program; }

  uint32_t some_width(uint32_t most_tiles) {
    const uint32_t tiles = 1 + below(one_in(3) ? most_tiles : std::min(most_tiles, 4U));
    return ragged_ != 0 && one_in(4) ? (tiles - 1) * side + ragged_ : tiles * side;
  }

  float some_value(const SampleTensor& tensor) {
    const auto between = [&](int most) {
      return static_cast<float>(static_cast<int>(below(2 * most + 1)) - most);
    };
    if (whole_numbers_) return between(tensor.format == FT_TT_FORMAT_FP32 ? 100 : 1);
    if (tensor.format == FT_TT_FORMAT_BFP8_B) return between(127) / 1024;
    if (tensor.format == FT_TT_FORMAT_BFP4_B) return between(7) / 64;
    const float value = between(1 << 23) / (1 << (tensor.is_weight ? 26 : 23));
    return tensor.format == FT_TT_FORMAT_FP32 ? value : tile::from_bf16(tile::to_bf16(value));
  }

  api::Tensor declare(SampleTensor tensor) {
    tensor.on_card = tensor.is_weight || one_in(2);
    tensor.values.resize(size_t{tensor.rows} * tensor.columns);
    for (float& value : tensor.values) value = some_value(tensor);
    sample_.tensors.push_back(tensor);
    return tensor.is_weight ? p().weight(tensor.rows, tensor.columns, tensor.format)
                            : p().tensor(tensor.rows, tensor.columns, tensor.format);
  }

  // Each kind of input is declared once, when it is first wanted.
  api::Tensor input(const std::string& kind, uint32_t rows, ft_tt_tensor_format format,
                    bool is_weight = false) {
    if (!inputs_.contains(kind))
      inputs_[kind] = declare({rows, input_tiles * side + ragged_, format, is_weight});
    return inputs_[kind];
  }

  // 0 to `most`, stepping up or down with some of the variables.
  api::Offset wander(uint32_t most) {
    api::Offset offset;
    for (const Variable& variable : variables_) {
      if (variable.count == 1 || one_in(2)) continue;
      const uint32_t step = below(most / (variable.count - 1) + 1);
      most -= step * (variable.count - 1);
      offset = offset + step * (one_in(4) ? variable.count - 1 - variable.index : variable.index);
    }
    return offset + below(most + 1);
  }

  // Whole tiles lie anywhere; a ragged length ends at the edge.
  api::Offset start_of(uint32_t length, uint32_t limit) {
    return length % side == 0 ? wander((limit - length) / side) * side : api::Offset{limit - length};
  }

  api::Block input_block(api::Tensor tensor, uint32_t rows, uint32_t columns, bool right_operand) {
    const SampleTensor& declared = sample_.tensors[tensor.index];
    const api::Offset row =
        right_operand ? start_of(rows, declared.rows) : wander((declared.rows - rows) / side) * side;
    return tensor.block(row, start_of(columns, declared.columns), rows, columns);
  }

  const Held* find_held(const std::function<bool(const Held&)>& wanted) {
    std::vector<const Held*> found;
    for (const Held& held : held_) {
      if (wanted(held)) found.push_back(&held);
    }
    return found.empty() ? nullptr : found[below(found.size())];
  }

  // Often the name of a tile of the same kind, so that loops and guards change what later statements see.
  const Held& write(ft_tt_pto_layout layout, bool fp32, uint32_t rows, uint32_t columns,
                    const std::function<api::Tile(std::optional<api::Tile>)>& record) {
    const Held* same = find_held([&](const Held& held) {
      return held.layout == layout && held.fp32 == fp32 && held.rows == rows && held.columns == columns;
    });
    if (same != nullptr && one_in(2)) {
      record(same->tile);
      return *same;
    }
    std::optional<api::Tile> name;
    if (!spare_names_.empty()) {
      name.emplace(spare_names_.back());
      spare_names_.pop_back();
    }
    return held_.emplace_back(Held{record(name), layout, fp32, rows, columns});
  }

  const Held& load(const api::Block& block, ft_tt_pto_layout layout) {
    const bool fp32 = sample_.tensors[block.tensor].format == FT_TT_FORMAT_FP32;
    return write(layout, fp32, block.rows, block.columns,
                 [&](auto into) { return p().tload(block, layout, into); });
  }

  const Held& load_left(bool fp32, uint32_t columns) {
    const uint32_t rows = one_in(2) ? m_ : 2 * side + m_;
    const api::Tensor tensor =
        input((fp32 ? "c" : "x") + std::to_string(m_), rows, fp32 ? FT_TT_FORMAT_FP32 : FT_TT_FORMAT_BF16);
    return load(input_block(tensor, m_, columns, false), left_layout_);
  }

  const Held& load_right(uint32_t k) {
    const auto format = static_cast<ft_tt_tensor_format>(FT_TT_FORMAT_BF16 + below(3));
    const uint32_t rows = input_tiles * side + ragged_;
    const api::Tensor tensor = one_in(5) ? input("dense", rows, FT_TT_FORMAT_BF16)
                                         : input(one_in(2) ? "w" : "v", rows, format, true);
    const uint32_t n = some_width(std::min(input_tiles, max_right_tiles / tiles_in(k)));
    return load(input_block(tensor, k, n, true), api::n8);
  }

  // `tiles` is a power of two. A ragged view runs to the parent's edge, where it is clipped.
  Chosen view_of(const Held& held, uint32_t tiles, bool ragged) {
    const uint32_t cells_per_tile = (held.layout == api::m16 ? 8 : 16) * (held.fp32 ? 2 : 1);
    const api::SizeCode size{static_cast<uint16_t>(std::bit_width(tiles * cells_per_tile))};
    if (!ragged)
      return {held.tile.subview(wander(held.columns / side - tiles) * cells_per_tile, size), tiles * side};
    const uint32_t first = tiles_in(held.columns) - tiles;
    return {held.tile.subview(first * cells_per_tile, size), held.columns - first * side};
  }

  Chosen some_view(const Held& held, bool may_be_ragged) {
    const bool ragged = may_be_ragged && held.columns % side != 0 && one_in(2);
    const uint32_t most = ragged ? tiles_in(held.columns) : held.columns / side;
    if (most == 0) return {held.tile, held.columns};
    return view_of(held, std::bit_floor(1 + below(most)), ragged);
  }

  api::Source some_c(uint32_t n) {
    const Held* held =
        find_held([&](const Held& c) { return c.layout == left_layout_ && c.fp32 && c.columns == n; });
    if (held != nullptr && !one_in(4)) return held->tile;
    if (n % side != 0 || !std::has_single_bit(n) || n > 4 * side || one_in(2)) return load_left(true, n).tile;
    return view_of(load_left(true, 2 * n), n / side, false).source;
  }

  api::Source some_bias(uint32_t n, uint32_t k) {
    const api::Tensor biases = input("bias", 1, FT_TT_FORMAT_FP32);
    // A view becomes row-major with rows of K, if K is at least N, and those must divide its bytes.
    const bool viewable =
        n % side == 0 && std::has_single_bit(n) && n <= 4 * side && (k < n || std::has_single_bit(k));
    if (!viewable || one_in(2)) return load(input_block(biases, 1, n, false), api::row_major).tile;
    const Held wide{p().tload(input_block(biases, 1, 2 * n, false), api::m16), api::m16, true, 1, 2 * n};
    const api::Source view = view_of(wide, n / side, false).source;
    return one_in(2) ? view : p().tmov(view);
  }

  void product() {
    const Held* left = find_held([&](const Held& held) { return held.layout == left_layout_ && !held.fp32; });
    if (left == nullptr || one_in(3)) left = &load_left(false, some_width(8));
    const Chosen a = one_in(2) ? some_view(*left, true) : Chosen{left->tile, left->columns};
    const Held* b =
        find_held([&](const Held& held) { return held.layout == api::n8 && held.rows == a.columns; });
    if (b == nullptr || one_in(2)) b = &load_right(a.columns);

    const uint32_t form = below(4);
    const bool gemv = m_ == 1 && one_in(2);
    const api::Source addend = form == 0   ? api::Source{}
                               : form == 1 ? some_bias(b->columns, a.columns)
                                           : some_c(b->columns);
    const bool relu = one_in(4);
    const bool to_bf16 = one_in(3);
    write(left_layout_, !to_bf16, m_, b->columns, [&](auto into) {
      const api::Output output{relu, to_bf16, into};
      if (form == 0)
        return gemv ? p().tgemv(a.source, b->tile, output) : p().tmatmul(a.source, b->tile, output);
      if (form == 1) {
        return gemv ? p().tgemv_bias(a.source, b->tile, addend, output)
                    : p().tmatmul_bias(a.source, b->tile, addend, output);
      }
      return gemv ? p().tgemv_acc(addend, a.source, b->tile, output)
                  : p().tmatmul_acc(addend, a.source, b->tile, output);
    });
  }

  // Gives each member, and most iterations, a place of its own in a new tensor.
  void store_apart(const Held& held, const Chosen& from) {
    const bool across = from.columns % side == 0;
    const bool down = held.rows == side && (!across || one_in(2));
    api::Offset place;
    uint32_t places = 1;
    for (const Variable& variable : variables_) {
      if (!(across || down) || (&variable != &variables_.front() && one_in(5))) continue;
      place = place + variable.index * places;
      places *= variable.count;
    }
    // Sometimes a margin, which the launch must leave as it was.
    const uint32_t top = one_in(4) ? side : 0;
    const uint32_t left = one_in(4) ? side : 0;
    const api::Tensor result = declare({.rows = top + held.rows * (down ? places : 1),
                                        .columns = left + from.columns * (down ? 1 : places),
                                        .format = held.fp32 ? FT_TT_FORMAT_FP32 : FT_TT_FORMAT_BF16,
                                        .is_result = true});
    const api::Block block = result.block(top + place * (down ? held.rows : 0),
                                          left + place * (down ? 0 : from.columns), held.rows, from.columns);
    p().tstore(block, from.source);
    if (held.layout == left_layout_ && one_in(4)) load(block, left_layout_);
  }

  void store(const Held& wanted, bool is_last) {
    if (results_ + (is_last ? 0 : 1) >= max_results) return;
    ++results_;
    const Held& held = wanted.layout == left_layout_ ? wanted : *find_left();
    const Chosen from = one_in(4) ? some_view(held, false) : Chosen{held.tile, held.columns};
    if (from.columns % side == 0 || held.rows == side) return store_apart(held, from);
    // A block that is ragged both ways has only one place, so only one member stores it.
    guarded(1, [&] { store_apart(held, from); });
  }

  const Held* find_left() {
    return find_held([&](const Held& held) { return held.layout == left_layout_; });
  }

  // Tiles first written under a guard do not exist on the other members.
  void guarded(uint32_t count, const std::function<void()>& body) {
    const Variable outer = variables_.front();
    const uint32_t first = static_cast<uint32_t>(-outer.index.base) + below(outer.count - count + 1);
    const size_t known = held_.size();
    variables_.front() = {api::member - first, count};
    p().on_members(first, count, body);
    variables_.front() = outer;
    while (held_.size() > known) held_.pop_back();
  }

  void loop() {
    // A long loop wraps the card's buffer rings round. Nothing repeats around it, or inside it.
    const bool is_outermost = variables_.size() == 1;
    const bool is_long = is_outermost && sample_.members() <= 3 && one_in(4);
    const uint32_t count = is_long ? long_loop_count : 1 + below(is_outermost ? 4 : 2);
    p().repeat(count, [&](const api::Offset& index) {
      variables_.push_back({index, count});
      statements(1 + below(3));
      variables_.pop_back();
    });
  }

  void statements(uint32_t count) {
    for (; count > 0 && budget_ > 0; --count) {
      --budget_;
      const uint32_t choice = below(12);
      if (choice < 5) {
        product();
      } else if (choice < 7) {
        store(held_.back(), false);
      } else if (choice < 8) {
        const Held& from = held_[below(held_.size())];
        write(from.layout, from.fp32, from.rows, from.columns,
              [&](auto into) { return p().tmov(from.tile, into); });
      } else if (choice < 11 && variables_.size() <= FT_TT_PTO_MAX_LOOP_DEPTH &&
                 variables_.back().count != long_loop_count) {
        loop();
      } else {
        guarded(1 + below(variables_.front().count), [&] {
          statements(1 + below(3));
          if (one_in(2)) store(held_.back(), false);
        });
      }
    }
  }

  // Statements that share one M.
  void job() {
    const std::array row_choices{1U, 2 + below(7), 9 + below(8), 17 + below(15), side};
    m_ = row_choices.at(below(row_choices.size()));
    left_layout_ = m_ <= 16 && one_in(2) ? api::m16 : api::m32;
    // An earlier job's names are free to take values of other shapes.
    for (const Held& held : held_) spare_names_.push_back(held.tile.name());
    held_.clear();
    results_ = 0;
    product();
    statements(3 + below(5));
    store(held_.back(), true);
  }

  std::mt19937 random_;
  bool whole_numbers_;
  Sample sample_;
  uint32_t m_ = 1, ragged_ = 0, results_ = 0, budget_ = 12;
  ft_tt_pto_layout left_layout_ = api::m32;
  std::vector<Variable> variables_;  // The member's comes first.
  std::deque<Held> held_;            // References to these must outlast additions.
  std::vector<ft_tt_pto_tile> spare_names_;
  std::map<std::string, api::Tensor> inputs_;
};

}  // namespace

Sample random_sample(uint32_t seed) {
  for (uint32_t attempt = 0;; ++attempt) {
    Sample sample = Generator{seed, attempt}.generate();
    const auto checked = sample.program.check(sample.members());
    if (checked) return sample;
    // The generator does not count the pool's bytes. It keeps every other rule.
    INFO("seed ", seed, ": ", checked.error().message, "\n", sample.program.listing());
    REQUIRE(checked.error().fault == FT_TT_PTO_FAULT_TILE_ALLOCATION);
    REQUIRE(contains(checked.error().rule, "pool"));
  }
}

uint32_t seed_count(uint32_t usual) {
  const char* scale = std::getenv("FTTT_TEST_SCALE");
  return usual * (scale == nullptr ? 1 : std::stoul(scale));
}

}  // namespace fttt::test
