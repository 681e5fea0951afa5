#include "runtime/ops/buffers.hpp"

#include <algorithm>

#include "runtime/ops/reuse.hpp"

namespace fttt::ops {
namespace {

using abi::min_slots;

constexpr uint32_t operand_ring_bytes = 128 * 1024;
constexpr uint32_t max_operand_slots = 8;
constexpr uint32_t max_weight_slots = 256;
constexpr uint32_t batches_per_ring = 4;

// The steps between which a buffer may hold a value that is still wanted.
struct Lifetime {
  size_t first = 0, last = 0;
};

// Anything inside a loop lives through the whole of the outermost one.
std::map<BufferName, Lifetime> find_lifetimes(const std::vector<Draft>& drafts) {
  std::map<BufferName, Lifetime> lifetimes;
  Lifetime here;
  for (size_t index = 0; index < drafts.size(); index++) {
    const Draft& draft = drafts[index];
    if (index == 0 || index > here.last) {
      here = {index, index + (draft.step.op == abi::Op::repeat ? draft.step.loop.length : 0)};
    }
    for (const auto& name : {draft.target, draft.source, draft.right}) {
      if (name) lifetimes.try_emplace(*name, here).first->second.last = here.last;
    }
  }
  return lifetimes;
}

struct Numbering {
  std::map<BufferName, uint8_t> number;
  std::vector<Writer> writers;
  std::vector<abi::Buffer> buffers;
};

// Tiles with one writer share a buffer when their lifetimes allow. A leader's tiles do not, and come first.
pto::Verdict<Numbering> number_buffers(const LoweredPath& path) {
  const std::map<BufferName, Lifetime> lifetimes = find_lifetimes(path.drafts);
  std::vector<std::pair<BufferName, Lifetime>> names{lifetimes.begin(), lifetimes.end()};
  std::ranges::stable_sort(names, {}, [](const auto& named) {
    return named.first.writer == Writer::leader ? 0 : 1 + named.second.first;
  });
  Numbering numbering;
  std::vector<size_t> busy_until;
  for (const auto& [name, lifetime] : names) {
    size_t buffer = name.writer == Writer::leader ? busy_until.size() : 0;
    while (buffer < busy_until.size() &&
           (numbering.writers[buffer] != name.writer || busy_until[buffer] >= lifetime.first)) {
      buffer++;
    }
    if (buffer == abi::max_buffers) {
      return pto::decline(
          "", "on the card, a program holds at most {} tiles at once; in a loop, write to tiles that exist",
          abi::max_buffers);
    }
    if (buffer == busy_until.size()) {
      busy_until.emplace_back();
      numbering.writers.push_back(name.writer);
      numbering.buffers.push_back(
          {.address = 0, .slot_bytes = 0, .slots = min_slots, .readers = 0, .batch_mask = 0});
    }
    busy_until[buffer] = lifetime.last;
    numbering.number[name] = buffer;
    uint32_t& bytes = numbering.buffers[buffer].slot_bytes;
    bytes = std::max(bytes, path.slot_bytes.at(name));
  }
  return numbering;
}

// Operands get a few slots each, and weights all that is left: they are read while anything else is awaited.
pto::Verdict<void> size_buffers(Numbering& numbering) {
  std::vector<abi::Buffer>& buffers = numbering.buffers;
  const auto operand_slots = [](const abi::Buffer& buffer) {
    return std::clamp(operand_ring_bytes / buffer.slot_bytes, min_slots, max_operand_slots);
  };
  uint64_t used = 0;
  uint32_t weight_round_bytes = 0;
  for (size_t index = 0; index < buffers.size(); index++) {
    if (numbering.writers[index] == Writer::leader) buffers[index].slots = operand_slots(buffers[index]);
    if (numbering.writers[index] == Writer::reader) weight_round_bytes += buffers[index].slot_bytes;
    used += uint64_t{buffers[index].slots} * buffers[index].slot_bytes;
  }
  if (used > abi::l1::buffers_bytes) {
    return pto::decline("", "the program's tiles need {} bytes of L1 as Tensix tiles, and a core has {}",
                        used, abi::l1::buffers_bytes);
  }
  const auto grow = [&](abi::Buffer& buffer, uint64_t extra) {
    extra = std::min(extra, (abi::l1::buffers_bytes - used) / buffer.slot_bytes);
    buffer.slots += extra;
    used += extra * buffer.slot_bytes;
  };
  for (size_t index = 0; index < buffers.size(); index++) {
    if (numbering.writers[index] != Writer::reader)
      grow(buffers[index], operand_slots(buffers[index]) - buffers[index].slots);
  }
  const uint64_t rounds = (abi::l1::buffers_bytes - used) / std::max(weight_round_bytes, 1U);
  uint32_t address = abi::l1::buffers;
  for (size_t index = 0; index < buffers.size(); index++) {
    if (numbering.writers[index] == Writer::reader)
      grow(buffers[index], std::min<uint64_t>(rounds, max_weight_slots - min_slots));
    buffers[index].address = address;
    address += buffers[index].slots * buffers[index].slot_bytes;
  }
  return {};
}

uint8_t acting_harts(abi::Op op) {
  switch (op) {
    case abi::Op::repeat:
    case abi::Op::end_repeat:
      return 0;
    case abi::Op::load_weight:
      return abi::hart_bit(abi::weight_hart);
    case abi::Op::load:
    case abi::Op::load_shared:
    case abi::Op::store:
    case abi::Op::move:
      return abi::hart_bit(abi::mover_hart);
    case abi::Op::pack:
      return abi::hart_bit(abi::math_hart) | abi::hart_bit(abi::pack_hart);
    default:
      return abi::hart_bit(abi::unpack_hart) | abi::hart_bit(abi::math_hart);
  }
}

// A hart looks at the steps it acts on, at commits to buffers it reads, and at loops that hold either.
void mark_harts(PathRecords& records) {
  std::vector<abi::Step*> open_loops;
  for (abi::Step& step : records.steps) {
    step.harts = acting_harts(step.op);
    const uint16_t readers = step.commits != 0 ? records.buffers[step.target].readers : 0;
    if ((readers >> abi::unpack_reader & 1) != 0) step.harts |= abi::hart_bit(abi::unpack_hart);
    if ((readers >> abi::mover_reader & 1) != 0) step.harts |= abi::hart_bit(abi::mover_hart);
    for (abi::Step* loop : open_loops) loop->harts |= step.harts;
    if (step.op == abi::Op::repeat) open_loops.push_back(&step);
    if (step.op == abi::Op::end_repeat) {
      step.harts = open_loops.back()->harts;
      open_loops.pop_back();
    }
  }
}

}  // namespace

pto::Verdict<PathRecords> assign_buffers(const LoweredPath& path) {
  Numbering numbering = FT_TRY(number_buffers(path));
  FT_TRY(size_buffers(numbering));
  PathRecords records{std::move(numbering.buffers), {}};
  for (const Draft& draft : path.drafts) {
    abi::Step& step = records.steps.emplace_back(draft.step);
    const abi::Reader reader =
        acting_harts(step.op) == abi::hart_bit(abi::mover_hart) ? abi::mover_reader : abi::unpack_reader;
    const auto read = [&](BufferName name) {
      const uint8_t buffer = numbering.number.at(name);
      records.buffers[buffer].readers |= 1U << reader;
      return buffer;
    };
    if (draft.target) step.target = numbering.number.at(*draft.target);
    if (draft.source) step.source = read(*draft.source);
    if (draft.right) step.multiply.b_buffer = read(*draft.right);
  }
  keep_weights(records);
  for (abi::Buffer& buffer : records.buffers)
    buffer.batch_mask = std::bit_floor(ceil_div<uint32_t>(buffer.slots, batches_per_ring)) - 1;
  mark_harts(records);
  return records;
}

}  // namespace fttt::ops
