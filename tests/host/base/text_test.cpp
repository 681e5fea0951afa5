#include "runtime/base/text.hpp"

#include <algorithm>

#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

TEST_CASE("printable keeps text and spells out what would steer a terminal") {
  CHECK(printable("mod\u00e8le \u6a21\u578b \U0001f600 \\ \"q\"") ==
        "mod\u00e8le \u6a21\u578b \U0001f600 \\ \"q\"");
  CHECK(printable("a\r\n\tb\x1b[2J\x7f") == "a\\r\\n\\tb\\u001b[2J\\u007f");
  CHECK(printable("\xc2\x9b|\xe2\x80\xa8") == "\\u009b|\\u2028");
  CHECK(json_string("\xc2\x9b\x1b\"\u00e8") == "\"\\u009b\\u001b\\\"\u00e8\"");
  CHECK(printable("caf\xe9.fttw") == "caf\ufffd.fttw");
  CHECK(quote(std::string(300, 'x')) == "'" + std::string(200, 'x') + "...'");
}

TEST_CASE("printable leaves no control byte in any input, and is stable") {
  test::check_property(500, [] {
    const auto bytes = *rc::gen::container<std::string>(rc::gen::cast<char>(test::between(0, 255)));
    const std::string shown = printable(bytes);
    for (const unsigned char byte : shown) RC_ASSERT_FALSE(byte < 0x20 || byte == 0x7f);
    RC_ASSERT(printable(shown) == shown);
  });
}

TEST_CASE("sizes and times have three digits and a unit") {
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1536) == "1.50 KiB");
  CHECK(format_bytes(uint64_t{273} << 30) == "273 GiB");
  CHECK(format_bytes(UINT64_MAX) == "16.0 EiB");
  CHECK(format_seconds(850e-9) == "850 ns");
  CHECK(format_seconds(999.9e-6) == "1.00 ms");
  CHECK(format_seconds(125) == "2 min 05 s");
  CHECK(format_seconds(4020) == "1 h 07 min");
}

}  // namespace
}  // namespace fttt::test
