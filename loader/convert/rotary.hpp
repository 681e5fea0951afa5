// The order of the query and key rows within each head. Rotary embedding turns rows in pairs: a pair is two
// neighbours when interleaved, and half the rotary rows apart when split-half.
#pragma once

#include "loader/artifact/entry.hpp"
#include "loader/convert/checkpoint.hpp"
#include "loader/convert/gguf_roles.hpp"

namespace fttt::convert {

enum class Rope {
  source,      // As the checkpoint has them.
  split_half,  // As transformers has them.
  gguf,        // As the model's GGUF has them.
};

// A reordering of a matrix's rows, or of a vector's values. The default moves nothing.
struct Reordering {
  uint64_t head_rows = 1, rotary_rows = 0;
  bool to_split_half = false;

  bool moves() const { return rotary_rows != 0; }
  uint64_t source_of(uint64_t row) const;
};

// A vector is reordered in one piece.
inline constexpr uint64_t max_reordered_vector = 1 << 18;

// It points into the checkpoint.
class RotaryOrder {
 public:
  static Result<RotaryOrder> choose(const Checkpoint& checkpoint, Rope rope);

  uint32_t header_flags() const { return split_half_ ? fttw::flag_split_half : 0; }

  // Biases and head norms move with the rows that they belong to. It fails for any tensor that would
  // make the header's flags untrue.
  Result<Reordering> for_tensor(const fttw::Entry& entry) const;

 private:
  Heads heads_of(const GgufName& name) const;

  const Checkpoint* checkpoint_ = nullptr;
  bool split_half_ = false;
  bool moves_ = false;
};

}  // namespace fttt::convert
