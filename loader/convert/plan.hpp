// Every decision of a conversion, made and checked before a byte is written.
#pragma once

#include "loader/convert/rotary.hpp"

namespace fttt::convert {

enum class Preset { fp32, bf16, production, bfp8, bfp4, moe_bfp6 };

// A shell pattern, which must match the whole of a tensor's name in the artifact or in the checkpoint.
template <class Value>
struct Override {
  std::string pattern;
  Value value;
};

struct Options {
  Preset preset = Preset::production;
  Rope rope = Rope::source;
  // The last match wins, and a pattern that matches nothing is an error.
  std::vector<Override<tile::Format>> formats;
  std::vector<Override<fttw::Role>> roles;
  std::vector<Override<bool>> skips;
  std::vector<Override<bool>> transposes;  // Of matrices that are stored [inputs, outputs].
  bool prediction_block = false;           // Convert the multi-token-prediction block, and not the model.
};

// Where an entry's values come from.
struct Origin {
  const SourceTensor* tensor;
  uint64_t first_column = 0;
  Reordering reordering;
  bool transposed = false;  // The two fastest axes change places. Never together with a reordering.
};

// It points into the checkpoint.
struct Plan {
  fttw::Header header;
  std::vector<fttw::Entry> entries;
  std::vector<Origin> origins;  // One for each entry.
  std::string trailer;          // Empty if there are no settings.

  uint64_t file_bytes() const { return header.total_bytes + trailer.size(); }
};

Result<Plan> make_plan(const Checkpoint& checkpoint, const Options& options);

}  // namespace fttt::convert
