#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/base/text.hpp"
#include "runtime/trace/recording.hpp"

namespace fttt::trace {
namespace {

using Value = nlohmann::json;

constexpr double min_clock_mhz = 1;
constexpr double max_clock_mhz = 100'000;

// An optional member; null counts as absent.
const Value* member(const Value& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

bool is_whole_up_to(const Value& value, uint32_t limit) {
  if (!value.is_number()) return false;
  const auto number = value.get<double>();
  return number >= 0 && number <= limit && number == std::floor(number);
}

bool is_pair(const Value& value) { return value.is_array() && value.size() == 2; }

Result<void> read_events(const Value* events, Names& names) {
  if (events == nullptr || !events->is_object()) {
    return fail(Errc::invalid, R"(a names file needs "events", an object such as {{"1": "read"}})");
  }
  for (const auto& [key, name] : events->get_ref<const Value::object_t&>()) {
    uint32_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc{} || end != key.data() + key.size() || id > max_event_id) {
      return fail(Errc::invalid, "the event id {} is not a whole number from 0 to {}", quote(key),
                  max_event_id);
    }
    if (!name.is_string()) return fail(Errc::invalid, "the name of event {} is not a string", id);
    if (!names.events.emplace(id, name.get<std::string>()).second) {
      return fail(Errc::invalid, "event {} is named twice", id);
    }
  }
  return {};
}

// Calls `read` on each item of an optional array, until it refuses one.
template <class Read>
Result<void> read_list(const Value& root, const char* key, std::string_view example, Read read) {
  const Value* list = member(root, key);
  if (list == nullptr) return {};
  if (list->is_array() && std::all_of(list->begin(), list->end(), read)) return {};
  return fail(Errc::invalid, R"("{}" is not a list like {})", key, example);
}

Result<void> read_lists(const Value& root, Names& names) {
  FT_TRY(read_list(root, "flows", R"([["read", "multiply"]])", [&](const Value& flow) {
    if (!is_pair(flow) || !flow[0].is_string() || !flow[1].is_string()) return false;
    names.flows.push_back({flow[0].get<std::string>(), flow[1].get<std::string>()});
    return true;
  }));
  if (names.flows.size() > max_declared_flows) {
    return fail(Errc::invalid, "{} flows are declared; the limit is {}", names.flows.size(),
                max_declared_flows);
  }
  FT_TRY(read_list(root, "cores", "[[1, 2], [2, 2]]", [&](const Value& core) {
    if (!is_pair(core) || !is_whole_up_to(core[0], UINT16_MAX) || !is_whole_up_to(core[1], UINT16_MAX))
      return false;
    names.cores.push_back({core[0].get<uint16_t>(), core[1].get<uint16_t>()});
    return true;
  }));
  return read_list(root, "harts", R"(["BRISC", "NCRISC"])", [&](const Value& hart) {
    if (hart.is_string()) names.harts.push_back(hart.get<std::string>());
    return hart.is_string();
  });
}

Result<void> read_scalars(const Value& root, Names& names) {
  if (const Value* clock = member(root, "clock_mhz")) {
    names.clock_mhz = clock->is_number() ? clock->get<double>() : 0;
    if (names.clock_mhz < min_clock_mhz || names.clock_mhz > max_clock_mhz) {
      return fail(Errc::invalid, R"("clock_mhz" is not a number from {} to {})", min_clock_mhz,
                  max_clock_mhz);
    }
  }
  if (const Value* one_clock = member(root, "one_clock")) names.one_clock = *one_clock == true;
  if (const Value* title = member(root, "title")) {
    if (!title->is_string()) return fail(Errc::invalid, R"("title" is not a string)");
    names.title = title->get<std::string>();
  }
  return {};
}

Result<void> check_name_lengths(const Names& names) {
  const auto check = [](std::string_view owner, size_t number, const std::string& name) -> Result<void> {
    if (name.size() <= max_name_bytes) return {};
    return fail(Errc::invalid, "the name of {} {} has {} bytes, and the limit is {}; shorten it", owner,
                number, name.size(), max_name_bytes);
  };
  for (const auto& [id, name] : names.events) FT_TRY(check("event", id, name));
  for (size_t hart = 0; hart < names.harts.size(); ++hart) FT_TRY(check("hart", hart, names.harts[hart]));
  return {};
}

Result<void> check_version(const Value* version) {
  if (version == nullptr) return {};
  if (!is_whole_up_to(*version, UINT32_MAX)) return fail(Errc::invalid, R"("version" is not a whole number)");
  if (version->get<uint32_t>() > names_version) {
    return fail(Errc::unsupported,
                "the trace has format version {}, and this release reads up to {}; upgrade libfttt",
                version->get<uint32_t>(), names_version);
  }
  return {};
}

// Brackets around what `format` makes of each item.
template <class Items, class Format>
std::string listed(std::string_view brackets, const Items& items, Format format) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "\n    " : ",\n    ").append(format(item));
  return fmt::format("{}{}{}{}", brackets[0], text, text.empty() ? "" : "\n  ", brackets[1]);
}

}  // namespace

Result<Names> parse_names(std::string_view json) {
  if (json.size() > max_names_bytes) {
    return fail(Errc::invalid, "the names are larger than the limit of {}", format_bytes(max_names_bytes));
  }
  Value root;
  try {
    root = Value::parse(json);
  } catch (const Value::exception& error) {
    const std::string_view cause = error.what();
    constexpr size_t max_cause_bytes = 240;
    return fail(Errc::invalid, "not JSON in UTF-8:{}",
                printable(cause.substr(cause.find(']') + 1, max_cause_bytes)));
  }
  Names names;
  FT_TRY(check_version(member(root, "version")));
  FT_TRY(read_events(member(root, "events"), names));
  FT_TRY(read_lists(root, names));
  FT_TRY(read_scalars(root, names));
  FT_TRY(check_name_lengths(names));
  return names;
}

std::string names_to_json(const Names& names) {
  const auto event = [](const auto& entry) {
    return fmt::format("\"{}\": {}", entry.first, json_string(entry.second));
  };
  const auto flow = [](const DeclaredFlow& pair) {
    return fmt::format("[{}, {}]", json_string(pair.from), json_string(pair.to));
  };
  const auto core = [](ft_tt_noc_coord coord) { return fmt::format("[{}, {}]", coord.x, coord.y); };
  return fmt::format(R"({{
  "version": {},
  "title": {},
  "clock_mhz": {},{}
  "events": {},
  "flows": {},
  "harts": {},
  "cores": {}
}}
)",
                     names_version, json_string(names.title), names.clock_mhz,
                     names.one_clock ? "\n  \"one_clock\": true," : "", listed("{}", names.events, event),
                     listed("[]", names.flows, flow), listed("[]", names.harts, json_string),
                     listed("[]", names.cores, core));
}

}  // namespace fttt::trace
