#include "firmware/rt/inbox.hpp"

namespace fttt::rt {
namespace {

// The upper half of the room for launches. It is used only between two that both fit the lower half.
constexpr uint32_t staging_bytes = (abi::l1::buffers - abi::l1::launch) / 2;
constexpr uint32_t staging = abi::l1::launch + staging_bytes;

}  // namespace

void Inbox::stage() {
  has_looked_ = true;
  const abi::Posting::Executable& executable = next().executable;
  is_staged_ = executable.id != held_id_ && held_bytes_ <= staging_bytes && bytes_of(next()) <= staging_bytes;
  if (is_staged_)
    noc_.read(executable.source.xy, executable.address, staging,
              executable.source.size * abi::Posting::size_unit);
}

void Inbox::start_fetch() {
  const abi::Posting& posting = next();
  const uint32_t launch_bytes = posting.launch.size * abi::Posting::size_unit;
  if (is_staged_) FT_GUARD(noc_.await_reads());
  noc_.read(gateway_, abi::l1::command(posting.launch.slot), abi::l1::launch, launch_bytes);
  const abi::Posting::Executable& executable = posting.executable;
  if (executable.id != held_id_) {
    noc_.read(is_staged_ ? noc_.own_xy() : executable.source.xy, is_staged_ ? staging : executable.address,
              abi::l1::launch + launch_bytes, executable.source.size * abi::Posting::size_unit);
    held_id_ = executable.id;
  }
  held_bytes_ = bytes_of(posting);
  has_looked_ = is_staged_ = false;
}

}  // namespace fttt::rt
