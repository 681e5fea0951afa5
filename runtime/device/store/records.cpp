#include "runtime/device/store/records.hpp"

#include <bit>
#include <cstring>

#include "runtime/device/store/placement.hpp"

namespace fttt {
namespace {

static_assert(std::endian::native == std::endian::little, "records are copied as they lie in memory");

// Each is followed by its name, padded with zeros to a whole word.
struct ModelFields {
  uint32_t kind, flags, tensor_count, name_bytes;
};
struct TensorFields {
  uint64_t source_hash, content_hash;
  uint32_t address, rows, columns, experts, role;
  uint8_t kind, format, damaged, name_bytes;
};
static_assert(sizeof(ModelFields) == 16 && sizeof(TensorFields) == 40);

// Settings follow their model as the removal of a name that is this character and then their bytes. No model
// has such a name, so release 0.1.0, which refuses any other kind of record, passes over them.
constexpr char settings_mark = '\0';

uint64_t padded_name_bytes(uint64_t bytes) { return round_up(bytes, sizeof(uint32_t)); }

template <class Fields>
void append_fields(const Fields& fields, std::string_view name, std::vector<std::byte>& out) {
  const size_t at = out.size();
  out.resize(at + sizeof fields + padded_name_bytes(name.size()));
  std::memcpy(&out[at], &fields, sizeof fields);
  std::memcpy(out.data() + at + sizeof fields, name.data(), name.size());
}

template <class Fields>
Result<Fields> take_fields(std::span<const std::byte>& log, std::string& name) {
  Fields fields;
  if (log.size() < sizeof fields) return fail(Errc::stale, "a record is cut short");
  std::memcpy(&fields, log.data(), sizeof fields);
  log = log.subspan(sizeof fields);
  const uint64_t padded = padded_name_bytes(fields.name_bytes);
  if (padded > log.size()) return fail(Errc::stale, "a name is cut short");
  name.assign(reinterpret_cast<const char*>(log.data()), fields.name_bytes);
  log = log.subspan(padded);
  return fields;
}

Result<StoredTensor> take_tensor(std::span<const std::byte>& log, uint32_t banks) {
  StoredTensor stored;
  const auto fields = FT_TRY(take_fields<TensorFields>(log, stored.name));
  const TensorShape shape{.kind = TensorShape::Kind{fields.kind},
                          .format = tile::Format{fields.format},
                          .rows = fields.rows,
                          .columns = fields.columns,
                          .experts = fields.experts};
  if (shape.kind > TensorShape::Kind::dense || shape.format > tile::Format::bfp4 ||
      checked_bytes_per_bank(shape, banks).value_or(0) == 0) {
    return fail(Errc::stale, "a tensor has an impossible shape or format");
  }
  stored.tensor = {.shape = shape, .banks = banks, .address = fields.address, .keep = nullptr};
  stored.role = fields.role;
  stored.source_hash = fields.source_hash;
  stored.content_hash = fields.content_hash;
  stored.damaged = fields.damaged != 0;
  return stored;
}

}  // namespace

uint64_t StoredModel::bytes() const {
  uint64_t sum = 0;
  for (const StoredTensor& stored : tensors) sum += payload_bytes(stored.tensor.shape);
  return sum;
}

bool StoredModel::damaged() const { return std::ranges::any_of(tensors, &StoredTensor::damaged); }

uint64_t store_record_bytes(const StoredModel& model) {
  uint64_t sum = sizeof(ModelFields) + padded_name_bytes(model.name.size());
  for (const StoredTensor& stored : model.tensors) {
    sum += sizeof(TensorFields) + padded_name_bytes(stored.name.size());
  }
  if (!model.settings.empty()) sum += sizeof(ModelFields) + padded_name_bytes(1 + model.settings.size());
  return sum;
}

void encode_store_record(StoreRecord::Kind kind, const StoredModel& model, std::vector<std::byte>& out) {
  const ModelFields head{.kind = static_cast<uint32_t>(kind),
                         .flags = model.flags,
                         .tensor_count = static_cast<uint32_t>(model.tensors.size()),
                         .name_bytes = static_cast<uint32_t>(model.name.size())};
  append_fields(head, model.name, out);
  for (const StoredTensor& stored : model.tensors) {
    const TensorShape& shape = stored.tensor.shape;
    const TensorFields fields{.source_hash = stored.source_hash,
                              .content_hash = stored.content_hash,
                              .address = stored.tensor.address,
                              .rows = shape.rows,
                              .columns = shape.columns,
                              .experts = shape.experts,
                              .role = stored.role,
                              .kind = static_cast<uint8_t>(shape.kind),
                              .format = static_cast<uint8_t>(shape.format),
                              .damaged = stored.damaged,
                              .name_bytes = static_cast<uint8_t>(stored.name.size())};
    append_fields(fields, stored.name, out);
  }
  if (model.settings.empty()) return;
  encode_store_record(StoreRecord::Kind::removal,
                      {.name = settings_mark + model.settings, .flags = 0, .tensors = {}}, out);
}

Result<std::vector<StoreRecord>> decode_store_records(std::span<const std::byte> log, uint32_t banks) {
  std::vector<StoreRecord> records;
  while (!log.empty()) {
    StoreRecord& record = records.emplace_back();
    const auto head = FT_TRY(take_fields<ModelFields>(log, record.model.name));
    record.kind = StoreRecord::Kind{head.kind};
    if (record.kind != StoreRecord::Kind::model && record.kind != StoreRecord::Kind::removal) {
      return fail(Errc::stale, "a record is of unknown kind {}", head.kind);
    }
    record.model.flags = head.flags;
    for (uint32_t index = 0; index < head.tensor_count; ++index) {
      record.model.tensors.push_back(FT_TRY(take_tensor(log, banks)));
    }
    if (record.kind != StoreRecord::Kind::removal || !record.model.name.starts_with(settings_mark)) continue;
    std::string settings = record.model.name.substr(1);
    records.pop_back();
    if (records.empty() || records.back().kind != StoreRecord::Kind::model)
      return fail(Errc::stale, "settings follow no model");
    records.back().model.settings = std::move(settings);
  }
  return records;
}

}  // namespace fttt
