// The firmware of release 0.1.0, left running by a dead owner. Its addresses are literals, since they never
// change.
#include "runtime/device/l1_records.hpp"
#include "tests/support/device.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {
namespace {

// Does to a card what that release's library did, with no host memory.
class OldOwner {
 public:
  static constexpr NocCoord gateway{2, 2}, member{5, 6};
  static constexpr std::array<NocCoord, 4> workers{{member, {6, 6}, {5, 7}, {6, 7}}};

  explicit OldOwner(const std::shared_ptr<Slot>& chip) : card_{must(Card::open(chip))} {
    boot(gateway, 2);
    for (const NocCoord core : workers) boot(core, 1);
    for (const uint32_t counter : {doorbell, mailbox + 16, mailbox + 32})
      must(card_->write32(gateway, counter, first_number));
    must(card_->write32(gateway, mailbox + 48, 1));
    must(card_->write32(gateway, stop, 0));
    for (const NocCoord core : workers) must(card_->write32(core, stop, 0));
  }

  // Returns once the member has issued that many steps to its coprocessor.
  void launch_endless_product(uint32_t steps) {
    must(card_->write(gateway, 0x1'1000, read_file(data_path("firmware-0.1.0/endless-command.bin"))));
    must(card_->write(gateway, 0x9'1000, std::vector<std::byte>(2048, std::byte{0x3F})));
    must(card_->write32(gateway, doorbell, first_number + 1));
    await([&] { return must(card_->read32(member, mailbox + 1200)) >= steps; });
  }

  void reset(NocCoord core) { must(card_->write32(core, 0xFFB1'21B0, 0x47800)); }

 private:
  static constexpr uint32_t control = 0x8000, stop = 0x8020, stopped = 0x8030, mailbox = 0x8100,
                            doorbell = mailbox;
  static constexpr uint32_t first_number = 0xFFFF'FFE0;

  void await(const std::function<bool()>& done) {
    for (uint32_t step = 0; !done(); step++) {
      REQUIRE(step < 10'000);
      must(card_->idle(card_->now()));
    }
  }

  void boot(NocCoord core, uint32_t role) {
    reset(core);
    must(card_->write(core, 0, read_file(data_path("firmware-0.1.0/firmware.bin"))));
    must(card_->write(core, control, std::vector<std::byte>(0x9000)));
    // The magic number, any hash but ours, the role, the gateway, and a stop request.
    must(write_record(
        *card_, core, control,
        std::array<uint32_t, 9>{0x5454'5446, 0x5453'4F48, 1, 0, role, packed(gateway), 0, 0, 1}));
    must(card_->write32(core, 0xFFB1'21B0, 0x47000));
    using Answers = std::array<uint32_t, 5>;
    await([&] { return must(read_record<Answers>(*card_, core, stopped)) == Answers{1, 1, 1, 1, 1}; });
  }

  std::unique_ptr<Card> card_;
};

}  // namespace

TEST_CASE(
    "the firmware of release 0.1.0 is stopped and replaced, idle or in mid-launch, and no core is lost" *
    skip_if(device_spec().starts_with("card"),
            "the coordinates of a card may differ from the recorded ones")) {
  enum class Left { idle, in_mid_launch, with_gateway_reset, with_every_hart_reset };
  const CaughtWarnings warnings;
  for (uint32_t point = 0; point < repeats(12, 200); point++) {
    CAPTURE(point);
    const auto left = static_cast<Left>(point % 4);
    const auto chip =
        slot_of(device_spec() == "fake" ? fmt::format("fake:seed={}", point / 4) : device_spec());
    {
      OldOwner owner{chip};
      if (left != Left::idle) owner.launch_endless_product(3 + point);
      if (left >= Left::with_gateway_reset) owner.reset(OldOwner::gateway);
      for (const NocCoord core : OldOwner::workers) {
        if (left == Left::with_every_hart_reset) owner.reset(core);
      }
    }
    const auto device = must(Device::open(must(Card::open(chip))));
    must(must(Job::prepare(device, {.m = 33, .k = 96, .n = 260, .options = on_group(2, 2, OldOwner::member)}))
             ->run());
    CHECK(device->workers().size() + 1 == device->topology().core_count());
    // A core that stopped when it was asked to has nothing to clean.
    if (left != Left::with_every_hart_reset) CHECK(device->boots() == 1);
    REQUIRE(first_hazard(*device) == "");
  }
  CHECK(warnings.lines.empty());
}

}  // namespace fttt::test
