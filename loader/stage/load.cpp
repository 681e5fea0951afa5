#include "loader/stage/load.hpp"

#include <map>
#include <set>
#include <tuple>

#include "loader/artifact/artifact.hpp"
#include "loader/stage/recipe.hpp"
#include "loader/stage/upload.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/store/placement.hpp"
#include "runtime/tensor/cut.hpp"

namespace fttt::stage {
namespace {

// All that is needed of an entry, copied: the mapped directory would fault if the file were cut short.
struct LoadJob {
  Recipe recipe;
  std::vector<ReadAhead::Extent> extents;
  StoredTensor stored;  // It has DRAM once it has been matched or placed.

  uint64_t pieces() const {
    return extents.size() * ceil_div(extents.front().bytes, extents.front().piece_bytes);
  }
};
using LoadJobs = std::vector<LoadJob*>;

using ShapeKey = std::tuple<TensorShape::Kind, tile::Format, uint32_t, uint32_t, uint32_t>;

ShapeKey key_of(const TensorShape& shape) {
  return {shape.kind, shape.format, shape.rows, shape.columns, shape.experts};
}

Result<LoadJob> job_for(const fttw::Entry& entry, bool broadcast_norms) {
  LoadJob job{.recipe = FT_TRY(recipe_for(entry, broadcast_norms)), .extents = {}, .stored = {}};
  // A piece is whole tiles, and fits a buffer both before and after conversion.
  const uint32_t source_tile_bytes = job.recipe.source_tile_bytes();
  const uint64_t tiles = ReadAhead::buffer_bytes / std::max(source_tile_bytes, job.recipe.shape.tile_bytes());
  job.extents = {
      {.offset = entry.data_offset, .bytes = entry.byte_count, .piece_bytes = tiles * source_tile_bytes}};
  job.stored.name = fttw::name_of(entry);
  job.stored.role = entry.role;
  return job;
}

Result<std::vector<LoadJob>> select_jobs(const fttw::Artifact& artifact, const LoadOptions& options) {
  std::vector<LoadJob> jobs;
  for (const fttw::Entry& entry : artifact.entries()) {
    if (options.only_tensor && fttw::name_of(entry) != *options.only_tensor) continue;
    if (options.skip_embeddings && fttw::role_of(entry) == fttw::Role::embedding) continue;
    jobs.push_back(FT_TRY(job_for(entry, options.broadcast_norms)));
  }
  if (options.only_tensor && jobs.empty()) {
    return fail(Errc::not_found, "{} has no tensor {} to load; `ft-load --list` shows what it has",
                artifact.path(), quote(*options.only_tensor));
  }
  return jobs;
}

// A weight's tiles go down each column in the file too, so a card's part is one extent of each expert.
std::vector<LoadJob> jobs_of_card(const std::vector<LoadJob>& all, std::span<const uint32_t> banks,
                                  uint32_t card) {
  std::vector<LoadJob> jobs;
  for (const LoadJob& whole : all) {
    const TensorShape &shape = whole.recipe.shape, part = part_of(shape, banks, card);
    if (part.tiles() == 0) continue;
    LoadJob& job = jobs.emplace_back(whole);
    if (part == shape) continue;
    job.recipe.shape = part;
    job.extents.clear();
    const uint64_t first = uint64_t{edges_of(shape, banks)[card] / tile::side} * shape.tile_rows();
    const uint64_t tile_bytes = job.recipe.source_tile_bytes();
    for (uint32_t expert = 0; expert < shape.experts; expert++) {
      ReadAhead::Extent& extent = job.extents.emplace_back(whole.extents.front());
      extent.offset += (expert * shape.tiles() + first) * tile_bytes;
      extent.bytes = part.tiles() * tile_bytes;
    }
  }
  return jobs;
}

uint64_t source_bytes(const LoadJobs& jobs) {
  uint64_t sum = 0;
  for (const LoadJob* job : jobs) sum += job->extents.size() * job->extents.front().bytes;
  return sum;
}

// One card's share of a load.
class Loader {
 public:
  Loader(Store& store, const fttw::Artifact& artifact, const LoadOptions& options, std::vector<LoadJob> jobs)
      : store_{store},
        artifact_{artifact},
        options_{options},
        name_{options.name.value_or(default_model_name(artifact.path()))},
        jobs_{std::move(jobs)} {}

  StoredModel model() const {
    StoredModel model{
        .name = name_, .flags = artifact_.header().flags, .tensors = {}, .settings = artifact_.trailer()};
    model.tensors.reserve(jobs_.size());
    for (const LoadJob& job : jobs_) model.tensors.push_back(job.stored);
    return model;
  }

  bool used_io_uring() const { return used_io_uring_; }

  // Only a tensor whose shape is on the card can match, so a first load reads the file once.
  LoadJobs find_candidates() {
    staged_models_ = store_.models();
    for (const Store::ModelPointer& model : staged_models_) {
      for (const StoredTensor& stored : model->tensors) {
        if (!stored.damaged) staged_[key_of(stored.tensor.shape)][stored.source_hash] = &stored;
      }
    }
    LoadJobs candidates;
    for (LoadJob& job : jobs_) {
      if (staged_.contains(key_of(job.recipe.shape))) candidates.push_back(&job);
    }
    return candidates;
  }

  LoadJobs find_missing() {
    staged_.clear();
    staged_models_.clear();
    LoadJobs missing;
    for (LoadJob& job : jobs_) {
      if (!job.stored.tensor.keep) missing.push_back(&job);
    }
    return missing;
  }

  // Shares the DRAM of staged tensors that were made from the same bytes.
  Result<void> match_staged(const LoadJobs& candidates, Meter& meter) {
    if (candidates.empty()) return {};
    const auto reader = FT_TRY(start_reading(candidates));
    for (LoadJob* job : candidates) {
      Hasher hasher{job->recipe.hash_seed()};
      for (uint64_t left = job->pieces(); left != 0; left--) {
        const auto piece = FT_TRY(next_piece(*reader));
        hasher.add(piece);
        FT_TRY(meter.add(piece.size()));
      }
      const auto& by_hash = staged_[key_of(job->recipe.shape)];
      const auto found = by_hash.find(hasher.digest());
      if (found == by_hash.end()) continue;
      job->stored.tensor = found->second->tensor;
      job->stored.source_hash = found->second->source_hash;
      job->stored.content_hash = found->second->content_hash;
    }
    return {};
  }

  // Largest first, so that small tensors do not take the only gaps that the large ones fit.
  Result<void> place(LoadJobs jobs) {
    const auto dram_bytes = [&](const LoadJob* job) {
      return Tensor{.shape = job->recipe.shape, .banks = store_.banks(), .keep = nullptr}.bytes_per_bank() *
             store_.banks();
    };
    std::ranges::stable_sort(jobs, std::greater{}, dram_bytes);
    uint64_t needed = 0;
    for (const LoadJob* job : jobs) needed += dram_bytes(job);
    if (!options_.transient) FT_TRY(store_.make_room_to_stage(needed));
    const uint64_t free = store_.free_bytes();
    if (needed > free) return does_not_fit(needed, free);
    for (LoadJob* job : jobs) {
      auto tensor = store_.allocate(job->recipe.shape);
      if (!tensor && tensor.error().code == Errc::no_memory) return does_not_fit(needed, free);
      job->stored.tensor = FT_TRY(std::move(tensor));
    }
    return {};
  }

  Result<void> upload(const LoadJobs& jobs, Meter& meter) {
    if (jobs.empty()) return {};
    const auto reader = FT_TRY(start_reading(jobs));
    const NodeMemory scratch =
        FT_TRY(NodeMemory::allocate(ReadAhead::buffer_bytes, options_.reading.numa_node));
    for (LoadJob* job : jobs) {
      const bool is_copy = job->recipe.step == Recipe::Step::copy;
      Hasher source{job->recipe.hash_seed()};
      Upload upload{store_, job->stored.tensor};
      for (uint64_t left = job->pieces(); left != 0; left--) {
        const auto piece = FT_TRY(next_piece(*reader));
        if (!is_copy) source.add(piece);
        FT_TRY(upload.append(job->recipe.apply(piece, scratch.bytes())));
        FT_TRY(meter.add(piece.size()));
      }
      job->stored.content_hash = upload.content_hash();
      job->stored.source_hash = is_copy ? upload.content_hash() : source.digest();
    }
    return {};
  }

 private:
  Result<std::unique_ptr<ReadAhead>> start_reading(const LoadJobs& jobs) {
    std::vector<ReadAhead::Extent> extents;
    extents.reserve(jobs.size());
    for (const LoadJob* job : jobs) std::ranges::copy(job->extents, std::back_inserter(extents));
    auto reader = FT_TRY(
        ReadAhead::open(artifact_.descriptor(), artifact_.path(), std::move(extents), options_.reading));
    used_io_uring_ = reader->uses_io_uring();
    return reader;
  }

  Result<std::span<const std::byte>> next_piece(ReadAhead& reader) const {
    auto piece = reader.next();
    FT_TRY(artifact_.check_unchanged());  // It comes first, as the cause of a read that failed.
    return piece;
  }

  bool has_staged_version() const {
    return std::ranges::any_of(store_.models(), [&](const Store::ModelPointer& model) {
      return model->name == name_ || model->name.starts_with(name_ + " (part ");
    });
  }

  Failure does_not_fit(uint64_t needed, uint64_t free) const {
    std::string remedy = "unload a model, or convert with a smaller preset";
    if (store_.set_aside_bytes() > 0) {
      remedy = fmt::format("the models of an unusable directory keep {} until a model is staged",
                           format_bytes(store_.set_aside_bytes()));
    } else if (!options_.transient && has_staged_version()) {
      remedy = "its staged version is kept until the new one is whole, so unload that first";
    }
    return fail(Errc::no_memory,
                "model {} does not fit: it needs {} bytes ({}) of card DRAM and {} ({}) are free{}; {}",
                quote(name_), needed, format_bytes(needed), free, format_bytes(free),
                needed <= free ? ", but in pieces that are too small" : "", remedy);
  }

  Store& store_;
  const fttw::Artifact& artifact_;
  const LoadOptions& options_;
  std::string name_;
  std::vector<LoadJob> jobs_;
  std::vector<Store::ModelPointer> staged_models_;
  std::map<ShapeKey, std::map<uint64_t, const StoredTensor*>> staged_;
  bool used_io_uring_ = false;
};

// Every card gets through a phase before any starts the next.
class Load {
 public:
  Load(const Stores& stores, const fttw::Artifact& artifact, const LoadOptions& options)
      : stores_{stores}, artifact_{artifact}, options_{options} {}

  Result<Loaded> run() {
    const std::vector<LoadJob> jobs = FT_TRY(select_jobs(artifact_, options_));
    for (uint32_t card = 0; card < stores_.size(); card++)
      loaders_.emplace_back(stores_[card], artifact_, options_, jobs_of_card(jobs, stores_.banks(), card));
    if (!options_.transient) {
      FT_TRY(stores_.check_record(parts()));
      FT_TRY(stores_.remove_leftovers(parts().front().name));
      FT_TRY(read(Phase::comparing, on_each(&Loader::find_candidates), &Loader::match_staged));
    }
    const std::vector<LoadJobs> missing = on_each(&Loader::find_missing);
    for (uint32_t card = 0; card < stores_.size(); card++)
      FT_TRY(stores_.on(card, loaders_[card].place(missing[card])));
    FT_TRY(read(Phase::uploading, missing, &Loader::upload));
    FT_TRY(artifact_.check_unchanged());
    if (options_.before_commit) FT_TRY(options_.before_commit(FT_TRY(stores_.join(parts()))));

    Loaded loaded{FT_TRY(options_.transient ? stores_.join(parts()) : stores_.commit(parts()))};
    std::set<std::string_view> uploaded;
    for (const LoadJobs& own : missing) {
      for (const LoadJob* job : own) {
        uploaded.insert(job->stored.name);
        loaded.uploaded_bytes += payload_bytes(job->recipe.shape);
      }
    }
    loaded.uploaded_tensors = uploaded.size();
    loaded.used_io_uring = std::ranges::any_of(loaders_, &Loader::used_io_uring);
    return loaded;
  }

 private:
  template <class Call, class Made = std::invoke_result_t<Call, Loader&>>
  std::vector<Made> on_each(Call call) {
    std::vector<Made> made;
    made.reserve(loaders_.size());
    for (Loader& loader : loaders_) made.push_back(std::invoke(call, loader));
    return made;
  }

  std::vector<StoredModel> parts() { return on_each(&Loader::model); }

  Result<void> read(Phase phase, const std::vector<LoadJobs>& jobs,
                    Result<void> (Loader::*work)(const LoadJobs&, Meter&)) {
    uint64_t bytes = 0;
    for (const LoadJobs& own : jobs) bytes += source_bytes(own);
    if (bytes == 0) return {};
    Meter meter{options_.progress, phase, bytes};
    FT_TRY(meter.add(0));
    for (uint32_t card = 0; card < stores_.size(); card++) {
      const Result<void> done = (loaders_[card].*work)(jobs[card], meter);
      FT_TRY(stores_.on(card, phase == Phase::uploading ? flush_after(stores_[card], done) : done));
    }
    return {};
  }

  const Stores& stores_;
  const fttw::Artifact& artifact_;
  const LoadOptions& options_;
  std::vector<Loader> loaders_;
};

}  // namespace

Result<Loaded> load_artifact(const Stores& stores, const std::string& path, const LoadOptions& options) {
  const fttw::Artifact artifact = FT_TRY(fttw::Artifact::open(path));
  return Load{stores, artifact, options}.run();
}

Result<Tensor> load_tensor(const Stores& stores, const std::string& path, const std::string& name) {
  LoadOptions options;
  options.only_tensor = name;
  options.transient = true;
  return FT_TRY(load_artifact(stores, path, options)).model->tensors.front().tensor;
}

std::string default_model_name(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const size_t dot = file.rfind('.');
  return std::string{dot == 0 ? file : file.substr(0, dot)};
}

}  // namespace fttt::stage
