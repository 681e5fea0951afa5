// A cache and its rows' scalars, as steps describe them.
#pragma once

#include "runtime/graph/nodes.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::library {

inline abi::CacheRecord record_of(const CacheLayout& cache, const graph::Sequences& sequences) {
  return {.slots = static_cast<uint16_t>(sequences.slots),
          .lengths = static_cast<uint16_t>(sequences.lengths),
          .heads = static_cast<uint16_t>(cache.heads),
          .spans = static_cast<uint16_t>(cache.spans),
          .span_pages = static_cast<uint8_t>(cache.span_pages),
          .head_tiles = static_cast<uint8_t>(cache.head_tiles())};
}

}  // namespace fttt::library
