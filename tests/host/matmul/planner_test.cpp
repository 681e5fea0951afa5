// Planning, with no launch.
#include <set>

#include "tests/support/device.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

struct Board {
  explicit Board(const std::string& spec) : device{open_device(spec)}, usable{device->workers()} {}

  Result<ops::Design> design(uint32_t m, uint32_t k, uint32_t n, const ops::PlanOptions& options = {}) const {
    return ops::design_matmul({device->topology(), usable},
                              {m, {TensorShape::Kind::weight, tile::Format::bfp8, k, n}}, options);
  }

  std::shared_ptr<Device> device;
  std::vector<NocCoord> usable;
};

}  // namespace

TEST_CASE("a plan's size does not grow with K or M") {
  const Board board{"fake"};
  const auto bytes = [&](uint32_t m, uint32_t k) {
    return must(board.design(m, k, 4096, on_group(8, 4))).blueprint.command().size();
  };
  CHECK(bytes(1, 14336) == bytes(1, 14336 * 64));
  CHECK(bytes(64, 14336) == bytes(6400, 14336 * 64));
}

TEST_CASE("every shape of matmul fits a command and L1, with every option") {
  const Board board{"fake:board=p150a-140"};
  const auto fits = [&](const ops::Matmul& matmul, bool grouped) {
    const auto design = ops::design_matmul({board.device->topology(), board.usable}, matmul,
                                           grouped ? on_group(2, 3) : ops::PlanOptions{});
    return design && design->blueprint.tensors()[2].overwritten && design->blueprint.max_destinations() <= 4;
  };
  constexpr std::array formats{tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4};
  for (uint32_t round = 0; round < 6; round++) {
    const TensorShape weight{TensorShape::Kind::weight, formats[round % 3], 9000 + round,
                             70'001 + 700 * round};
    CAPTURE(describe(weight));
    CHECK(fits({75, weight, ops::Matmul::Addend::matrix, true, true}, round % 2 == 0));
  }
  check_property(144, [&] {
    const auto up_to = [](uint32_t bits) { return pick(1U, 1U << pick(1U, bits)); };
    const ops::Matmul matmul{up_to(10),
                             {TensorShape::Kind::weight, *rc::gen::elementOf(formats), up_to(15), up_to(17)},
                             ops::Matmul::Addend(pick(0, 2)),
                             pick(0, 1) == 1,
                             pick(0, 1) == 1};
    const bool grouped = pick(0, 1) == 1;
    RC_LOG() << matmul.m << " rows times " << describe(matmul.weight);
    RC_ASSERT(fits(matmul, grouped));
  });
}

TEST_CASE("a matmul fits the PTO pool on either side of every change of layout, panel and block") {
  for (const uint32_t m : {1, 8, 9, 16, 17, 32}) {
    for (const uint32_t k : {1024, 1025, 1537, 2048, 2049, 3073, 4096, 4097}) {
      for (const uint32_t n : {16, 32, 33, 64, 65, 128, 160}) {
        const auto addend = m % 2 == 0 ? ops::Matmul::Addend::matrix : ops::Matmul::Addend::bias;
        const ops::Matmul matmul{m, {TensorShape::Kind::weight, tile::Format::bf16, k, n}, addend};
        const auto checked = pto::check(ops::write_matmul(matmul, 1), 1);
        CHECK_MESSAGE(checked.has_value(), m, " x ", k, " x ", n);
      }
    }
  }
}

TEST_CASE("the planner puts each reader on its bank's side, and never on the gateway") {
  for (const char* spec : {"fake", "fake:board=p100a", "fake:board=p150a-140"}) {
    const Board board{spec};
    const Topology& topology = board.device->topology();
    const std::vector<NocCoord> cores = must(board.design(1, 4096, 14336)).blueprint.cores();
    CHECK(std::set<NocCoord>(cores.begin(), cores.end()).size() == cores.size());
    for (size_t member = 0; member < cores.size(); member++) {
      const Bank& bank = topology.banks[(2 * member + 1) * topology.banks.size() / (2 * cores.size())];
      CHECK(is_east(*topology.mesh_of(cores[member])) == is_east(bank.noc0_mesh));
      CHECK(cores[member] != board.device->gateway());
    }
    CHECK(must(board.design(640, 3328, 13312)).blueprint.computing_cores() >= 104);
  }
}

TEST_CASE("a group that cannot be had is refused with the reason") {
  const Board board{"fake"};
  const auto refusal = [&](const ops::PlanOptions& options) {
    return error_of(board.design(1, 64, 64, options)).message;
  };
  CHECK(contains(refusal(on_group(6, 6)), "36 members"));
  CHECK(contains(refusal(on_group(4, 8)), "no 4x8 box"));
  CHECK(contains(refusal(on_group(9, 2)), "9x2 group"));
  CHECK(contains(refusal(on_group(2, 2, {}, 4)), "no member 4"));
  CHECK(contains(refusal(on_group(1, 1, board.device->gateway())), "gateway"));
  CHECK(contains(refusal(on_group(1, 2, NocCoord{65535, 2})), "absent"));
  CHECK(error_of(board.design(0, 64, 64)).code == Errc::invalid);
}

}  // namespace fttt::test
