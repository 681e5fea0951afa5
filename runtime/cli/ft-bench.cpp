#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/bench/launches.hpp"
#include "runtime/cli/common/command.hpp"

int main(int argc, char** argv) {
  using namespace fttt;
  cli::Command command{"ft-bench", "Measure or model the figures that the manual quotes."};
  command.example("ft-bench matmul --device card:0", "Measure the decoding table on a card.");
  command.example("ft-bench dram", "Model three ways of reading all of DRAM, beside published rates.");
  command.example("ft-bench noc measurements.csv",
                  "Add the fake chip's cycles to a table of NoC experiments.");

  std::string device;
  cli::Arguments matmul =
      command.subcommand("matmul", "Time decoding matmuls, queued launches and tracing, on any device");
  cli::Arguments prefill = command.subcommand("prefill", "Time a 640 x 3328 x 13312 matmul, on any device");
  cli::Arguments token =
      command.subcommand("token", "Time the weight matmuls of one token of Llama 3 8B, on any device");
  for (cli::Arguments* timed : {&matmul, &prefill, &token}) timed->device(device);

  std::string ttsim;
  cli::Arguments simulators =
      command.subcommand("simulators", "Time the fake itself: opening it, and two launches");
  simulators.option("--ttsim", "PATH", ttsim,
                    "Time the same launches on this libttsim.so, and compare the bits");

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
    if (matmul.given()) return bench::run_decode(device, command.json());
    if (prefill.given()) return bench::run_prefill(device, command.json());
    if (token.given()) return bench::run_token(device, command.json());
    if (simulators.given()) return bench::run_simulators(ttsim, command.json());
    if (noc.given()) return bench::run_noc(noc_file, command.json());
    if (dram.given()) return bench::run_dram(board, command.json());
    return fail(cli::wrong_usage, "name a benchmark: matmul, prefill, token, simulators, noc or dram");
  });
}
