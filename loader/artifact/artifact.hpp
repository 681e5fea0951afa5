// Reading an FTTW file. Everything that the format allows to be checked is checked on opening.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "loader/artifact/entry.hpp"
#include "loader/artifact/settings.hpp"
#include "loader/sniff/watched_file.hpp"

namespace fttt::fttw {

// Opening takes time and memory in proportion to the count, so a larger one is refused.
inline constexpr uint32_t max_tensors = 1U << 20;

// Checks a whole file, which must start on an 8-byte boundary, and gives a view of it with no descriptor.
Result<ft_tt_fttw> parse(std::span<const std::byte> file);

// The trailer that holds a file's settings, checked; empty if it has none.
Result<std::string_view> trailer_of(const ft_tt_fttw& file);

// parse() of a mapping of the file; unmap() releases both, and accepts a zeroed struct.
Result<ft_tt_fttw> map(const std::string& path);
void unmap(ft_tt_fttw& file);

// A tensor's stored values as floats: row-major [experts, N, K], with no padding.
std::vector<float> dequantise(const Entry& entry, std::span<const std::byte> payload);

class Artifact {
 public:
  // Errc::io if the file cannot be read; Errc::invalid, with the cause, if it is not a sound artifact.
  static Result<Artifact> open(const std::string& path);

  Artifact(Artifact&& other) noexcept;
  Artifact& operator=(Artifact&&) = delete;
  ~Artifact() { unmap(file_); }

  const std::string& path() const { return input_.path(); }
  const Header& header() const { return file_.header; }
  std::span<const Entry> entries() const { return {file_.directory, file_.header.tensor_count}; }

  // A copy of the trailer that holds its settings, for decode_trailer(); empty if it has none.
  const std::string& trailer() const { return trailer_; }

  // Null if there is none.
  const Entry* find(std::string_view name) const;

  // The mapped file, trailer included. Touching it counts as resident memory, and raises SIGBUS if the file
  // was shortened meanwhile; bulk readers use descriptor() and the entries' offsets instead.
  std::span<const std::byte> bytes() const {
    return {reinterpret_cast<const std::byte*>(file_.base), file_.bytes};
  }
  int descriptor() const { return input_.fd(); }
  Result<void> check_unchanged() const { return input_.check_unchanged(); }

  std::span<const std::byte> payload(const Entry& entry) const {
    return bytes().subspan(entry.data_offset, entry.byte_count);
  }
  std::vector<float> values(const Entry& entry) const { return dequantise(entry, payload(entry)); }

 private:
  Artifact(WatchedFile input, ft_tt_fttw file) : input_{std::move(input)}, file_{file} {}

  WatchedFile input_;
  ft_tt_fttw file_;
  std::string trailer_;
  std::unordered_map<std::string_view, const Entry*> by_name_;
};

}  // namespace fttt::fttw
