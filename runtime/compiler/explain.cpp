// An executable as text.
#include <fmt/format.h>

#include "runtime/compiler/executable.hpp"

namespace fttt::compiler {
namespace {

std::string variable_name(uint32_t number) {
  namespace variable = abi::variable;
  if (number < abi::max_loop_depth) return fmt::format("i{}", number);
  if (number < variable::loop_count) return fmt::format("j{}", number - abi::max_loop_depth);
  if (number >= variable::first_own) return fmt::format("own{}", number - variable::first_own);
  if (number >= variable::first_scalar) return fmt::format("s{}", number - variable::first_scalar);
  if (number > variable::place) return fmt::format("v{}", number - variable::found);
  return number == variable::member ? "member" : number == variable::group ? "group" : "place";
}

std::string offset_text(const library::TermTable& terms, const abi::Offset& offset) {
  const Index index = terms.index(offset);
  std::string text = std::to_string(index.constant());
  for (const auto& [variable, factor] : index.terms())
    text += fmt::format("{:+}*{}", factor, variable_name(variable));
  return text;
}

std::string record_text(const library::TermTable& terms, const abi::Step& step) {
  switch (abi::operation(step.op).record) {
    case abi::Record::none:
      break;
    case abi::Record::loop: {
      const abi::LoopStep& loop = step.loop;
      if (step.op == abi::Op::end_repeat) break;
      return fmt::format(
          " {} from {} while below {}", variable_name(loop.variable), loop.first,
          loop.limit_variable != 0 ? variable_name(loop.limit_variable) : std::to_string(loop.limit));
    }
    case abi::Record::transfer: {
      const abi::TransferStep& transfer = step.transfer;
      return fmt::format(
          ": {} x {} tiles of tensor {} at tile {}{}", transfer.runs, transfer.run_tiles, transfer.tensor,
          offset_text(terms, transfer.tensor_tile),
          transfer.kept_from != 0 ? fmt::format(", kept in L1 from i0 = {}", transfer.kept_from) : "");
    }
    case abi::Record::call:
      return fmt::format(" the step in {}, with tensors {}", variable_name(step.call.first_step_variable),
                         fmt::join(std::span{step.call.tensors}.first(step.call.tensor_count), " "));
    case abi::Record::rows:
      return fmt::format(": {} rows of {} x {} faces of tensor {} at row {}, face {}", step.rows.rows,
                         step.rows.runs, step.rows.faces, step.rows.tensor, offset_text(terms, step.rows.row),
                         offset_text(terms, step.rows.face));
    case abi::Record::faces:
      return fmt::format(": {} faces of {} rows, at byte {} and Dst row {}",
                         offset_text(terms, step.faces.faces), step.faces.buffer_rows,
                         offset_text(terms, step.faces.bytes), step.faces.first_row);
    case abi::Record::lanes:
      return ": " + offset_text(terms, step.lanes.value);
    case abi::Record::vector:
      return fmt::format(": from word {}, {} words, {} words {} times and {} words, from Dst row {} by {}",
                         step.vector.words.first, step.vector.words.before, step.vector.words.body,
                         offset_text(terms, step.vector.count), step.vector.words.after,
                         offset_text(terms, step.vector.first_row), step.vector.stride);
    case abi::Record::convert:
      return fmt::format(": {} runs of {} elements to {}", step.convert.runs, step.convert.from,
                         step.convert.to);
    case abi::Record::append:
      return fmt::format(": {} of {} rows from row {}, head {}",
                         step.append.is_value != 0 ? "values" : "keys", step.append.rows,
                         offset_text(terms, step.append.row), offset_text(terms, step.append.head));
    case abi::Record::limits:
      return ": from row " + offset_text(terms, step.limits.first_row);
    case abi::Record::strips:
      return ": from row " + offset_text(terms, step.strips.limits.first_row);
    case abi::Record::relay: {
      const abi::RelayStep& relay = step.relay;
      return fmt::format(": {} x {} tiles of tensor {}{} at tile {}, {} times, between the members in {}",
                         relay.rows * relay.runs, relay.k_tiles, relay.tensor,
                         relay.is_pair != 0 ? " and the next" : "", offset_text(terms, relay.tensor_tile),
                         relay.repeats, variable_name(relay.neighbours_variable));
    }
    case abi::Record::block:
      return fmt::format(": {} x {} x {} tiles, phase mask {:04b}{}", step.block.rows, step.block.k_tiles,
                         step.block.columns, step.block.phases,
                         (step.block.flags & abi::BlockStep::frees) != 0 ? ", and frees x" : "");
    case abi::Record::exchange:
      return fmt::format(": tensor {} into tensor {}, which is cut at tile columns {}", step.exchange.source,
                         step.exchange.target,
                         fmt::join(std::span{step.exchange.edges}.first(step.exchange.cards + 1), " "));
    case abi::Record::search:
      return step.search.is_first != 0 ? ": the first" : ": the next";
    case abi::Record::copy:
      return fmt::format(": {} x {} bytes, from byte {} to byte {}", step.copy.runs, step.copy.run_bytes,
                         offset_text(terms, step.copy.source_bytes),
                         offset_text(terms, step.copy.target_bytes));
    case abi::Record::dst:
      return fmt::format(": {} tiles at byte {}{}", step.dst.tiles, offset_text(terms, step.dst.bytes),
                         step.dst.relu != 0 ? ", with ReLU" : "");
    case abi::Record::multiply: {
      const abi::MultiplyStep& multiply = step.multiply;
      return fmt::format(": {} rows, {} x {} tiles, at bytes {} and {}, phase mask {:04b}", multiply.rows,
                         multiply.k_tiles, multiply.columns, offset_text(terms, multiply.a_bytes),
                         offset_text(terms, multiply.b_bytes), multiply.phases);
    }
  }
  return {};
}

std::string step_text(const library::TermTable& terms, const abi::Step& step) {
  const abi::Operation& operation = abi::operation(step.op);
  std::string text =
      step.target != abi::no_buffer ? fmt::format("b{} = {}", step.target, operation.name) : operation.name;
  for (const uint8_t source : {step.source, step.second_source}) {
    if (source != abi::no_buffer) text += fmt::format(" b{}", source);
  }
  if (operation.uses_channel) text += fmt::format(" on channel {}", step.channel);
  return text + record_text(terms, step);
}

std::string records_text(const library::TermTable& terms, const PathRecords& records) {
  std::string text;
  for (size_t number = 0; number < records.buffers.size(); number++) {
    const abi::Buffer& buffer = records.buffers[number];
    text += fmt::format("  b{}: {} slots of {} bytes at {:#x}\n", number, buffer.slots(), buffer.slot_bytes,
                        buffer.address);
  }
  size_t indent = 2;
  for (const abi::Step& step : records.steps) {
    if (step.op == abi::Op::end_repeat) indent -= 2;
    text += std::string(indent, ' ') + step_text(terms, step) + "\n";
    if (step.op == abi::Op::leave) text += fmt::format(" step {}:\n", &step + 1 - records.steps.data());
    if (step.op == abi::Op::repeat) indent += 2;
  }
  return text;
}

// Such as " 0..3 8..11".
std::string members_text(std::span<const uint32_t> members) {
  std::string text;
  for (size_t first = 0, last = 0; first < members.size(); first = ++last) {
    while (last + 1 < members.size() && members[last + 1] == members[last] + 1) last++;
    text += fmt::format(" {}..{}", members[first], members[last]);
  }
  return text;
}

}  // namespace

std::string explain(const Executable& executable) {
  std::string text;
  if (executable.multicasts()) {
    for (const library::Group& group : executable.placement().groups) text += describe(group) + "\n";
  } else {
    text += "no multicast; cores";
    for (const NocCoord core : executable.cores) text += " " + to_string(core);
    text += "\n";
  }
  if (const std::optional<library::Grid>& grid = executable.placement().grid)
    text += fmt::format("a grid of {} rows and {} columns\n", grid->rows, grid->columns);
  for (size_t path = 0; path < executable.paths.size(); path++) {
    text += fmt::format("members{}:\n{}", members_text(executable.schedule.paths[path].members),
                        records_text(executable.schedule.terms, executable.paths[path]));
  }
  return text;
}

}  // namespace fttt::compiler
