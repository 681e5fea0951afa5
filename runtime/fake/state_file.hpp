// The file that keeps a fake chip's DRAM between processes. docs/fake.md gives its format.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "runtime/base/file.hpp"

namespace fttt::fake {

// Nothing is buffered, and the file is sound whenever the process dies.
class StateFile {
 public:
  // Creates the file if it is absent or empty, and refuses any other that is not a whole state file.
  static Result<StateFile> open(const std::string& path, uint64_t garbage_seed);

  uint64_t garbage_seed() const { return garbage_seed_; }  // The one that the file was created with.
  uint64_t data_bytes() const;  // The end of what has been written, as far as the file records it.

  // The bus back end marks a chip's owner with byte-range locks on this file.
  Result<void> check_unowned() const;

  // Offsets count from the end of the header. What was never written reads as zeros.
  Result<void> read(uint64_t offset, std::span<std::byte> out) const;
  Result<void> write(uint64_t offset, std::span<const std::byte> data);
  Result<void> erase();

 private:
  StateFile(Descriptor file, std::string path, uint64_t garbage_seed, uint64_t least_bytes)
      : file_{std::move(file)},
        path_{std::move(path)},
        garbage_seed_{garbage_seed},
        least_bytes_{least_bytes} {}

  Descriptor file_;
  std::string path_;
  uint64_t garbage_seed_;
  uint64_t least_bytes_;  // The size that the file records for itself.
};

}  // namespace fttt::fake
