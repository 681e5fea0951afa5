#include "runtime/pto/interpret.hpp"

#include <bit>
#include <cmath>

#include "runtime/pto/dispatch.hpp"
#include "runtime/pto/profile.hpp"
#include "runtime/pto/schedule.hpp"

namespace fttt::pto {
namespace {

// A BF16 element's word is that of the same value in FP32.
uint32_t word_of(float value, DType dtype) {
  const auto word = std::bit_cast<uint32_t>(value);
  const bool exact = dtype != DType::bf16 || (word & 0xFFFF) == 0;
  return exact ? word : std::bit_cast<uint32_t>(round_to_bf16(value));
}

// The valid region, row-major. Every operation writes all of its result's, so none of it is undefined.
template <class Value = float>
std::vector<Value> elements_of(const Tile& tile) {
  const Shape& shape = tile.descriptor.shape;
  std::vector<Value> values;
  values.reserve(size_t{shape.rows} * shape.columns);
  for (uint32_t row = 0; row < shape.rows; ++row) {
    for (uint32_t column = 0; column < shape.columns; ++column) {
      values.push_back(std::bit_cast<Value>(tile.payload.at(row, column).value_or(~0U)));
    }
  }
  return values;
}

template <class Value>
void fill_tile(Tile& tile, const Value* values, size_t row_stride) {
  const Shape& shape = tile.descriptor.shape;
  tile.payload = Payload{tile.descriptor};
  for (uint32_t row = 0; row < shape.rows; ++row) {
    for (uint32_t column = 0; column < shape.columns; ++column) {
      tile.payload.at(row, column) =
          word_of(std::bit_cast<float>(values[row * row_stride + column]), shape.dtype);
    }
  }
}

// Who has touched one element. Members run in rising order, so the first to load it is the only one that can
// differ from a later member that stores it.
struct Touch {
  static constexpr uint8_t nobody = 255;
  uint8_t loader = nobody, storer = nobody;
};
static_assert(max_members <= Touch::nobody);

class Interpreter {
 public:
  Interpreter(const Program& program, uint32_t member_count, RuleSet rules, std::span<HostTensor> tensors)
      : program_{program}, rules_{rules}, tensors_{tensors}, touches_(tensors.size()) {
    const std::vector<TensorUse> uses = tensor_uses(program, member_count);
    for (size_t index = 0; index < tensors.size(); ++index) {
      const size_t watched = uses[index].stored ? tensors[index].values.size() : 0;
      touches_[index].resize(watched);
      tensors[index].stored.assign(watched, false);
    }
  }

  Verdict<void> run_member(const std::vector<Scheduled>& items, const Point& start) {
    tiles_ = {};
    point_ = start;
    return run_items(items, 0);
  }

 private:
  Verdict<void> run_items(const std::vector<Scheduled>& items, uint32_t depth) {
    for (const Scheduled& item : items) {
      if (!item.is_loop()) FT_TRY(run_bundle(item.bundle));
      const uint32_t count = item.scalar ? point_.scalars[*item.scalar] : item.count;
      for (uint32_t index = 0; index < count; ++index) {
        if (index != 0) tiles_.release_named(item.release_between);
        point_.indices[depth] = index;
        FT_TRY(run_items(item.body, depth + 1));
      }
      tiles_.release_named(item.release_after);
    }
    return {};
  }

  // Of the dispatcher's operation it uses no view. Operands come from the tile file's cells and copies.
  Verdict<void> run_bundle(uint32_t number) {
    const Dispatched step = FT_TRY(dispatch(program_, number, {point_, point_}, rules_, tiles_));
    if (step.op) {
      const auto& what = step.op->what;
      if (std::holds_alternative<Multiply>(what)) {
        multiply(program_.bundles()[number], step);
      } else if (const auto* compute = std::get_if<Compute>(&what)) {
        std::vector<Words> sources;
        sources.reserve(step.sources.size());
        for (const Slot slot : step.sources) sources.push_back(elements_of<uint32_t>(*tiles_.find(slot)));
        fill_tile(result_of(step), compute_words(*compute, sources, point_).data(), compute->columns);
      } else if (std::holds_alternative<Move>(what)) {
        const Tile& source = *tiles_.find(step.sources[0]);
        fill_tile(result_of(step), elements_of(source).data(), source.descriptor.shape.columns);
      } else {
        FT_TRY(transfer(number, step, std::holds_alternative<Store>(what)));
      }
    }
    retire(step, tiles_);
    return {};
  }

  Tile& result_of(const Dispatched& step) { return *tiles_.find(step.results[0].first); }

  Verdict<void> transfer(uint32_t number, const Dispatched& step, bool stores) {
    const Address address = program_.bundles()[number].address.value_or(Address{});
    Tile& tile = stores ? *tiles_.find(step.sources[0]) : result_of(step);
    const Shape& shape = tile.descriptor.shape;
    HostTensor& tensor = tensors_[address.tensor];
    const size_t stride = program_.tensors()[address.tensor].columns;
    const size_t first = evaluate(address.row, point_) * stride + evaluate(address.column, point_);
    if (!stores) fill_tile(tile, &tensor.values[first], stride);
    if (touches_[address.tensor].empty()) return {};

    const std::vector<float> values = stores ? elements_of(tile) : std::vector<float>{};
    for (size_t row = 0; row < shape.rows; ++row) {
      for (size_t column = 0; column < shape.columns; ++column) {
        const size_t element = first + row * stride + column;
        FT_TRY(touch(number, address.tensor, element, stores));
        if (!stores) continue;
        tensor.values[element] = values[row * shape.columns + column];
        tensor.stored[element] = true;
      }
    }
    return {};
  }

  Verdict<void> touch(uint32_t number, uint32_t tensor, size_t element, bool stores) {
    Touch& touched = touches_[tensor][element];
    const auto member = static_cast<uint8_t>(point_.member);
    const bool other_stored = touched.storer < member;
    if (other_stored || (stores && touched.loader < member)) {
      const size_t stride = program_.tensors()[tensor].columns;
      Rejected race =
          malformed("block",
                    "members race: member {} {} element [{}, {}] of tensor {}, which member {} {}; "
                    "give each its own part, or use two launches",
                    member, stores ? "stores" : "loads", element / stride, element % stride, tensor,
                    other_stored ? touched.storer : touched.loader, other_stored ? "stores" : "loads");
      race.value().bundle = number;
      return race;
    }
    uint8_t& first = stores ? touched.storer : touched.loader;
    first = std::min(first, member);
    return {};
  }

  // From C or zero, one fused multiply-add for each k in rising order, then the bias, then ReLU.
  // Source: hardware-conformance-profile.json.
  void multiply(const Bundle& bundle, const Dispatched& step) {
    const Operation& operation = *decode(bundle.descriptor);
    const auto source = [&](size_t ordinal) { return elements_of(*tiles_.find(step.sources[ordinal])); };
    const size_t m = bundle.dimension(0);
    const size_t n = bundle.dimension(1);
    const size_t k = bundle.dimension(2);
    const bool accumulates = operation.is_matrix_with(code::acc);
    std::vector<float> sums = accumulates ? source(0) : std::vector<float>(m * n);
    const std::vector<float> a = source(accumulates ? 1 : 0);
    const std::vector<float> b = source(accumulates ? 2 : 1);
    for (size_t row = 0; row < m; ++row) {
      for (size_t inner = 0; inner < k; ++inner) {
        for (size_t column = 0; column < n; ++column) {
          float& sum = sums[row * n + column];
          sum = std::fma(a[row * k + inner], b[inner * n + column], sum);
        }
      }
    }
    if (operation.is_matrix_with(code::bias)) {
      const std::vector<float> bias = source(2);
      for (size_t index = 0; index < sums.size(); ++index) sums[index] += bias[index % n];
    }
    if (bundle.post && bundle.post->relu != 0) {
      for (float& sum : sums) sum = sum <= 0 ? 0 : sum;
    }
    fill_tile(result_of(step), sums.data(), n);
  }

  const Program& program_;
  RuleSet rules_;
  std::span<HostTensor> tensors_;
  std::vector<std::vector<Touch>> touches_;  // Empty for a tensor that nobody stores to.
  TileFile tiles_;
  Point point_;
};

void note_uses(const Program& program, const std::vector<Scheduled>& items, std::vector<TensorUse>& uses) {
  for (const Scheduled& item : items) {
    if (item.is_loop()) {
      note_uses(program, item.body, uses);
      continue;
    }
    const Bundle& bundle = program.bundles()[item.bundle];
    const Operation* operation = decode(bundle.descriptor);
    if (operation == nullptr || !bundle.address) continue;
    uses[bundle.address->tensor].loaded |= operation->is_memory(code::tload);
    uses[bundle.address->tensor].stored |= operation->is_memory(code::tstore);
  }
}

Verdict<Point> point_with(const Program& program, std::span<const uint32_t> scalars) {
  if (scalars.size() != program.scalars().size())
    return malformed("", "it declares {} scalars, but {} were given", program.scalars().size(),
                     scalars.size());
  Point point;
  for (size_t index = 0; index < scalars.size(); ++index) {
    const auto [least, most] = program.scalars()[index];
    if (scalars[index] < least || scalars[index] > most)
      return malformed("", "scalar {} must be {} to {}, not {}", index, least, most, scalars[index]);
    point.scalars[index] = scalars[index];
  }
  return point;
}

}  // namespace

std::vector<TensorUse> tensor_uses(const Program& program, uint32_t member_count) {
  std::vector<TensorUse> uses(program.tensors().size());
  for (const MemberRange& members : member_runs(program, member_count)) {
    note_uses(program, schedule(program, members.first), uses);
  }
  return uses;
}

Verdict<void> interpret(const Program& program, uint32_t member_count, RuleSet rules,
                        std::span<HostTensor> tensors, std::span<const uint32_t> scalars) {
  FT_TRY(check_for_interpreter(program, member_count, rules));
  Point start = FT_TRY(point_with(program, scalars));
  if (tensors.size() != program.tensors().size()) {
    return malformed("", "it declares {} tensors, but {} were given", program.tensors().size(),
                     tensors.size());
  }
  const std::vector<TensorUse> uses = tensor_uses(program, member_count);
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (!uses[index].loaded && !uses[index].stored) continue;
    const TensorDeclaration& declared = program.tensors()[index];
    if (tensors[index].values.size() == size_t{declared.rows} * declared.columns) continue;
    return malformed("", "tensor {} is {} x {}, but {} values were given", index, declared.rows,
                     declared.columns, tensors[index].values.size());
  }
  Interpreter interpreter{program, member_count, rules, tensors};
  for (const MemberRange& members : member_runs(program, member_count)) {
    const std::vector<Scheduled> items = schedule(program, members.first);
    for (start.member = members.first; members.holds(start.member); ++start.member) {
      FT_TRY(interpreter.run_member(items, start));
    }
  }
  return {};
}

}  // namespace fttt::pto
