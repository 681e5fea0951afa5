#include "loader/npy/header.hpp"

#include <charconv>
#include <cstring>

#include "loader/sniff/sniff.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::npy {
namespace {

constexpr size_t length_offset = 8;  // After the magic and the two version bytes.

// Reads the few Python literals that NumPy writes.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_{text} {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Result<void> expect(std::string_view token) {
    if (!accept(token)) return unexpected(token);
    return {};
  }

  Result<std::string_view> string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(mark);
    if (mark == '\0' || end == rest_.npos) return unexpected("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Result<bool> boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    return unexpected("True or False");
  }

  Result<std::vector<uint64_t>> tuple() {
    FT_TRY(expect("("));
    std::vector<uint64_t> numbers;
    while (!accept(")")) {
      if (numbers.size() == max_rank) return fail(Errc::invalid, "it has more than {} dimensions", max_rank);
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), numbers.emplace_back());
      if (error != std::errc{}) return unexpected("a length");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marked long integers.
      accept(",");
    }
    return numbers;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  Failure unexpected(std::string_view wanted) const {
    return fail(Errc::invalid, "damaged .npy header: expected {} at {}", wanted, quote(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

Result<Description> parse_dictionary(std::string_view text) {
  Literals literals{text};
  Description description;
  bool has_order = false, has_shape = false;
  FT_TRY(literals.expect("{"));
  while (!literals.accept("}")) {
    const std::string_view key = FT_TRY(literals.string());
    FT_TRY(literals.expect(":"));
    if (key == "descr") {
      if (literals.accept("[")) {
        return fail(Errc::invalid, "it holds a structured array, with named fields; save a plain array");
      }
      description.descriptor = FT_TRY(literals.string());
    } else if (key == "fortran_order") {
      description.fortran_order = FT_TRY(literals.boolean());
      has_order = true;
    } else if (key == "shape") {
      description.shape = FT_TRY(literals.tuple());
      has_shape = true;
    } else {
      return fail(Errc::invalid, "damaged .npy header: unknown key {}", quote(key));
    }
    literals.accept(",");
  }
  if (description.descriptor.empty() || !has_order || !has_shape) {
    return fail(Errc::invalid, "damaged .npy header: it lacks descr, fortran_order or shape");
  }
  return description;
}

}  // namespace

Result<Description> parse_header(std::span<const std::byte> file) {
  const std::string_view text{reinterpret_cast<const char*>(file.data()), file.size()};
  if (!text.starts_with(magic)) {
    const FileKind kind = sniff(file);
    if (kind == FileKind::zip) {
      return fail(Errc::invalid, "it is an .npz archive, not a .npy file; save one array with numpy.save");
    }
    return fail(Errc::invalid, "not a .npy file as numpy.save writes it: it is {}", describe(kind));
  }
  const auto cut_short = [&] {
    return fail(Errc::invalid, "truncated: the file ends inside its header, after {} bytes", file.size());
  };
  if (text.size() < length_offset) return cut_short();
  const auto version = std::to_integer<unsigned>(file[magic.size()]);
  if (version < 1 || version > 3) return fail(Errc::invalid, ".npy version {} is not one of 1 to 3", version);

  const size_t start = length_offset + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
  if (text.size() < start) return cut_short();
  uint32_t length = 0;
  std::memcpy(&length, &file[length_offset], start - length_offset);
  if (length > max_header_bytes) {
    return fail(Errc::invalid, "its header has {} bytes; the limit is {}", length, max_header_bytes);
  }
  if (text.size() - start < length) return cut_short();

  Description description = FT_TRY(parse_dictionary(text.substr(start, length)));
  description.data = file.subspan(start + length);
  return description;
}

std::string to_string(std::span<const uint64_t> shape) {
  std::string text;
  for (const uint64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

std::string header_for(std::string_view descriptor, std::span<const uint64_t> shape) {
  constexpr size_t start = length_offset + sizeof(uint16_t);
  constexpr size_t data_alignment = 64;
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", descriptor, to_string(shape));
  text.resize(round_up(start + text.size() + 1, data_alignment) - start, ' ');
  text.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size()),
                                       static_cast<char>(text.size() >> 8)};
  return std::string{magic} + version_and_length + text;
}

}  // namespace fttt::npy
