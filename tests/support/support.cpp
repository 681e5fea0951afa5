#include "tests/support/support.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace fttt::test {
namespace {
std::string variable_or(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}
}  // namespace

std::string data_path(const std::string& relative) {
  return variable_or("FTTT_TEST_DATA", "tests/data") + "/" + relative;
}

std::string build_path(const std::string& relative) {
  return variable_or("FTTT_TEST_BUILD", "build") + "/" + relative;
}

uint64_t property_seed() { return std::stoull(variable_or("FTTT_TEST_SEED", "1")); }

std::string read_text(const std::string& path) {
  const std::ifstream file{path, std::ios::binary};
  if (!file) FAIL("cannot read ", path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::vector<std::byte> read_file(const std::string& path) {
  const std::string text = read_text(path);
  const auto bytes = std::as_bytes(std::span{text});
  return {bytes.begin(), bytes.end()};
}

void write_text(const std::string& path, std::string_view text) {
  if (!(std::ofstream{path, std::ios::binary} << text)) FAIL("cannot write ", path);
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  write_text(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Scratch::Scratch() : path_{std::filesystem::temp_directory_path() / "fttt-test-XXXXXX"} {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace fttt::test
