#include "loader/stage/load.hpp"

#include <map>
#include <tuple>

#include "loader/artifact/artifact.hpp"
#include "loader/stage/recipe.hpp"
#include "loader/stage/upload.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/store/placement.hpp"

namespace fttt::stage {
namespace {

// All that is needed of an entry, copied: the mapped directory would fault if the file were cut short.
struct LoadJob {
  Recipe recipe;
  ReadAhead::Extent extent;
  StoredTensor stored;  // It has DRAM once it has been matched or placed.
};
using LoadJobs = std::vector<LoadJob*>;

using ShapeKey = std::tuple<TensorShape::Kind, tile::Format, uint32_t, uint32_t, uint32_t>;

ShapeKey key_of(const TensorShape& shape) {
  return {shape.kind, shape.format, shape.rows, shape.columns, shape.experts};
}

Result<LoadJob> job_for(const fttw::Entry& entry, bool broadcast_norms) {
  LoadJob job{.recipe = FT_TRY(recipe_for(entry, broadcast_norms)), .extent = {}, .stored = {}};
  // A piece is whole tiles, and fits a buffer both before and after conversion.
  const uint32_t source_tile_bytes = job.recipe.source_tile_bytes();
  const uint64_t tiles = ReadAhead::buffer_bytes / std::max(source_tile_bytes, job.recipe.shape.tile_bytes());
  job.extent = {
      .offset = entry.data_offset, .bytes = entry.byte_count, .piece_bytes = tiles * source_tile_bytes};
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

uint64_t source_bytes(const LoadJobs& jobs) {
  uint64_t sum = 0;
  for (const LoadJob* job : jobs) sum += job->extent.bytes;
  return sum;
}

class Loader {
 public:
  Loader(Store& store, const fttw::Artifact& artifact, const LoadOptions& options)
      : store_{store},
        artifact_{artifact},
        options_{options},
        name_{options.name.value_or(default_model_name(artifact.path()))} {}

  Result<Loaded> run() {
    jobs_ = FT_TRY(select_jobs(artifact_, options_));
    if (!options_.transient) {
      FT_TRY(store_.check_record(model()));
      FT_TRY(match_staged());
    }
    LoadJobs missing;
    for (LoadJob& job : jobs_) {
      if (!job.stored.tensor.keep) missing.push_back(&job);
    }
    FT_TRY(place(missing));
    FT_TRY(flush_after(store_, upload(missing)));
    FT_TRY(artifact_.check_unchanged());
    if (options_.before_commit) FT_TRY(options_.before_commit(model()));
    loaded_.model =
        options_.transient ? std::make_shared<const StoredModel>(model()) : FT_TRY(store_.commit(model()));
    return loaded_;
  }

 private:
  StoredModel model() const {
    StoredModel model{
        .name = name_, .flags = artifact_.header().flags, .tensors = {}, .settings = artifact_.trailer()};
    model.tensors.reserve(jobs_.size());
    for (const LoadJob& job : jobs_) model.tensors.push_back(job.stored);
    return model;
  }

  Result<std::unique_ptr<ReadAhead>> start_reading(const LoadJobs& jobs) {
    std::vector<ReadAhead::Extent> extents;
    extents.reserve(jobs.size());
    for (const LoadJob* job : jobs) extents.push_back(job->extent);
    auto reader = FT_TRY(
        ReadAhead::open(artifact_.descriptor(), artifact_.path(), std::move(extents), options_.reading));
    loaded_.used_io_uring = reader->uses_io_uring();
    return reader;
  }

  Result<std::span<const std::byte>> next_piece(ReadAhead& reader) const {
    auto piece = reader.next();
    FT_TRY(artifact_.check_unchanged());  // It comes first, as the cause of a read that failed.
    return piece;
  }

  // Shares the DRAM of staged tensors that were made from the same bytes. Only a tensor whose shape is on
  // the card can match, so a first load reads the file once.
  Result<void> match_staged() {
    const std::vector<Store::ModelPointer> models = store_.models();
    std::map<ShapeKey, std::map<uint64_t, const StoredTensor*>> staged;
    for (const Store::ModelPointer& model : models) {
      for (const StoredTensor& stored : model->tensors) {
        if (!stored.damaged) staged[key_of(stored.tensor.shape)][stored.source_hash] = &stored;
      }
    }
    LoadJobs candidates;
    for (LoadJob& job : jobs_) {
      if (staged.contains(key_of(job.recipe.shape))) candidates.push_back(&job);
    }
    if (candidates.empty()) return {};

    const auto reader = FT_TRY(start_reading(candidates));
    Meter meter{options_.progress, Phase::comparing, source_bytes(candidates)};
    FT_TRY(meter.add(0));
    for (LoadJob* job : candidates) {
      Hasher hasher{job->recipe.hash_seed()};
      for (uint64_t done = 0; done < job->extent.bytes; done += job->extent.piece_bytes) {
        const auto piece = FT_TRY(next_piece(*reader));
        hasher.add(piece);
        FT_TRY(meter.add(piece.size()));
      }
      const auto& by_hash = staged[key_of(job->recipe.shape)];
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

  Failure does_not_fit(uint64_t needed, uint64_t free) const {
    std::string remedy = "unload a model, or convert with a smaller preset";
    if (store_.set_aside_bytes() > 0) {
      remedy = fmt::format("the models of an unusable directory keep {} until a model is staged",
                           format_bytes(store_.set_aside_bytes()));
    } else if (!options_.transient && store_.find(name_)) {
      remedy = "its staged version is kept until the new one is whole, so unload that first";
    }
    return fail(Errc::no_memory,
                "model {} does not fit: it needs {} bytes ({}) of card DRAM and {} ({}) are free{}; {}",
                quote(name_), needed, format_bytes(needed), free, format_bytes(free),
                needed <= free ? ", but in pieces that are too small" : "", remedy);
  }

  Result<void> upload(const LoadJobs& jobs) {
    if (jobs.empty()) return {};
    const auto reader = FT_TRY(start_reading(jobs));
    const NodeMemory scratch =
        FT_TRY(NodeMemory::allocate(ReadAhead::buffer_bytes, options_.reading.numa_node));
    Meter meter{options_.progress, Phase::uploading, source_bytes(jobs)};
    FT_TRY(meter.add(0));
    for (LoadJob* job : jobs) {
      const bool is_copy = job->recipe.step == Recipe::Step::copy;
      Hasher source{job->recipe.hash_seed()};
      Upload upload{store_, job->stored.tensor};
      for (uint64_t done = 0; done < job->extent.bytes; done += job->extent.piece_bytes) {
        const auto piece = FT_TRY(next_piece(*reader));
        if (!is_copy) source.add(piece);
        FT_TRY(upload.append(job->recipe.apply(piece, scratch.bytes())));
        FT_TRY(meter.add(piece.size()));
      }
      job->stored.content_hash = upload.content_hash();
      job->stored.source_hash = is_copy ? upload.content_hash() : source.digest();
      ++loaded_.uploaded_tensors;
      loaded_.uploaded_bytes += payload_bytes(job->recipe.shape);
    }
    return {};
  }

  Store& store_;
  const fttw::Artifact& artifact_;
  const LoadOptions& options_;
  std::string name_;
  std::vector<LoadJob> jobs_;
  Loaded loaded_;
};

}  // namespace

Result<Loaded> load_artifact(Store& store, const std::string& path, const LoadOptions& options) {
  const fttw::Artifact artifact = FT_TRY(fttw::Artifact::open(path));
  return Loader{store, artifact, options}.run();
}

Result<Tensor> load_tensor(Store& store, const std::string& path, const std::string& name) {
  LoadOptions options;
  options.only_tensor = name;
  options.transient = true;
  return FT_TRY(load_artifact(store, path, options)).model->tensors.front().tensor;
}

std::string default_model_name(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const size_t dot = file.rfind('.');
  return std::string{dot == 0 ? file : file.substr(0, dot)};
}

}  // namespace fttt::stage
