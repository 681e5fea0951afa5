// A command's arguments and exit status. --help, --version and --json come with it, and the manual pages are
// made from the help, so write that as the reference.
//
//   int main(int argc, char** argv) {
//     Settings settings;
//     cli::Command command{"ft-trace", "Decode a trace."};
//     command.example("ft-trace run.npy -o run.svg", "Draw a timeline.");
//     command.positional("SLOTS", settings.slots, "The raw trace").required();
//     command.option("-o,--output", "FILE", settings.output, "Where to write");
//     return command.run(argc, argv, [&] { return decode(settings, command.json()); });
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/cli/common/json.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace fttt::cli {

// Not a library status: run() turns it into exit status 2.
inline constexpr Errc wrong_usage{2};

class Option {
 public:
  explicit Option(CLI::Option* option) : option_{option} {}

  Option required() const;
  Option excludes(Option other) const;  // Both ways.
  Option needs(Option other) const;
  bool given() const;  // After parsing.

 private:
  friend class Arguments;
  CLI::Option* option_;
};

// The arguments of a command or of one of its subcommands. `names` is like "-o,--output", and `value_name` is
// what the help calls the value. A target keeps its value unless the argument is given.
class Arguments {
 public:
  struct Range {
    uint64_t low, high;
  };

  explicit Arguments(CLI::App* app) : app_{app} {}

  Option positional(const std::string& name, std::string& target, const std::string& help);
  Option flag(const std::string& names, bool& target, const std::string& help);
  Option option(const std::string& names, const std::string& value_name, std::string& target,
                const std::string& help);
  Option choice(const std::string& names, std::string& target, const std::vector<std::string>& choices,
                const std::string& help);

  // A decimal integer within `range`, into an unsigned type or an optional one.
  template <class T>
  Option number(const std::string& names, const std::string& value_name, T& target, Range range,
                const std::string& help) {
    return integer(names, value_name, range, help, [&target](uint64_t value) { target = value; });
  }

  // A finite number above zero.
  Option positive(const std::string& names, const std::string& value_name, double& target,
                  const std::string& help);

  // Any other kind of value. An error from `parse` is wrong usage.
  Option parsed(const std::string& names, const std::string& value_name, const std::string& help,
                std::function<Result<void>(const std::string&)> parse);

  // The same for an option that may be given many times: `parse` sees each value, in order.
  Option repeated(const std::string& names, const std::string& value_name, const std::string& help,
                  std::function<Result<void>(const std::string&)> parse);

  // --device, else $FTTT_DEVICE, else card:0.
  Option device(std::string& spec);

  // The command's own options may also follow the subcommand's name.
  Arguments subcommand(const std::string& name, const std::string& summary);
  bool given() const;  // Whether this subcommand was named, after parsing.

 protected:
  CLI::App* app_;

 private:
  Option integer(const std::string& names, const std::string& value_name, Range range,
                 const std::string& help, std::function<void(uint64_t)> store);
};

class Command : public Arguments {
 public:
  // `description` is one short sentence; more may follow on further lines.
  Command(const std::string& name, const std::string& description);
  ~Command();

  void example(const std::string& command_line, const std::string& meaning);

  // Parses, runs `body` and returns the exit status: 0; 1 after printing the error's message; or 2 for wrong
  // usage. The library's warnings go to standard error meanwhile.
  int run(int argc, char** argv, const std::function<Result<void>()>& body);

  bool json() const { return json_; }

 private:
  int report(const Error& error) const;

  std::unique_ptr<CLI::App> owned_app_;
  std::string name_;
  std::string examples_;
  bool json_ = false;
};

}  // namespace fttt::cli
