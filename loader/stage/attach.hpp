// Using a staged model: finding it and its tensors, and checking its bytes.
#pragma once

#include <unordered_map>

#include "loader/stage/progress.hpp"
#include "runtime/device/store/store.hpp"

namespace fttt::stage {

// A model with an index of its tensors' names. It keeps their DRAM, even if the model is unloaded.
class Attached {
 public:
  explicit Attached(Store::ModelPointer model);

  // Errc::stale if the card lost the model, or a verification found it damaged. Reads nothing from the card.
  static Result<Attached> to(const Store& store, std::string_view name);

  const StoredModel& model() const { return *model_; }
  Result<Tensor> tensor(std::string_view name) const;

 private:
  Store::ModelPointer model_;
  std::unordered_map<std::string_view, const StoredTensor*> by_name_;
};

using DramReader = std::function<Result<void>(uint32_t bank, uint32_t address, std::span<std::byte> out)>;

// Hashes every byte. Errc::stale names the tensors that differ, and the directory then marks them as damaged,
// so that attaching fails and the next load uploads them again.
Result<void> verify(Store& store, const StoredModel& model, const DramReader& read,
                    const ProgressCallback& progress = {});

}  // namespace fttt::stage
