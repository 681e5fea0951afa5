#include "loader/stage/attach.hpp"

#include "runtime/base/text.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/device/store/hash.hpp"
#include "runtime/device/store/placement.hpp"

namespace fttt::stage {
namespace {

constexpr size_t verify_piece_bytes = 4 << 20;
constexpr size_t damaged_names_shown = 8;

Failure damaged_model(const StoredModel& model, const std::vector<const StoredTensor*>& damaged) {
  std::string names;
  for (size_t index = 0; index < std::min(damaged.size(), damaged_names_shown); ++index) {
    names += (index == 0 ? "" : ", ") + quote(damaged[index]->name);
  }
  if (damaged.size() > damaged_names_shown)
    names += fmt::format(" and {} more", damaged.size() - damaged_names_shown);
  return fail(Errc::stale, "model {} is damaged in card DRAM, in tensor{} {}: stage it again",
              quote(model.name), damaged.size() == 1 ? "" : "s", names);
}

}  // namespace

Attached::Attached(Store::ModelPointer model, std::vector<Store::ModelPointer> parts)
    : model_{std::move(model)}, parts_{std::move(parts)}, settings_{fttw::decode_trailer(model_->settings)} {
  by_name_.reserve(model_->tensors.size());
  for (const StoredTensor& stored : model_->tensors) by_name_.emplace(stored.name, &stored);
}

Result<Attached> Attached::to(const Stores& stores, std::string_view name) {
  auto [model, parts] = FT_TRY(stores.find(name));
  std::vector<const StoredTensor*> damaged;
  for (const StoredTensor& stored : model->tensors) {
    if (stored.damaged) damaged.push_back(&stored);
  }
  if (!damaged.empty()) return damaged_model(*model, damaged);
  return Attached{std::move(model), std::move(parts)};
}

Result<Tensor> Attached::tensor(std::string_view name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    Tensor tensor = found->second->tensor;
    tensor.read_only = true;  // Other models may share it, and its hash is in the directory.
    return tensor;
  }
  if (model_->tensors.empty()) return fail(Errc::not_found, "model {} has no tensors", quote(model_->name));
  return fail(Errc::not_found, "model {} has no tensor {}; it has {}, such as {}", quote(model_->name),
              quote(name), model_->tensors.size(), quote(model_->tensors[model_->tensors.size() / 2].name));
}

Result<void> Attached::check_has_settings() const {
  if (!settings_) return in_context("model " + quote(model_->name), settings_.error());
  if (!settings_->all().empty()) return {};
  return fail(
      Errc::not_found,
      "model {} has no settings: convert it again with this release's ft-convert, from a GGUF or from "
      "a folder with its config.json, and stage it again",
      quote(model_->name));
}

Result<const fttw::Setting*> Attached::setting(std::string_view key) const {
  FT_TRY(check_has_settings());
  if (const fttw::Setting* found = settings_->find(key)) return found;
  return fail(Errc::not_found, "model {} has no setting {}", quote(model_->name), quote(key));
}

Result<const fttw::Setting*> Attached::setting_at(uint32_t index) const {
  FT_TRY(check_has_settings());
  if (index < settings_->all().size()) return &settings_->all()[index];
  return fail(Errc::not_found, "asked for setting {} of model {}, which has {}", index, quote(model_->name),
              settings_->all().size());
}

Result<void> verify(Store& store, const StoredModel& model, const DramReader& read,
                    const ProgressCallback& progress) {
  std::vector<std::byte> buffer(std::min<uint64_t>(verify_piece_bytes, model.bytes()));
  Meter meter{progress, Phase::verifying, model.bytes()};
  FT_TRY(meter.add(0));
  std::vector<const StoredTensor*> damaged;
  std::vector<uint32_t> addresses;
  for (const StoredTensor& stored : model.tensors) {
    Hasher hasher;
    for (uint64_t offset = 0; offset < payload_bytes(stored.tensor.shape);) {
      const DramRun run = run_at(stored.tensor, offset, buffer.size());
      const auto piece = std::span{buffer}.first(run.bytes);
      FT_TRY(read(run.bank, run.address, piece));
      hasher.add(piece);
      offset += run.bytes;
      FT_TRY(meter.add(run.bytes));
    }
    if (hasher.digest() == stored.content_hash) continue;
    damaged.push_back(&stored);
    addresses.push_back(stored.tensor.address);
  }
  if (damaged.empty()) return {};
  FT_TRY(store.condemn(addresses));
  return damaged_model(model, damaged);
}

Result<void> verify(Device& device, std::span<const Store::ModelPointer> parts,
                    const ProgressCallback& progress) {
  const Stores stores{device};
  uint64_t total = 0, before = 0;
  for (const Store::ModelPointer& part : parts) total += part->bytes();
  const ProgressCallback overall = [&](Phase phase, uint64_t done, uint64_t /*own*/) {
    return progress ? progress(phase, before + done, total) : Result<void>{};
  };
  // Damage on one card does not end it, so that the next load repairs them all.
  Result<void> outcome;
  for (uint32_t card = 0; card < parts.size(); before += parts[card++]->bytes()) {
    const DramReader read = [&](uint32_t bank, uint32_t address, std::span<std::byte> out) {
      return cards::read_dram(device, card, bank, address, out);
    };
    const Result<void> verified = verify(stores[card], *parts[card], read, overall);
    if (!verified && verified.error().code != Errc::stale) return verified;
    if (outcome) outcome = stores.on(card, verified);
  }
  return outcome;
}

}  // namespace fttt::stage
