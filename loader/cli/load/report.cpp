#include "loader/cli/load/report.hpp"

#include <numeric>

#include <set>

#include "loader/cli/load/plugin_models.hpp"
#include "loader/cli/show_settings.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/device/store/placement.hpp"
#include "runtime/noc/card.hpp"

namespace fttt::cli {
namespace {

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shape_text(const fttw::Entry& entry) {
  std::string text = std::to_string(entry.dims[0]);
  for (uint32_t axis = 1; axis < entry.n_dims; ++axis) text += fmt::format(" x {}", entry.dims[axis]);
  return text;
}

Json entry_json(const fttw::Entry& entry) {
  return {{"name", fttw::name_of(entry)},
          {"role", fttw::to_string(fttw::role_of(entry))},
          {"format", fttw::to_string(fttw::format_of(entry))},
          {"layout", entry.layout},
          {"dims", std::vector<uint64_t>(entry.dims, entry.dims + entry.n_dims)},
          {"bytes", entry.byte_count}};
}

// The banks of each card in turn.
std::vector<uint64_t> bytes_by_bank(const stage::Staged& staged, const stage::Stores& stores) {
  std::vector<uint64_t> bytes;
  for (uint32_t card = 0; card < stores.size(); ++card) {
    for (uint32_t bank = 0; bank < stores.banks()[card]; ++bank) {
      uint64_t& sum = bytes.emplace_back();
      for (const StoredTensor& stored : staged.parts[card]->tensors)
        sum += bytes_in_bank(stored.tensor, bank);
    }
  }
  return bytes;
}

uint32_t bank_count(const stage::Stores& stores) {
  return std::reduce(stores.banks().begin(), stores.banks().end());
}

void print_free_space(const stage::Stores& stores, uint64_t owner_bytes = 0) {
  fmt::print("{} of {} free in {}\n", format_bytes(stores.sum(&Store::free_bytes) - owner_bytes),
             format_bytes(stores.sum(&Store::total_bytes)), count_of(bank_count(stores), "bank"));
}

Json with_free_space(Json json, const stage::Stores& stores, uint64_t owner_bytes = 0) {
  json.update({{"banks", bank_count(stores)},
               {"total_bytes", stores.sum(&Store::total_bytes)},
               {"free_bytes", stores.sum(&Store::free_bytes) - owner_bytes}});
  return json;
}

// What the owner holds that the directory does not show: tensors, scratch space, and a load in progress.
Result<uint64_t> bytes_taken_by_owner(const Store& store) {
  const uint64_t free = store.free_bytes();
  return free - std::min(free, FT_TRY(store.published_free_bytes()).value_or(free));
}

struct StatusLine {
  uint64_t tensors = 0, bytes = 0;
  bool damaged = false;
};

std::map<std::string, StatusLine> status_lines(const std::vector<Store::ModelPointer>& models) {
  std::map<std::string, StatusLine> lines;
  for (const Store::ModelPointer& model : models) {
    StatusLine& line = lines[shown_name(model->name)];
    line.tensors += model->tensors.size();
    line.bytes += model->bytes();
    line.damaged = line.damaged || model->damaged();
  }
  return lines;
}

}  // namespace

void print_artifact(const fttw::Artifact& artifact, bool json) {
  const fttw::Header& header = artifact.header();
  const uint64_t bytes = header.total_bytes + artifact.trailer().size();
  if (json) {
    Json tensors = Json::array();
    for (const fttw::Entry& entry : artifact.entries()) tensors.push_back(entry_json(entry));
    print({{"path", artifact.path()},
           {"fttw_version", header.version},
           {"flags", header.flags},
           {"bytes", bytes},
           {"settings", settings_json(artifact.trailer())},
           {"tensors", tensors}});
    return;
  }
  fmt::print("{}: FTTW version {}, flags {}, {}, {}\n", printable(artifact.path()), header.version,
             header.flags, count_of(header.tensor_count, "tensor"), format_bytes(bytes));
  const auto print_row = [](const auto&... cells) {
    fmt::print("{:<40} {:<12} {:<7} {:<7} {:>20} {:>10}\n", cells...);
  };
  print_row("tensor", "role", "format", "layout", "K x N", "size");
  for (const fttw::Entry& entry : artifact.entries()) {
    print_row(printable(fttw::name_of(entry)), fttw::to_string(fttw::role_of(entry)),
              fttw::to_string(fttw::format_of(entry)),
              fttw::layout_of(entry) == tile::Layout::source ? "source" : "n-major", shape_text(entry),
              format_bytes(entry.byte_count));
  }
  print_settings(artifact.trailer());
}

void print_staging(const stage::Stores& stores, const std::string& device, const StagingSummary& summary,
                   bool json) {
  const stage::Loaded& loaded = summary.loaded;
  const StoredModel& model = *loaded.model;
  const std::vector<uint64_t> bank_bytes = bytes_by_bank(loaded, stores);
  if (json) {
    print(with_free_space({{"device", device},
                           {"name", model.name},
                           {"tensor_count", model.tensors.size()},
                           {"bytes", model.bytes()},
                           {"uploaded_tensors", loaded.uploaded_tensors},
                           {"uploaded_bytes", loaded.uploaded_bytes},
                           {"seconds", summary.seconds},
                           {"io_uring", loaded.used_io_uring},
                           {"verified", summary.verified ? Json::array({model.name}) : Json::array()},
                           {"bank_bytes", bank_bytes},
                           {"settings", settings_json(model.settings)}},
                          stores));
    return;
  }
  fmt::print("Staged {} on {}: {}, {}{}\n", quote(model.name), printable(device),
             count_of(model.tensors.size(), "tensor"), format_bytes(model.bytes()),
             summary.verified ? ", every byte verified" : "");
  if (loaded.uploaded_tensors == 0) {
    fmt::print("Uploaded nothing: the card already had every tensor\n");
  } else {
    fmt::print("Uploaded {}, {}, in {} ({}/s)\n", count_of(loaded.uploaded_tensors, "tensor"),
               format_bytes(loaded.uploaded_bytes), format_seconds(summary.seconds),
               format_bytes(static_cast<uint64_t>(loaded.uploaded_bytes / summary.seconds)));
  }
  for (uint32_t bank = 0; bank < bank_bytes.size(); ++bank) {
    fmt::print("  bank {} {:>10}\n", bank, format_bytes(bank_bytes[bank]));
  }
  print_free_space(stores);
}

Result<void> print_status(Observed& observed, const std::string& device, bool json) {
  const stage::Stores stores = FT_TRY(observed.read_stores());
  bool owned = false;
  uint64_t owner_bytes = 0;
  for (uint32_t card = 0; card < stores.size(); ++card) {
    if (!FT_TRY(observed.cards()[card]->has_other_owner())) continue;
    owned = true;
    owner_bytes += FT_TRY(bytes_taken_by_owner(stores[card]));
  }
  const std::vector<Store::ModelPointer> models = stores.models();
  const Result<void> health = stores.health();
  if (json) {
    Json list = Json::array();
    for (const Store::ModelPointer& model : models) {
      list.push_back({{"name", model->name},
                      {"tensor_count", model->tensors.size()},
                      {"bytes", model->bytes()},
                      {"damaged", model->damaged()},
                      {"settings", settings_json(model->settings)}});
    }
    const Json damage = health ? Json() : Json(health.error().message);
    print(with_free_space({{"device", device},
                           {"models", list},
                           {"damage", damage},
                           {"set_aside_bytes", stores.sum(&Store::set_aside_bytes)},
                           {"owned", owned},
                           {"owner_bytes", owner_bytes}},
                          stores, owner_bytes));
    return {};
  }
  const std::map<std::string, StatusLine> lines = status_lines(models);
  fmt::print("{}: {} staged\n", printable(device), count_of(lines.size(), "model"));
  if (!health) fmt::print("  {}; its models cannot be used: stage them again\n", health.error().message);
  if (stores.sum(&Store::set_aside_bytes) > 0) {
    fmt::print("  They keep {} until a model is staged, in case their banks come back\n",
               format_bytes(stores.sum(&Store::set_aside_bytes)));
  }
  for (const auto& [name, line] : lines) {
    fmt::print("  {:<32} {:>12} {:>10}{}\n", printable(name), count_of(line.tensors, "tensor"),
               format_bytes(line.bytes), line.damaged ? "  damaged: stage it again" : "");
  }
  if (owned) fmt::print("The process that owns the card has taken another {}\n", format_bytes(owner_bytes));
  print_free_space(stores, owner_bytes);
  return {};
}

void print_models_done(const stage::Stores& stores, const std::string& done,
                       const std::vector<std::string>& names, bool json) {
  if (json) {
    print(with_free_space({{done, names}}, stores));
    return;
  }
  std::set<std::string> shown;
  for (const std::string& name : names) shown.insert(names.size() == 1 ? name : shown_name(name));
  fmt::print("{} {}; ", shown.size() == 1 ? quote(*shown.begin()) : count_of(shown.size(), "model"), done);
  print_free_space(stores);
}

}  // namespace fttt::cli
