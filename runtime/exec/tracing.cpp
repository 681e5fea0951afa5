// Collects what a traced launch left in its members' L1.
#include "firmware/abi/trace.hpp"
#include "runtime/device/diagnosis.hpp"
#include "runtime/exec/graph_trace.hpp"

namespace fttt::exec {
namespace {

trace::Names kernel_names() {
  trace::Names names;
  const auto name = [&](abi::Event event, std::string text) {
    names.events[static_cast<uint32_t>(event)] = std::move(text);
  };
  name(abi::Event::launch, "launch");
  name(abi::Event::read_weights, "read weights");
  name(abi::Event::read_operand, "read operand");
  name(abi::Event::multicast, "multicast");
  name(abi::Event::write_result, "write result");
  name(abi::Event::move, "move");
  name(abi::Event::load_dst, "load Dst");
  name(abi::Event::unpack, "unpack");
  name(abi::Event::multiply, "multiply");
  name(abi::Event::pack, "pack");
  name(abi::Event::send, "send");
  name(abi::Event::vector, "vector");
  const auto name_wait = [&](abi::Wait wait) {
    name(abi::wait_event(wait), fmt::format("wait for {}", fttt::describe(wait)));
  };
  for (auto wait = static_cast<uint32_t>(abi::Wait::release);
       wait <= static_cast<uint32_t>(abi::Wait::siblings); wait++)
    name_wait(abi::Wait{wait});
  name_wait(abi::Wait::members);
  names.flows = {{"read weights", "unpack"}, {"pack", "write result"}};
  names.harts = {"mover", "unpack", "math", "pack", "weights"};
  return names;
}

}  // namespace

Result<Ticket> Plan::launch_traced(std::span<const Operand> operands) {
  Device::Session session{*device_};
  return launch(session, {operands}, true);
}

Result<trace::Recording> Plan::run_traced(std::span<const Operand> operands,
                                          std::span<const uint32_t> scalars) {
  return run_traced_with({operands, scalars});
}

Result<trace::Recording> Plan::run_traced_with(const Arguments& arguments) {
  const NocCoord gateway = device_->gateway();
  // The session keeps another traced launch from overwriting the rows before they are read.
  Device::Session session{*device_};
  FT_TRY(session.finish(FT_TRY(launch(session, arguments, true))));
  if (executable().schedule.has_subroutines()) return read_graph_trace(device_->card(), gateway, compiled_);

  trace::Recording recording{
      static_cast<uint32_t>(cores_->size()), hw::hart_count, abi::trace_capacity, {}, kernel_names()};
  recording.slots.resize(recording.row_start(recording.cores, 0));
  recording.names.clock_mhz = device_->topology().clock_mhz;
  for (uint32_t index = 0; index < recording.cores; index++) {
    const NocCoord core = (*cores_)[index];
    recording.names.cores.push_back({core.x, core.y});
    for (uint32_t hart = 0; hart < hw::hart_count; hart++) {
      const uint32_t address = abi::l1::trace + hart * abi::trace_row_bytes;
      const std::span<int64_t> row = recording.row(index, hart);
      row[0] = FT_TRY(device_->card().read32(core, address));
      const std::span<int64_t> events = row.subspan(2, 2 * std::min<int64_t>(row[0], abi::trace_capacity));
      if (!events.empty())
        FT_TRY(device_->card().read(core, address + 2 * sizeof(int64_t), std::as_writable_bytes(events)));
    }
  }
  return recording;
}

}  // namespace fttt::exec
