// The vendor's simulator as a Simulator. It keeps its state in globals and ends the process on any error.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "firmware/hw/pcie.hpp"
#include "runtime/backend/simulator.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/standard_streams.hpp"
#include "runtime/base/text.hpp"

namespace fttt {
namespace {

// ttsim's clocks are not timings. At this nominal rate, which is near its speed with a few cores running,
// a deadline allows any launch and still expires in about its own length of real time.
using TtsimClocks = std::chrono::duration<int64_t, std::ratio<1, 250'000>>;

struct TtsimCalls {
  using Read = void (*)(uint64_t address, void* out, uint32_t bytes);
  using Write = void (*)(uint64_t address, const void* data, uint32_t bytes);

  void (*init)();
  void (*set_dma)(Read, Write);
  uint32_t (*read_config)(uint32_t function, uint32_t offset);
  Read read;
  Write write;
  void (*clock)(uint32_t clocks);
};

template <class Function>
Result<void> bind_ttsim_call(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) {
    return fail(Errc::no_device, "the library has no {}; give the path of a Blackhole libttsim.so", name);
  }
  return {};
}

Result<TtsimCalls> bind_ttsim(void* library) {
  TtsimCalls calls{};
  FT_TRY(bind_ttsim_call(library, "libttsim_init", calls.init));
  FT_TRY(bind_ttsim_call(library, "libttsim_set_pci_dma_mem_callbacks", calls.set_dma));
  FT_TRY(bind_ttsim_call(library, "libttsim_pci_config_rd32", calls.read_config));
  FT_TRY(bind_ttsim_call(library, "libttsim_pci_mem_rd_bytes", calls.read));
  FT_TRY(bind_ttsim_call(library, "libttsim_pci_mem_wr_bytes", calls.write));
  FT_TRY(bind_ttsim_call(library, "libttsim_clock", calls.clock));
  return calls;
}

// All the chips of the library, which run on one clock.
class Ttsim {
 public:
  // ttsim's DMA callbacks carry no context. Never freed, so that a card may be closed during exit.
  static inline Ttsim* instance = nullptr;

  Ttsim(void* library, const TtsimCalls& calls) : library_{library}, calls_{calls} {
    instance = this;
    calls_.set_dma(dma_read, dma_write);
    calls_.init();
    // A child of fork() finds the simulator between two calls, and not locked for good.
    const auto unlock = [] { instance->mutex_.unlock(); };
    pthread_atfork([] { instance->mutex_.lock(); }, unlock, unlock);
  }

  bool is(const void* library) const { return library == library_; }

  uint32_t read_config(uint32_t chip, uint32_t offset) {
    constexpr uint32_t device_shift = 3;  // In PCI's bus, device and function.
    const std::lock_guard lock{mutex_};
    return calls_.read_config(chip << device_shift, offset);
  }

  void read(uint64_t address, std::span<std::byte> out) {
    const std::lock_guard lock{mutex_};
    calls_.read(address, out.data(), out.size());
  }

  void write(uint64_t address, std::span<const std::byte> data) {
    const std::lock_guard lock{mutex_};
    calls_.write(address, data.data(), data.size());
  }

  void attach(uint64_t bus_address, std::span<std::byte> memory) {
    const std::lock_guard lock{mutex_};
    attached_[bus_address] = memory;
  }

  void detach(uint64_t bus_address) {
    const std::lock_guard lock{mutex_};
    attached_.erase(bus_address);
  }

  Instant now() { return Instant{TtsimClocks{clocks_.load()}}; }

  Result<void> idle(Duration waited) {
    constexpr int64_t burst = 32;
    constexpr int64_t longest = 4096;
    const int64_t step = std::clamp(
        std::chrono::duration_cast<TtsimClocks>(waited).count() / idle_step_divisor, burst, longest);
    const std::lock_guard lock{mutex_};
    wrote_host_memory_ = false;
    for (int64_t done = 0; done < step && !wrote_host_memory_; done += burst) {
      calls_.clock(burst);
      clocks_ += burst;
    }
    if (const auto address = std::exchange(stray_address_, std::nullopt)) {
      return fail(Errc::io, "a core accessed bus address {:#x}, where there is no host memory", *address);
    }
    return {};
  }

 private:
  std::byte* host_bytes(uint64_t address, uint32_t bytes) {
    for (const auto& [base, memory] : attached_) {
      if (address >= base && fits_within(address - base, bytes, memory.size()))
        return &memory[address - base];
    }
    stray_address_ = address;
    return nullptr;
  }

  static void dma_read(uint64_t address, void* out, uint32_t bytes) {
    if (const std::byte* source = instance->host_bytes(address, bytes)) {
      std::memcpy(out, source, bytes);
    } else {
      std::memset(out, 0xFF, bytes);
    }
  }

  static void dma_write(uint64_t address, const void* data, uint32_t bytes) {
    if (std::byte* target = instance->host_bytes(address, bytes)) std::memcpy(target, data, bytes);
    instance->wrote_host_memory_ = true;
  }

  void* library_;
  TtsimCalls calls_;
  std::atomic<int64_t> clocks_ = 0;
  std::mutex mutex_;
  std::map<uint64_t, std::span<std::byte>> attached_;
  std::optional<uint64_t> stray_address_;
  bool wrote_host_memory_ = false;
};

class TtsimChip final : public Simulator {
 public:
  static constexpr uint32_t most = 32;

  TtsimChip(Ttsim& ttsim, uint32_t number) : ttsim_{ttsim}, number_{number} {
    for (const uint32_t bar : {0, 2, 4}) {
      const uint64_t high = ttsim.read_config(number, hw::pcie::config_bar(bar) + 4);
      bars_[bar] = high << 32 | (ttsim.read_config(number, hw::pcie::config_bar(bar)) & ~0xFU);
    }
  }

  uint32_t read_config(uint32_t offset) override { return ttsim_.read_config(number_, offset); }
  Result<void> read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out) override {
    ttsim_.read(bars_[bar] + offset, out);
    return {};
  }
  Result<void> write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data) override {
    ttsim_.write(bars_[bar] + offset, data);
    return {};
  }
  void attach(uint64_t bus_address, std::span<std::byte> memory) override {
    ttsim_.attach(bus_address, memory);
  }
  void detach(uint64_t bus_address) override { ttsim_.detach(bus_address); }
  uint32_t chip_number() const override { return number_; }
  Instant now() override { return ttsim_.now(); }
  Result<void> idle(Duration waited) override { return ttsim_.idle(waited); }

 private:
  Ttsim& ttsim_;
  uint32_t number_;
  std::array<uint64_t, 5> bars_{};
};

}  // namespace

Result<std::shared_ptr<Simulator>> open_ttsim(const std::string& path, uint32_t chip) {
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  // Without a slash, dlopen would search the library path and skip the working directory.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  const StandardStreamGuard guard;
  std::unique_ptr<void, int (*)(void*)> library{dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose};
  if (!library) {
    return fail(Errc::no_device, "{}; give the path of a Blackhole libttsim.so", printable(dlerror()));
  }
  if (Ttsim::instance == nullptr) {
    const TtsimCalls calls = FT_TRY(bind_ttsim(library.get()));
    new Ttsim{library.release(), calls};
  } else if (!Ttsim::instance->is(library.get())) {
    return fail(Errc::busy, "this process already runs another libttsim.so, and can run only one");
  }
  static std::array<TtsimChip*, TtsimChip::most> chips{};  // Never freed either.
  if (chip >= chips.size() || Ttsim::instance->read_config(chip, hw::pcie::config_id) == hw::pcie::dead_read)
    return fail(Errc::no_device, "the library has no chip {}; its bh_x2 and bh_x4 builds have several", chip);
  if (chips[chip] == nullptr) chips[chip] = new TtsimChip{*Ttsim::instance, chip};
  return std::shared_ptr<Simulator>{chips[chip], [](Simulator* /*kept*/) {}};
}

}  // namespace fttt
