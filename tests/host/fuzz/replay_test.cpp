#include <glob.h>

#include "tests/host/fuzz/targets.hpp"
#include "tests/support/support.hpp"

namespace fttt::fuzz {
namespace {

void replay(const std::string& reader, Target* target) {
  glob_t found{};
  REQUIRE(glob(test::data_path("fuzz/" + reader + "/*").c_str(), 0, nullptr, &found) == 0);
  const std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);

  const test::Scratch scratch;
  size_t accepted = 0;
  for (const std::string& path : paths) {
    INFO(path);
    if (target(test::read_file(path), scratch.path())) ++accepted;
  }
  // A corpus that is all refused, or all accepted, has stopped testing half of the reader.
  CHECK(accepted > 0);
  CHECK(accepted < paths.size());
}

TEST_CASE("the FTTW corpus") { replay("fttw", try_fttw); }
TEST_CASE("the GGUF corpus") { replay("gguf", try_gguf); }
TEST_CASE("the safetensors corpus") { replay("safetensors", try_safetensors); }
TEST_CASE("the .npy corpus") { replay("npy", try_npy); }

}  // namespace
}  // namespace fttt::fuzz
