// One of ggml's buffers: host memory, parts of which have moved to the card.
//
// Everything starts in host memory, and moves when a graph first shows what it is for. Behind the RPC server
// nothing else would tell. So tensors are known by their addresses, and never by ggml's structs.
#pragma once

#include <list>

#include "integrations/ggml/core/cache.hpp"

namespace fttt::plugin {

// Not thread-safe.
class Buffer {
 public:
  // Zeros, which take no host memory until they are written.
  Buffer(Card& card, size_t bytes);
  // Memory that the caller keeps, such as a mapped file.
  Buffer(Card& card, Bytes lent);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Bytes memory() const { return memory_; }
  // For each tensor of a model that is put here, with what it will take on the card.
  void note_model_tensor(uint64_t bytes);

  void read(Bytes range, void* out);
  void write(Bytes range, const void* values);
  void fill(Bytes range, uint8_t value);
  void clear(uint8_t value);

  // The host may use a range from fetch() until release(), and calls commit() between them if it wrote there.
  void fetch(Bytes range);
  void commit(Bytes range);
  void release(Bytes range);

  // Null if nobody has asked for the weight. If it must stay on the CPU, this points to null.
  const CardTensor* weight(const Tensor& tensor) const;
  void keep_weight(const Tensor& tensor, CardTensor on_card);
  // Gives up the host's copy of a weight that is on the card, unless it is lent or the host has read it.
  void shed(const Tensor& tensor);
  // Reads back the weights in a range that were given up.
  void restore(Bytes range);

  // A vector, repeated up to that many columns. Null if it does not fit.
  CardTensor row(const Tensor& vector, size_t columns);

  Cache* cache_at(Bytes range);
  // Moves the two tensors to the card, unless they do not fit or part of them has moved already.
  void make_cache(const Cache::Halves& halves, size_t head_size);
  // For a buffer whose caches cannot move, so that weights may have their room.
  void stop_awaiting() { count(0, -awaited_bytes_); }

 private:
  struct Copy {
    Bytes source;
    CardTensor on_card;
  };
  struct Shed {
    Tensor tensor;  // Only its layout, size and encoding are valid.
    CardTensor on_card;
  };
  // Address, encoding, counts, and the columns of a row or else 0.
  using CopyKey = std::tuple<const std::byte*, uint32_t, Counts, size_t>;

  void read_back(const Shed& shed);
  void zero(Bytes range) const;
  void fetch_edges(Bytes range);
  void count(int64_t claimed, int64_t awaited);

  Card& card_;
  Bytes memory_;
  bool is_lent_;
  bool is_untouched_;  // It holds only zeros.
  bool holds_model_ = false;
  int64_t claimed_bytes_ = 0, awaited_bytes_ = 0;
  std::map<CopyKey, Copy> copies_;
  std::map<const std::byte*, Shed> shed_;  // By end.
  std::set<const std::byte*> read_by_host_;
  std::list<Cache> caches_;
};

}  // namespace fttt::plugin
