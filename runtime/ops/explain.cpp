// A blueprint as text.
#include "runtime/ops/blueprint.hpp"

namespace fttt::ops {
namespace {

std::string offset_text(const abi::Offset& offset) {
  std::string text = std::to_string(static_cast<int32_t>(offset.base));
  const auto add = [&](uint32_t factor, std::string_view name) {
    if (factor != 0) text += fmt::format("{:+}*{}", static_cast<int32_t>(factor), name);
  };
  add(offset.per_member, "member");
  for (uint32_t depth = 0; depth < abi::max_loop_depth; depth++)
    add(offset.per_loop[depth], fmt::format("i{}", depth));
  return text;
}

std::string step_text(const abi::Step& step) {
  const auto tiles = [&] {
    return fmt::format("{} x {} tiles", step.transfer.runs, step.transfer.run_tiles);
  };
  const auto tensor = [&] {
    return fmt::format("tensor {} at tile {}", step.tensor, offset_text(step.transfer.tensor_tile));
  };
  const auto buffer = [](uint32_t number, const abi::Offset& bytes) {
    return fmt::format("b{}[{}]", number, offset_text(bytes));
  };
  switch (step.op) {
    case abi::Op::repeat:
      return fmt::format("for i{} in {}..{}", step.loop.depth, step.loop.first, step.loop.limit - 1);
    case abi::Op::end_repeat:
      return "end";
    case abi::Op::load_weight:
      return fmt::format("b{} = stream {} of {}{}", step.target, tiles(), tensor(),
                         step.kept_from != 0 ? fmt::format(", kept in L1 from i0 = {}", step.kept_from) : "");
    case abi::Op::load:
      return fmt::format("b{} = read {} of {}", step.target, tiles(), tensor());
    case abi::Op::load_shared:
      return fmt::format("b{} = multicast {} of {}", step.target, tiles(), tensor());
    case abi::Op::store:
      return fmt::format("write {} of {} to {}", tiles(), buffer(step.source, step.transfer.source_bytes),
                         tensor());
    case abi::Op::move:
      return fmt::format("b{} = copy {} of {}", step.target, tiles(),
                         buffer(step.source, step.transfer.source_bytes));
    case abi::Op::begin_zero:
      return "Dst = 0";
    case abi::Op::begin_load:
      return fmt::format("Dst = {}", buffer(step.source, step.dst.bytes));
    case abi::Op::begin_bias:
      return fmt::format("Dst = row 0 of {}", buffer(step.source, step.dst.bytes));
    case abi::Op::multiply: {
      const abi::MultiplyStep& multiply = step.multiply;
      return fmt::format("Dst += {} * {}: {} rows, {} x {} tiles, phase mask {:04b}",
                         buffer(step.source, multiply.a_bytes), buffer(multiply.b_buffer, multiply.b_bytes),
                         multiply.rows, multiply.k_tiles, multiply.columns, multiply.phases);
    }
    case abi::Op::pack:
      return fmt::format("{} = pack {} tiles of {}", buffer(step.target, step.dst.bytes), step.dst.tiles,
                         step.dst.relu != 0 ? "relu(Dst)" : "Dst");
  }
  return {};
}

std::string records_text(const PathRecords& records) {
  std::string text;
  for (size_t number = 0; number < records.buffers.size(); number++) {
    const abi::Buffer& buffer = records.buffers[number];
    text += fmt::format("  b{}: {} slots of {} bytes at {:#x}\n", number, buffer.slots, buffer.slot_bytes,
                        buffer.address);
  }
  size_t indent = 2;
  for (const abi::Step& step : records.steps) {
    if (step.op == abi::Op::end_repeat) indent -= 2;
    text += std::string(indent, ' ') + step_text(step) + "\n";
    if (step.op == abi::Op::repeat) indent += 2;
  }
  return text;
}

}  // namespace

std::string describe(const Group& group) {
  std::string text = fmt::format("group {}-{}, leader {}", to_string(group.box.low),
                                 to_string(group.box.high), to_string(group.leader));
  const char* separator = ", rectangles ";
  for (const Rect& piece : group.pieces) {
    text +=
        fmt::format("{}{}-{}", std::exchange(separator, " "), to_string(piece.low), to_string(piece.high));
  }
  return text;
}

std::string Blueprint::explain() const {
  std::string text;
  if (team_.multicast) {
    for (const Group& group : team_.groups) text += describe(group) + "\n";
  } else {
    text += "no multicast; cores";
    for (const NocCoord core : cores_) text += " " + to_string(core);
    text += "\n";
  }
  for (const auto& [first_member, member_count, records] : paths_) {
    text += fmt::format("members {}..{}:\n{}", first_member, first_member + member_count - 1,
                        records_text(records));
  }
  return text;
}

}  // namespace fttt::ops
