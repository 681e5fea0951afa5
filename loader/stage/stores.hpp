// The directories of a device's cards, as one directory.
//
// On a list, each card stages its part of a model under a name such as "llama (part 2 of 4,
// 00000001c0ffee00)". The number tells one staging from another. The first card's part is committed last and
// removed first, so the model is there exactly when that part is.
#pragma once

#include <mutex>

#include "runtime/device/device.hpp"

namespace fttt::stage {

struct Staged {
  Store::ModelPointer model;               // On a list, its tensors have parts.
  std::vector<Store::ModelPointer> parts;  // By card. On one card it is the model itself.
};

// Its members mean what those of Store do. The stores must outlive it.
class Stores {
 public:
  struct Member {
    Store* store;
    std::string name;  // For messages.
  };

  Stores(Store& store) : Stores{std::vector<Member>{{&store, ""}}} {}
  Stores(Device& device);
  explicit Stores(std::vector<Member> members);

  uint32_t size() const { return members_.size(); }
  Store& operator[](uint32_t card) const { return *members_[card].store; }
  std::span<const uint32_t> banks() const { return banks_; }
  uint64_t sum(uint64_t (Store::*count)() const) const;

  // On a list, an error gets that card's name.
  template <class T>
  Result<T> on(uint32_t card, Result<T> result) const {
    if (!result && size() > 1) return in_context(members_[card].name, result.error());
    return result;
  }

  // These take one part for each card, all under the model's own name. A part omits any weight of which its
  // card holds no columns.
  Result<void> check_record(std::span<const StoredModel> parts) const;
  Result<Staged> commit(std::vector<StoredModel> parts) const;
  Result<Staged> join(std::vector<StoredModel> parts) const;  // It stays out of the directories.

  Result<void> health() const;
  Result<Staged> find(std::string_view name) const;
  // What a list cannot use, such as a model that was staged on one of its cards alone, counts as damaged.
  std::vector<Store::ModelPointer> models() const;
  Result<void> remove(std::string_view name) const;
  // Frees what loads that were cut short have left beside the staged model of that name.
  Result<void> remove_leftovers(std::string_view name) const;
  Result<void> rename(std::string_view name, std::string_view new_name) const;

 private:
  // What one card has under some name.
  struct Piece {
    uint32_t card;
    uint32_t part, parts;  // Part 0 of 1 is a whole model.
    uint64_t staging;
    Store::ModelPointer model;
  };
  using Pieces = std::vector<Piece>;  // By card, and then from the oldest.

  std::unique_lock<std::mutex> lock() const;
  std::map<std::string, Pieces, std::less<>> survey() const;
  Pieces pieces_of(std::string_view name) const;
  Result<Staged> assemble(std::string_view name, const Pieces& pieces) const;
  Result<Staged> join(std::string_view name, std::vector<Store::ModelPointer> parts) const;
  Result<void> remove(const Pieces& pieces) const;

  std::vector<Member> members_;
  std::vector<uint32_t> banks_;
  std::mutex* mutex_ = nullptr;
};

}  // namespace fttt::stage
