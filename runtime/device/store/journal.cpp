#include "runtime/device/store/journal.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include "firmware/hw/grid.hpp"

namespace fttt {
namespace {

// Other software keeps a barrier word at the very start of each bank, and allocates upwards from there. So
// this is clear of a tool that only opens the card, and is overwritten early by one that uses its DRAM.
constexpr uint32_t check_words_address = 0x1'0000;
constexpr uint32_t stamp_address = 0x1'0400;
constexpr uint32_t root_address = 0x1'1000;
constexpr uint32_t first_area_address = 0x10'0000;
constexpr uint32_t journal_bank = 0;
static_assert(first_area_address + 2 * Journal::capacity_bytes == Journal::end_address);

constexpr uint32_t journal_version = 1;
constexpr std::array<char, 8> journal_magic{'F', 'T', 'T', 'T', 'D', 'I', 'R', '\0'};

// Far apart in their bits, so that damage does not turn one into another and bring back an old log.
constexpr uint32_t selects_nothing = 0x454E'4F4E;
constexpr std::array<uint32_t, 2> selects_slot{0x5AC3'96A0, 0xA53C'695F};

// These 24 bytes keep their meaning in every version.
struct JournalIdentity {
  std::array<char, 8> magic;
  uint32_t version, banks;
  uint64_t checksum;
};

struct JournalSlot {
  uint32_t area, log_bytes;
  uint64_t log_checksum;
  uint64_t checksum;
};

struct JournalRoot {
  JournalIdentity identity;
  uint32_t selector, reserved;
  std::array<JournalSlot, 2> slots;
};
static_assert(sizeof(JournalRoot) == 80);

// Says which directory a bank belongs to. Check words alone would let a bank pass that has since had the same
// number in another set. Release 0.1.0 wrote none.
struct JournalStamp {
  uint64_t directory, bank;
  uint64_t checksum;
};

template <class Value>
std::span<const std::byte> bytes_of_value(const Value& value) {
  return std::as_bytes(std::span{&value, 1});
}

// Of all that comes before the checksum, which is the last field.
template <class Fields>
uint64_t checksum_of(const Fields& fields) {
  return hash_bytes(bytes_of_value(fields).first(offsetof(Fields, checksum)));
}

// Thousands of mixed bits, so that DRAM which has only begun to decay is likely to show it.
using CheckWords = std::array<uint64_t, 128>;

uint64_t check_word_of(uint32_t bank, uint32_t index) {
  return hash_bytes(bytes_of_value(std::array{bank, index}));
}

CheckWords check_words_of(uint32_t bank) {
  CheckWords words;
  for (uint32_t index = 0; index < words.size(); ++index) words[index] = check_word_of(bank, index);
  return words;
}

// The number that a bank had when it was given check words that start with this one.
std::optional<uint32_t> bank_marked_by(uint64_t first_word) {
  for (uint32_t bank = 0; bank < hw::grid::banks; ++bank) {
    if (first_word == check_word_of(bank, 0)) return bank;
  }
  return std::nullopt;
}

Failure renumbered_bank(uint32_t then, uint32_t now) {
  return fail(Errc::stale, "the set of working DRAM banks has changed since staging: bank {} is now bank {}",
              then, now);
}

uint32_t area_address(uint32_t area) { return first_area_address + area * Journal::capacity_bytes; }

template <class Value>
Result<Value> read_value(Dram& dram, uint32_t bank, uint32_t address) {
  Value value{};
  FT_TRY(dram.read(bank, address, std::as_writable_bytes(std::span{&value, 1})));
  return value;
}

Result<std::optional<JournalStamp>> read_stamp(Dram& dram, uint32_t bank) {
  const auto stamp = FT_TRY(read_value<JournalStamp>(dram, bank, stamp_address));
  return stamp.checksum == checksum_of(stamp) ? std::optional{stamp} : std::nullopt;
}

std::optional<uint64_t> directory_of(const std::optional<JournalStamp>& stamp) {
  return stamp ? std::optional{stamp->directory} : std::nullopt;
}

Result<void> stamp_banks(Dram& dram) {
  const std::array<int64_t, 3> unique{std::chrono::system_clock::now().time_since_epoch().count(),
                                      std::chrono::steady_clock::now().time_since_epoch().count(), getpid()};
  for (uint32_t bank = 0; bank < dram.banks(); ++bank) {
    JournalStamp stamp{.directory = hash_bytes(bytes_of_value(unique)), .bank = bank, .checksum = 0};
    stamp.checksum = checksum_of(stamp);
    FT_TRY(dram.write(bank, stamp_address, bytes_of_value(stamp)));
  }
  return dram.flush();
}

bool is_sound(const JournalIdentity& identity) {
  return identity.magic == journal_magic && identity.checksum == checksum_of(identity);
}

uint32_t active_slot_of(const JournalRoot& root) { return root.selector == selects_slot[1] ? 1 : 0; }

Result<std::vector<std::byte>> read_log(Dram& dram, uint32_t bank, const JournalRoot& root) {
  const uint32_t active = active_slot_of(root);
  const JournalSlot& slot = root.slots[active];
  if (root.selector != selects_slot[active] || slot.checksum != checksum_of(slot) || slot.area > 1 ||
      slot.log_bytes > Journal::capacity_bytes) {
    return fail(Errc::stale, "the root of the directory in card DRAM is damaged");
  }
  std::vector<std::byte> log(slot.log_bytes);
  if (!log.empty()) FT_TRY(dram.read(bank, area_address(slot.area), log));
  if (hash_bytes(log) != slot.log_checksum) return fail(Errc::stale, "the directory in card DRAM is damaged");
  return log;
}

Result<void> write_selector(Dram& dram, uint32_t selector) {
  FT_TRY(dram.flush());
  FT_TRY(dram.write(journal_bank, root_address + offsetof(JournalRoot, selector), bytes_of_value(selector)));
  return dram.flush();
}

}  // namespace

Result<void> Journal::check_banks() {
  for (uint32_t bank = 0; bank < dram_.banks(); ++bank) {
    CheckWords found;
    FT_TRY(dram_.read(bank, check_words_address, std::as_writable_bytes(std::span{found})));
    if (found == check_words_of(bank)) continue;
    const uint32_t then = bank_marked_by(found[0]).value_or(bank);
    if (then != bank) return renumbered_bank(then, bank);
    return fail(Errc::stale,
                "DRAM bank {} lacks its check words, as after a power-down or a change of working banks",
                bank);
  }
  const std::optional<uint64_t> directory = directory_of(FT_TRY(read_stamp(dram_, journal_bank)));
  for (uint32_t bank = 0; bank < dram_.banks(); ++bank) {
    const std::optional<JournalStamp> stamp = FT_TRY(read_stamp(dram_, bank));
    if (stamp && stamp->bank != bank) return renumbered_bank(stamp->bank, bank);
    if (directory_of(stamp) == directory) continue;
    return fail(Errc::stale, "DRAM banks {} and {} were last staged in different sets of working banks",
                journal_bank, bank);
  }
  return {};
}

// The root is out of sight once another bank has become the first, but check words still show the staging.
Result<void> Journal::check_no_bank_was_used() {
  bool used = false;
  for (uint32_t bank = 0; bank < dram_.banks(); ++bank) {
    uint64_t first_word = 0;
    FT_TRY(dram_.read(bank, check_words_address, std::as_writable_bytes(std::span{&first_word, 1})));
    const std::optional<uint32_t> then = bank_marked_by(first_word);
    if (then && *then != bank) return renumbered_bank(*then, bank);
    used = used || then.has_value();
  }
  if (!used) return {};
  return fail(Errc::stale,
              "DRAM bank {} lacks the directory: it was overwritten, or the set of working banks has changed",
              journal_bank);
}

Result<std::vector<std::byte>> Journal::load() {
  const auto root = FT_TRY(read_value<JournalRoot>(dram_, journal_bank, root_address));
  const JournalIdentity& identity = root.identity;
  // A card that has powered down cannot be told from one that was never used: both hold noise.
  const bool any_trace =
      identity.magic == journal_magic || std::ranges::count(selects_slot, root.selector) > 0;
  // A first load that was cut short may have left check words, and of the root only its selector.
  if (!any_trace && root.selector != selects_nothing) FT_TRY(check_no_bank_was_used());
  if (!any_trace || root.selector == selects_nothing) return std::vector<std::byte>{};

  if (!is_sound(identity)) {
    return fail(Errc::stale, "the root of the directory in card DRAM is damaged");
  }
  if (identity.version != journal_version) {
    return fail(Errc::unsupported,
                "the card holds models in directory version {}, and libfttt " FTTT_VERSION
                " knows version {}: upgrade it, or drop them by letting the card power down",
                identity.version, journal_version);
  }
  if (identity.banks != dram_.banks()) {
    return fail(Errc::stale, "models were staged on {} DRAM banks, and {} work now", identity.banks,
                dram_.banks());
  }
  FT_TRY(check_banks());

  std::vector<std::byte> log = FT_TRY(read_log(dram_, journal_bank, root));
  hasher_ = Hasher{};
  hasher_.add(log);
  active_ = active_slot_of(root);
  area_ = root.slots[*active_].area;
  bytes_ = log.size();
  return log;
}

// A directory's root is in the bank that was its first, which may now have any number or none.
Result<Journal::Remains> Journal::survey() const {
  Remains remains;
  std::vector<std::optional<uint64_t>> stamps_in_use;
  std::vector<std::optional<uint64_t>> stamps_with_root;
  for (uint32_t bank = 0; bank < dram_.banks(); ++bank) {
    const auto then = bank_marked_by(FT_TRY(read_value<uint64_t>(dram_, bank, check_words_address)));
    if (!then) continue;
    const std::optional<uint64_t> stamp = directory_of(FT_TRY(read_stamp(dram_, bank)));
    stamps_in_use.push_back(stamp);
    if (*then != journal_bank) continue;

    const auto root = FT_TRY(read_value<JournalRoot>(dram_, bank, root_address));
    if (is_sound(root.identity) && root.identity.version != journal_version) continue;
    stamps_with_root.push_back(stamp);
    if (!is_sound(root.identity) || root.identity.banks == 0) continue;
    auto log = read_log(dram_, bank, root);
    if (!log && log.error().code != Errc::stale) return Failure{log.error()};
    if (log) remains.logs.push_back({root.identity.banks, std::move(*log)});
  }
  remains.out_of_sight = std::ranges::any_of(
      stamps_in_use, [&](const auto& stamp) { return std::ranges::count(stamps_with_root, stamp) == 0; });
  return remains;
}

// The selector goes first: fresh check words must not revive a log whose tensors have decayed.
Result<void> Journal::format() {
  FT_TRY(write_selector(dram_, selects_nothing));
  JournalIdentity identity{
      .magic = journal_magic, .version = journal_version, .banks = dram_.banks(), .checksum = 0};
  identity.checksum = checksum_of(identity);
  FT_TRY(dram_.write(journal_bank, root_address, bytes_of_value(identity)));
  // The stamps go first, or new check words could pass for those of another set's directory.
  FT_TRY(stamp_banks(dram_));
  for (uint32_t bank = 0; bank < dram_.banks(); ++bank) {
    FT_TRY(dram_.write(bank, check_words_address, bytes_of_value(check_words_of(bank))));
  }
  return {};
}

// Until the selector's one word lands, nothing that a reader looks at has changed.
Result<void> Journal::commit() {
  const uint32_t next = active_ == 0U ? 1 : 0;
  JournalSlot slot{.area = area_, .log_bytes = bytes_, .log_checksum = hasher_.digest(), .checksum = 0};
  slot.checksum = checksum_of(slot);
  const uint32_t slot_address = root_address + offsetof(JournalRoot, slots) + next * sizeof slot;
  FT_TRY(dram_.write(journal_bank, slot_address, bytes_of_value(slot)));
  FT_TRY(write_selector(dram_, selects_slot[next]));
  active_ = next;
  return {};
}

Result<void> Journal::append(std::span<const std::byte> bytes) {
  if (!bytes.empty()) FT_TRY(dram_.write(journal_bank, area_address(area_) + bytes_, bytes));
  hasher_.add(bytes);
  bytes_ += bytes.size();
  return commit();
}

Result<void> Journal::replace(std::span<const std::byte> bytes) {
  hasher_ = Hasher{};
  if (!exists()) FT_TRY(format());
  area_ = exists() ? 1 - area_ : 0;
  bytes_ = 0;
  return append(bytes);
}

}  // namespace fttt
