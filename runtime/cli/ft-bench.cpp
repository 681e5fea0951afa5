#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/bench/decode.hpp"
#include "runtime/cli/bench/launches.hpp"
#include "runtime/cli/bench/prompt.hpp"
#include "runtime/cli/common/command.hpp"

int main(int argc, char** argv) {
  using namespace fttt;
  cli::Command command{"ft-bench", "Measure or model the figures that the manual quotes."};
  command.example("ft-bench decode --model llama3-8b --context 4096 --device fake",
                  "Model how fast Llama 3 8B generates tokens.");
  command.example("ft-bench matmul --device card:0", "Measure the decoding table on a card.");
  command.example("ft-bench dram", "Model three ways of reading all of DRAM, beside published rates.");
  command.example("ft-bench silicon", "See how far the fake chip's clock is from a real one's.");
  command.example("ft-bench noc measurements.csv",
                  "Add the fake chip's cycles to a table of NoC experiments.");

  command.require_subcommand(0, 1);
  command.fallthrough();  // So --json may also follow the benchmark's name.

  bench::DecodeSettings decode_settings;
  CLI::App* decode = command.add_subcommand(
      "decode",
      "Time a whole token of the decoder, on any device. Its layers share one set of random weights");
  decode_settings.declare(*decode);
  bench::PromptSettings prompt_settings;
  CLI::App* prompt = command.add_subcommand("prompt", "Time the same decoder as it reads a prompt");
  prompt_settings.declare(*prompt);

  std::string matmul_device, token_device;
  CLI::App* matmul =
      command.add_subcommand("matmul", "Time decoding matmuls, queued launches and tracing, on any device");
  CLI::App* prefill = command.add_subcommand("prefill", "Time matmuls of many rows, on any device");
  CLI::App* token =
      command.add_subcommand("token", "Time the weight matmuls of one token of Llama 3 8B, on any device");
  cli::add_device_option(*matmul, matmul_device);
  bench::PrefillSettings prefill_settings;
  prefill_settings.declare(*prefill);
  cli::add_device_option(*token, token_device);

  std::string ttsim;
  CLI::App* simulators =
      command.add_subcommand("simulators", "Time the fake itself: opening it, and two launches");
  simulators->add_option("--ttsim", ttsim, "Time the same launches on this libttsim.so, and compare the bits")
      ->type_name("PATH");

  std::string noc_file;
  CLI::App* noc = command.add_subcommand(
      "noc", "Run each row of a CSV file on the fake chip, and print the file with a column modelled_cycles");
  noc->add_option("FILE", noc_file,
                  "Up to 1 MiB, with the columns op (read, write or multicast), memory (l1, dram_sharded or "
                  "dram_interleaved), noc, same_axis, destinations, loopback, transactions and bytes_each")
      ->required();

  std::string board = "p150a";
  CLI::App* dram = command.add_subcommand("dram", "Read every bank of the fake chip at once, in three ways");
  dram->add_option("--board", board, "The board to model")
      ->check(CLI::IsMember({"p150a", "p100a", "p150a-140"}));

  CLI::App* silicon = command.add_subcommand(
      "silicon", "Repeat published measurements of a real chip on the fake one, and print the errors");

  return command.run(argc, argv, [&]() -> Result<void> {
    if (decode->parsed()) return bench::run_decode(decode_settings, command.json());
    if (prompt->parsed()) return bench::run_prompt(prompt_settings, command.json());
    if (matmul->parsed()) return bench::run_matmuls(matmul_device, command.json());
    if (prefill->parsed()) return bench::run_prefill(prefill_settings, command.json());
    if (token->parsed()) return bench::run_token(token_device, command.json());
    if (simulators->parsed()) return bench::run_simulators(ttsim, command.json());
    if (noc->parsed()) return bench::run_noc(noc_file, command.json());
    if (dram->parsed()) return bench::run_dram(board, command.json());
    if (silicon->parsed()) return bench::run_silicon(command.json());
    return fail(cli::wrong_usage,
                "name a benchmark: decode, prompt, matmul, prefill, token, simulators, noc, dram or silicon");
  });
}
