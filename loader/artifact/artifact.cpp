#include "loader/artifact/artifact.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fttw {
namespace {

Result<WatchedFile> open_artifact_file(const std::string& path) {
  auto input = WatchedFile::open(path);
  if (!input) return fail(Errc::io, "{}", input.error().message);
  return input;
}

// The result has no descriptor.
Result<ft_tt_fttw> map_and_parse(const InputFile& input) {
  const std::string& path = input.path();
  struct Opening {
    ft_tt_fttw file{};
    ~Opening() { unmap(file); }
  } opening;
  if (input.size() > 0) {
    void* base = mmap(nullptr, input.size(), PROT_READ, MAP_PRIVATE, input.fd(), 0);
    if (base == MAP_FAILED)
      return fail(Errc::io, "cannot map {}: {}", printable(path), describe_errno(errno));
    opening.file = {static_cast<const unsigned char*>(base), input.size(), {}, nullptr, -1};
  }
  const auto parsed = parse(std::as_bytes(std::span{opening.file.base, opening.file.bytes}));
  if (!parsed) return in_context(printable(path), parsed.error());
  opening.file = {};
  return *parsed;
}

}  // namespace

Result<ft_tt_fttw> map(const std::string& path) {
  const WatchedFile input = FT_TRY(open_artifact_file(path));
  ft_tt_fttw file = FT_TRY(map_and_parse(input));
  file.fd = fcntl(input.fd(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (file.fd >= 0) return file;
  const int cause = errno;
  unmap(file);
  return file_failure("open", path, cause);
}

void unmap(ft_tt_fttw& file) {
  // With no mapping, a descriptor of 0 is a zeroed struct's and not ours to close.
  if (file.base != nullptr) {
    munmap(const_cast<unsigned char*>(file.base), file.bytes);
    if (file.fd >= 0) close(file.fd);
  }
  file = {};
  file.fd = -1;
}

std::vector<float> dequantise(const Entry& entry, std::span<const std::byte> payload) {
  const uint64_t k = inputs_of(entry), n = outputs_of(entry), experts = experts_of(entry);
  std::vector<float> values(experts * n * k);
  if (is_vector(entry)) {
    std::memcpy(values.data(), payload.data(), entry.byte_count);
    return values;
  }
  for (uint64_t expert = 0; expert < experts; ++expert) {
    const std::byte* tiles = &payload[expert * (entry.byte_count / experts)];
    tile::unpack(format_of(entry), layout_of(entry), tiles, {&values[expert * n * k], n, k, k});
  }
  return values;
}

Result<Artifact> Artifact::open(const std::string& path) {
  WatchedFile input = FT_TRY(open_artifact_file(path));
  const ft_tt_fttw file = FT_TRY(map_and_parse(input));
  Artifact artifact{std::move(input), file};
  for (const Entry& entry : artifact.entries()) artifact.by_name_.emplace(name_of(entry), &entry);
  artifact.trailer_ = FT_TRY(trailer_of(file));
  return artifact;
}

Artifact::Artifact(Artifact&& other) noexcept
    : input_{std::move(other.input_)},
      file_{std::exchange(other.file_, {})},
      trailer_{std::move(other.trailer_)},
      by_name_{std::move(other.by_name_)} {}

const Entry* Artifact::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace fttt::fttw
