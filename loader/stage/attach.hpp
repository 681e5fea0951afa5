// Using a staged model: finding it and its tensors, and checking its bytes.
#pragma once

#include <unordered_map>

#include "loader/artifact/settings.hpp"
#include "loader/stage/progress.hpp"
#include "loader/stage/stores.hpp"

namespace fttt::stage {

// A model with an index of its tensors' names. It keeps their DRAM, even if the model is unloaded.
class Attached {
 public:
  explicit Attached(Store::ModelPointer model, std::vector<Store::ModelPointer> parts = {});

  // Errc::stale if the card lost the model, or a verification found it damaged. Reads nothing from the card.
  static Result<Attached> to(const Stores& stores, std::string_view name);

  const StoredModel& model() const { return *model_; }
  std::span<const Store::ModelPointer> parts() const { return parts_; }
  Result<Tensor> tensor(std::string_view name) const;

  // Errc::not_found says to convert again if the model has no settings at all.
  Result<const fttw::Setting*> setting(std::string_view key) const;
  Result<const fttw::Setting*> setting_at(uint32_t index) const;

 private:
  Result<void> check_has_settings() const;

  Store::ModelPointer model_;
  std::vector<Store::ModelPointer> parts_;
  Result<fttw::Settings> settings_;  // The tensors can be used even if these cannot be read.
  std::unordered_map<std::string_view, const StoredTensor*> by_name_;
};

using DramReader = std::function<Result<void>(uint32_t bank, uint32_t address, std::span<std::byte> out)>;

// Hashes every byte. Errc::stale names the tensors that differ, and the directory then marks them as damaged,
// so that attaching fails and the next load uploads them again.
Result<void> verify(Store& store, const StoredModel& model, const DramReader& read,
                    const ProgressCallback& progress = {});

// The same for each card's part of a model.
Result<void> verify(Device& device, std::span<const Store::ModelPointer> parts,
                    const ProgressCallback& progress = {});

}  // namespace fttt::stage
