#pragma once

#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

// A fake with one column of cores, whose DRAM is a file that holds the model "tiny".
class StagedCard {
 protected:
  StagedCard() {
    run_ok({"ft-convert", data_path("checkpoints/llama.gguf"), "-o", artifact});
    run_ok({"ft-load", artifact, "--device", device});
  }

  Scratch scratch;
  std::string artifact = scratch / "tiny.fttw";
  std::string device =
      "fake:harvest=2+3+4+5+6+7+10+11+12+13+14+15+16,dram=128M,state=" + scratch / "card.state";
};

}  // namespace fttt::test
