// Text for people, and users' text made safe to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fttt {

// Valid UTF-8 on one line that cannot steer a terminal: control characters are spelled out, as in \n or
// \u001b, and bytes that are not UTF-8 become U+FFFD. Applying it twice changes nothing.
std::string printable(std::string_view text);

// printable(), in single quotes and cut short after 200 bytes: for a name or a value inside a message.
std::string quote(std::string_view text);

// A JSON string, with its quotes, that is as safe to show. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

// "512 B", "1.50 KiB", "27.3 GiB".
std::string format_bytes(uint64_t bytes);

// "850 ns", "12.4 us", "3.10 ms", "4.20 s", "2 min 05 s", "1 h 07 min".
std::string format_seconds(double seconds);

}  // namespace fttt
