#include "runtime/cli/common/command.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "runtime/base/interrupt.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/cli/common/progress.hpp"

namespace fttt::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;
constexpr size_t help_column = 30;

template <class T>
std::optional<T> parse_number(const std::string& text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Of an option that keeps its last value, only that value is checked. An empty one is most likely an unset
// shell variable, which must not pass for an option that was left out.
void check_last_values(CLI::App& app) {
  const auto not_empty = [](const std::string& text) { return text.empty() ? "the value is empty" : ""; };
  for (CLI::Option* option : app.get_options()) {
    if (option->get_expected_min() == 0 ||
        option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll)
      continue;
    const CLI::Validator* last = option->check(not_empty, "", "not empty")->get_validator("not empty");
    for (int index = 0;; ++index) {
      if (&option->get_validator(index)->application_index(0) == last) break;
    }
  }
  for (CLI::App* subcommand : app.get_subcommands({})) check_last_values(*subcommand);
}

// Leaves out CLI11's lists of what an option needs and excludes: the error for a wrong mix says that.
class PlainFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_type_size() == 0) return "";
    std::string type = option->get_type_name();  // With each validator's words, as in "TEXT:{a,b}".
    const size_t members = type.find('{');
    if (members == type.npos) return " " + type.substr(0, type.find(':'));
    std::ranges::replace(type, ',', '|');
    return " " + type.substr(members + 1, type.find('}') - members - 1);
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    const bool say_required = option->get_required() && !option->get_positional();
    return option->get_description() + (say_required ? " (required)" : "");
  }
};

void print_warning(void* command_name, const char* message) {
  erase_progress();
  std::fprintf(stderr, "%s: warning: %s\n", static_cast<const char*>(command_name),
               printable(message).c_str());
}

Result<void> run_guarded(const std::function<Result<void>()>& body) {
  try {
    FT_TRY(body());
  } catch (const std::bad_alloc&) {
    return fail(Errc::no_memory, "out of host memory");
  } catch (const std::exception& exception) {
    FT_TRY(check_interrupt());  // Printing throws when a signal cuts it short.
    return fail(Errc::error, "{}", exception.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    FT_TRY(check_interrupt());
    return fail(Errc::io, "cannot write standard output: {}", describe_errno(errno));
  }
  return {};
}

}  // namespace

CLI::Validator decimal() {
  return {[](std::string& text) -> std::string {
            const auto value = parse_number<uint64_t>(text);
            if (!value) return quote(text) + " is not a whole number below 2^64, in digits alone";
            text = std::to_string(*value);
            return {};
          },
          ""};
}

CLI::Validator finite_positive() {
  return {[](const std::string& text) -> std::string {
            const auto value = parse_number<double>(text);
            return value && std::isfinite(*value) && *value > 0 ? ""
                                                                : quote(text) + " is not a number above zero";
          },
          ""};
}

CLI::Option* add_device_option(CLI::App& app, std::string& spec) {
  spec = "card:0";
  return app
      .add_option(
          "--device", spec,
          "card:N, pci:ADDRESS, fake[:KEY=VALUE,...] or ttsim:PATH, or up to 8 of them with semicolons "
          "between (default: $FTTT_DEVICE, else card:0)")
      ->type_name("SPEC")
      ->envname("FTTT_DEVICE");
}

Command::Command(const std::string& name, const std::string& description) : CLI::App{description, name} {
  formatter(std::make_shared<PlainFormatter>());
  get_formatter()->column_width(help_column);
  get_formatter()->label("Positionals", "Arguments");
  set_help_flag("-h,--help", "Print this help");
  option_defaults()->take_last();
}

Command::~Command() { set_log_callback(nullptr, nullptr); }

void Command::example(const std::string& command_line, const std::string& meaning) {
  examples_ += fmt::format("\n  {}\n      {}", command_line, meaning);
}

int Command::run(int argc, char** argv, const std::function<Result<void>()>& body) {
  const CLI::Option* json = add_flag("--json", json_, "Print the result as one JSON object");
  set_version_flag("--version", name_ + " " FTTT_VERSION, "Print the version");
  footer("Examples:" + examples_);
  check_last_values(*this);
  std::function<Result<void>()> work = body;
  const auto answer = [&](std::string text) {
    work = [text = std::move(text)]() -> Result<void> {
      fmt::print("{}", text);
      return {};
    };
  };
  try {
    parse(argc, argv);
  } catch (const CLI::CallForVersion& request) {
    answer(json->count() != 0 ? json_line({{"command", name_}, {"version", FTTT_VERSION}})
                              : fmt::format("{}\n", request.what()));
  } catch (const CLI::Success&) {
    answer(help());
  } catch (const CLI::ParseError& error) {
    return report({wrong_usage, error.what()});
  }

  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error with a message.
  set_log_callback(print_warning, name_.data());
  const Result<void> result = run_guarded(work);
  return result ? EXIT_SUCCESS : report(result.error());
}

int Command::report(const Error& error) const {
  const bool is_usage = error.code == wrong_usage;
  const std::string hint = is_usage ? fmt::format(" (see {} --help)", name_) : "";
  std::fflush(stdout);
  std::fprintf(stderr, "%s: %s%s\n", name_.c_str(), printable(error.message).c_str(), hint.c_str());
  return is_usage ? exit_usage : exit_failure;
}

}  // namespace fttt::cli
