#include "tests/support/tripwire.hpp"

#include "firmware/hw/tile.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

namespace {

// What the card's firmware does at the last close: every hart is reset, wherever it has got to.
void reset_every_hart(Backend& backend, fake::Chip* chip, std::span<const NocCoord> cores) {
  if (chip != nullptr) return chip->reset_harts();
  const auto window = must(backend.open_window(WindowKind::control));
  const uint32_t offset = hw::tile::soft_reset % hw::tlb::small_bytes;
  for (const NocCoord core : cores) {
    must(window->aim(core, hw::tile::soft_reset - offset));
    must(window->aperture().write32(offset, hw::tile::reset_all_harts));
  }
}

}  // namespace

class Tripwire::Wire : public Backend {
 public:
  Wire(Tripwire& wire, std::unique_ptr<Backend> inner) : wire_{wire}, inner_{std::move(inner)} {}
  ~Wire() override {
    if (!wire_.tripped()) return;
    if (!wire_.reset_cores_.empty()) reset_every_hart(*inner_, wire_.chip(), wire_.reset_cores_);
    inner_->abandon();
  }

  Result<std::unique_ptr<Window>> open_window(WindowKind kind) override {
    FT_TRY(alive());
    return std::make_unique<WiredWindow>(*this, FT_TRY(inner_->open_window(kind)));
  }
  Result<uint32_t> read_pcie_niu(uint32_t offset) override {
    FT_TRY(alive());
    return inner_->read_pcie_niu(offset);
  }
  Result<HostMemory> map_host_memory(size_t bytes) override { return inner_->map_host_memory(bytes); }
  Result<HostMemory> share_host_memory(const SharedPages& pages) override {
    return inner_->share_host_memory(pages);
  }
  Result<void> set_cleanup(const std::optional<NocWrite>& write) override {
    FT_TRY(step());
    return inner_->set_cleanup(write);
  }
  void abandon() override { inner_->abandon(); }
  void forsake() override { inner_->forsake(); }
  Instant now() override { return inner_->now(); }
  Result<bool> has_other_owner() override { return inner_->has_other_owner(); }
  HostLink link() const override { return inner_->link(); }

  // The fake moves in short steps here, so that a launch can be cut at many points.
  Result<void> idle(Duration waited) override {
    FT_TRY(step());
    fake::Chip* chip = wire_.chip();
    if (chip == nullptr || waited > std::chrono::milliseconds{1}) return inner_->idle(waited);
    FT_TRY(chip->run(150));
    return {};
  }

 private:
  class WiredWindow : public Window, public Aperture {
   public:
    WiredWindow(Wire& wire, std::unique_ptr<Window> inner) : wire_{wire}, inner_{std::move(inner)} {}

    Result<void> aim(NocCoord tile, uint64_t base) override {
      FT_TRY(wire_.alive());
      return inner_->aim(tile, base);
    }
    Aperture& aperture() override { return *this; }
    Result<void> read(uint64_t offset, std::span<std::byte> out) override {
      FT_TRY(wire_.step());
      return inner_->aperture().read(offset, out);
    }
    Result<void> write(uint64_t offset, std::span<const std::byte> data) override {
      FT_TRY(wire_.alive());
      Result<void> lived = wire_.step();
      if (!lived) data = data.first(data.size() / 8 * 4);
      if (!data.empty()) FT_TRY(inner_->aperture().write(offset, data));
      return lived;
    }
    void fence() override { inner_->aperture().fence(); }

   private:
    Wire& wire_;
    std::unique_ptr<Window> inner_;
  };

  Result<void> alive() const {
    if (wire_.tripped()) return fail(Errc::io, "the owner was killed");
    return {};
  }
  Result<void> step() {
    if (wire_.steps_++ == wire_.action_step_) wire_.action_();
    return alive();
  }

  Tripwire& wire_;
  std::unique_ptr<Backend> inner_;
};

Result<std::unique_ptr<Backend>> Tripwire::connect(Access access) {
  return std::make_unique<Wire>(*this, FT_TRY(FakeSlot::connect(access)));
}

}  // namespace fttt::test
