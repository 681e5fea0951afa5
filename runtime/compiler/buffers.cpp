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

// The steps between which a buffer may hold a value that is still wanted.
struct Lifetime {
  size_t first = 0, last = 0;
};

// Anything inside a loop lives through the whole of the outermost one.
std::map<BufferName, Lifetime> find_lifetimes(const std::vector<NamedStep>& steps) {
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

// Values with one writer share a buffer when their lifetimes allow. Those of a channel do not, since
// lifetimes differ from path to path, and they come first.
pto::Verdict<std::map<BufferName, uint8_t>> choose_numbers(const library::StepList& list,
                                                           NumberedPath& path) {
  const std::map<BufferName, Lifetime> lifetimes = find_lifetimes(list.steps);
  std::vector<std::pair<BufferName, Lifetime>> names{lifetimes.begin(), lifetimes.end()};
  std::ranges::stable_sort(names, {}, [](const auto& named) {
    return named.first.writer == Writer::channel ? 0 : 1 + named.second.first;
  });
  std::map<BufferName, uint8_t> numbers;
  std::vector<size_t> busy_until;
  for (const auto& [name, lifetime] : names) {
    size_t buffer = name.writer == Writer::channel ? busy_until.size() : 0;
    while (buffer < busy_until.size() &&
           (path.writers[buffer] != name.writer || busy_until[buffer] >= lifetime.first)) {
      buffer++;
    }
    if (buffer == abi::max_buffers) {
      return pto::decline(
          "", "on the card, a program holds at most {} tiles at once; in a loop, write to tiles that exist",
          abi::max_buffers);
    }
    if (buffer == busy_until.size()) {
      busy_until.emplace_back();
      path.writers.push_back(name.writer);
      path.records.buffers.push_back(
          {.address = 0, .slot_bytes = 0, .slots = min_slots, .readers = 0, .batch_mask = 0});
    }
    busy_until[buffer] = lifetime.last;
    numbers[name] = buffer;
    uint32_t& bytes = path.records.buffers[buffer].slot_bytes;
    bytes = std::max(bytes, list.slot_bytes.at(name));
  }
  return numbers;
}

// Operands get a few slots each, and weights all that is left: they are read while anything else is awaited.
pto::Verdict<void> size_buffers(NumberedPath& path, uint32_t first_address) {
  const uint32_t room = abi::l1::trace - first_address;
  std::vector<abi::Buffer>& buffers = path.records.buffers;
  const auto operand_slots = [](const abi::Buffer& buffer) {
    return std::clamp(operand_ring_bytes / buffer.slot_bytes, min_slots, max_operand_slots);
  };
  uint64_t used = 0;
  uint32_t weight_round_bytes = 0;
  for (size_t index = 0; index < buffers.size(); index++) {
    if (path.writers[index] == Writer::channel) buffers[index].slots = operand_slots(buffers[index]);
    if (path.writers[index] == Writer::stream) weight_round_bytes += buffers[index].slot_bytes;
    used += uint64_t{buffers[index].slots} * buffers[index].slot_bytes;
  }
  if (used > room) {
    return pto::decline("", "the program's tiles need {} bytes of L1 as Tensix tiles, and a core has {}",
                        used, room);
  }
  const auto grow = [&](abi::Buffer& buffer, uint64_t extra) {
    extra = std::min(extra, (room - used) / buffer.slot_bytes);
    buffer.slots += extra;
    used += extra * buffer.slot_bytes;
  };
  for (size_t index = 0; index < buffers.size(); index++) {
    if (path.writers[index] != Writer::stream)
      grow(buffers[index], operand_slots(buffers[index]) - buffers[index].slots);
  }
  const uint64_t rounds = (room - used) / std::max(weight_round_bytes, 1U);
  uint32_t address = first_address;
  for (size_t index = 0; index < buffers.size(); index++) {
    if (path.writers[index] == Writer::stream)
      grow(buffers[index], std::min<uint64_t>(rounds, max_weight_slots - min_slots));
    buffers[index].address = address;
    address += buffers[index].slots * buffers[index].slot_bytes;
  }
  return {};
}

// A role looks at the steps it acts on, at commits to buffers it reads, and at loops that hold either.
void mark_roles(PathRecords& records) {
  std::vector<abi::Step*> open_loops;
  for (abi::Step& step : records.steps) {
    step.roles = abi::operation(step.op).roles;
    const uint16_t readers = step.commits != 0 ? records.buffers[step.target].readers : 0;
    if ((readers >> abi::unpack_reader & 1) != 0) step.roles |= abi::role::unpack;
    if ((readers >> abi::mover_reader & 1) != 0) step.roles |= abi::role::mover;
    for (abi::Step* loop : open_loops) loop->roles |= step.roles;
    if (step.op == abi::Op::repeat) open_loops.push_back(&step);
    if (step.op == abi::Op::end_repeat) {
      step.roles = open_loops.back()->roles;
      open_loops.pop_back();
    }
  }
}

}  // namespace

pto::Verdict<NumberedPath> number_buffers(const library::StepList& list) {
  NumberedPath path;
  const std::map<BufferName, uint8_t> numbers = FT_TRY(choose_numbers(list, path));
  const auto number_of = [&](const std::optional<BufferName>& name) {
    return name ? numbers.at(*name) : abi::no_buffer;
  };
  path.records.steps.reserve(list.steps.size());
  for (const NamedStep& named : list.steps) {
    abi::Step& step = path.records.steps.emplace_back(named.step);
    step.target = number_of(named.target);
    step.source = number_of(named.source);
    step.second_source = number_of(named.second_source);
    for (const uint8_t source : {step.source, step.second_source}) {
      if (source != abi::no_buffer)
        path.records.buffers[source].readers |= 1U << abi::operation(step.op).reader;
    }
  }
  return path;
}

pto::Verdict<PathRecords> lay_out_buffers(NumberedPath path, const library::StepList& list,
                                          uint32_t first_address) {
  FT_TRY(size_buffers(path, first_address));
  PathRecords records = std::move(path.records);
  keep_weights(records, list.steps);
  for (abi::Buffer& buffer : records.buffers)
    buffer.batch_mask = std::bit_floor(ceil_div<uint32_t>(buffer.slots, batches_per_ring)) - 1;
  mark_roles(records);
  return records;
}

}  // namespace fttt::compiler
