// What scripts/check_decoder.py needs from C++.
//
//   decoder-tool references DIRECTORY            each tiny model's folder, with tokens.npy and reference.npy
//   decoder-tool logits ARTIFACT IDS.npy OUT.npy   the fake card's logits for every token of one sequence
#include <filesystem>
#include <fttt/decoder.hpp>
#include <span>

#include "loader/npy/npy.hpp"
#include "runtime/base/file.hpp"
#include "runtime/decoder/status.hpp"
#include "tests/support/decoder/reference.hpp"

namespace fttt::test {
namespace {

using decoder::own;

Result<void> write_references(const std::string& directory) {
  for (const TinyShape& shape : tiny_shapes()) {
    const TinyModel model{shape};
    const std::string folder = directory + "/" + shape.name;
    std::filesystem::create_directories(folder);
    FT_TRY(model.save_folder(folder));
    const std::vector<uint32_t> tokens = random_tokens(shape.tokens, shape.vocabulary);
    const std::vector<double> logits = reference_logits(model, tokens);
    const std::array<uint64_t, 2> extents{shape.tokens, shape.vocabulary};
    FT_TRY(npy::write_int64(folder + "/tokens.npy", std::span{extents}.first(1),
                            std::vector<int64_t>(tokens.begin(), tokens.end())));
    FT_TRY(npy::write_floats(folder + "/reference.npy", extents,
                             std::vector<float>(logits.begin(), logits.end())));
  }
  return {};
}

Result<void> write_logits(const std::string& artifact, const std::string& ids_path, const std::string& out) {
  const npy::Array<int64_t> ids = FT_TRY(npy::read_int64(ids_path));
  const std::vector<uint32_t> tokens(ids.values.begin(), ids.values.end());
  const ft_tt::Device device = FT_TRY(own(ft_tt::Device::open("fake")));
  const ft_tt::Model model = FT_TRY(own(ft_tt::Model::load(device, artifact)));
  const ft_tt::Decoder decoder =
      FT_TRY(own(ft_tt::Decoder::open(model, {static_cast<uint32_t>(tokens.size())})));
  const std::array<uint64_t, 2> extents{tokens.size(), FT_TRY(own(decoder.info())).vocabulary};
  std::vector<float> logits(extents[0] * extents[1]);
  const std::vector<uint8_t> all(tokens.size(), 1);
  FT_TRY(own(decoder.feed({.tokens = tokens, .wanted = all, .logits = logits})));
  return npy::write_floats(out, extents, logits);
}

Result<void> run_tool(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "references") return write_references(words[1]);
  if (words.size() == 4 && words[0] == "logits") return write_logits(words[1], words[2], words[3]);
  return fail(Errc::invalid, "usage: references DIRECTORY, or logits ARTIFACT IDS.npy OUT.npy");
}

}  // namespace
}  // namespace fttt::test

int main(int argc, char** argv) {
  const fttt::Result<void> done = fttt::test::run_tool({argv + 1, argv + argc});
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 1;
}
