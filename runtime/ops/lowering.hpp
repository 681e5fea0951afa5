// From a checked path to the kernel's steps. Every offset and count comes from the derived descriptors.
#pragma once

#include <map>
#include <optional>

#include "firmware/abi/step.hpp"
#include "runtime/ops/usage.hpp"

namespace fttt::ops {

enum class Fidelity : uint32_t { standard, lofi, hifi2, hifi3, hifi4 };

// A buffer has one writer, so a tile that is written in several ways has a buffer for each.
enum class Writer : uint8_t { reader, mover, leader, packer };

struct BufferName {
  pto::TileId tile = 0;
  Writer writer = Writer::mover;
  auto operator<=>(const BufferName&) const = default;
};

// A step whose buffers have names, but no numbers yet.
struct Draft {
  abi::Step step;
  std::optional<BufferName> target, source, right;
};

struct LoweredPath {
  std::vector<Draft> drafts;
  std::map<BufferName, uint32_t> slot_bytes;
};

struct LoweringOptions {
  Fidelity fidelity = Fidelity::standard;
  bool multicast = false;
};

// Refuses, as unsupported, what does not fall on Tensix tile boundaries.
pto::Verdict<LoweredPath> lower(const pto::Path& path, std::span<const TensorUse> tensors,
                                LoweringOptions options);

}  // namespace fttt::ops
