#include "loader/stage/read_ahead.hpp"

#include <liburing.h>

#include <algorithm>
#include <thread>

#include "runtime/base/file.hpp"
#include "runtime/base/standard_streams.hpp"

namespace fttt::stage {
namespace {

constexpr int read_deadline_seconds = 120;

// A cached read is otherwise copied inside the submitting call, and would not overlap the upload. Below
// this size, waking a kernel worker costs more than the copy.
constexpr size_t worker_threshold_bytes = 64 << 10;

constexpr int max_refusals = 100;
constexpr std::chrono::milliseconds refusal_pause{1};

// io_uring_enter(2): the kernel takes more requests once completions have been reaped, or perhaps with time.
bool is_short_of_room(int status) { return status == -EAGAIN || status == -EBUSY; }

}  // namespace

ReadAhead::ReadAhead(int fd, std::string path, std::vector<Extent> extents, NodeMemory memory)
    : fd_{fd}, path_{std::move(path)}, extents_{std::move(extents)}, memory_{std::move(memory)} {}

Result<std::unique_ptr<ReadAhead>> ReadAhead::open(int fd, std::string path, std::vector<Extent> extents,
                                                   const Options& options) {
  NodeMemory memory = FT_TRY(NodeMemory::allocate(buffer_count * buffer_bytes, options.numa_node));
  std::unique_ptr<ReadAhead> reader{
      new ReadAhead{fd, std::move(path), std::move(extents), std::move(memory)}};
  posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
  if (!options.plain_reads) {
    auto ring = std::make_unique<io_uring>();
    const StandardStreamGuard guard;
    if (io_uring_queue_init(buffer_count, ring.get(), 0) == 0) reader->ring_ = std::move(ring);
  }
  return reader;
}

ReadAhead::~ReadAhead() {
  if (!ring_) return;
  for (const Piece& piece : pieces_) {
    if (!wait_for(piece)) {
      memory_.leak();
      break;
    }
  }
  if (ring_) io_uring_queue_exit(ring_.get());
}

std::span<std::byte> ReadAhead::buffer(uint64_t piece) const {
  const size_t slot = piece % buffer_count;
  return memory_.bytes().subspan(ring_ ? slot * buffer_bytes : 0, pieces_[slot].bytes);
}

void ReadAhead::request_more() {
  for (; requested_ < delivered_ + buffer_count && next_extent_ < extents_.size(); ++requested_) {
    Extent& extent = extents_[next_extent_];
    Piece& piece = pieces_[requested_ % buffer_count];
    piece = {.offset = extent.offset, .bytes = std::min(extent.bytes, extent.piece_bytes)};
    extent.offset += piece.bytes;
    extent.bytes -= piece.bytes;
    if (extent.bytes == 0) ++next_extent_;
    if (!ring_) continue;

    io_uring_sqe* const request = io_uring_get_sqe(ring_.get());  // The ring has one for each buffer.
    io_uring_prep_read(request, fd_, buffer(requested_).data(), piece.bytes, piece.offset);
    io_uring_sqe_set_data(request, &piece);
    if (piece.bytes >= worker_threshold_bytes) io_uring_sqe_set_flags(request, IOSQE_ASYNC);
    piece.in_flight = true;
  }
  if (ring_) io_uring_submit(ring_.get());  // What this fails to submit, wait_for() submits again.
}

// Plain reads take over, from the start of each piece. No request may be with the kernel.
void ReadAhead::give_up_ring() {
  io_uring_queue_exit(ring_.get());
  ring_.reset();
  for (Piece& piece : pieces_) piece = {.offset = piece.offset, .bytes = piece.bytes};
}

Result<void> ReadAhead::wait_for(const Piece& piece) {
  for (int refusals = 0; piece.in_flight;) {
    int status = io_uring_submit(ring_.get());
    if (status < 0 && !is_short_of_room(status) && status != -EINTR)
      return file_failure("read", path_, -status);
    io_uring_cqe* completion = nullptr;
    __kernel_timespec deadline{.tv_sec = read_deadline_seconds, .tv_nsec = 0};
    const bool kernel_has_some =
        std::ranges::count(pieces_, true, &Piece::in_flight) > io_uring_sq_ready(ring_.get());
    status = kernel_has_some ? io_uring_wait_cqe_timeout(ring_.get(), &completion, &deadline) : -EAGAIN;
    if (status == -EINTR) continue;
    if (is_short_of_room(status) && ++refusals < max_refusals) {
      std::this_thread::sleep_for(refusal_pause);
      continue;
    }
    if (!kernel_has_some) {
      give_up_ring();
      break;
    }
    if (status < 0) return file_failure("read", path_, status == -ETIME ? ETIMEDOUT : -status);
    auto& done = *static_cast<Piece*>(io_uring_cqe_get_data(completion));
    done.arrived = std::max(completion->res, 0);
    done.in_flight = false;
    io_uring_cqe_seen(ring_.get(), completion);
  }
  return {};
}

Result<std::span<const std::byte>> ReadAhead::next() {
  request_more();
  if (delivered_ == requested_) return std::span<const std::byte>{};
  const Piece& piece = pieces_[delivered_ % buffer_count];
  FT_TRY(wait_for(piece));
  const std::span<std::byte> bytes = buffer(delivered_);
  // Whatever the ring did not bring is read plainly, which also names the cause if the file has failed.
  FT_TRY(read_exactly(fd_, piece.offset + piece.arrived, bytes.subspan(piece.arrived), path_));
  ++delivered_;
  return std::span<const std::byte>{bytes};
}

}  // namespace fttt::stage
