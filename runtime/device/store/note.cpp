#include "runtime/device/store/note.hpp"

#include <algorithm>
#include <array>

namespace fttt {
namespace {

using NoteTag = std::array<char, 8>;
constexpr NoteTag note_tag{'F', 'T', 'T', 'T', 'N', 'O', 'T', 'E'};

struct NoteFields {
  NoteTag tag;
  uint32_t value;
};

}  // namespace

Result<std::optional<uint32_t>> DramNote::read() const {
  std::optional<uint32_t> least;
  for (uint32_t bank = 0; bank < banks_; ++bank) {
    NoteFields fields{};
    FT_TRY(dram_.read(bank, address_, std::as_writable_bytes(std::span{&fields, 1})));
    if (fields.tag == note_tag) least = std::min(fields.value, least.value_or(fields.value));
  }
  return least;
}

Result<void> DramNote::write_to_all(uint32_t offset, std::span<const std::byte> bytes) {
  for (uint32_t bank = 0; bank < banks_; ++bank) FT_TRY(dram_.write(bank, address_ + offset, bytes));
  return dram_.flush();
}

Result<void> DramNote::write(uint32_t value) {
  FT_TRY(write_to_all(offsetof(NoteFields, value), std::as_bytes(std::span{&value, 1})));
  if (!tagged_) FT_TRY(write_to_all(offsetof(NoteFields, tag), std::as_bytes(std::span{note_tag})));
  tagged_ = true;
  return {};
}

Result<void> DramNote::erase() {
  constexpr NoteTag no_tag{};
  tagged_ = false;
  return write_to_all(offsetof(NoteFields, tag), std::as_bytes(std::span{no_tag}));
}

}  // namespace fttt
