// What every suite needs: its data, its device, scratch files, and Results that must hold.
#pragma once

#include <doctest/doctest.h>

#include <cstddef>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"
#include "tests/support/skip.hpp"

namespace fttt::test {

// A path under tests/data, or under the directory given to `make test-data`.
std::string data_path(const std::string& relative);

// A path under the build directory, such as "bin/ft-info".
std::string build_path(const std::string& relative);

// The device under test: "fake", unless `make test-standin`, `test-ttsim` or `test-card` chose another.
std::string device_spec();

// The seed of property tests: $FTTT_TEST_SEED, else 1.
uint64_t property_seed();

std::vector<std::byte> read_file(const std::string& path);
std::string read_text(const std::string& path);
void write_file(const std::string& path, std::span<const std::byte> bytes);
void write_text(const std::string& path, std::string_view text);

// A directory that is removed with all it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// The value of a Result; an error ends the test with its message.
template <class T>
T must(Result<T> result) {
  if (!result) FAIL(result.error().message);
  return detail::take(std::move(result));
}

// The error of a Result; success ends the test.
template <class T>
Error error_of(const Result<T>& result) {
  REQUIRE_FALSE(result.has_value());
  return result.error();
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

}  // namespace fttt::test
