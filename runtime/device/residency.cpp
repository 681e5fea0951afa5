#include "runtime/device/residency.hpp"

#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "runtime/base/log.hpp"
#include "runtime/device/diagnosis.hpp"
#include "runtime/device/image.hpp"
#include "runtime/device/l1_records.hpp"

namespace fttt {
namespace {

// Since the last core answered. Draining takes one step, which is microseconds on a card.
constexpr std::chrono::seconds stop_patience{2};

constexpr uint32_t reset_bit(hw::Hart hart) { return hw::tile::reset_bit[static_cast<uint32_t>(hart)]; }
constexpr uint32_t noc_harts = reset_bit(hw::Hart::brisc) | reset_bit(hw::Hart::ncrisc);

constexpr uint32_t trisc_count = 3;

// One boot may go to cleaning, and a core that then fails gets one more chance.
constexpr uint32_t boot_attempts = 3;

// From abi::Control::stopped to the end of the self-test's report, so that one read gets both.
struct Answers {
  std::array<uint32_t, hw::hart_count> stopped;
  std::array<std::byte, sizeof(abi::Control) - offsetof(abi::Control, waiting)> skipped;
  abi::SelfTest test;
};
constexpr uint32_t answers_address = abi::l1::control + offsetof(abi::Control, stopped);
static_assert(answers_address + offsetof(Answers, test) == abi::l1::self_test);

constexpr uint32_t stop_address = abi::l1::control + offsetof(abi::Control, stop);

}  // namespace

Residency::Residency(Card& card, std::span<const std::byte> image)
    : card_{card}, image_{image}, image_hash_{XXH3_64bits(image.data(), image.size())} {
  const Topology& topology = card.topology();
  gateway_choices_ = topology.cores();
  for (const NocCoord coord : gateway_choices_) cores_[coord] = {};
  // Just below the PCIe tile, doorbells come down NoC 0 and results go up NoC 1 in two hops.
  std::ranges::stable_sort(gateway_choices_, {}, [&](NocCoord coord) {
    return std::pair{coord.y, std::abs(topology.mesh_of(coord)->x - topology.pcie_mesh.x)};
  });
}

NocCoord Residency::gateway() const {
  for (const NocCoord coord : gateway_choices_) {
    if (cores_.at(coord).state != State::wedged) return coord;
  }
  return gateway_choices_.front();
}

std::vector<NocCoord> Residency::workers() const {
  const NocCoord taken = gateway();
  std::vector<NocCoord> usable;
  for (const auto& [coord, core] : cores_) {
    if (core.state != State::wedged && coord != taken) usable.push_back(coord);
  }
  return usable;
}

uint32_t Residency::boots() const {
  uint32_t most = 0;
  for (const auto& [coord, core] : cores_) most = std::max(most, core.boots);
  return most;
}

Result<void> Residency::stop_all() {
  std::vector<NocCoord> asked;
  for (auto& [coord, core] : cores_) {
    if (core.state != State::unknown && core.state != State::running) continue;
    FT_TRY(request_stop(coord));
    if (core.state == State::unknown) asked.push_back(coord);
  }
  return await_stops(std::move(asked));
}

// Leaves the core cold, wedged, or unknown with a request on its way.
Result<void> Residency::request_stop(NocCoord coord) {
  Core& core = cores_.at(coord);
  core.state = State::unknown;
  const uint32_t held = FT_TRY(card_.read32(coord, hw::tile::soft_reset));
  if ((held & hw::tile::reset_all_harts) == hw::tile::reset_all_harts) {
    core.state = State::cold;
    return {};
  }
  const auto control = FT_TRY(read_record<abi::Control>(card_, coord, abi::l1::control));
  if (control.magic != abi::Control::resident_magic) {
    core.state = State::wedged;
    warn(fmt::format("core {} is running other software and will not be used; reset the card to get it back",
                     to_string(coord)));
    return {};
  }
  core.role = control.role;
  core.attempt = 0;
  core.tests_itself = control.role == abi::Role::worker && control.image_hash == image_hash_;
  core.silenced = (held & noc_harts) == noc_harts;
  core.needs_boot = core.silenced || control.image_hash != image_hash_;
  // No earlier request or answer may pass for an answer to this one.
  core.request = control.stop.value;
  do {
    core.request++;
  } while (core.request == 0 || std::ranges::count(control.stopped, core.request) != 0);
  return card_.write32(coord, stop_address, core.request);
}

Result<void> Residency::await_stops(std::vector<NocCoord> waiting) {
  Instant progress = card_.now();
  while (!waiting.empty()) {
    // Sampled before the reads, so a host that was descheduled still gets one last look.
    const bool expired = card_.now() >= progress + stop_patience;
    std::vector<NocCoord> busy;
    for (const NocCoord coord : waiting) {
      const auto answers = FT_TRY(read_record<Answers>(card_, coord, answers_address));
      Core& core = cores_.at(coord);
      if (std::ranges::count(answers.stopped, core.request) ==
          (core.silenced ? trisc_count : hw::hart_count)) {
        core.state = State::stopped;
      } else if (core.tests_itself && answers.test.verdict != abi::Verdict::pending &&
                 answers.test.verdict != abi::Verdict::passed) {
        FT_TRY(reject(coord, answers.test));
      } else {
        busy.push_back(coord);
      }
    }
    if (busy.size() < waiting.size()) {
      progress = card_.now();
    } else if (expired) {
      for (const NocCoord coord : busy) FT_TRY(give_up_on(coord));
      return {};
    }
    waiting = std::move(busy);
    if (!waiting.empty()) FT_TRY(card_.idle(progress));
  }
  return {};
}

Result<void> Residency::give_up_on(NocCoord coord) {
  const std::string doing = FT_TRY(describe_waits(card_, coord));
  Core& core = cores_.at(coord);
  // If it woke later, it would write to memory that has new owners. So the two harts that use the NoC are
  // reset; those that drive the coprocessor are not. A gateway never computes, and is reset whole.
  const uint32_t harts = core.role == abi::Role::gateway ? hw::tile::reset_all_harts : noc_harts;
  FT_TRY(
      card_.write32(coord, hw::tile::soft_reset, harts | FT_TRY(card_.read32(coord, hw::tile::soft_reset))));
  core.state = State::wedged;
  warn(fmt::format("core {} does not answer ({}) and will not be used; reset the card to get it back",
                   to_string(coord), doing));
  return {};
}

// Leaves a core that has not passed its self-test cold for another attempt, or else wedged. Its harts stay in
// reset, so the next owner tries it afresh.
Result<void> Residency::reject(NocCoord coord, const abi::SelfTest& test) {
  FT_TRY(reset(coord));
  Core& core = cores_.at(coord);
  if (core.attempt < boot_attempts) return {};
  core.state = State::wedged;
  warn(
      fmt::format("core {} failed its self-test ({}) and will not be used. Other software or a killed owner "
                  "may have left "
                  "it so; reset the card with `tt-smi -r` to get it back",
                  to_string(coord), describe(test)));
  return {};
}

Result<void> Residency::reset(NocCoord coord) {
  Core& core = cores_.at(coord);
  core.state = State::unknown;
  FT_TRY(card_.write32(coord, hw::tile::soft_reset, hw::tile::reset_all_harts));
  core.state = State::cold;
  return {};
}

// The firmware starts with a stop request already waiting, so its answer shows that it is alive.
Result<void> Residency::boot(NocCoord coord, abi::Role role, uint32_t attempt) {
  Core& core = cores_.at(coord);
  abi::Control control{};
  control.magic = abi::Control::resident_magic;
  control.image_hash = image_hash_;
  control.role = role;
  control.stop.value = 1;
  FT_TRY(card_.write(coord, 0, common_segment(image_)));
  if (const auto code = worker_segment(image_); role == abi::Role::worker && !code.empty()) {
    FT_TRY(card_.write(coord, abi::l1::worker_code, code));
  }
  FT_TRY(write_record(card_, coord, abi::l1::control, control));
  FT_TRY(
      write_record(card_, coord, abi::l1::self_test, abi::SelfTest{abi::Verdict::pending, attempt, 0, {}}));
  core = {.state = State::unknown,
          .role = role,
          .request = control.stop.value,
          .boots = core.boots + 1,
          .attempt = attempt,
          .tests_itself = role == abi::Role::worker};

  return card_.write32(coord, hw::tile::soft_reset, hw::tile::reset_all_harts & ~reset_bit(hw::Hart::brisc));
}

// Leaves each core running, wedged, or stopped in our firmware and in this role.
Result<void> Residency::make_stopped(std::span<const NocCoord> cores, abi::Role role) {
  for (const NocCoord coord : cores) {
    const Core& core = cores_.at(coord);
    if (core.state == State::unknown) FT_TRY(request_stop(coord));
    if (core.state == State::unknown) FT_TRY(await_stops({coord}));
    if (core.state == State::stopped && (core.needs_boot || core.role != role)) FT_TRY(reset(coord));
  }
  for (uint32_t attempt = 1; attempt <= boot_attempts; attempt++) {
    std::vector<NocCoord> booting;
    for (const NocCoord coord : cores) {
      if (cores_.at(coord).state != State::cold) continue;
      FT_TRY(boot(coord, role, attempt));
      booting.push_back(coord);
    }
    FT_TRY(await_stops(std::move(booting)));
  }
  return {};
}

Result<void> Residency::resume(NocCoord coord, std::span<const std::byte> mailbox) {
  FT_TRY(card_.write(coord, abi::l1::mailbox, mailbox));
  FT_TRY(card_.write32(coord, abi::l1::control + offsetof(abi::Control, gateway_xy), packed(gateway())));
  Core& core = cores_.at(coord);
  core.state = State::unknown;
  FT_TRY(card_.write32(coord, stop_address, 0));
  core.state = State::running;
  return {};
}

Result<void> Residency::start_gateway(const abi::GatewayMailbox& mailbox) {
  NocCoord coord;
  do {
    coord = gateway();
    if (cores_.at(coord).state == State::wedged) {
      return fail(Errc::unavailable, "every core is wedged or runs other software; reset the card");
    }
    FT_TRY(make_stopped({&coord, 1}, abi::Role::gateway));
  } while (cores_.at(coord).state != State::stopped);

  FT_TRY(card_.arm_cleanup(coord, hw::tile::soft_reset, hw::tile::reset_all_harts));
  FT_TRY(card_.aim_doorbell(coord, abi::l1::mailbox + offsetof(abi::GatewayMailbox, doorbell)));
  FT_TRY(card_.write(coord, abi::l1::notices, std::vector<std::byte>(abi::l1::notices_bytes)));
  return resume(coord, std::as_bytes(std::span{&mailbox, 1}));
}

Result<void> Residency::start_workers(std::span<const NocCoord> cores) {
  const auto lost = [](NocCoord coord) {
    return fail(Errc::unavailable, "core {} can no longer be used; make the plan again", to_string(coord));
  };
  if (std::ranges::count(cores, gateway()) != 0) return lost(gateway());
  FT_TRY(make_stopped(cores, abi::Role::worker));
  static constexpr std::array<std::byte, sizeof(abi::WorkerMailbox)> empty{};
  for (const NocCoord coord : cores) {
    if (cores_.at(coord).state == State::wedged) return lost(coord);
    if (cores_.at(coord).state == State::stopped) FT_TRY(resume(coord, empty));
  }
  return {};
}

}  // namespace fttt
