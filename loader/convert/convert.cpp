#include "loader/convert/convert.hpp"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "loader/convert/container.hpp"
#include "loader/convert/slab.hpp"
#include "loader/sniff/replace.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Hands out slabs in order and takes their results back in that same order, whichever thread finishes first.
class Conversion {
 public:
  Conversion(const Checkpoint& checkpoint, const Plan& plan, const OutputFile& file, const Progress& progress)
      : checkpoint_{checkpoint}, plan_{plan}, file_{file}, progress_{progress}, losses_(plan.entries.size()) {
    for (const fttw::Entry& entry : plan.entries) total_bytes_ += entry.byte_count;
  }

  // Each thread runs this.
  void work() {
    try {
      SlabPacker packer{checkpoint_, plan_};
      while (const auto job = take()) retire(job->number, convert(packer, job->slab));
    } catch (const std::bad_alloc&) {
      const std::lock_guard lock{mutex_};
      error_ = Error{Errc::no_memory, "out of memory"};
    }
  }

  Result<std::vector<tile::Loss>> result() {
    // A change comes first: it may be why a read fell short, or why a value made no sense.
    for (const WatchedFile& source : checkpoint_.files) FT_TRY(source.check_unchanged());
    if (error_) return Failure{*error_};
    return std::move(losses_);
  }

 private:
  struct Job {
    uint64_t number;
    Slab slab;
  };
  struct Written {
    size_t entry;
    uint64_t bytes;
    tile::Loss loss;
  };

  std::optional<Job> take() {
    const std::lock_guard lock{mutex_};
    if (error_ || !last_taken_) return std::nullopt;
    last_taken_ = next_slab(plan_, *last_taken_);
    if (!last_taken_) return std::nullopt;
    return Job{taken_++, *last_taken_};
  }

  Result<Written> convert(SlabPacker& packer, const Slab& slab) const {
    const SlabPacker::Packed packed = FT_TRY(packer.pack(slab));
    FT_TRY(file_.write_at(packed.offset, packed.bytes));
    return Written{slab.entry, packed.bytes.size(), packed.loss};
  }

  void retire(uint64_t number, Result<Written> written) {
    const std::lock_guard lock{mutex_};
    waiting_.emplace(number, std::move(written));
    while (!error_ && waiting_.contains(retired_)) {
      const auto node = waiting_.extract(retired_++);
      if (const Result<void> result = account(node.mapped()); !result) error_ = result.error();
    }
  }

  Result<void> account(const Result<Written>& written) {
    if (!written) return Failure{written.error()};
    FT_TRY(checkpoint_.files[plan_.origins[written->entry].tensor->pieces.front().file].check_unchanged());
    losses_[written->entry] += written->loss;
    done_bytes_ += written->bytes;
    return progress_ ? progress_(done_bytes_, total_bytes_) : Result<void>{};
  }

  const Checkpoint& checkpoint_;
  const Plan& plan_;
  const OutputFile& file_;
  const Progress& progress_;
  uint64_t total_bytes_ = 0;

  std::mutex mutex_;  // Guards all that follows.
  std::optional<Slab> last_taken_ = Slab{};
  uint64_t taken_ = 0, retired_ = 0;
  std::map<uint64_t, Result<Written>> waiting_;
  std::vector<tile::Loss> losses_;
  uint64_t done_bytes_ = 0;
  std::optional<Error> error_;
};

Result<void> refuse_own_source(const Checkpoint& checkpoint, const std::string& path) {
  std::vector<std::string> sources = checkpoint.description_paths;
  for (const InputFile& file : checkpoint.files) sources.push_back(file.path());
  for (const std::string& source : sources) {
    if (same_file(source, path)) {
      return fail(Errc::invalid, "writing {} would overwrite its own source, {}; choose another output",
                  printable(path), printable(source));
    }
  }
  return {};
}

// Finds a full disk now and not minutes later. Where space cannot be reserved, the writes will tell.
Result<void> reserve_space(const OutputFile& file, uint64_t bytes) {
  if (fallocate(file.fd(), 0, 0, static_cast<off_t>(bytes)) == 0) return {};
  const int cause = errno;
  if (cause != ENOSPC && cause != EDQUOT && cause != EFBIG) return {};
  return file_failure(fmt::format("reserve {} for", format_bytes(bytes)), file.path(), cause);
}

void run_on_threads(Conversion& conversion, unsigned threads) {
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back([&] { conversion.work(); });
  } catch (const std::system_error& error) {
    warn(fmt::format("converting with {} threads, as no more could start: {}", helpers.size() + 1,
                     error.what()));
  }
  conversion.work();
}

std::vector<double> relative_errors(const Plan& plan, std::span<const tile::Loss> losses) {
  std::vector<double> errors;
  std::vector<std::string_view> blank;
  for (size_t i = 0; i < losses.size(); ++i) {
    const bool all_zeros = losses[i].squared_values == 0;
    errors.push_back(all_zeros ? 0 : std::sqrt(losses[i].squared_errors / losses[i].squared_values));
    if (all_zeros && !fttw::is_vector(plan.entries[i])) blank.push_back(fttw::name_of(plan.entries[i]));
  }
  if (!blank.empty()) {
    warn(fmt::format("{} is all zeros, and {} more matrices are; an unfinished download can look like that",
                     quote(blank.front()), blank.size() - 1));
  }
  return errors;
}

}  // namespace

Result<std::vector<double>> write_artifact(const Checkpoint& checkpoint, const Plan& plan,
                                           const std::string& path, unsigned threads,
                                           const Progress& progress) {
  FT_TRY(refuse_own_source(checkpoint, path));
  FT_TRY(check_replaceable(path, FileKind::fttw));
  OutputFile file = FT_TRY(OutputFile::create(path));
  FT_TRY(reserve_space(file, plan.file_bytes()));
  for (const InputFile& source : checkpoint.files) posix_fadvise(source.fd(), 0, 0, POSIX_FADV_SEQUENTIAL);

  // Until the end, the header says that the file is unfinished.
  fttw::Header header = plan.header;
  header.directory_offset = header.total_bytes = 0;
  FT_TRY(file.write_at(0, std::as_bytes(std::span{&header, 1})));

  Conversion conversion{checkpoint, plan, file, progress};
  run_on_threads(conversion, threads);
  const std::vector<tile::Loss> losses = FT_TRY(conversion.result());

  FT_TRY(file.write_at(plan.header.directory_offset, std::as_bytes(std::span{plan.entries})));
  FT_TRY(file.write_at(plan.header.total_bytes, std::as_bytes(std::span{plan.trailer})));
  FT_TRY(file.write_at(0, std::as_bytes(std::span{&plan.header, 1})));
  FT_TRY(file.commit());
  return relative_errors(plan, losses);
}

unsigned default_threads() {
  constexpr unsigned most = 64;
  cpu_set_t allowed;
  // It fails on a machine with more processors than the set can hold.
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return most;
  return std::min<unsigned>(CPU_COUNT(&allowed), most);
}

}  // namespace fttt::convert
