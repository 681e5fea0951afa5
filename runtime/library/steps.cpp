#include "runtime/library/steps.hpp"

#include <algorithm>
#include <cstring>

#include "firmware/hw/tensix_isa.hpp"

namespace fttt::library {

// Padding is zeroed too, so that steps compare as bytes.
NamedStep::NamedStep(abi::Op op) {
  std::memset(&step, 0, sizeof step);
  step.op = op;
}

bool NamedStep::operator==(const NamedStep& other) const {
  return std::ranges::equal(std::as_bytes(std::span{&step, 1}), std::as_bytes(std::span{&other.step, 1})) &&
         target == other.target && source == other.source && second_source == other.second_source;
}

uint16_t* tensor_of(abi::Step& step) {
  const abi::Record record = abi::operation(step.op).record;
  if (record == abi::Record::transfer) return &step.transfer.tensor;
  if (record == abi::Record::relay) return &step.relay.tensor;
  if (record == abi::Record::rows) return &step.rows.tensor;
  if (record == abi::Record::exchange) return &step.exchange.target;
  return record == abi::Record::append ? &step.append.tensor : nullptr;
}

void StepList::commit(NamedStep& step, BufferName target, uint32_t bytes) {
  step.target = target;
  bytes = round_up(bytes, abi::value_unit);
  step.step.commits =
      std::min<uint32_t>(bytes / abi::value_unit, UINT16_MAX);  // More than that cannot fit L1.
  slot_bytes[target] = std::max(slot_bytes[target], bytes);
}

void StepList::append(const StepList& other) {
  steps.insert(steps.end(), other.steps.begin(), other.steps.end());
  for (const auto& [name, bytes] : other.slot_bytes) slot_bytes[name] = std::max(slot_bytes[name], bytes);
}

abi::Offset TermTable::offset(const Index& index) {
  abi::Offset offset{static_cast<uint32_t>(index.constant()), {}, 0, 0};
  std::vector<Index::Term> rest;
  for (const Index::Term& term : index.terms()) {
    if (term.variable < abi::max_loop_depth) {
      offset.per_loop[term.variable] = term.factor;
    } else {
      rest.push_back(term);
    }
  }
  if (rest.empty()) return offset;
  const auto [known, is_new] = first_of_.try_emplace(rest, terms_.size());
  if (is_new) {
    for (const Index::Term& term : rest)
      terms_.push_back({term.variable, static_cast<uint32_t>(term.factor)});
  }
  offset.first_term = known->second;  // A table too long for this makes an executable that is refused.
  offset.term_count = rest.size();
  return offset;
}

Index TermTable::index(const abi::Offset& offset) const {
  Index index{static_cast<int32_t>(offset.base)};
  const auto add = [&](uint32_t variable, uint32_t factor) {
    if (factor != 0) index = std::move(index) + Index::variable(variable) * static_cast<int32_t>(factor);
  };
  for (uint32_t depth = 0; depth < abi::max_loop_depth; depth++)
    add(abi::variable::node_loop(depth), offset.per_loop[depth]);
  for (const abi::Term& term : terms().subspan(offset.first_term, offset.term_count))
    add(term.variable, term.factor);
  return index;
}

uint32_t OwnTable::variable(const std::vector<uint32_t>& by_member) {
  const size_t column = std::ranges::find(columns_, by_member) - columns_.begin();
  if (column == columns_.size()) columns_.push_back(by_member);
  return abi::variable::own(column);
}

Index OwnTable::index(const std::vector<uint32_t>& by_member) {
  const int64_t first = by_member.front(), stride = by_member.size() > 1 ? by_member[1] - first : 0;
  for (size_t member = 0; member < by_member.size(); member++) {
    if (by_member[member] != first + stride * static_cast<int64_t>(member))
      return Index::variable(variable(by_member));
  }
  return Index::variable(abi::variable::member) * stride + first;
}

std::vector<uint32_t> OwnTable::of_member(uint32_t member) const {
  std::vector<uint32_t> values;
  values.reserve(columns_.size());
  for (const std::vector<uint32_t>& column : columns_) values.push_back(column[member]);
  return values;
}

uint32_t WordTable::first_of(const std::vector<uint32_t>& routine) {
  const auto [known, is_new] = first_of_.try_emplace(routine, words_.size());
  if (is_new) words_.insert(words_.end(), routine.begin(), routine.end());
  return known->second;  // A table too long for a step to name makes an executable that is refused.
}

uint8_t hardware_code(tile::Format format) {
  using Code = hw::tensix::Format;
  constexpr Code codes[] = {Code::fp32, Code::bf16, Code::bfp8, Code::bfp4};
  return static_cast<uint8_t>(codes[static_cast<uint32_t>(format)]);
}

uint8_t multiplied_rows(uint32_t rows) {
  return rows <= 8 ? 8 : rows <= tile::face_side ? tile::face_side : tile::side;
}

// Phase 3 adds less than the matrix unit's own rounding, and Bfp4_b has no bits for phases 1 and 3.
uint8_t phases_of(graph::Fidelity fidelity, tile::Format weights) {
  if (fidelity == graph::Fidelity::standard) return weights == tile::Format::bfp4 ? 0b0101 : 0b0111;
  return (1U << static_cast<uint32_t>(fidelity)) - 1;
}

void match_faces(abi::TransferStep& store, uint32_t rows, uint32_t buffer_stored_rows,
                 const TensorShape& tensor) {
  if (buffer_stored_rows == tensor.stored_rows()) return;
  const uint32_t row_bytes = tile::bytes(tensor.format) / tile::elements * tile::face_side;
  store.face_bytes = rows * row_bytes;
  store.source_face_stride_bytes = std::min(buffer_stored_rows, tile::face_side) * row_bytes;
  store.tensor_face_stride_bytes = std::min(tensor.stored_rows(), tile::face_side) * row_bytes;
}

}  // namespace fttt::library
