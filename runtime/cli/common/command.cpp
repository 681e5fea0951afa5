#include "runtime/cli/common/command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "runtime/base/interrupt.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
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

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text.append(text.empty() ? "" : separator).append(item);
  return text;
}

// Leaves out CLI11's lists of what an option needs and excludes: the error for a wrong mix says that.
class PlainFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_type_size() == 0) return "";
    return " " + option->get_type_name();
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

Option Option::required() const { return Option{option_->required()}; }
Option Option::excludes(Option other) const { return Option{option_->excludes(other.option_)}; }
Option Option::needs(Option other) const { return Option{option_->needs(other.option_)}; }
bool Option::given() const { return option_->count() != 0; }

Option Arguments::parsed(const std::string& names, const std::string& value_name, const std::string& help,
                         std::function<Result<void>(const std::string&)> parse) {
  const std::string last_name = names.substr(names.rfind(',') + 1);
  const CLI::callback_t callback = [last_name, parse = std::move(parse)](const CLI::results_t& values) {
    for (const std::string& value : values) {
      const Result<void> result = parse(value);
      if (!result) throw CLI::ValidationError{last_name, result.error().message};
    }
    return true;
  };
  CLI::Option* option = app_->add_option(names, callback, help)->type_name(value_name);
  if (!option->get_positional()) option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  return Option{option};
}

Option Arguments::repeated(const std::string& names, const std::string& value_name, const std::string& help,
                           std::function<Result<void>(const std::string&)> parse) {
  const Option option = parsed(names, value_name, help, std::move(parse));
  option.option_->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return option;
}

Option Arguments::option(const std::string& names, const std::string& value_name, std::string& target,
                         const std::string& help) {
  return parsed(names, value_name, help, [&target](const std::string& text) -> Result<void> {
    // Most likely an unset shell variable, which must not pass for an option that was left out.
    if (text.empty()) return fail(wrong_usage, "the value is empty");
    target = text;
    return {};
  });
}

Option Arguments::positional(const std::string& name, std::string& target, const std::string& help) {
  return option(name, "", target, help);
}

Option Arguments::flag(const std::string& names, bool& target, const std::string& help) {
  return Option{app_->add_flag_callback(
      names, [&target] { target = true; }, help)};
}

Option Arguments::choice(const std::string& names, std::string& target,
                         const std::vector<std::string>& choices, const std::string& help) {
  return parsed(names, join(choices, "|"), help, [&target, choices](const std::string& text) -> Result<void> {
    if (std::find(choices.begin(), choices.end(), text) == choices.end()) {
      return fail(wrong_usage, "{} is not one of {}", quote(text), join(choices, ", "));
    }
    target = text;
    return {};
  });
}

Option Arguments::integer(const std::string& names, const std::string& value_name, Range range,
                          const std::string& help, std::function<void(uint64_t)> store) {
  return parsed(names, value_name, help,
                [range, store = std::move(store)](const std::string& text) -> Result<void> {
                  const auto value = parse_number<uint64_t>(text);
                  if (!value || *value < range.low || *value > range.high) {
                    return fail(wrong_usage, "{} is not a whole number from {} to {}", quote(text), range.low,
                                range.high);
                  }
                  store(*value);
                  return {};
                });
}

Option Arguments::positive(const std::string& names, const std::string& value_name, double& target,
                           const std::string& help) {
  return parsed(names, value_name, help, [&target](const std::string& text) -> Result<void> {
    const auto value = parse_number<double>(text);
    if (!value || !std::isfinite(*value) || *value <= 0) {
      return fail(wrong_usage, "{} is not a number above zero", quote(text));
    }
    target = *value;
    return {};
  });
}

Option Arguments::device(std::string& spec) {
  const char* from_environment = std::getenv("FTTT_DEVICE");
  spec = from_environment != nullptr && *from_environment != '\0' ? from_environment : "card:0";
  return option(
      "--device", "SPEC", spec,
      "card:N, pci:ADDRESS, fake[:KEY=VALUE,...] or ttsim:PATH (default: $FTTT_DEVICE, else card:0)");
}

Arguments Arguments::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return Arguments{app_->add_subcommand(name, summary)->fallthrough()};
}

bool Arguments::given() const { return app_->parsed(); }

Command::Command(const std::string& name, const std::string& description)
    : Arguments{nullptr}, owned_app_{std::make_unique<CLI::App>(description, name)}, name_{name} {
  app_ = owned_app_.get();
  app_->formatter(std::make_shared<PlainFormatter>());
  app_->get_formatter()->column_width(help_column);
  app_->get_formatter()->label("Positionals", "Arguments");
  app_->set_help_flag("-h,--help", "Print this help");
}

Command::~Command() { set_log_callback(nullptr, nullptr); }

void Command::example(const std::string& command_line, const std::string& meaning) {
  examples_ += fmt::format("\n  {}\n      {}", command_line, meaning);
}

int Command::run(int argc, char** argv, const std::function<Result<void>()>& body) {
  const Option json = flag("--json", json_, "Print the result as one JSON object");
  app_->set_version_flag("--version", name_ + " " FTTT_VERSION, "Print the version");
  app_->footer("Examples:" + examples_);
  std::function<Result<void>()> work = body;
  const auto answer = [&](std::string text) {
    work = [text = std::move(text)]() -> Result<void> {
      fmt::print("{}", text);
      return {};
    };
  };
  try {
    app_->parse(argc, argv);
  } catch (const CLI::CallForVersion& request) {
    answer(fmt::format("{}\n", json.given()
                                   ? Json::object().set("command", name_).set("version", FTTT_VERSION).text()
                                   : request.what()));
  } catch (const CLI::Success&) {
    answer(app_->help());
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
