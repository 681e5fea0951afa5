// The conformance vectors' files: tab-separated, one header row, "-" for what is absent.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/pto/operations.hpp"
#include "runtime/pto/post_process.hpp"

namespace fttt::pto::test {

std::vector<std::string> split(const std::string& text, char separator);  // "-" is the empty list.
std::optional<uint32_t> optional_number(const std::string& text);
DType dtype_named(const std::string& name);

struct Row {
  std::map<std::string, std::string> fields;

  const std::string& text(const std::string& column) const { return fields.at(column); }
  std::optional<uint32_t> maybe(const std::string& column) const { return optional_number(text(column)); }
  uint32_t number(const std::string& column) const { return std::stoul(text(column)); }
  bool flag(const std::string& column) const { return number(column) != 0; }
  Layout layout() const;
  Location location(const std::string& column) const;
  const Operation& operation() const;
  Descriptor descriptor() const;
  std::optional<PostProcess> post() const;
};

// Visits every row of data/pto/`file`; a failed check names the row.
void for_each_row(const std::string& file, const std::function<void(const Row&)>& visit);

}  // namespace fttt::pto::test
