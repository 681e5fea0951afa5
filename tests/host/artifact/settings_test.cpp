// The trailer of settings, against bytes that are put together here as docs/formats.md says.
#include <xxhash.h>

#include "loader/artifact/artifact.hpp"
#include "loader/artifact/writer.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

template <class T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string record_of(const std::string& key, const std::vector<double>& numbers,
                      const std::string& text = "") {
  std::string bytes = little_endian<uint32_t>(key.size()) + little_endian<uint32_t>(numbers.size()) +
                      little_endian<uint32_t>(text.size()) + key;
  for (const double number : numbers) bytes += little_endian(number);
  return bytes + text;
}

std::string sealed(const std::string& records, uint32_t version = 1) {
  return "FTTWSETS" + little_endian(version) + little_endian<uint32_t>(records.size()) +
         little_endian<uint64_t>(XXH3_64bits_withSeed(records.data(), records.size(), version)) + records;
}

struct WithTrailer {
  Result<fttw::Artifact> open(const std::string& trailer) const {
    const std::vector<std::byte> plain =
        must(fttw::serialise(std::array{fttw::Matrix{"a_norm", {2}, {1, 2}}}));
    write_text(path, std::string{reinterpret_cast<const char*>(plain.data()), plain.size()} + trailer);
    return fttw::Artifact::open(path);
  }

  void check_refused(const std::string& trailer, std::string_view cause) const {
    const Error error = error_of(open(trailer));
    CHECK(error.code == Errc::invalid);
    CHECK_MESSAGE(contains(error.message, cause), error.message);
  }

  Scratch scratch;
  std::string path = scratch / "a.fttw";
  std::string sound = sealed(record_of("a.b", {30, -0.5}) + record_of("c", {}, "silu") + record_of("d", {}));
};

}  // namespace

TEST_CASE_FIXTURE(WithTrailer, "a version 1 trailer is written and read") {
  fttw::Settings settings;
  settings.set({"c", {1}});
  settings.set({"d"});
  settings.set({"a.b", {30, -0.5}});
  settings.set({"c", {}, "silu"});
  CHECK(must(fttw::encode_trailer(settings)) == sound);
  CHECK((must(fttw::decode_trailer(must(open(sound)).trailer())) == settings));
}

TEST_CASE_FIXTURE(WithTrailer, "other tools' trailers are ignored, alone or after the settings") {
  const std::string foreign = std::string(60, 'x') + "FTTP";
  CHECK(must(open("")).trailer().empty());
  CHECK(must(open(foreign)).trailer().empty());
  CHECK(must(open(sound + foreign)).trailer() == sound);
}

TEST_CASE_FIXTURE(WithTrailer, "a trailer that is cut anywhere, or has any byte damaged, is refused") {
  for (size_t bytes = 1; bytes < sound.size(); ++bytes) check_refused(sound.substr(0, bytes), "truncated");
  for (size_t at = std::string_view{"FTTWSETS"}.size(); at < sound.size(); ++at) {
    std::string damaged = sound;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    check_refused(damaged, "settings");
  }
}

TEST_CASE_FIXTURE(WithTrailer, "records that make no sense are refused, though their checksum is right") {
  const std::string most = little_endian(UINT32_MAX);
  check_refused(sealed("abc"), "cut short");
  check_refused(sealed(most + most + most), "claims 42949672950 bytes, and 0 remain");
  check_refused(sealed(record_of("", {1})), "a key is empty");
  check_refused(sealed(record_of({"a\0b", 3}, {1})), "holds a NUL");
  check_refused(sealed(record_of("a", {}, {"\0", 1})), "holds a NUL");
  check_refused(sealed(record_of("a", {1}, "x")), "both numbers and text");
  check_refused(sealed(record_of("a", {1}) + record_of("a", {2})), "'a' is repeated");
  check_refused(sealed(record_of("b", {1}) + record_of("a", {2})), "out of order");
  check_refused(sealed("", 0), "version is 0");
}

TEST_CASE_FIXTURE(WithTrailer, "the writer and the reader both stop at 256 KiB") {
  const std::string longest(262'144 - 24 - 12 - 1, 'x');
  fttw::Settings settings;
  settings.set({"a", {}, longest});
  CHECK(must(open(must(fttw::encode_trailer(settings)))).trailer().size() == 262'144);
  settings.set({"a", {}, longest + "x"});
  CHECK(contains(error_of(fttw::encode_trailer(settings)).message, "limit of 262144"));
  check_refused(sealed(record_of("a", {}, longest + "x")), "the limit is 262144");
}

TEST_CASE_FIXTURE(WithTrailer, "a later version's trailer leaves the tensors usable") {
  const fttw::Artifact artifact = must(open(sealed("in some other form", 2)));
  CHECK(artifact.find("a_norm") != nullptr);
  const Error error = error_of(fttw::decode_trailer(artifact.trailer()));
  CHECK(error.code == Errc::unsupported);
  CHECK(contains(error.message, "version 2"));
}

TEST_CASE("changed records are refused, or else mean exactly their bytes") {
  int refused = 0, accepted = 0;
  check_property(300, [&] {
    std::string records = record_of("a.b", {30, -0.5}) + record_of("c", {}, "silu") + record_of("d", {1});
    records[pick<size_t>(0, records.size() - 1)] = static_cast<char>(pick(0, 255));
    const Result<fttw::Settings> settings = fttw::decode_trailer(sealed(records));
    ++(settings ? accepted : refused);
    if (settings) RC_ASSERT(must(fttw::encode_trailer(*settings)) == sealed(records));
  });
  CHECK(refused > 50);
  CHECK(accepted > 50);
}

}  // namespace fttt::test
