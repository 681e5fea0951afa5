// The readers as fuzz targets, for libFuzzer (`make fuzz`) and for this suite. Each tells whether the input
// was accepted, and aborts if something that was accepted then breaks a promise.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace fttt::fuzz {

// `scratch` is a directory that the target may write in.
using Target = bool(std::span<const std::byte> input, const std::string& scratch);

Target try_fttw, try_gguf, try_npy;

// An input that starts with '{' is a config.json up to its first NUL. A shard index may follow in the same
// way, and only then comes the safetensors file.
Target try_safetensors;

}  // namespace fttt::fuzz
