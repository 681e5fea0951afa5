#include "runtime/device/store/store.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/store/journal.hpp"
#include "runtime/device/store/note.hpp"
#include "runtime/device/store/placement.hpp"

namespace fttt {
namespace {

// The log is rewritten once it is this much more than twice what is live, which bounds what opening reads
// and keeps the cost of a commit constant on average.
constexpr uint64_t log_slack_bytes = 16 << 10;
constexpr size_t names_in_a_message = 5;

using ModelMap = std::map<std::string, Store::ModelPointer, std::less<>>;

bool is_control_character(unsigned char character) { return character < ' ' || character == 0x7F; }

std::string list_names(const ModelMap& models) {
  std::string text;
  size_t listed = 0;
  for (const auto& [name, model] : models) {
    if (listed == names_in_a_message) return fmt::format("{} and {} more", text, models.size() - listed);
    text += fmt::format("{}{}", listed++ == 0 ? "" : ", ", quote(name));
  }
  return text;
}

uint64_t end_of(const Tensor& tensor) { return tensor.address + tensor.bytes_per_bank(); }

// Replays the log, and takes from the heap the ranges of the models that remain.
Result<ModelMap> restore_models(std::span<const std::byte> log, uint32_t banks, DramHeap& heap,
                                std::optional<uint32_t> overwritten_from = std::nullopt) {
  std::map<std::string, StoredModel> live;
  for (StoreRecord& record : FT_TRY(decode_store_records(log, banks))) {
    const std::string name = record.model.name;
    live.erase(name);
    if (record.kind == StoreRecord::Kind::model) live.emplace(name, std::move(record.model));
  }
  ModelMap models;
  std::map<std::pair<uint32_t, uint64_t>, std::shared_ptr<const void>> ranges;  // Equal tensors share one.
  for (auto& [name, model] : live) {
    for (StoredTensor& stored : model.tensors) {
      Tensor& tensor = stored.tensor;
      auto& keep = ranges[{tensor.address, tensor.bytes_per_bank()}];
      if (!keep) keep = heap.claim(tensor.address, tensor.bytes_per_bank()).value_or(DramAllocation{}).keep;
      if (!keep) return fail(Errc::stale, "a tensor overlaps another or lies outside its bank");
      tensor.keep = keep;
      if (overwritten_from && end_of(tensor) > *overwritten_from) stored.damaged = true;
    }
    models.emplace(name, std::make_shared<const StoredModel>(std::move(model)));
  }
  return models;
}

// Takes from the heap whatever any of the logs gives to a model. Two logs may claim the same addresses.
std::vector<DramAllocation> claim_for(const Journal::Remains& remains, uint64_t bank_bytes, DramHeap& heap) {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  for (const Journal::Remains::Log& log : remains.logs) {
    DramHeap theirs{Journal::end_address, bank_bytes};
    for (const auto& [name, model] : restore_models(log.bytes, log.banks, theirs).value_or(ModelMap{})) {
      for (const StoredTensor& stored : model->tensors)
        ranges.emplace_back(stored.tensor.address,
                            round_up(end_of(stored.tensor), DramHeap::alignment_bytes));
    }
  }
  std::ranges::sort(ranges);
  std::vector<DramAllocation> claims;
  uint64_t claimed_to = 0;
  for (const auto& [address, end] : ranges) {
    const uint64_t begin = std::max(address, claimed_to);
    if (begin >= end) continue;
    if (auto claim = heap.claim(begin, end - begin)) claims.push_back(std::move(*claim));
    claimed_to = end;
  }
  return claims;
}

}  // namespace

struct Store::State {
  explicit State(std::unique_ptr<Dram> banks)
      : dram{std::move(banks)}, heap{Journal::end_address, dram->bank_bytes()}, journal{*dram} {}

  Result<void> load() {
    overwritten_from = FT_TRY(overwritten_note.read());
    const std::vector<std::byte> log = FT_TRY(journal.load());
    auto restored = restore_models(log, dram->banks(), heap, overwritten_from);
    if (!restored) return in_context("the directory in card DRAM is damaged", restored.error());
    models = std::move(*restored);
    for (const auto& [name, model] : models) live_bytes += store_record_bytes(*model);
    return {};
  }

  Result<void> spare_other_sets() {
    const Journal::Remains remains = FT_TRY(journal.survey());
    set_aside = claim_for(remains, dram->bank_bytes(), heap);
    set_aside_bytes = heap.total_bytes() - heap.free_bytes();
    blind = remains.out_of_sight;
    return {};
  }

  // Models fill a bank from its low end, so the high end is where unseen ones are least likely. The note lets
  // their directory learn which were hit all the same.
  Result<DramAllocation> allocate(uint64_t bytes) {
    FT_TRY(check_usable());
    auto allocation = heap.allocate(bytes, blind ? DramHeap::End::high : DramHeap::End::low);
    if (!allocation) {
      return fail(Errc::no_memory,
                  "{} bytes are needed in each DRAM bank, and {} are free, at most {} in one run: {}", bytes,
                  heap.free_bytes(), heap.largest_gap_bytes(),
                  set_aside.empty()
                      ? "unload a model"
                      : "the models of an unusable directory keep theirs until a model is staged");
    }
    if (blind && allocation->address < noted_from) {
      const uint32_t lowest = std::min(allocation->address, overwritten_from.value_or(UINT32_MAX));
      overwritten_from = lowest;
      FT_TRY(overwritten_note.write(lowest));
      noted_from = lowest;
    }
    return std::move(*allocation);
  }

  // The card holds a sound directory for these banks, so no other set's can come back.
  void drop_other_sets() {
    if (damage) warn(fmt::format("{}; a new directory replaces the old one and its models", damage->message));
    damage.reset();
    set_aside.clear();
    set_aside_bytes = 0;
    blind = false;
  }

  // Writes the directory as it is here, with the damage that the note told of, which makes the note needless.
  Result<void> rewrite() {
    std::vector<std::byte> bytes;
    for (const auto& [name, model] : models) encode_store_record(StoreRecord::Kind::model, *model, bytes);
    in_doubt = true;
    FT_TRY(journal.replace(bytes));
    if (overwritten_from) FT_TRY(overwritten_note.erase());
    overwritten_from.reset();
    in_doubt = false;
    drop_other_sets();
    return {};
  }

  Result<void> check_usable() const {
    if (!in_doubt) return {};
    return fail(Errc::io,
                "an update of the directory in card DRAM failed: close the device and open it again");
  }

  uint64_t live_bytes_without(std::string_view name) const {
    const auto old = models.find(name);
    return live_bytes - (old == models.end() ? 0 : store_record_bytes(*old->second));
  }

  Result<void> check_record(const StoredModel& model) const {
    if (model.name.empty() || model.name.size() > max_stored_name_bytes ||
        std::ranges::any_of(model.name, is_control_character)) {
      return fail(Errc::invalid, "a model's name must be 1 to {} bytes, with no control characters",
                  max_stored_name_bytes);
    }
    const uint64_t room = Journal::capacity_bytes - live_bytes_without(model.name);
    if (store_record_bytes(model) > room) {
      return fail(Errc::no_memory,
                  "the card's directory has {} bytes free, and the {} tensors of {} need {}: unload a model",
                  room, model.tensors.size(), quote(model.name), store_record_bytes(model));
    }
    return {};
  }

  // Gives `name` this model, or none: first on the card, and only then here, which frees the old one's DRAM.
  Result<void> update(const std::string& name, const ModelPointer& model) {
    FT_TRY(check_usable());
    if (overwritten_from) FT_TRY(rewrite());
    std::vector<std::byte> bytes;
    if (model) {
      encode_store_record(StoreRecord::Kind::model, *model, bytes);
    } else {
      encode_store_record(StoreRecord::Kind::removal, {.name = name, .flags = 0, .tensors = {}}, bytes);
    }
    const uint64_t new_live_bytes = live_bytes_without(name) + (model ? bytes.size() : 0);
    const uint64_t limit = std::min<uint64_t>(2 * new_live_bytes + log_slack_bytes, Journal::capacity_bytes);
    const bool appending = journal.exists() && journal.bytes() + bytes.size() <= limit;
    if (!appending) {
      if (!model) bytes.clear();
      for (const auto& [other_name, other] : models) {
        if (other_name != name) encode_store_record(StoreRecord::Kind::model, *other, bytes);
      }
    }

    in_doubt = true;
    FT_TRY(appending ? journal.append(bytes) : journal.replace(bytes));
    if (model) {
      models.insert_or_assign(name, model);
    } else {
      models.erase(name);
    }
    live_bytes = new_live_bytes;
    in_doubt = false;
    drop_other_sets();
    return {};
  }

  Result<ModelPointer> find(std::string_view name) const {
    if (const auto found = models.find(name); found != models.end()) return found->second;
    if (damage) {
      return fail(Errc::stale, "model {} is not on the card: {}; stage it again with `ft-load --hold`",
                  quote(name), damage->message);
    }
    if (models.empty()) {
      return fail(Errc::not_found,
                  "no model {} is staged, nor any other; if it was, the card has powered down or it was "
                  "unloaded: stage it again with `ft-load --hold`",
                  quote(name));
    }
    return fail(Errc::not_found, "no model {} is staged; the card has {}", quote(name), list_names(models));
  }

  const std::unique_ptr<Dram> dram;
  DramHeap heap;
  std::atomic<uint64_t> uploaded_bytes = 0;
  DramNote free_note = DramNote::owners_free_bytes(*dram);  // Written under the heap's lock.
  bool published = false;

  std::mutex mutex;  // Guards the rest.
  Journal journal;
  ModelMap models;
  uint64_t live_bytes = 0;  // Of the records of `models`.
  std::optional<Error> damage;
  std::vector<DramAllocation> set_aside;
  uint64_t set_aside_bytes = 0;
  bool blind = false;  // Models of another set of banks may lie anywhere.
  DramNote overwritten_note = DramNote::overwritten_from(*dram);
  std::optional<uint32_t> overwritten_from;  // The least that any bank's note may say.
  uint32_t noted_from = UINT32_MAX;          // What we have told every working bank.
  // An update failed, so the card's directory may name DRAM that the heap thinks is free.
  bool in_doubt = false;
};

Store::Store(std::unique_ptr<State> state) : state_{std::move(state)} {}

Store::~Store() {
  state_->heap.set_watcher(nullptr);
  if (state_->published)
    static_cast<void>(state_->free_note.erase());  // The next owner does, should this fail.
}

Result<std::unique_ptr<Store>> Store::open(std::unique_ptr<Dram> dram) {
  auto state = std::make_unique<State>(std::move(dram));
  if (const Result<void> loaded = state->load(); !loaded) {
    if (loaded.error().code != Errc::stale) return Failure{loaded.error()};
    state->damage = loaded.error();
    state->journal.forget();
  }
  if (!state->journal.exists()) FT_TRY(state->spare_other_sets());
  return std::unique_ptr<Store>{new Store{std::move(state)}};
}

Result<DramAllocation> Store::allocate(uint64_t bytes_per_bank) {
  if (bytes_per_bank == 0) return fail(Errc::invalid, "cannot allocate 0 bytes of card DRAM");
  const std::scoped_lock lock{state_->mutex};
  return state_->allocate(bytes_per_bank);
}

Result<Tensor> Store::allocate(const TensorShape& shape) {
  DramAllocation allocation = FT_TRY(allocate(checked_bytes_per_bank(shape, banks()).value_or(UINT64_MAX)));
  return Tensor{
      .shape = shape, .banks = banks(), .address = allocation.address, .keep = std::move(allocation.keep)};
}

Result<Tensor> Store::allocate_activations(const TensorShape& shape) {
  Tensor tensor = activations_layout(shape, banks());
  DramAllocation allocation = FT_TRY(allocate(tensor.bytes_per_bank()));
  tensor.address = allocation.address;
  tensor.keep = std::move(allocation.keep);
  return tensor;
}

Result<void> Store::make_room_to_stage(uint64_t bytes) {
  const std::scoped_lock lock{state_->mutex};
  if (state_->set_aside.empty() || bytes <= largest_free_bytes()) return {};
  if (bytes > free_bytes() + state_->set_aside_bytes * banks()) return {};
  FT_TRY(state_->check_usable());
  return state_->rewrite();
}

Result<void> Store::publish_free_bytes() {
  if (FT_TRY(state_->free_note.read())) FT_TRY(state_->free_note.erase());  // A dead owner's.
  // Only a report depends on the note, and a lost card fails the next call anyway.
  state_->heap.set_watcher([state = state_.get()](uint64_t free_bytes) {
    state->published = true;
    static_cast<void>(state->free_note.write(free_bytes));
  });
  return {};
}

Result<std::optional<uint64_t>> Store::published_free_bytes() const {
  const std::optional<uint32_t> bytes = FT_TRY(state_->free_note.read());
  return bytes ? std::optional{uint64_t{*bytes} * banks()} : std::nullopt;
}

uint64_t Store::set_aside_bytes() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->set_aside_bytes * banks();
}

uint32_t Store::banks() const { return state_->dram->banks(); }

uint64_t Store::total_bytes() const { return state_->heap.total_bytes() * banks(); }

uint64_t Store::free_bytes() const { return state_->heap.free_bytes() * banks(); }

uint64_t Store::largest_free_bytes() const { return state_->heap.largest_gap_bytes() * banks(); }

uint64_t Store::uploaded_bytes() const { return state_->uploaded_bytes; }

Result<void> Store::upload(const Tensor& tensor, uint64_t offset, std::span<const std::byte> bytes) {
  if (!fits_within(offset, bytes.size(), payload_bytes(tensor.shape))) {
    return fail(Errc::invalid, "{} bytes at offset {} do not fit a tensor of {} bytes", bytes.size(), offset,
                payload_bytes(tensor.shape));
  }
  while (!bytes.empty()) {
    const DramRun run = run_at(tensor, offset, bytes.size());
    FT_TRY(state_->dram->write(run.bank, run.address, bytes.first(run.bytes)));
    state_->uploaded_bytes += run.bytes;
    offset += run.bytes;
    bytes = bytes.subspan(run.bytes);
  }
  return {};
}

Result<void> Store::flush() { return state_->dram->flush(); }

Result<void> Store::health() const {
  const std::scoped_lock lock{state_->mutex};
  if (state_->damage) return Failure{*state_->damage};
  return {};
}

std::vector<Store::ModelPointer> Store::models() const {
  const std::scoped_lock lock{state_->mutex};
  std::vector<ModelPointer> models;
  models.reserve(state_->models.size());
  for (const auto& [name, model] : state_->models) models.push_back(model);
  return models;
}

Result<Store::ModelPointer> Store::find(std::string_view name) const {
  const std::scoped_lock lock{state_->mutex};
  return state_->find(name);
}

Result<void> Store::check_record(const StoredModel& model) const {
  const std::scoped_lock lock{state_->mutex};
  return state_->check_record(model);
}

Result<Store::ModelPointer> Store::commit(StoredModel model) {
  const std::scoped_lock lock{state_->mutex};
  FT_TRY(state_->check_record(model));
  auto pointer = std::make_shared<const StoredModel>(std::move(model));
  FT_TRY(state_->update(pointer->name, pointer));
  return pointer;
}

Result<void> Store::remove(std::string_view name) {
  const std::scoped_lock lock{state_->mutex};
  const ModelPointer model = FT_TRY(state_->find(name));
  return state_->update(model->name, nullptr);
}

Result<void> Store::rename(std::string_view name, std::string_view new_name) {
  const std::scoped_lock lock{state_->mutex};
  const ModelPointer old = FT_TRY(state_->find(name));
  if (name == new_name) return {};
  auto renamed = std::make_shared<StoredModel>(*old);
  renamed->name = new_name;
  FT_TRY(state_->check_record(*renamed));
  FT_TRY(state_->update(renamed->name, renamed));
  return state_->update(old->name, nullptr);
}

Result<void> Store::condemn(std::span<const uint32_t> addresses) {
  std::vector<uint32_t> sorted{addresses.begin(), addresses.end()};
  std::ranges::sort(sorted);
  const auto is_hit = [&](const StoredTensor& stored) {
    return !stored.damaged && std::ranges::binary_search(sorted, stored.tensor.address);
  };
  const std::scoped_lock lock{state_->mutex};
  for (const auto& [name, model] : ModelMap{state_->models}) {
    if (std::ranges::none_of(model->tensors, is_hit)) continue;
    StoredModel marked = *model;
    for (StoredTensor& stored : marked.tensors) stored.damaged = stored.damaged || is_hit(stored);
    FT_TRY(state_->update(name, std::make_shared<const StoredModel>(std::move(marked))));
  }
  return {};
}

}  // namespace fttt
