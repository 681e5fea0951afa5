// Gives each hart of a worker its role, again after every stop.
#include "firmware/rt/roles.hpp"

namespace fttt::rt {
namespace {

bool await_launch_as_math(Hart& hart, uint32_t launch) {
  return await_unless_unpacker_stopped(hart, abi::Wait::launch, mailbox().started, launch - 1);
}

template <class Role, class Driver>
[[noreturn]] void serve_coprocessor(Hart& hart, bool (*await_launch)(Hart&, uint32_t)) {
  Driver driver;
  driver.init();
  for (;;) {
    FT_GUARD(finish(hart, driver));
    hart.halt();
    uint32_t launch = 1;
    while (await_launch(hart, launch) && take_part(hart, launch, [&] { return Role{hart, driver}.run(); }))
      launch++;
  }
}

void stream_launches(Hart& hart, Noc& noc) {
  for (uint32_t launch = 1;; launch++) {
    if (!hart.await(abi::Wait::launch, [&] { return peek(mailbox().opened) == launch; })) return;
    const abi::Posting::Opening& opening = mailbox().opening;
    const uint32_t bytes = opening.source.bytes;
    noc.tag_reads(0);
    noc.read(opening.source.xy, opening.from, opening.to, bytes);
    const auto run = [&] { return StreamRole{hart, noc, bytes != 0}.run(); };
    if (!await_launch(hart, launch) || !take_part(hart, launch, run)) return;
  }
}

// NoC 0's count of replies includes those of its guest.
void await_own_reads(Noc& noc) {
  if (noc.index() != 0) return noc.await_reads();
  for (uint32_t id = 0; id < Noc::read_ids; id++) noc.await_tagged_reads(id);
}

[[noreturn]] void serve_noc(Hart& hart, uint32_t index, void (*serve)(Hart&, Noc&)) {
  for (;;) {
    hart.halt();
    Noc noc{hart, index};
    serve(hart, noc);
    FT_GUARD(await_own_reads(noc));
    FT_GUARD(noc.await_writes());
  }
}

}  // namespace

void run_worker(Hart& hart) {
  switch (static_cast<hw::Hart>(hart.index())) {
    case hw::Hart::brisc:
      serve_noc(hart, 1, lead_launches);
    case hw::Hart::trisc0:
      serve_coprocessor<UnpackRole, tensix::Unpacker>(hart, await_launch);
    case hw::Hart::trisc1:
      serve_coprocessor<MathRole, tensix::Multiplier>(hart, await_launch_as_math);
    case hw::Hart::trisc2:
      serve_coprocessor<PackRole, tensix::Packer>(hart, await_launch);
    case hw::Hart::ncrisc:
      serve_noc(hart, 0, stream_launches);
  }
  __builtin_unreachable();
}

}  // namespace fttt::rt
