// Banks in host memory whose writer can die at any step, and artifacts to put in them.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <random>

#include "loader/artifact/writer.hpp"
#include "loader/stage/attach.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

// They outlive the stores opened on them, as a card outlives its processes.
class Banks {
 public:
  explicit Banks(uint32_t count = 8, uint64_t heap_bytes = 1 << 30);

  std::unique_ptr<Store> open();
  Result<std::unique_ptr<Store>> try_open();

  // After `steps` more writes and flushes the open store's calls fail. Of what it had not flushed, a random
  // choice of words has landed.
  void cut_after(uint64_t steps, uint32_t seed);

  std::vector<std::byte> peek(uint32_t bank, uint32_t address, size_t bytes);
  void poke(uint32_t bank, uint32_t address, std::span<const std::byte> bytes);
  void flip_bit(uint32_t bank, uint32_t address, uint32_t bit = 0);

  // A tensor's tiles in order, fetched one by one as a kernel would find them.
  std::vector<std::byte> tiles_of(const Tensor& tensor);
  Result<void> verify(Store& store, const StoredModel& model);

  uint32_t count;
  uint64_t bytes_read = 0, bytes_written = 0;

 private:
  class Port;
  struct Write {
    uint32_t bank, address;
    std::vector<std::byte> bytes;
  };
  static constexpr uint32_t page_bytes = 4096;

  Result<void> step();

  uint64_t heap_bytes_;
  std::mutex mutex_;
  std::map<std::pair<uint32_t, uint32_t>, std::array<std::byte, page_bytes>> pages_;
  std::vector<Write> unflushed_;
  std::optional<uint64_t> steps_left_;
  std::mt19937 random_;
};

fttw::Matrix random_matrix(const std::string& name, const std::vector<uint64_t>& dims, uint32_t seed,
                           tile::Format format = tile::Format::bfp8);

// Three weights and a norm vector, whose values follow from the seed.
std::vector<fttw::Matrix> small_model(uint32_t seed);

}  // namespace fttt::test
