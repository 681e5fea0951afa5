// The unit of a conversion's work: a rectangle of one tensor that becomes one run of bytes in the artifact.
// Slabs have a bounded size, so memory does not grow with the model or with any tensor.
#pragma once

#include <optional>

#include "loader/convert/gather.hpp"

namespace fttt::convert {

struct Slab {
  size_t entry = 0;
  uint64_t row = 0, rows = 0;  // Of all the experts together.
  uint64_t column = 0, columns = 0;
};

// The slab after `previous`, in the artifact's order; Slab{} comes before the first.
std::optional<Slab> next_slab(const Plan& plan, const Slab& previous);

// One thread's buffers.
class SlabPacker {
 public:
  struct Packed {
    uint64_t offset;                   // In the artifact.
    std::span<const std::byte> bytes;  // Valid until the next call.
    tile::Loss loss;
  };

  SlabPacker(const Checkpoint& checkpoint, const Plan& plan)
      : checkpoint_{checkpoint}, plan_{plan}, gatherer_{checkpoint} {}

  // Fails on a value that is not finite, naming its position in the checkpoint.
  Result<Packed> pack(const Slab& slab);

 private:
  Result<void> read(const Slab& slab);
  Result<Packed> pack_vector(const Slab& slab);
  Result<Packed> pack_tiles(const Slab& slab);
  Result<void> check_finite(const Slab& slab);

  const Checkpoint& checkpoint_;
  const Plan& plan_;
  Gatherer gatherer_;
  std::vector<std::byte> stored_, packed_;
  std::vector<float> gathered_, values_;

  // The slab's rows as read() left them: in stored_, or as fp32 in gathered_.
  const std::byte* rows_ = nullptr;
  const ElementType* type_ = nullptr;
};

}  // namespace fttt::convert
