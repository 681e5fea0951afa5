#include "loader/cli/load/staged_list.hpp"

#include "loader/artifact/entry.hpp"
#include "loader/cli/show_settings.hpp"
#include "runtime/device/store/placement.hpp"

namespace fttt::cli {
namespace {

// As an artifact has them: the inputs first.
std::vector<uint64_t> staged_dims(const TensorShape& shape) {
  if (shape.kind != TensorShape::Kind::weight) {
    if (shape.rows == 1) return {shape.columns};
    return {shape.columns, shape.rows};
  }
  if (shape.experts == 1) return {shape.rows, shape.columns};
  return {shape.rows, shape.columns, shape.experts};
}

Json staged_tensor_json(const StoredTensor& stored) {
  const TensorShape& shape = stored.tensor.shape;
  return {{"name", stored.name},
          {"role", fttw::to_string(fttw::Role{stored.role})},
          {"format", fttw::to_string(shape.format)},
          {"dims", staged_dims(shape)},
          {"bytes", payload_bytes(shape)},
          {"damaged", stored.damaged}};
}

}  // namespace

void print_staged_model(const StoredModel& model, const std::string& device, bool json) {
  if (json) {
    Json tensors = Json::array();
    for (const StoredTensor& stored : model.tensors) tensors.push_back(staged_tensor_json(stored));
    print({{"device", device},
           {"name", model.name},
           {"flags", model.flags},
           {"bytes", model.bytes()},
           {"settings", settings_json(model.settings)},
           {"tensors", tensors}});
    return;
  }
  fmt::print("{} on {}: flags {}, {} tensor{}, {}\n", quote(model.name), printable(device), model.flags,
             model.tensors.size(), model.tensors.size() == 1 ? "" : "s", format_bytes(model.bytes()));
  constexpr std::string_view row = "{:<40} {:<12} {:<7} {:>20} {:>10}{}\n";
  fmt::print(row, "tensor", "role", "format", "K x N", "size", "");
  for (const StoredTensor& stored : model.tensors) {
    const TensorShape& shape = stored.tensor.shape;
    fmt::print(row, printable(stored.name), fttw::to_string(fttw::Role{stored.role}),
               fttw::to_string(shape.format), fttw::dims_to_string(staged_dims(shape)),
               format_bytes(payload_bytes(shape)), stored.damaged ? "  damaged" : "");
  }
  print_settings(model.settings);
}

}  // namespace fttt::cli
