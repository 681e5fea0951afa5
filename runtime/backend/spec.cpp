// From a device spec to the slot that it names.
#include <cstdlib>

#include "runtime/backend/fake.hpp"
#include "runtime/backend/kmd.hpp"
#include "runtime/backend/pci.hpp"
#include "runtime/backend/shared_clock.hpp"
#include "runtime/backend/sysfs.hpp"
#include "runtime/base/text.hpp"

namespace fttt {
namespace {

// Removes NAME=VALUE from a simulator's comma-separated options, and gives the value.
std::optional<std::string> take_option(std::string& options, std::string_view name) {
  const std::string key = fmt::format(",{}=", name), padded = "," + options + ",";
  const size_t start = padded.find(key);
  if (start == std::string::npos) return std::nullopt;
  const size_t end = padded.find(',', start + 1);
  const std::string rest = padded.substr(0, start) + padded.substr(end);
  options = rest.size() > 1 ? rest.substr(1, rest.size() - 2) : "";
  return padded.substr(start + key.size(), end - start - key.size());
}

Result<bool> take_host_memory_option(std::string& options) {
  const std::string value = take_option(options, "host-memory").value_or("on");
  if (value != "on" && value != "off") {
    return fail(Errc::invalid, "host-memory is on or off, not {}", quote(value));
  }
  return value == "on";
}

Result<std::shared_ptr<Slot>> slot_of(std::string_view spec, const std::shared_ptr<SharedClock>& clock) {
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
    const Fake fake = FT_TRY(open_fake(rest.empty() ? "fake" : "fake:" + rest, clock));
    return std::make_shared<FakeSlot>(simulator_slot(printable(spec), fake.simulator, host_memory),
                                      fake.chip);
  }
  if (kind == "ttsim" && !rest.empty()) {
    const bool host_memory = FT_TRY(take_host_memory_option(rest));
    const auto chip = parse_number(take_option(rest, "chip").value_or("0"));
    if (!chip || *chip > UINT32_MAX)
      return fail(Errc::invalid, "a chip has a number, as in ttsim:PATH,chip=1");
    return simulator_slot(printable(spec), FT_TRY(open_ttsim(rest, *chip)), host_memory);
  }
  return fail(Errc::invalid, "not a device; use card:N, pci:ADDRESS, fake or ttsim:PATH");
}

}  // namespace

std::vector<std::string> split_specs(std::string_view list) {
  if (list.find(';') == list.npos) return {std::string{list}};
  std::vector<std::string> specs;
  while (!list.empty()) {
    std::string_view spec = list.substr(0, list.find(';'));
    list.remove_prefix(std::min(spec.size() + 1, list.size()));
    spec.remove_prefix(std::min(spec.find_first_not_of(" \t"), spec.size()));
    if (!spec.empty()) specs.emplace_back(spec.substr(0, spec.find_last_not_of(" \t") + 1));
  }
  return specs;
}

Result<std::vector<std::shared_ptr<Slot>>> find_slots(std::string_view list) {
  const std::vector<std::string> specs = split_specs(list);
  if (specs.empty() || specs.size() > max_listed_cards) {
    return fail(Errc::invalid, "{} names {} devices; a list has 1 to {}", quote(list), specs.size(),
                max_listed_cards);
  }
  const auto clock = specs.size() > 1 ? std::make_shared<SharedClock>() : nullptr;
  std::vector<std::shared_ptr<Slot>> slots;
  for (const std::string& spec : specs) {
    auto slot = slot_of(spec, clock);
    if (!slot) return in_context(quote(spec), slot.error());
    slots.push_back(std::move(*slot));
  }
  return slots;
}

Result<std::shared_ptr<Slot>> find_slot(std::string_view spec) {
  if (split_specs(spec).size() > 1)
    return fail(Errc::invalid, "{} is a list, but this takes one device", quote(spec));
  return FT_TRY(find_slots(spec)).front();
}

std::string default_device_spec() {
  const char* spec = std::getenv("FTTT_DEVICE");
  return spec != nullptr && *spec != '\0' ? spec : "card:0";
}

}  // namespace fttt
