// The resident loop of a core that computes: BRISC takes launches from the queue and starts its siblings.
#pragma once

#include "firmware/abi/command.hpp"
#include "firmware/abi/step.hpp"
#include "firmware/rt/noc.hpp"

namespace fttt::rt {

inline abi::WorkerMailbox& mailbox() { return at<abi::WorkerMailbox>(abi::l1::mailbox); }

// This core's copy of the launch that it is running, and the records in it and in its executable.
inline const abi::Command& command() { return at<const abi::Command>(abi::l1::launch); }

template <class Record>
const Record& record(uint32_t offset, uint32_t index = 0) {
  return (&at<const Record>(abi::l1::launch + offset))[index];
}

inline const abi::Member& member() { return record<abi::Member>(command().members, mailbox().member); }

inline uint32_t scalar(uint32_t index) { return record<uint32_t>(sizeof(abi::Command), index); }

inline uint32_t command_slot() { return command().number % abi::queue_depth; }

// Only for taking addresses: these words are on the gateway.
inline auto& gateway_counts(uint32_t slot) { return at<abi::GatewayMailbox>(abi::l1::mailbox).slot[slot]; }

// For a sibling of BRISC: the core's launches count from 1 after each stop. False means a stop.
inline bool await_launch(Hart& hart, uint32_t launch) {
  return hart.await(abi::Wait::launch, [&] { return peek(mailbox().started) == launch; });
}

// Does a sibling's part of a launch that has started.
template <class Run>
bool take_part(Hart& hart, uint32_t launch, Run run) {
  hart.start_trace(command().traced == abi::by_events);
  if (!run()) return false;
  hart.finish_trace();
  poke(mailbox().finished[hart.index()], launch);
  return true;
}

// BRISC's side: runs launches until a stop.
void lead_launches(Hart& hart, Noc& noc);

[[noreturn]] void run_worker(Hart& hart);

}  // namespace fttt::rt
