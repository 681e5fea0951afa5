// Card DRAM: who has which part of it, and the directory of the models that outlive this process.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/device/store/dram.hpp"
#include "runtime/device/store/heap.hpp"
#include "runtime/device/store/records.hpp"
#include "runtime/tensor/tensor.hpp"

namespace fttt {

// Thread-safe. The card must outlive it.
class Store {
 public:
  using ModelPointer = std::shared_ptr<const StoredModel>;

  // Reads the directory and writes nothing. A missing or damaged directory counts as empty. So does one from
  // another set of working banks, but its models' DRAM is set aside until something is staged.
  static Result<std::unique_ptr<Store>> open(Card& card) { return open(dram_of(card)); }
  static Result<std::unique_ptr<Store>> open(std::unique_ptr<Dram> dram);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  // The contents are whatever DRAM held. Errc::no_memory gives the bytes needed and free.
  Result<DramAllocation> allocate(uint64_t bytes_per_bank);
  Result<Tensor> allocate(const TensorShape& shape);
  // A dense tensor that only launches and copies use, and that is never staged. It may be striped.
  Result<Tensor> allocate_activations(const TensorShape& shape);

  // Call before allocating `bytes`, over all banks, for a model that will be committed. If they fit only in
  // the DRAM that is set aside, the old directory is replaced now instead of at the commit.
  Result<void> make_room_to_stage(uint64_t bytes);

  // For the card's owner: from now on, every allocation and release notes the free space in card DRAM.
  Result<void> publish_free_bytes();
  // For an observer: what an owner last noted, if anything. It counts only while that owner lives.
  Result<std::optional<uint64_t>> published_free_bytes() const;

  uint32_t banks() const;
  uint64_t total_bytes() const;  // These are sums over all banks.
  uint64_t free_bytes() const;
  uint64_t largest_free_bytes() const;  // The largest tensor that would fit.
  uint64_t set_aside_bytes() const;
  uint64_t uploaded_bytes() const;  // Through upload(), since opening.

  // Writes part of a tensor; `offset` counts through its experts' tiles in order. Follow with flush().
  Result<void> upload(const Tensor& tensor, uint64_t offset, std::span<const std::byte> bytes);
  // Returns once every upload has reached DRAM.
  Result<void> flush();

  // Errc::stale, with the cause, if a directory was found damaged and none has been written since.
  Result<void> health() const;
  // In order of name. Their tensors keep their DRAM for as long as a copy lives, even if removed.
  std::vector<ModelPointer> models() const;
  // Errc::not_found or Errc::stale say what to do.
  Result<ModelPointer> find(std::string_view name) const;

  // Fails as commit() would for a bad name or for want of room in the directory.
  Result<void> check_record(const StoredModel& model) const;
  // Flushes, then atomically adds the model, or replaces the one of its name.
  Result<ModelPointer> commit(StoredModel model);
  Result<void> remove(std::string_view name);
  // Commits the model under the new name, and then removes the old one.
  Result<void> rename(std::string_view name, std::string_view new_name);
  // Marks the tensors at these addresses as damaged, in every model that has them.
  Result<void> condemn(std::span<const uint32_t> addresses);

 private:
  struct State;
  explicit Store(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace fttt
