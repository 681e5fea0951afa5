// From a device spec to the slot that it names.
#include <cstdlib>

#include "runtime/backend/fake.hpp"
#include "runtime/backend/kmd.hpp"
#include "runtime/backend/pci.hpp"
#include "runtime/backend/sysfs.hpp"
#include "runtime/base/text.hpp"

namespace fttt {
namespace {

// Removes host-memory=on|off from a simulator's comma-separated options, and gives its value.
Result<bool> take_host_memory_option(std::string& options) {
  constexpr std::string_view key = ",host-memory=";
  const std::string padded = "," + options + ",";
  const size_t start = padded.find(key);
  if (start == std::string::npos) return true;
  const size_t end = padded.find(',', start + 1);
  const std::string value = padded.substr(start + key.size(), end - start - key.size());
  if (value != "on" && value != "off") {
    return fail(Errc::invalid, "host-memory is on or off, not {}", quote(value));
  }
  const std::string rest = padded.substr(0, start) + padded.substr(end);
  options = rest.size() > 1 ? rest.substr(1, rest.size() - 2) : "";
  return value == "on";
}

Result<std::shared_ptr<Slot>> slot_of(std::string_view spec) {
  const size_t colon = spec.find(':');
  const std::string_view kind = spec.substr(0, colon);
  std::string rest{colon == std::string_view::npos ? "" : spec.substr(colon + 1)};
  if (kind == "card") {
    const auto number = parse_number(rest);
    if (!number || *number > UINT32_MAX) return fail(Errc::invalid, "a card has a number, as in card:0");
    return kmd_slot(linux_system(), *number);
  }
  if (kind == "pci") return pci_slot(linux_system(), rest);
  if (kind == "fake") {
    const bool host_memory = FT_TRY(take_host_memory_option(rest));
    const Fake fake = FT_TRY(open_fake(rest.empty() ? "fake" : "fake:" + rest));
    return std::make_shared<FakeSlot>(simulator_slot(printable(spec), fake.simulator, host_memory),
                                      fake.chip);
  }
  if (kind == "ttsim" && !rest.empty()) {
    const bool host_memory = FT_TRY(take_host_memory_option(rest));
    return simulator_slot(printable(spec), FT_TRY(open_ttsim(rest)), host_memory);
  }
  return fail(Errc::invalid, "not a device; use card:N, pci:ADDRESS, fake or ttsim:PATH");
}

}  // namespace

Result<std::shared_ptr<Slot>> find_slot(std::string_view spec) {
  auto slot = slot_of(spec);
  if (!slot) return in_context(quote(spec), slot.error());
  return slot;
}

std::string default_device_spec() {
  const char* spec = std::getenv("FTTT_DEVICE");
  return spec != nullptr && *spec != '\0' ? spec : "card:0";
}

}  // namespace fttt
