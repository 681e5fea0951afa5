// Reads parts of a file, in order, into a fixed set of buffers, ahead of whoever consumes them.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "loader/stage/buffers.hpp"

struct io_uring;

namespace fttt::stage {

class ReadAhead {
 public:
  static constexpr size_t buffer_bytes = 512 << 10;
  static constexpr size_t buffer_count = 16;

  // Delivered in pieces of `piece_bytes`, which is at most buffer_bytes; the last may be shorter.
  struct Extent {
    uint64_t offset = 0, bytes = 0, piece_bytes = 0;
  };
  struct Options {
    bool plain_reads = false;  // Otherwise io_uring is used wherever the host allows it.
    std::optional<uint32_t> numa_node;
  };

  // `fd` must stay open. `path` is for messages.
  static Result<std::unique_ptr<ReadAhead>> open(int fd, std::string path, std::vector<Extent> extents,
                                                 const Options& options);
  ~ReadAhead();

  // The next piece, valid until the next call; empty after the last.
  Result<std::span<const std::byte>> next();

  bool uses_io_uring() const { return ring_ != nullptr; }

 private:
  struct Piece {
    uint64_t offset = 0;
    size_t bytes = 0;
    size_t arrived = 0;
    bool in_flight = false;
  };

  ReadAhead(int fd, std::string path, std::vector<Extent> extents, NodeMemory memory);
  std::span<std::byte> buffer(uint64_t piece) const;
  void request_more();
  void give_up_ring();
  Result<void> wait_for(const Piece& piece);

  int fd_;
  std::string path_;
  std::vector<Extent> extents_;
  size_t next_extent_ = 0;  // Its start moves up as pieces are requested.
  NodeMemory memory_;
  std::unique_ptr<io_uring> ring_;
  std::array<Piece, buffer_count> pieces_;  // Piece n uses slot n % buffer_count.
  uint64_t requested_ = 0, delivered_ = 0;
};

}  // namespace fttt::stage
