// Mapped memory that costs nothing until it is touched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/fake/random.hpp"

namespace fttt::fake {

struct Unmap {
  size_t bytes = 0;
  void operator()(std::byte* start) const;
};
using Pages = std::unique_ptr<std::byte, Unmap>;

Result<Pages> zeroed_pages(size_t bytes);

// `count` memories of `bytes` each, which share one run of garbage until they are written.
Result<std::vector<Pages>> garbage_pages(size_t count, size_t bytes, Random& random);

}  // namespace fttt::fake
