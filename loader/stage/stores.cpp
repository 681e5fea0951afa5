#include "loader/stage/stores.hpp"

#include <cinttypes>
#include <cstdio>
#include <random>

#include "runtime/base/text.hpp"
#include "runtime/cards/list.hpp"
#include "runtime/tensor/cut.hpp"

namespace fttt::stage {
namespace {

// The high half of `staging` counts the stagings of that name. The low half is random, since two lists count
// apart.
std::string part_suffix(uint32_t part, uint32_t parts, uint64_t staging) {
  return fmt::format(" (part {} of {}, {:016x})", part + 1, parts, staging);
}

constexpr size_t part_suffix_bytes = sizeof " (part 1 of 2, 0123456789abcdef)" - 1;

std::vector<Stores::Member> members_of(Device& device) {
  const cards::List* list = cards::List::of(device);
  if (list == nullptr) return {{&device.store(), ""}};
  std::vector<Stores::Member> members;
  for (const auto& card : list->cards()) members.push_back({&card->store(), list->name_of(members.size())});
  return members;
}

}  // namespace

Stores::Stores(Device& device) : Stores{members_of(device)} {
  if (cards::List* list = cards::List::of(device)) mutex_ = &list->directories();
}

Stores::Stores(std::vector<Member> members) : members_{std::move(members)} {
  for (const Member& member : members_) banks_.push_back(member.store->banks());
}

uint64_t Stores::sum(uint64_t (Store::*count)() const) const {
  uint64_t total = 0;
  for (const Member& member : members_) total += (member.store->*count)();
  return total;
}

Result<void> Stores::health() const {
  for (uint32_t card = 0; card < size(); card++) FT_TRY(on(card, (*this)[card].health()));
  return {};
}

std::unique_lock<std::mutex> Stores::lock() const {
  return mutex_ != nullptr ? std::unique_lock{*mutex_} : std::unique_lock<std::mutex>{};
}

std::map<std::string, Stores::Pieces, std::less<>> Stores::survey() const {
  std::map<std::string, Pieces, std::less<>> all;
  for (uint32_t card = 0; card < size(); card++) {
    for (const Store::ModelPointer& model : (*this)[card].models()) {
      const size_t length = model->name.size() - std::min(model->name.size(), part_suffix_bytes);
      const char* suffix = &model->name[length];
      Piece piece{card, 0, 0, 0, model};
      // NOLINTNEXTLINE(cert-err34-c): it is printed again, and compared.
      std::sscanf(suffix, " (part %1u of %1u, %16" SCNx64, &piece.part, &piece.parts, &piece.staging);
      if (length != 0 && --piece.part < piece.parts &&
          suffix == part_suffix(piece.part, piece.parts, piece.staging)) {
        all[model->name.substr(0, length)].push_back(piece);
      } else {
        all[model->name].push_back({card, 0, 1, 0, model});
      }
    }
  }
  for (auto& [name, pieces] : all)
    std::ranges::sort(pieces, {}, [](const Piece& piece) { return std::pair{piece.card, piece.staging}; });
  return all;
}

Stores::Pieces Stores::pieces_of(std::string_view name) const { return survey()[std::string{name}]; }

Result<Staged> Stores::join(std::string_view name, std::vector<Store::ModelPointer> parts) const {
  if (size() == 1) return Staged{parts.front(), parts};
  StoredModel whole = *parts.front();
  whole.name = name;
  std::vector<size_t> taken(size());
  for (StoredTensor& stored : whole.tensors) {
    TensorShape shape = stored.tensor.shape;
    std::vector<Tensor> tensors(size());
    for (uint32_t card = 0; card < size(); card++) {
      const std::vector<StoredTensor>& own = parts[card]->tensors;
      if (taken[card] == own.size() || own[taken[card]].name != stored.name) continue;
      stored.damaged = stored.damaged || own[taken[card]].damaged;
      tensors[card] = own[taken[card]++].tensor;
      tensors[card].read_only = true;
      if (card != 0 && shape.kind == TensorShape::Kind::weight) shape.columns += tensors[card].shape.columns;
    }
    for (uint32_t card = 0; card < size(); card++) {
      const TensorShape wanted = part_of(shape, banks_, card);
      if (wanted.tiles() == 0 ? tensors[card].shape.tiles() == 0 : tensors[card].shape == wanted) continue;
      return fail(Errc::stale, "{} does not hold its columns of tensor {} of model {}: stage it again",
                  members_[card].name, quote(stored.name), quote(name));
    }
    stored.tensor = join_parts(shape, std::move(tensors));
  }
  return Staged{std::make_shared<const StoredModel>(std::move(whole)), std::move(parts)};
}

Result<Staged> Stores::join(std::vector<StoredModel> parts) const {
  std::vector<Store::ModelPointer> pointers;
  pointers.reserve(parts.size());
  for (StoredModel& part : parts) pointers.push_back(std::make_shared<const StoredModel>(std::move(part)));
  return join(pointers.front()->name, pointers);
}

Result<Staged> Stores::assemble(std::string_view name, const Pieces& pieces) const {
  const auto is_in_place = [&](const Piece& piece) {
    return piece.part == piece.card && piece.parts == size();
  };
  std::vector<Store::ModelPointer> parts;
  uint64_t staging = 0;
  for (uint32_t card = 0; card < size(); card++) {
    const Piece *found = nullptr, *misplaced = nullptr;
    for (const Piece& piece : pieces) {
      if (!is_in_place(piece) && piece.card >= card && misplaced == nullptr) misplaced = &piece;
      if (is_in_place(piece) && piece.card == card && (card == 0 || piece.staging == staging)) found = &piece;
    }
    const std::string& holder = members_[misplaced != nullptr ? misplaced->card : card].name;
    if (found != nullptr) {
      staging = found->staging;
      parts.push_back(found->model);
    } else if (misplaced != nullptr && misplaced->parts == 1) {
      return fail(Errc::not_found,
                  "model {} was staged on {} alone: open that by itself, or stage the model on this list",
                  quote(name), holder);
    } else if (misplaced != nullptr) {
      return fail(Errc::not_found,
                  "{} has part {} of {} of model {}: list the cards as they were when it was staged, or "
                  "stage it again",
                  holder, misplaced->part + 1, misplaced->parts, quote(name));
    } else if (const Result<void> health = (*this)[card].health(); !health) {
      return fail(Errc::stale, "model {} is not on {}: {}; stage it again with `ft-load --hold`", quote(name),
                  holder, health.error().message);
    } else if (pieces.empty()) {
      return fail(
          Errc::not_found,
          "no model {} is staged on these cards; if it was, they have powered down or it was unloaded: stage "
          "it again with `ft-load --hold`",
          quote(name));
    } else {
      return fail(Errc::not_found,
                  "{} lacks its part of model {}: it is another card, it has powered down, or the load was "
                  "cut short; "
                  "stage the model again with `ft-load --hold`",
                  holder, quote(name));
    }
  }
  return join(name, std::move(parts));
}

Result<Staged> Stores::find(std::string_view name) const {
  if (size() == 1) return join(name, {FT_TRY((*this)[0].find(name))});
  const auto held = lock();
  return assemble(name, pieces_of(name));
}

std::vector<Store::ModelPointer> Stores::models() const {
  if (size() == 1) return (*this)[0].models();
  const auto held = lock();
  const auto was_never_committed = [&](const Piece& piece) {
    return piece.card != 0 && piece.part == piece.card && piece.parts == size();
  };
  std::vector<Store::ModelPointer> all;
  for (const auto& [name, pieces] : survey()) {
    if (const Result<Staged> staged = assemble(name, pieces)) {
      all.push_back(staged->model);
    } else if (!std::ranges::all_of(pieces, was_never_committed)) {
      StoredModel unusable{.name = name, .flags = pieces.front().model->flags, .tensors = {}};
      for (const Piece& piece : pieces)
        std::ranges::copy(piece.model->tensors, std::back_inserter(unusable.tensors));
      for (StoredTensor& stored : unusable.tensors) stored.damaged = true;
      all.push_back(std::make_shared<const StoredModel>(std::move(unusable)));
    }
  }
  return all;
}

Result<void> Stores::check_record(std::span<const StoredModel> parts) const {
  if (size() == 1) return (*this)[0].check_record(parts.front());
  FT_TRY((*this)[0].check_record({.name = parts.front().name, .flags = 0, .tensors = {}}));
  if (constexpr size_t most = max_stored_name_bytes - part_suffix_bytes; parts.front().name.size() > most)
    return fail(Errc::invalid, "on a list of cards, a model's name has at most {} bytes", most);
  for (uint32_t card = 0; card < size(); card++) {
    StoredModel part = parts[card];
    part.name += part_suffix(card, size(), 0);
    FT_TRY(on(card, (*this)[card].check_record(part)));
  }
  return {};
}

Result<void> Stores::remove(const Pieces& pieces) const {
  for (const Piece& piece : pieces) FT_TRY(on(piece.card, (*this)[piece.card].remove(piece.model->name)));
  return {};
}

Result<Staged> Stores::commit(std::vector<StoredModel> parts) const {
  const std::string name = parts.front().name;
  if (size() == 1) return join(name, {FT_TRY((*this)[0].commit(std::move(parts.front())))});
  FT_TRY(check_record(parts));
  const auto held = lock();
  const Pieces old = pieces_of(name);
  uint64_t count = 0;
  for (const Piece& piece : old) count = std::max(count, piece.staging >> 32);
  const uint64_t staging = (count + 1) << 32 | std::random_device{}();

  std::vector<Store::ModelPointer> committed(size());
  for (uint32_t card = size(); card-- != 0;) {
    parts[card].name += part_suffix(card, size(), staging);
    // A failure leaves the later cards' parts: that of the first may have landed all the same.
    committed[card] = FT_TRY(on(card, (*this)[card].commit(std::move(parts[card]))));
  }
  // The model is staged. What cannot be removed now goes with the next staging or unloading of that name.
  static_cast<void>(remove(old));
  return join(name, std::move(committed));
}

Result<void> Stores::remove(std::string_view name) const {
  if (size() == 1) return (*this)[0].remove(name);
  const auto held = lock();
  const Pieces pieces = pieces_of(name);
  if (pieces.empty()) FT_TRY(assemble(name, pieces));
  return remove(pieces);
}

Result<void> Stores::remove_leftovers(std::string_view name) const {
  if (size() == 1) return {};
  const auto held = lock();
  Pieces pieces = pieces_of(name);
  const Result<Staged> live = assemble(name, pieces);
  if (!live) return {};
  std::erase_if(pieces, [&](const Piece& piece) { return piece.model == live->parts[piece.card]; });
  return remove(pieces);
}

Result<void> Stores::rename(std::string_view name, std::string_view new_name) const {
  if (size() == 1) return (*this)[0].rename(name, new_name);
  std::vector<StoredModel> parts;
  const Staged old = FT_TRY(find(name));
  for (const Store::ModelPointer& part : old.parts) parts.emplace_back(*part).name = new_name;
  if (name == new_name) return {};
  FT_TRY(commit(std::move(parts)));
  return remove(name);
}

}  // namespace fttt::stage
