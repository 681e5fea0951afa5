// The files of fttw/manifest.json, whose expectations come from an independent reader and converter.
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "loader/artifact/artifact.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::fttw {
namespace {

const nlohmann::json& manifest_files() {
  static const auto manifest = nlohmann::json::parse(test::read_text(test::data_path("fttw/manifest.json")));
  return manifest.at("files");
}

// Collects bytes with their expected SHA-256, and checks them all in one run of sha256sum.
class Digests {
 public:
  void expect(std::span<const std::byte> bytes, const std::string& digest, const std::string& label) {
    command_.push_back(scratch_ / std::to_string(expected_.size()));
    test::write_file(command_.back(), bytes);
    expected_.emplace_back(digest, label);
  }

  void check() const {
    REQUIRE_FALSE(expected_.empty());
    std::istringstream lines{test::run_ok(command_)};
    for (const auto& expected : expected_) {
      std::string line;
      std::getline(lines, line);
      CHECK_MESSAGE(line.substr(0, 64) == expected.first, expected.second);
    }
  }

 private:
  test::Scratch scratch_;
  std::vector<std::string> command_{"sha256sum"};
  std::vector<std::pair<std::string, std::string>> expected_;
};

void check_fields(const Entry& entry, const nlohmann::json& expected) {
  const nlohmann::json actual = {{"name", name_of(entry)},
                                 {"format", entry.format},
                                 {"role", entry.role},
                                 {"layout", entry.layout},
                                 {"dims", std::vector(entry.dims, entry.dims + entry.n_dims)},
                                 {"grid", {entry.tile_rows, entry.tile_cols}},
                                 {"offset", entry.data_offset},
                                 {"byte_count", entry.byte_count}};
  for (const auto& field : actual.items()) CHECK(field.value().dump() == expected.at(field.key()).dump());
}

TEST_CASE("valid files open, with the recorded entries, payloads and values") {
  Digests digests;
  for (const auto& file : manifest_files().items()) {
    if (file.value().value("result", "") != "ok") continue;
    INFO(file.key());
    const Artifact artifact = test::must(Artifact::open(test::data_path("fttw/" + file.key())));
    const nlohmann::json& tensors = file.value().at("tensors");
    CHECK(artifact.header().version == file.value().at("version").get<uint32_t>());
    CHECK(artifact.header().flags == file.value().at("flags").get<uint32_t>());
    CHECK(artifact.header().total_bytes == file.value().at("total_bytes").get<uint64_t>());
    REQUIRE(artifact.entries().size() == tensors.size());

    for (size_t i = 0; i < tensors.size(); ++i) {
      const Entry& entry = artifact.entries()[i];
      check_fields(entry, tensors[i]);
      CHECK(artifact.find(name_of(entry)) == &entry);
      const std::vector<float> values = artifact.values(entry);
      const std::string label = file.key() + ": " + entry.name;
      digests.expect(artifact.payload(entry), tensors[i].at("payload_sha256"), label);
      digests.expect(std::as_bytes(std::span{values}), tensors[i].at("values_sha256"), label);
    }
  }
  digests.check();
}

TEST_CASE("each damaged file is refused with its cause") {
  const std::map<std::string, std::string> phrases = {{"truncated", "truncated"},
                                                      {"unfinished", "unfinished"},
                                                      {"bad_name", "bad name"},
                                                      {"bad_version", "unsupported FTTW version"},
                                                      {"unknown_flag", "unknown flag"},
                                                      {"bad_header", "bad header"},
                                                      {"payload_out_of_range", "payload out of range"},
                                                      {"payload_misaligned", "payload misaligned"},
                                                      {"payload_overlap", "overlap"},
                                                      {"bad_byte_count", "bad byte count"},
                                                      {"bad_grid", "bad tile grid"},
                                                      {"bad_format", "unknown format"},
                                                      {"bad_layout", "unknown layout"},
                                                      {"bad_shape", "bad shape"},
                                                      {"duplicate_name", "duplicate name"},
                                                      {"is_lfs_pointer", "Git LFS pointer"},
                                                      {"is_gguf", "GGUF checkpoint"},
                                                      {"bad_magic", "not an FTTW file"}};
  int refused = 0;
  for (const auto& file : manifest_files().items()) {
    const std::string result = file.value().value("result", "ok");
    if (result == "ok") continue;
    const std::string path = test::data_path("fttw/" + file.key());
    const Error error = test::error_of(Artifact::open(path));
    INFO(error.message);
    CHECK(error.code == Errc::invalid);
    // The file's own name often holds the phrase, so only what follows it counts.
    REQUIRE(error.message.starts_with(path));
    CHECK(test::contains(error.message.substr(path.size()), phrases.at(result)));
    ++refused;
  }
  CHECK(refused > 0);
}

}  // namespace
}  // namespace fttt::fttw
