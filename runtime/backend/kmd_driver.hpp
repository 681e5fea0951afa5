// An open descriptor of tt-kmd, and the host memory that it lends.
#pragma once

#include "runtime/backend/kmd_requests.hpp"
#include "runtime/backend/system.hpp"

namespace fttt::kmd {

// Does not own the descriptor. Thread-safe.
struct Driver {
  System& system;
  int fd;

  // Gives the request back with the answer filled in.
  template <class Request>
  SystemResult<Request> ask(Request request) const {
    FT_TRY(system.ioctl(fd, request_base | Request::number, &request));
    return request;
  }
};

// The card may use it until the descriptor is closed, so it is destroyed after that.
struct LentMemory {
  SystemMapping mapping;
  uint64_t noc_address;
  bool keeps_descriptor;  // True for a mapping of the driver's own buffer, which keeps the descriptor open.
};

// `index` differs for each request on a descriptor. Errc::unavailable, with cause and remedy, if there is
// none.
Result<LentMemory> lend_memory(const Driver& driver, size_t bytes, uint8_t index, bool has_iommu);

// Gives the NoC address of whole pages, which must stay mapped until the descriptor is closed.
Result<uint64_t> pin(const Driver& driver, std::span<std::byte> pages);

}  // namespace fttt::kmd
