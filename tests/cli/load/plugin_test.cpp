// What ft-load makes of the weights that the llama.cpp plug-in stages.
#include <fttt/model.hpp>

#include "runtime/base/text.hpp"
#include "tests/support/process.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {

TEST_CASE("the plug-in's weights are one line for each model, which can be unloaded") {
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "card.dram", hash(31, 'a');
  {
    const ft_tt::Device device = ok(ft_tt::Device::open(spec.c_str()));
    for (const std::string& name :
         {"ggml/0000aaaa/1-1" + hash, "ggml/0000aaaa/12-2" + hash, "ggml/0000bbbb/3-3" + hash,
          "ggml/4" + hash, "ggml/5" + hash, "ggml/6" + hash, std::string{"ggml/0000aaaa/mine"}})
      ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BF16, 32, 32, 1, 0, name.c_str()},
                            std::vector<float>(1024)));
  }
  const auto load = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"ft-load", "--device", spec});
    return run_ok(words);
  };
  const std::string status = load({"--status"});
  CHECK(contains(status, ": 4 models staged"));
  CHECK(contains(status,
                 fmt::format("{:<32} {:>12} {:>10}", "ggml/0000aaaa", "2 tensors", format_bytes(4096))));
  CHECK(contains(status, fmt::format("{:<32} {:>12}", "ggml/ungrouped", "3 tensors")));
  CHECK(json_size(load({"--status", "--json"}), "/models") == 7);

  CHECK(json_size(load({"--unload", "ggml/4" + hash, "--json"}), "/unloaded") == 1);
  CHECK(json_size(load({"--unload", "ggml/ungrouped", "--json"}), "/unloaded") == 2);
  CHECK(contains(load({"--unload", "ggml/0000aaaa"}), "'ggml/0000aaaa' unloaded"));
  CHECK(json_size(load({"--unload-matching", "ggml/*", "--json"}), "/unloaded") == 2);
}

}  // namespace fttt::test
