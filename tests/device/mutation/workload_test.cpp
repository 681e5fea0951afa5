// A short workload that leans on every fence, stall and wait of the firmware. The shipped image must pass it;
// `make mutate` names other images in $FTTT_TEST_IMAGE, each of which should fail it.
#include <cstdlib>
#include <fttt/pto.hpp>
#include <list>

#include "runtime/backend/fake.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/pto_program.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/device/mutation/exchanges.hpp"
#include "tests/device/mutation/nodes.hpp"
#include "tests/device/mutation/sums.hpp"
#include "tests/support/card.hpp"
#include "tests/support/graphs.hpp"

namespace fttt::test {
namespace {

namespace tiles = ft_tt::pto;
using Addend = graph::Addend;
using tile::Format;

exec::PlanOptions group_at(uint32_t rows, uint32_t columns, NocCoord origin) {
  return {.group = library::GroupRequest{.rows = rows, .columns = columns, .origin = origin}};
}

void queue_mixed_matmuls(const std::shared_ptr<Device>& device, std::mt19937& random) {
  const MatmulCase cases[] = {
      {.m = 1, .k = 512, .n = 512, .format = Format::bfp8, .options = group_at(2, 4, {2, 3})},
      {.m = 3,
       .k = 96,
       .n = 700,
       .format = Format::bfp4,
       .addend = Addend::bias,
       .relu_to_bf16 = true,
       .options = group_at(1, 2, {2, 6})},
      {.m = 1, .k = 4096, .n = 96, .format = Format::bf16, .options = group_at(1, 1, {2, 3})},
      {.m = 40,
       .k = 64,
       .n = 200,
       .format = Format::bfp8,
       .addend = Addend::matrix,
       .in_dram = true,
       .options = group_at(2, 1, {5, 7})},
      {.m = 1, .k = 32, .n = 1280, .format = Format::bfp8},
      {.m = 1, .k = 32, .n = 32, .format = Format::bfp8, .options = group_at(1, 1, {11, 9})},
  };
  std::list<CheckedMatmul> matmuls;
  for (const MatmulCase& shape : cases) matmuls.emplace_back(device, random, shape);
  for (int round = 0; round < 3; ++round) {
    for (CheckedMatmul& matmul : matmuls) matmul.launch();
  }
  for (CheckedMatmul& matmul : matmuls) matmul.check();
}

std::unique_ptr<ft_tt_plan> plan_of(const std::shared_ptr<Device>& device, const tiles::Program& program) {
  ft_tt_device handle{device};
  ft_tt_plan* planned = nullptr;
  if (ft_tt_plan_program(&handle, program.get(), nullptr, &planned) != FT_TT_OK) {
    FAIL(std::string{ft_tt_last_error()});
  }
  return std::unique_ptr<ft_tt_plan>{planned};
}

void run_program(const std::shared_ptr<Device>& device, const tiles::Program& program,
                 std::span<const exec::Operand> operands) {
  const std::unique_ptr<ft_tt_plan> plan = plan_of(device, program);
  must(device->wait(must(plan->plan->launch(operands))));
}

// What the ready-made matmul never does: a TMOV, and a change of weight format or of the way that a sum
// starts from one product to the next.
void run_alternating_program(const std::shared_ptr<Device>& device, std::mt19937& random) {
  constexpr uint32_t m = 2, k = 64, n = 32, rounds = 24;
  tiles::Program program;
  const tiles::Tensor x = program.tensor(m, k * rounds, FT_TT_FORMAT_BF16);
  const tiles::Tensor fine = program.weight(k, n, FT_TT_FORMAT_BF16);
  const tiles::Tensor coarse = program.weight(k, n, FT_TT_FORMAT_BFP4_B);
  const tiles::Tensor bias = program.tensor(1, n, FT_TT_FORMAT_FP32);
  const tiles::Tensor y = program.tensor(m, 3 * n * rounds, FT_TT_FORMAT_FP32);
  const tiles::Tile b_fine = program.tload(fine.block(0, 0, k, n), tiles::n8);
  const tiles::Tile b_coarse = program.tload(coarse.block(0, 0, k, n), tiles::n8);
  const tiles::Tile row = program.tload(bias.block(0, 0, 1, n), tiles::row_major);
  program.repeat(rounds, [&](const tiles::Offset& i) {
    const tiles::Tile a = program.tmov(program.tload(x.block(0, i * k, m, k), tiles::m16));
    const tiles::Tile sums[] = {program.tmatmul(a, b_fine), program.tmatmul(a, b_coarse),
                                program.tmatmul_bias(a, b_fine, row)};
    for (uint32_t j = 0; j < 3; ++j) program.tstore(y.block(0, (i * 3 + j) * n, m, n), sums[j]);
  });

  const Weight weights[] = {{*device, random, Format::bf16, k, n}, {*device, random, Format::bfp4, k, n}};
  const Values xs = small_numbers(random, m * k * rounds), biases = small_numbers(random, n);
  Values ys(m * 3 * n * rounds);
  const exec::Operand operands[] = {exec::Operand::in(xs), exec::Operand::on_card(weights[0].tensor),
                                    exec::Operand::on_card(weights[1].tensor), exec::Operand::in(biases),
                                    exec::Operand::out(ys)};
  run_program(device, program, operands);

  const Values products[] = {weights[0].times(xs), weights[1].times(xs)};
  for (size_t i = 0; i < ys.size(); ++i) {
    const size_t j = i / n % 3;
    const float expected = products[j % 2][i / (3 * n) * n + i % n] + (j == 2 ? biases[i % n] : 0);
    if (ys[i] != expected) FAIL("wrong bits from the alternating program");
  }
}

// Its loads wait for the matrix unit, so a buffer is overwritten as soon as it is released.
void run_long_program(const std::shared_ptr<Device>& device, std::mt19937& random) {
  constexpr uint32_t k = 256, n = 128, repeats = 80, blocks = 24;
  tiles::Program program;
  const tiles::Tensor x = program.tensor(1, k * blocks, FT_TT_FORMAT_BF16);
  const tiles::Tensor w = program.weight(k, n, FT_TT_FORMAT_BFP8_B);
  const tiles::Tensor y = program.tensor(1, n, FT_TT_FORMAT_FP32);
  const tiles::Tile b = program.tload(w.block(0, 0, k, n), tiles::n8);
  const tiles::Tile first = program.tload(x.block(0, 0, 1, k), tiles::m16);
  const tiles::Tile sum = program.tmatmul(first, b);
  for (uint32_t i = 1; i < repeats; ++i) program.tmatmul_acc(sum, first, b, {.into = sum});
  program.repeat(blocks, [&](const tiles::Offset& i) {
    program.tmatmul_acc(sum, program.tload(x.block(0, i * k, 1, k), tiles::m16), b, {.into = sum});
  });
  program.tstore(y.block(0, 0, 1, n), sum);

  const Weight weight{*device, random, Format::bfp8, k, n};
  const Values xs = small_numbers(random, k * blocks), products = weight.times(xs);
  Values ys(n), expected(n);
  const exec::Operand operands[] = {exec::Operand::in(xs), exec::Operand::on_card(weight.tensor),
                                    exec::Operand::out(ys)};
  run_program(device, program, operands);
  for (size_t i = 0; i < products.size(); ++i) expected[i % n] += products[i] * (i < n ? repeats + 1 : 1);
  if (ys != expected) FAIL("wrong bits from the long program");
}

// The inner loop never runs, so nothing in the outer one waits.
void abort_an_idle_loop(const std::shared_ptr<Device>& device) {
  tiles::Program program;
  const tiles::Tensor x = program.tensor(1, 32, FT_TT_FORMAT_FP32),
                      y = program.tensor(1, 32, FT_TT_FORMAT_FP32);
  const auto count = program.scalar(0, 1);
  program.tstore(y.block(0, 0, 1, 32), program.tload(x.block(0, 0, 1, 32), tiles::row_major));
  program.repeat(1U << 30, [&](const tiles::Offset&) {
    program.repeat(count,
                   [&](const tiles::Offset&) { program.tload(x.block(0, 0, 1, 32), tiles::row_major); });
  });
  Values xs(32), ys(32);
  const std::unique_ptr<ft_tt_plan> plan = plan_of(device, program);
  must(plan->plan->launch(std::array{exec::Operand::in(xs), exec::Operand::out(ys)}, std::array{0U}));
  if (fake::Chip* chip = fake_behind(device->card().slot())) must(chip->run(40'000));
  must(device->abort());
}

// Results pass from core to core, and x along a chain. With so many tensors, the command is too long for the
// gateway's first read.
void run_graphs(const std::shared_ptr<Device>& device, std::mt19937& random) {
  const library::PlacementRequest request{library::Sharing::chain,
                                          library::GroupRequest{1, 4, NocCoord{2, 3}}};
  graph::Graph graph;
  graph::View x = graph.operand(bf16_matrix(2, 128));
  for (int unused = 0; unused < 80; ++unused) graph.operand(bf16_matrix(1, 1));
  for (const graph::Travel travel : {graph::Travel::in_l1, graph::Travel::through_dram}) {
    const graph::View y = graph.result(bf16_matrix(2, 128), travel);
    graph.add(
        {.x = std::exchange(x, y), .weight = graph.operand(weight_matrix(128, 128)), .y = y, .relu = true});
  }
  graph.add(
      {.x = x, .weight = graph.operand(weight_matrix(128, 32)), .y = graph.operand(fp32_matrix(2, 32))});
  const auto job = must(GraphJob::prepare(device, graph, request, random()));
  for (int round = 0; round < 8; ++round) must(job->run());
}

// Operands pass along chains, whose rings go round several times. Then sums wait in L1 between parts of K.
void run_grids(const std::shared_ptr<Device>& device, std::mt19937& random) {
  const auto queue_twice = [&](const MatmulCase& shape, const library::GridRequest& grid) {
    CheckedMatmul matmul{device, random, shape, grid};
    for (int round = 0; round < 2; ++round) matmul.launch();
    matmul.check();
  };
  queue_twice({.m = 330, .k = 320, .n = 64, .format = Format::bfp8, .in_dram = true}, {2, 2});
  queue_twice({.m = 128, .k = 32, .n = 384, .format = Format::bfp8, .addend = Addend::bias}, {1, 1});
  // The head has half the rows of the next member, so it would run rings ahead.
  queue_twice({.m = 96, .k = 1024, .n = 512, .format = Format::bf16}, {2, 1});
  queue_twice({.m = 40, .k = 4200, .n = 64, .format = Format::bfp4, .addend = Addend::matrix}, {2, 2, true});
}

// Sweeps follow each other with no barrier while some members lag, and one adds to the result of another.
void run_sweeps(const std::shared_ptr<Device>& device, std::mt19937& random) {
  graph::Graph graph;
  for (uint32_t sweep = 0; sweep < 8; ++sweep) {
    const graph::View x = graph.operand(bf16_matrix(64, 32)), y = graph.operand(fp32_matrix(64, 64));
    graph.add({.x = x, .weight = graph.operand(weight_matrix(32, 64)), .y = y});
    if (sweep == 7) graph.add({x, graph.operand(weight_matrix(32, 64)), y, Addend::matrix, y});
  }
  must(must(GraphJob::prepare(device, graph, {.grid = library::GridRequest{1, 5}}, random(), UINT64_MAX))
           ->run());
}

// A program's last operations store nothing, so the mover goes on to a sweep while they still fill its rings.
void sweep_behind_idle_work(const std::shared_ptr<Device>& device, std::mt19937& random) {
  tiles::Program program;
  const tiles::Tensor from = program.tensor(32, 256, FT_TT_FORMAT_FP32),
                      to = program.tensor(32, 256, FT_TT_FORMAT_FP32);
  const tiles::Tile loaded = program.tload(from.block(0, 0, 32, 256), tiles::row_major);
  program.tstore(to.block(0, 0, 32, 256), loaded);
  program.apply(FT_TT_PTO_TEXP, {program.apply(FT_TT_PTO_TEXP, {loaded})});
  const pto::Program& recorded = program.get()->program;

  graph::Graph graph;
  graph.add(graph::ProgramNode{std::make_shared<pto::Program>(recorded),
                               std::make_shared<pto::Checked>(pto::check(recorded, 1).value()),
                               {graph.operand(fp32_matrix(32, 256)), graph.operand(fp32_matrix(32, 256))}});
  graph.add({.x = graph.operand(bf16_matrix(64, 1024)),
             .weight = graph.operand(weight_matrix(1024, 32)),
             .y = graph.operand(fp32_matrix(64, 32))});
  must(must(GraphJob::prepare(device, graph, {.grid = library::GridRequest{1, 1}}, random()))->run());
}

void read_behind_dram_writes(const std::shared_ptr<Device>& device, std::mt19937& random) {
  CheckedMatmul matmul{device, random, {.m = 1, .k = 32, .n = 32, .format = Format::bfp8, .in_dram = true}};
  for (int round = 0; round < 24; ++round) matmul.launch();
  matmul.check();
}

void abort_and_go_on(const std::shared_ptr<Device>& device, std::mt19937& random, const MatmulCase& shape,
                     int rounds) {
  CheckedMatmul matmul{device, random, shape};
  for (int round = 0; round < rounds; ++round) {
    matmul.launch();
    if (fake::Chip* chip = fake_behind(device->card().slot())) must(chip->run(random() % 8000));
    matmul.launch();
    must(device->abort());
    matmul.forget();
    matmul.launch();
    matmul.check();
  }
}

// Three plans take turns in the command slots, so a slot's postings change each time that it is reused.
void reuse_command_slots(const std::shared_ptr<Device>& device, std::mt19937& random) {
  std::vector<std::unique_ptr<CheckedMatmul>> matmuls;
  for (const uint32_t n : {32, 30, 28}) {
    matmuls.push_back(std::make_unique<CheckedMatmul>(
        device, random,
        MatmulCase{.m = 1, .k = 8, .n = n, .format = Format::bfp4, .options = group_at(1, 1, {2, 3})}));
  }
  for (int round = 0; round < 120; ++round) {
    for (const auto& matmul : matmuls) matmul->launch();
  }
  for (const auto& matmul : matmuls) matmul->check();
}

// A stop that comes between two queued launches finds the second one's opening read under way.
void abort_a_full_queue(const std::shared_ptr<Device>& device, std::mt19937& random) {
  exec::PlanOptions options = group_at(1, 4, {2, 3});
  options.sharing = exec::Sharing::read;
  CheckedMatmul matmul{
      device, random, {.m = 1, .k = 32, .n = 128, .format = Format::bfp8, .options = options}};
  for (int round = 0; round < 60; ++round) {
    for (uint32_t queued = 0; queued < abi::queue_depth; ++queued) matmul.launch();
    must(device->abort());
    matmul.forget();
  }
  matmul.launch();
  matmul.check();
}

void run_workload(const std::string& spec, uint32_t seed, std::span<const std::byte> image) {
  INFO(spec);
  std::mt19937 random{seed};
  const std::shared_ptr<Device> device = must(Device::open(open_card(spec), image));
  queue_mixed_matmuls(device, random);
  run_alternating_program(device, random);
  run_long_program(device, random);
  abort_an_idle_loop(device);
  run_graphs(device, random);
  run_grids(device, random);
  run_sweeps(device, random);
  sweep_behind_idle_work(device, random);
  gate_on_a_grid(device, random);
  attend_over_three_spans(device, random);
  read_ahead_behind_a_writer(device, random);
  read_behind_dram_writes(device, random);
  abort_and_go_on(device, random,
                  {.m = 1, .k = 256, .n = 768, .format = Format::bfp8, .options = group_at(1, 2, {2, 3})}, 8);
  // Few acknowledgements are late enough to outlast a stop, so it takes many stops to meet one.
  for (const bool in_dram : {false, true}) {
    abort_and_go_on(device, random,
                    {.m = 1,
                     .k = 32,
                     .n = 128,
                     .format = Format::bfp8,
                     .in_dram = in_dram,
                     .options = group_at(1, 4, {2, 3})},
                    64);
  }
  if (const fake::Chip* chip = fake_behind(device->card().slot())) {
    reuse_command_slots(device, random);
    abort_a_full_queue(device, random);
    const std::vector<fake::Hazard> hazards = chip->hazards();
    if (!hazards.empty()) FAIL(to_string(hazards.front()));
  } else {
    skip_check("only the fake can stall a core and report hazards");
  }
  CHECK(device->workers().size() + 1 == device->topology().core_count());
}

TEST_CASE("mixed launches, programs and aborts give exact sums and meet no hazard") {
  const char* mutant = std::getenv("FTTT_TEST_IMAGE");
  const std::vector<std::byte> bytes = mutant != nullptr ? read_file(mutant) : std::vector<std::byte>{};
  const std::span<const std::byte> image = mutant != nullptr ? bytes : firmware_image();
  if (device_spec() != "fake") return run_workload(device_spec(), 0, image);

  const uint32_t seeds = mutant != nullptr ? 16 : 4;
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    run_workload(fmt::format("fake:seed={},host-memory={}", seed, seed % 4 == 3 ? "off" : "on"), seed, image);
    exchange_between_cards(seed, image);
  }
}

}  // namespace
}  // namespace fttt::test
