// A log of bytes in card DRAM that changes atomically and notices damage. docs/staging.md has the layout.
//
// A commit writes the tensors, appends a record past the log's end, fills the slot that is not selected,
// waits for all that to land, and then writes the selector, which is one word. Until then a reader sees the
// old models. Once the log is more than twice what is live, plus 16 KiB, the Store has the live records
// written to the other area instead.
#pragma once

#include <optional>
#include <vector>

#include "runtime/device/store/dram.hpp"
#include "runtime/device/store/hash.hpp"

namespace fttt {

class Journal {
 public:
  static constexpr uint32_t capacity_bytes = 4 << 20;
  static constexpr uint32_t end_address = 9 << 20;  // It uses nothing from here on, in any bank.

  explicit Journal(Dram& dram) : dram_{dram} {}

  // The committed log, which is empty if there is no trace of one. Errc::stale names what is damaged;
  // Errc::unsupported means a later version of the format.
  Result<std::vector<std::byte>> load();

  // Logs that were written for another set of working banks. They become valid again if that set returns.
  struct Remains {
    struct Log {
      uint32_t banks;  // How many it was written for.
      std::vector<std::byte> bytes;
    };
    std::vector<Log> logs;
    bool out_of_sight = false;  // Some banks belong to a log that cannot be read from here.
  };
  Result<Remains> survey() const;

  // Whether there is a sound log on the card, so that append() may be called.
  bool exists() const { return active_.has_value(); }
  uint32_t bytes() const { return bytes_; }
  // Makes the next replace() start from nothing.
  void forget() { active_.reset(); }

  // Both first flush every earlier write. If one fails, the card holds either the old log or the new.
  Result<void> append(std::span<const std::byte> bytes);
  Result<void> replace(std::span<const std::byte> bytes);

 private:
  Result<void> check_banks();
  Result<void> check_no_bank_was_used();
  Result<void> format();
  Result<void> commit();

  Dram& dram_;
  std::optional<uint32_t> active_;  // The slot that the selector names.
  uint32_t area_ = 0;               // The area that holds the log.
  uint32_t bytes_ = 0;
  Hasher hasher_;  // Of the log so far.
};

}  // namespace fttt
