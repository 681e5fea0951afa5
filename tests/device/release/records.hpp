// Compares today's results with those recorded from release 0.1.0.
#pragma once

#include <fttt/device.hpp>
#include <sstream>

#include "tests/device/release/products.hpp"
#include "tests/support/card.hpp"

namespace fttt::test::release {

inline void check_against(const std::string& record, const Lines& lines) {
  INFO(record);
  std::istringstream text{read_text(data_path("release/" + record + ".tsv"))};
  Lines recorded;
  for (std::string line; std::getline(text, line);) recorded.push_back(line);
  REQUIRE(lines.size() == recorded.size());
  for (size_t index = 0; index < lines.size(); ++index) CHECK(lines[index] == recorded[index]);
}

}  // namespace fttt::test::release
