#include "runtime/compiler/buffers.hpp"

#include <algorithm>

#include "runtime/compiler/reuse.hpp"

namespace fttt::compiler {
namespace {

using abi::min_slots;
using library::BufferName;
using library::NamedStep;
using library::Writer;

constexpr uint32_t operand_ring_bytes = 128 * 1024;
constexpr uint32_t max_operand_slots = 8;
constexpr uint32_t max_weight_slots = 256;
constexpr uint32_t batches_per_ring = 4;
// In a graph of several nodes the stream's ring is what keeps DRAM busy between matmuls, so others get less,
// and it is freed sooner.
constexpr uint32_t graph_operand_ring_bytes = 16 * 1024, graph_batch_bytes = 64 * 1024;

// The steps between which a buffer may hold a value that is still wanted.
struct Lifetime {
  size_t first = 0, last = 0;
};

// Anything inside a loop lives through the whole of the outermost one.
std::map<BufferName, Lifetime> find_lifetimes(std::span<const NamedStep> steps) {
  std::map<BufferName, Lifetime> lifetimes;
  Lifetime here;
  for (size_t index = 0; index < steps.size(); index++) {
    const NamedStep& named = steps[index];
    if (index == 0 || index > here.last) {
      here = {index, index + (named.step.op == abi::Op::repeat ? named.step.loop.length : 0)};
    }
    for (const auto& name : {named.target, named.source, named.second_source}) {
      if (name) lifetimes.try_emplace(*name, here).first->second.last = here.last;
    }
  }
  return lifetimes;
}

// For each name, which of its writer's buffers it takes. Values with one writer share a buffer when their
// lifetimes allow. Those of a channel do not, since lifetimes differ from path to path.
std::map<BufferName, uint32_t> share_by_lifetime(std::span<const NamedStep> steps) {
  const std::map<BufferName, Lifetime> lifetimes = find_lifetimes(steps);
  std::vector<std::pair<BufferName, Lifetime>> names{lifetimes.begin(), lifetimes.end()};
  std::ranges::stable_sort(names, {}, [](const auto& named) {
    return named.first.writer == Writer::channel ? 0 : 1 + named.second.first;
  });
  std::map<BufferName, uint32_t> places;
  std::map<Writer, std::vector<size_t>> busy_until;
  for (const auto& [name, lifetime] : names) {
    std::vector<size_t>& ends = busy_until[name.writer];
    size_t place = name.writer == Writer::channel ? ends.size() : 0;
    while (place < ends.size() && ends[place] >= lifetime.first) place++;
    if (place == ends.size()) ends.emplace_back();
    ends[place] = lifetime.last;
    places[name] = place;
  }
  return places;
}

Layer layer_of(const BufferName& name) {
  if (name.owner == BufferName::Owner::grid) return Layer::grid;
  return name.owner == BufferName::Owner::attention ? Layer::attention : Layer::common;
}

// A buffer's writer, and its place among that writer's. In this order those of channels come first.
struct BufferKey {
  bool is_private;
  Writer writer;
  uint32_t place;
  Layer layer;
  auto operator<=>(const BufferKey&) const = default;
};

// For each step: its target, source and second source.
std::vector<std::array<std::optional<BufferKey>, 3>> find_keys(const library::Path& path) {
  std::vector<std::array<std::optional<BufferKey>, 3>> keys;
  for (std::span<const NamedStep> left{path.list.steps}; !left.empty();) {
    const auto leave =
        std::ranges::find(left, abi::Op::leave, [](const NamedStep& named) { return named.step.op; });
    const std::span<const NamedStep> steps = left.first(leave - left.begin() + (leave != left.end() ? 1 : 0));
    left = left.subspan(steps.size());
    const std::map<BufferName, uint32_t> places = share_by_lifetime(steps);
    const auto key_of = [&](const std::optional<BufferName>& name) -> std::optional<BufferKey> {
      if (!name) return std::nullopt;
      // A built-in node may count on what the one before it left in a buffer.
      const bool is_fixed = path.first_step != 0 && name->owner != BufferName::Owner::program;
      return BufferKey{name->writer != Writer::channel, name->writer,
                       is_fixed ? name->number : places.at(*name), layer_of(*name)};
    };
    for (const NamedStep& named : steps)
      keys.push_back({key_of(named.target), key_of(named.source), key_of(named.second_source)});
  }
  return keys;
}

// Operands get a few slots each, and weights all that is left: they are read while anything else is awaited.
pto::Verdict<void> size_buffers(NumberedPath& path, uint32_t first_address, uint32_t limit,
                                uint32_t ring_bytes, const std::optional<library::Grid>& grid) {
  const uint32_t room = limit - first_address;
  std::vector<abi::Buffer>& buffers = path.records.buffers;
  const auto operand_slots = [&](const abi::Buffer& buffer) {
    return std::clamp(ring_bytes / buffer.slot_bytes, min_slots, max_operand_slots);
  };
  // What other members fill or read comes first, so that it lies alike in every path.
  enum Part : uint8_t { shared, common_layer, attention_layer, grid_layer, streams, part_count };
  const auto part_of = [&](size_t index) {
    if (path.writers[index] == Writer::channel || path.writers[index] == Writer::chain) return shared;
    if (path.writers[index] == Writer::stream) return streams;
    return static_cast<Part>(common_layer + static_cast<uint8_t>(path.layers[index]));
  };
  std::vector<uint64_t> slots(buffers.size());
  std::array<uint64_t, part_count> part_bytes{};
  const auto layer_bytes = [&] { return *std::max_element(&part_bytes[common_layer], &part_bytes[streams]); };
  const auto used = [&] { return part_bytes[shared] + layer_bytes() + part_bytes[streams]; };
  const auto add_slots = [&](size_t index, uint64_t count) {
    slots[index] += count;
    part_bytes[part_of(index)] += count * buffers[index].slot_bytes;
  };
  for (size_t index = 0; index < buffers.size(); index++) {
    if (grid && path.writers[index] == Writer::chain) {
      buffers[index].slot_bytes = grid->weight_slot_bytes;
      add_slots(index, grid->weight_slots);
    } else if (grid && path.writers[index] == Writer::workspace) {
      buffers[index].slot_bytes = abi::x_piece_bytes;
      add_slots(index, grid->workspace_bytes / abi::x_piece_bytes);
    } else {
      add_slots(index, path.is_released[index]    ? 1
                       : part_of(index) == shared ? operand_slots(buffers[index])
                                                  : min_slots);
    }
  }
  if (used() > room) {
    return pto::decline("", "the program's tiles need {} bytes of L1 as Tensix tiles, and a core has {}",
                        used(), room);
  }
  const uint64_t weight_round_bytes = std::max<uint64_t>(part_bytes[streams] / min_slots, 1);
  const auto grow = [&](size_t index, uint64_t extra) {
    add_slots(index, std::min(extra, (room - used()) / buffers[index].slot_bytes));
  };
  for (size_t index = 0; index < buffers.size(); index++) {
    const bool holds_sums = part_of(index) == grid_layer && path.writers[index] == Writer::packer;
    if (holds_sums || (part_of(index) == common_layer && !path.is_released[index]))
      grow(index, operand_slots(buffers[index]) - slots[index]);
  }
  const uint64_t rounds = (room - used()) / weight_round_bytes, layers = first_address + part_bytes[shared];
  std::array<uint64_t, part_count> next_address{first_address, layers, layers, layers,
                                                layers + layer_bytes()};
  for (size_t index = 0; index < buffers.size(); index++) {
    if (part_of(index) == streams) grow(index, std::min<uint64_t>(rounds, max_weight_slots - min_slots));
    buffers[index].address = next_address[part_of(index)];
    buffers[index].bytes = slots[index] * buffers[index].slot_bytes;
    next_address[part_of(index)] += buffers[index].bytes;
  }
  return {};
}

uint8_t acting_roles(const abi::Step& step) {
  using Faces = abi::FacesStep;
  const abi::Operation& operation = abi::operation(step.op);
  if (operation.record != abi::Record::faces) return operation.roles;
  const bool spares_math = (step.faces.flags & Faces::in_strips) != 0 ||
                           (step.faces.flags & (Faces::after_math | Faces::hands_over | Faces::closes)) == 0;
  return spares_math ? operation.roles & ~abi::role::math : operation.roles;
}

// A role looks at the steps it acts on, at commits to buffers it reads, and at loops that hold either.
// It calls a subroutine if it looks at any step there.
void mark_roles(PathRecords& records, const library::OwnTable& own) {
  std::vector<abi::Step*> open_loops;
  std::map<uint32_t, uint8_t> subroutine_roles;  // By first step.
  uint32_t subroutine = 0;
  for (abi::Step& step : records.steps) {
    step.roles = acting_roles(step);
    const uint32_t readers = step.commits != 0 ? records.buffers[step.target].readers : 0;
    if ((readers >> abi::unpack_reader & 1) != 0) step.roles |= abi::role::unpack;
    if ((readers >> abi::mover_reader & 1) != 0) step.roles |= abi::role::mover;
    if (step.op == abi::Op::call) {
      for (const uint32_t first : own.values(step.call.first_step_variable))
        step.roles |= subroutine_roles[first];
    }
    subroutine_roles[subroutine] |= step.roles;
    for (abi::Step* loop : open_loops) loop->roles |= step.roles;
    if (step.op == abi::Op::repeat) open_loops.push_back(&step);
    if (step.op == abi::Op::end_repeat) {
      step.roles = open_loops.back()->roles;
      open_loops.pop_back();
    }
    if (step.op == abi::Op::leave) {
      step.roles = abi::role::everybody;
      subroutine = &step + 1 - records.steps.data();
    }
  }
}

}  // namespace

pto::Verdict<NumberedPath> number_buffers(const library::Path& named) {
  const auto keys = find_keys(named);
  std::map<BufferKey, uint8_t> numbers;
  for (const auto& step_keys : keys) {
    for (const std::optional<BufferKey>& key : step_keys) {
      if (key) numbers[*key];
    }
  }
  if (numbers.size() > abi::max_buffers) {
    return pto::decline(
        "", "on the card, a program holds at most {} tiles at once; in a loop, write to tiles that exist",
        abi::max_buffers);
  }
  // A user's program may still be packing a tile that it never stores when the mover starts the next node.
  const bool may_overlay = std::ranges::none_of(named.list.slot_bytes, [](const auto& entry) {
    return entry.first.owner == BufferName::Owner::program;
  });
  NumberedPath path;
  path.is_released.resize(numbers.size());
  for (auto& [key, number] : numbers) {
    number = path.writers.size();
    path.writers.push_back(key.writer);
    path.layers.push_back(key.layer == Layer::attention && !may_overlay ? Layer::common : key.layer);
  }
  std::vector<abi::Buffer>& buffers = path.records.buffers;
  buffers.resize(numbers.size());
  const auto number_of = [&](const std::optional<BufferKey>& key) {
    return key ? numbers.at(*key) : abi::no_buffer;
  };
  path.records.steps.reserve(keys.size());
  for (size_t index = 0; index < keys.size(); index++) {
    const NamedStep& from = named.list.steps[index];
    abi::Step& step = path.records.steps.emplace_back(from.step);
    step.target = number_of(keys[index][0]);
    step.source = number_of(keys[index][1]);
    step.second_source = number_of(keys[index][2]);
    if (step.op == abi::Op::release) path.is_released[step.source] = true;
    if (step.commits != 0) {
      // Programs in one graph use the same names for different tiles, so only the step knows its own size.
      const uint32_t bytes = step.commits != UINT16_MAX ? step.commits * abi::value_unit
                                                        : named.list.slot_bytes.at(*from.target);
      buffers[step.target].slot_bytes = std::max(buffers[step.target].slot_bytes, bytes);
    }
    for (const uint8_t source : {step.source, step.second_source}) {
      if (source != abi::no_buffer) buffers[source].readers |= 1U << abi::operation(step.op).reader;
    }
  }
  return path;
}

pto::Verdict<PathRecords> lay_out_buffers(NumberedPath path, const library::Path& named,
                                          const library::Schedule& schedule, uint32_t first_address) {
  const bool is_graph = schedule.has_subroutines();
  FT_TRY(size_buffers(path, first_address, abi::l1::trace - schedule.l1_bytes,
                      is_graph ? graph_operand_ring_bytes : operand_ring_bytes, schedule.placement.grid));
  PathRecords records = std::move(path.records);
  if (!is_graph) keep_weights(records, named.list.steps);
  // Uneven values, and freeing them in batches, each need room for one value more, or the writer could wait
  // for ever.
  const auto is_roomy = [](const abi::Buffer& buffer) { return buffer.slots() > batches_per_ring; };
  for (abi::Buffer& buffer : records.buffers) {
    const uint32_t batch =
        std::min(buffer.bytes / batches_per_ring, is_graph ? graph_batch_bytes : UINT32_MAX);
    buffer.batch_mask = is_roomy(buffer) ? std::bit_floor(batch) - 1 : 0;
  }
  for (abi::Step& step : records.steps) {
    if (step.commits == 0) continue;
    const abi::Buffer& buffer = records.buffers[step.target];
    const bool is_uneven = is_graph && path.writers[step.target] == Writer::stream && is_roomy(buffer);
    if (!is_uneven) step.commits = buffer.slot_bytes / abi::value_unit;
  }
  mark_roles(records, schedule.own);
  return records;
}

}  // namespace fttt::compiler
