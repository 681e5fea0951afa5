// What the directory in card DRAM says about a model, and the bytes that say it (docs/staging.md).
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/tensor/tensor.hpp"

namespace fttt {

inline constexpr size_t max_stored_name_bytes = 255;

struct StoredTensor {
  std::string name;
  Tensor tensor;
  uint32_t role = 0;          // As in an FTTW entry.
  uint64_t source_hash = 0;   // Of what it was made from: with the shape, this decides whether to upload.
  uint64_t content_hash = 0;  // XXH3-64 of its bytes in DRAM, in tile order.
  bool damaged = false;       // A verification failed, so these bytes must not be used or shared.
};

struct StoredModel {
  std::string name;
  uint32_t flags = 0;  // As in an FTTW header.
  std::vector<StoredTensor> tensors;
  std::string settings = {};  // The bytes of its artifact's trailer, which only the loader reads.

  // Of its tiles, whether or not another model shares them.
  uint64_t bytes() const;
  bool damaged() const;
};

// One entry of the log, with the settings that follow it. A removal uses only the model's name.
struct StoreRecord {
  enum class Kind : uint32_t { model = 1, removal = 2 };

  Kind kind = Kind::model;
  StoredModel model;
};

uint64_t store_record_bytes(const StoredModel& model);
void encode_store_record(StoreRecord::Kind kind, const StoredModel& model, std::vector<std::byte>& out);

// The tensors come back with no `keep`.
Result<std::vector<StoreRecord>> decode_store_records(std::span<const std::byte> log, uint32_t banks);

}  // namespace fttt
