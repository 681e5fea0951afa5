// libFuzzer's entry point. `make fuzz` builds it once for each reader.
#include <cstdint>
#include <cstdlib>

#include "tests/host/fuzz/targets.hpp"

#ifndef FTTT_FUZZ_TARGET
#define FTTT_FUZZ_TARGET try_fttw
#endif

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const scratch = std::getenv("FTTT_FUZZ_SCRATCH");
  fttt::fuzz::FTTT_FUZZ_TARGET(std::as_bytes(std::span{data, size}), scratch != nullptr ? scratch : ".");
  return 0;
}
