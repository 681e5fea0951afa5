#include "tests/cli/convert/fixture.hpp"

#include <unistd.h>

#include <cstring>
#include <numeric>

namespace fttt::convert {
namespace {

std::string stored_data(const TestTensor& tensor) {
  if (!tensor.bytes.empty()) return tensor.bytes;
  return {reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float)};
}

void pad_to(std::string& bytes, uint64_t alignment) {
  bytes.append((alignment - bytes.size() % alignment) % alignment, '\0');
}

}  // namespace

std::vector<float> distinct_values(size_t count, int seed) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(i + 1 + 1000 * seed) * (i % 3 == 0 ? -0.5F : 0.5F);
  return values;
}

TestTensor::TestTensor(std::string name, std::vector<uint64_t> dims, int seed)
    : name{std::move(name)}, dims{std::move(dims)} {
  values = distinct_values(
      std::accumulate(this->dims.begin(), this->dims.end(), size_t{1}, std::multiplies{}), seed);
}

GgufBuilder& GgufBuilder::keyed(const std::string& key, const std::string& type_and_value) {
  keys.push_back(string(key) + type_and_value);
  return *this;
}

std::string GgufBuilder::bytes() const {
  std::string head = "GGUF" + raw(version) + raw<uint64_t>(tensors.size()) + raw<uint64_t>(keys.size()), body;
  for (const std::string& key : keys) head += key;
  for (const TestTensor& tensor : tensors) {
    pad_to(body, alignment);
    head += string(tensor.name) + raw<uint32_t>(tensor.dims.size());
    for (const uint64_t extent : tensor.dims) head += raw(extent);
    head += raw(tensor.gguf_type) + raw<uint64_t>(body.size());
    body += stored_data(tensor);
  }
  pad_to(head, alignment);
  return head + body;
}

std::string safetensors_bytes(const std::vector<TestTensor>& tensors) {
  std::string head = R"({"__metadata__":{"format":"pt"})", body;
  for (const TestTensor& tensor : tensors) {
    std::string shape;
    for (const uint64_t extent : tensor.dims)
      shape.insert(0, std::to_string(extent) + (shape.empty() ? "" : ","));
    const size_t start = body.size();
    body += stored_data(tensor);
    head += fmt::format(R"(,"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", tensor.name,
                        tensor.dtype, shape, start, body.size());
  }
  head += "}";
  return raw<uint64_t>(head.size()) + head + body;
}

std::string Workshop::put(const std::string& name, const std::string& bytes) const {
  test::write_text(scratch / name, bytes);
  return scratch / name;
}

std::string Workshop::copy(const std::string& name) const {
  test::run_ok({"cp", "-r", "--no-preserve=mode", sample(name), scratch.path()});
  return scratch / name;
}

Result<std::vector<double>> Workshop::try_convert(const std::string& source, const Options& options,
                                                  unsigned threads) const {
  unlink(output.c_str());
  const Checkpoint checkpoint = FT_TRY(open_checkpoint(source));
  const Plan plan = FT_TRY(make_plan(checkpoint, options));
  return write_artifact(checkpoint, plan, output, threads);
}

fttw::Artifact Workshop::convert(const std::string& source, const Options& options) const {
  test::must(try_convert(source, options));
  return test::must(fttw::Artifact::open(output));
}

std::string Workshop::converted_bytes(const std::string& source, const Options& options) const {
  test::must(try_convert(source, options));
  return test::read_text(output);
}

std::string Workshop::refusal(const std::string& source, const Options& options) const {
  std::string message = test::error_of(try_convert(source, options)).message;
  CHECK(access(output.c_str(), F_OK) != 0);
  return message;
}

Options with(Preset preset, Rope rope) {
  Options options;
  options.preset = preset;
  options.rope = rope;
  return options;
}

std::string sample(const std::string& name) { return test::data_path("checkpoints/" + name); }

std::string before_trailer(const std::string& artifact) {
  fttw::Header header;
  REQUIRE(artifact.size() >= sizeof header);
  std::memcpy(&header, artifact.data(), sizeof header);
  return artifact.substr(0, header.total_bytes);
}

Payloads payloads_of(const fttw::Artifact& artifact) {
  Payloads payloads;
  for (const fttw::Entry& entry : artifact.entries()) {
    payloads[entry.name].assign(reinterpret_cast<const char*>(artifact.payload(entry).data()),
                                entry.byte_count);
  }
  return payloads;
}

const fttw::Entry& entry_of(const fttw::Artifact& artifact, const std::string& name) {
  REQUIRE_MESSAGE(artifact.find(name) != nullptr, name);
  return *artifact.find(name);
}

std::vector<float> values_of(const fttw::Artifact& artifact, const std::string& name) {
  return artifact.values(entry_of(artifact, name));
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  REQUIRE(test::contains(text, old));
  return text.replace(text.find(old), old.size(), with);
}

void check_says(const std::string& message, const std::string& part) {
  CHECK_MESSAGE(test::contains(message, part), fmt::format("'{}' is not in: {}", part, message));
}

}  // namespace fttt::convert
