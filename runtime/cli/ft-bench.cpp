#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/common/command.hpp"

int main(int argc, char** argv) {
  using namespace fttt;
  cli::Command command{"ft-bench", "Measure or model the figures that the manual quotes."};
  command.example("ft-bench dram", "Model three ways of reading all of DRAM, beside published rates.");
  command.example("ft-bench noc measurements.csv",
                  "Add the fake chip's cycles to a table of NoC experiments.");

  std::string noc_file;
  cli::Arguments noc = command.subcommand(
      "noc", "Run each row of a CSV file on the fake chip, and print the file with a column modelled_cycles");
  noc.positional("FILE", noc_file,
                 "Up to 1 MiB, with the columns op (read, write or multicast), memory (l1, dram_sharded or "
                 "dram_interleaved), noc, same_axis, destinations, loopback, transactions and bytes_each")
      .required();

  std::string board = "p150a";
  cli::Arguments dram = command.subcommand("dram", "Read every bank of the fake chip at once, in three ways");
  dram.choice("--board", board, {"p150a", "p100a", "p150a-140"}, "The board to model");

  return command.run(argc, argv, [&]() -> Result<void> {
    if (noc.given()) return bench::run_noc(noc_file, command.json());
    if (dram.given()) return bench::run_dram(board, command.json());
    return fail(cli::wrong_usage, "name a benchmark: noc or dram");
  });
}
