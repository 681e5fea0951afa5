#include "loader/convert/json_tree.hpp"

#include <nlohmann/json.hpp>

#include "loader/convert/container.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// The event interface lets parsing stop at a limit, and keeps repeated keys, which a document would merge.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  using Kind = JsonTree::Kind;

  bool null() override { return add(Kind::null); }
  bool boolean(bool value) override { return add(Kind::boolean, value ? 1 : 0); }
  bool number_integer(number_integer_t value) override {
    return add_number(Kind::other_number, 0, static_cast<double>(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return add_number(Kind::natural, value, static_cast<double>(value));
  }
  bool number_float(number_float_t value, const string_t&) override {
    return add_number(Kind::other_number, 0, value);
  }
  bool string(string_t& value) override { return add(Kind::string, 0, value); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Kind::object); }
  bool start_array(size_t) override { return open(Kind::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& value) override {
    key_ = value;
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    constexpr size_t max_detail_bytes = 200;
    const std::string_view detail = error.what();  // After an identifier in brackets.
    problem = "it is not valid JSON: " + printable(detail.substr(detail.find(' ') + 1, max_detail_bytes));
    return false;
  }

  JsonTree document;  // Its one item is the result.
  std::string problem;

 private:
  bool add(Kind kind, uint64_t number = 0, std::string text = {}) {
    if (++values_ > limits::json_values) {
      problem = fmt::format("its JSON has more values than the limit of {}", limits::json_values);
      return false;
    }
    open_.back()->items.push_back({kind, number, 0, std::exchange(key_, {}), std::move(text), {}});
    return true;
  }

  bool add_number(Kind kind, uint64_t number, double real) {
    if (!add(kind, number)) return false;
    open_.back()->items.back().real = real;
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() > limits::nesting) {
      problem = fmt::format("its JSON nests deeper than the limit of {}", limits::nesting);
      return false;
    }
    if (!add(kind)) return false;
    open_.push_back(&open_.back()->items.back());
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<JsonTree*> open_{&document};
  std::string key_;
  uint64_t values_ = 0;
};

std::string without_non_finite(std::string_view text) {
  std::string clean;
  clean.reserve(text.size());
  for (bool in_string = false; !text.empty();) {
    size_t word_bytes = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) word_bytes = word.size();
    }
    const std::string_view next = text.substr(0, word_bytes != 0 ? word_bytes : text[0] == '\\' ? 2 : 1);
    if (next == "\"") in_string = !in_string;
    clean += word_bytes != 0 ? "null" : next;
    text.remove_prefix(next.size());
  }
  return clean;
}

}  // namespace

const JsonTree& JsonTree::operator[](std::string_view wanted) const {
  static const JsonTree absent;
  const auto found =
      std::find_if(items.rbegin(), items.rend(), [&](auto& item) { return item.key == wanted; });
  return found == items.rend() ? absent : *found;
}

Result<JsonTree> parse_json_object(std::string_view text) {
  TreeBuilder builder;
  if (!nlohmann::json::sax_parse(text, &builder)) return fail(Errc::invalid, "{}", builder.problem);
  JsonTree& root = builder.document.items.front();
  if (root.kind != JsonTree::Kind::object) return fail(Errc::invalid, "its JSON is not an object");
  return std::move(root);
}

Result<JsonTree> read_json_object(const std::string& path) {
  std::string text = FT_TRY(read_whole_file(path, limits::json_bytes));
  const FileKind kind = sniff(std::as_bytes(std::span{text}));
  if (kind != FileKind::json && kind != FileKind::unknown) {
    return fail(Errc::invalid, "{} is not JSON: it is {}", printable(path), describe(kind));
  }
  if (text.find("NaN") != text.npos || text.find("Infinity") != text.npos) text = without_non_finite(text);
  auto tree = parse_json_object(text);
  if (!tree) return in_context(printable(path), tree.error());
  return tree;
}

}  // namespace fttt::convert
