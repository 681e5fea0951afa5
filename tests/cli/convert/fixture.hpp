// Making checkpoints by hand, and converting them in this process or with the command.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "loader/artifact/artifact.hpp"
#include "loader/convert/convert.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::convert {

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Different for each seed, and never zero or repeated.
std::vector<float> distinct_values(size_t count, int seed = 0);

struct TestTensor {
  TestTensor(std::string name, std::vector<uint64_t> dims, int seed = 0);

  std::string name;
  std::vector<uint64_t> dims;  // The fastest axis first.
  std::vector<float> values;   // Stored as F32, whatever the type claims.
  uint32_t gguf_type = 0;
  std::string dtype = "F32";
  std::string bytes;  // If not empty, stored in place of the values.
};

struct GgufBuilder {
  static std::string string(const std::string& text) { return raw<uint64_t>(text.size()) + text; }

  GgufBuilder& number(const std::string& key, uint32_t value) { return keyed(key, raw(4U) + raw(value)); }
  GgufBuilder& text(const std::string& key, const std::string& value) {
    return keyed(key, raw(8U) + string(value));
  }
  GgufBuilder& keyed(const std::string& key, const std::string& type_and_value);
  std::string bytes() const;

  std::vector<TestTensor> tensors;
  uint32_t version = 3;
  uint64_t alignment = 32;  // Of the bytes; the key is the test's business.
  std::vector<std::string> keys = {};
};

std::string safetensors_bytes(const std::vector<TestTensor>& tensors);

using Payloads = std::map<std::string, std::string>;

// A scratch folder with one output in it.
struct Workshop {
  // Writes the file and gives its path.
  std::string put(const std::string& name, const std::string& bytes) const;
  // Copies a file or folder of tests/data/checkpoints, and gives the copy's path.
  std::string copy(const std::string& name) const;

  Result<std::vector<double>> try_convert(const std::string& source, const Options& options = {},
                                          unsigned threads = 1) const;
  fttw::Artifact convert(const std::string& source, const Options& options = {}) const;
  std::string converted_bytes(const std::string& source, const Options& options = {}) const;
  // The message of a conversion that must fail and write nothing.
  std::string refusal(const std::string& source, const Options& options = {}) const;

  test::Scratch scratch;
  std::string output = scratch / "out.fttw";
};

Options with(Preset preset, Rope rope = Rope::source);
std::string sample(const std::string& name);  // In tests/data/checkpoints.
// The bytes of an artifact up to the end of its directory.
std::string before_trailer(const std::string& artifact);
Payloads payloads_of(const fttw::Artifact& artifact);
const fttw::Entry& entry_of(const fttw::Artifact& artifact, const std::string& name);
std::vector<float> values_of(const fttw::Artifact& artifact, const std::string& name);
std::string replaced(std::string text, const std::string& old, const std::string& with);
void check_says(const std::string& message, const std::string& part);

}  // namespace fttt::convert
