// A CLI11 application with the habits of our commands: --help, --version, --json, a one-line error and the
// exit status. The manual pages are made from the help, so write that as the reference.
//
//   int main(int argc, char** argv) {
//     Settings settings;
//     cli::Command command{"ft-trace", "Decode a trace."};
//     command.example("ft-trace run.npy -o run.svg", "Draw a timeline.");
//     command.add_option("SLOTS", settings.slots, "The raw trace")->required();
//     command.add_option("-o,--output", settings.output, "Where to write")->type_name("FILE");
//     return command.run(argc, argv, [&] { return decode(settings, command.json()); });
//   }
//
// An option keeps its last value, which must not be empty, unless it is marked take_all(). The help calls the
// value by its type_name(), or else lists the members of its CLI::IsMember.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "runtime/cli/common/usage.hpp"

namespace fttt::cli {

// For transform(), before a CLI::Range. CLI11 alone would read 010 as eight, and -1 as a huge number.
CLI::Validator decimal();

// A finite number above zero. CLI::PositiveNumber lets NaN pass.
CLI::Validator finite_positive();

// --device, else $FTTT_DEVICE, else card:0. Each subcommand needs a `spec` of its own, because CLI11 gives
// the variable's value also to those that were not named.
CLI::Option* add_device_option(CLI::App& app, std::string& spec);

class Command : public CLI::App {
 public:
  // `description` is one short sentence; more may follow on further lines.
  Command(const std::string& name, const std::string& description);
  ~Command() override;

  void example(const std::string& command_line, const std::string& meaning);

  // Parses, runs `body` and returns the exit status: 0; 1 after printing the error's message; or 2 for wrong
  // usage. The library's warnings go to standard error meanwhile.
  int run(int argc, char** argv, const std::function<Result<void>()>& body);

  bool json() const { return json_; }

 private:
  int report(const Error& error) const;

  std::string examples_;
  bool json_ = false;
};

}  // namespace fttt::cli
