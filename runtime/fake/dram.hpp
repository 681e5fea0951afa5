// The contents of the eight banks, in memory or in a state file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/fake/options.hpp"
#include "runtime/fake/pages.hpp"
#include "runtime/fake/state_file.hpp"

namespace fttt::fake {

// Each byte is stored exclusive-ored with garbage. So untouched storage, which is zero and takes no space,
// reads as garbage without any record of what was written.
class Dram {
 public:
  static Result<Dram> open(const Options& options);

  // Banks are physical, and the caller has checked the range.
  Result<void> read(uint32_t bank, uint64_t address, std::span<std::byte> out) const;
  Result<void> write(uint32_t bank, uint64_t address, std::span<const std::byte> data);
  Result<void> lose_contents();

 private:
  Dram(std::optional<StateFile> file, uint64_t garbage_seed, std::optional<Faults::BadDram> bad);
  void mask(uint64_t offset, const std::byte* from, std::span<std::byte> to) const;

  std::optional<StateFile> file_;
  std::optional<Faults::BadDram> bad_;
  std::vector<Pages> chunks_;  // Without a file.
  std::vector<uint64_t> garbage_;
  std::vector<std::byte> masked_;  // On its way to the file.
};

}  // namespace fttt::fake
