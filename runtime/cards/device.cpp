#include "runtime/cards/device.hpp"

namespace fttt::cards {

Result<std::shared_ptr<Device>> open(std::string_view spec) { return open(FT_TRY(find_slots(spec))); }

Result<std::shared_ptr<Device>> open(std::span<const std::shared_ptr<Slot>> slots) {
  return slots.size() > 1 ? List::open(slots) : Device::open(FT_TRY(Card::open(slots.front())));
}

std::vector<Device*> cards_of(Device& device) {
  const List* list = List::of(device);
  if (list == nullptr) return {&device};
  std::vector<Device*> all;
  for (const auto& card : list->cards()) all.push_back(card.get());
  return all;
}

Result<Device*> card_at(Device& device, uint32_t index) {
  const std::vector<Device*> all = cards_of(device);
  if (index < all.size()) return all[index];
  return fail(Errc::not_found, "there is no card {}: the device has {}, counted from 0", index, all.size());
}

std::string board_of(Device& device) {
  const std::vector<Device*> all = cards_of(device);
  const std::string& board = device.topology().board;
  if (all.size() == 1) return board;
  const bool are_alike =
      std::ranges::all_of(all, [&](const Device* card) { return card->topology().board == board; });
  return are_alike ? fmt::format("{} x {}", all.size(), board) : fmt::format("{} unlike cards", all.size());
}

Result<void> require_one_card(const Device& device, std::string_view what) {
  const List* list = List::of(device);
  if (list == nullptr) return {};
  return fail(Errc::unsupported,
              "{} is for one chip, but this device is a list of {}; open one of them alone", what,
              list->cards().size());
}

Result<void> wait(Device& device, Ticket ticket, std::chrono::milliseconds timeout) {
  List* list = List::of(device);
  return list != nullptr ? list->wait(ticket, timeout) : device.wait(ticket, timeout);
}

Result<void> abort(Device& device) {
  List* list = List::of(device);
  return list != nullptr ? list->abort() : device.abort();
}

void set_command_timeout(Device& device, std::chrono::milliseconds timeout) {
  List* list = List::of(device);
  return list != nullptr ? list->set_command_timeout(timeout) : device.set_command_timeout(timeout);
}

uint64_t launches(Device& device) {
  List* list = List::of(device);
  return list != nullptr ? list->launches() : device.launches();
}

uint32_t boots(Device& device) {
  uint32_t most = 0;
  for (Device* card : cards_of(device)) most = std::max(most, card->boots());
  return most;
}

}  // namespace fttt::cards
