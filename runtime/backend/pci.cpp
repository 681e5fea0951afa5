#include "runtime/backend/pci.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "firmware/hw/pcie.hpp"
#include "runtime/backend/bus.hpp"
#include "runtime/backend/chip_checks.hpp"
#include "runtime/backend/file_locks.hpp"
#include "runtime/backend/sysfs.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt {
namespace {

Result<uint32_t> read_config_word(System& system, const std::string& address, uint32_t offset) {
  const auto config = system.read_file(pci_directory(address) + "/config");
  if (!config && config.error() == ENOENT) {
    return fail(Errc::no_device, "this host has no such PCI device; ft-info lists its cards");
  }
  const std::string bytes = FT_TRY(attempt("read the PCI configuration", config));
  uint32_t word = hw::pcie::dead_read;
  if (fits_within(offset, sizeof word, bytes.size())) std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

class SysfsBus final : public Bus {
 public:
  SysfsBus(std::shared_ptr<System> system, const std::string& address, SystemFile bar0)
      : system_{std::move(system)},
        link_{read_host_link(*system_, address)},
        locks_{*system_, std::move(bar0)} {
    link_.driver = "none";
  }

  Result<uint32_t> read_config(uint32_t offset) override {
    return read_config_word(*system_, link_.pci_address, offset);
  }

  Result<std::unique_ptr<Aperture>> map(uint32_t bar, uint64_t offset, uint64_t bytes,
                                        Caching caching) override {
    const SystemFile file = FT_TRY(attempt(fmt::format("open BAR{}", bar), open_bar(bar, caching)));
    auto aperture = map_aperture(*system_, file.fd(), offset, bytes);
    if (!aperture && aperture.error() == EPERM) {
      return fail(
          Errc::permission,
          "the kernel forbids mapping BAR{}, as it does under Secure Boot lockdown; use tt-kmd and card:N",
          bar);
    }
    return attempt(fmt::format("map BAR{}", bar), std::move(aperture));
  }

  Result<void> attach(uint64_t /*bus_address*/, std::span<std::byte> /*memory*/) override {
    return fail(
        Errc::unavailable,
        "with no driver, nothing would stop the card's writes if this process died; use tt-kmd and card:N");
  }
  void detach(uint64_t /*bus_address*/) override {}

  Result<bool> try_lock(uint32_t number) override { return locks_.try_lock(number); }
  void unlock(uint32_t number) override { locks_.unlock(number); }
  std::optional<uint32_t> locked_by_other(uint32_t first, uint32_t count) override {
    return locks_.locked_by_other(first, count);
  }

  Instant now() override { return system_->now(); }
  Result<void> idle(Duration waited) override { return system_->idle(waited); }
  HostLink link() const override { return link_; }

 private:
  // Only a prefetchable BAR has a write-combined file.
  SystemResult<SystemFile> open_bar(uint32_t bar, Caching caching) {
    const std::string path = fmt::format("{}/resource{}", pci_directory(link_.pci_address), bar);
    if (caching == Caching::write_combined) {
      auto combined = SystemFile::open(*system_, path + "_wc", O_RDWR);
      if (combined || combined.error() != ENOENT) return combined;
    }
    return SystemFile::open(*system_, path, O_RDWR);
  }

  std::shared_ptr<System> system_;
  HostLink link_;
  FileLocks locks_;
};

class PciSlot final : public Slot {
 public:
  PciSlot(std::shared_ptr<System> system, std::string address)
      : system_{std::move(system)}, address_{std::move(address)}, directory_{pci_directory(address_)} {}

  std::string name() const override { return "pci:" + address_; }

  Result<std::unique_ptr<Backend>> connect(Access access) override {
    // Before anything is opened or enabled: a mistyped address is some other device.
    const uint32_t id = FT_TRY(read_config_word(*system_, address_, hw::pcie::config_id));
    FT_TRY(require_blackhole(id & 0xFFFF, id >> 16));
    if (const auto driver = system_->link_name(directory_ + "/driver")) {
      return fail(Errc::busy,
                  "the driver {} is bound to this card and hands out the same windows; use card:N, or unbind "
                  "it with `echo {} > {}/driver/unbind`",
                  *driver, address_, directory_);
    }
    SystemFile bar0 = FT_TRY(open_bar0());
    const uint32_t command = FT_TRY(read_config_word(*system_, address_, hw::pcie::config_command));
    if ((command & hw::pcie::command_memory_on) == 0) {
      FT_TRY(attempt("enable the card, which takes root", system_->write_file(directory_ + "/enable", "1")));
    }
    return connect_bus(std::make_unique<SysfsBus>(system_, address_, std::move(bar0)), access);
  }

 private:
  Result<SystemFile> open_bar0() {
    auto file = SystemFile::open(*system_, directory_ + "/resource0", O_RDWR);
    if (!file && (file.error() == EACCES || file.error() == EPERM || file.error() == EROFS)) {
      return fail(Errc::permission,
                  "no permission to open {}/resource0; run as root, or use tt-kmd and card:N", directory_);
    }
    return attempt("open BAR0", std::move(file));
  }

  std::shared_ptr<System> system_;
  std::string address_, directory_;
};

// In `shape`, h stands for a hexadecimal digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::equal(text.begin(), text.end(), shape.begin(), shape.end(),
                    [](unsigned char given, unsigned char wanted) {
                      return wanted == 'h' ? std::isxdigit(given) != 0 : given == wanted;
                    });
}

}  // namespace

Result<std::shared_ptr<Slot>> pci_slot(std::shared_ptr<System> system, const std::string& address) {
  std::string whole = has_shape(address, "hh:hh.h") ? "0000:" + address : address;
  // Domains behind a volume management device have five digits.
  if (!has_shape(whole, "hhhh:hh:hh.h") && !has_shape(whole, "hhhhh:hh:hh.h")) {
    return fail(Errc::invalid, "not a PCI address; write it as lspci does, as in pci:0000:01:00.0");
  }
  for (char& digit : whole) digit = static_cast<char>(std::tolower(digit));
  return std::make_shared<PciSlot>(std::move(system), std::move(whole));
}

}  // namespace fttt
