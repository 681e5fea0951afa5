// What the checker derives from whole programs, and what it refuses.
#include "runtime/pto/check.hpp"

#include <functional>

#include "runtime/pto/operations.hpp"
#include "tests/support/support.hpp"

namespace fttt::pto::test {
namespace {

using fttt::test::contains;

// A program with an activation, a weight, a result and a bias, each large enough for any tile.
struct Sketch : Program {
  uint32_t x = tensor({64, 4096, DType::bf16});
  uint32_t w = tensor({4096, 4096, DType::bf16, Storage::weight_bfp8});
  uint32_t y = tensor({64, 4096, DType::fp32});

  static Block corner(uint32_t tensor, uint32_t rows, uint32_t columns) {
    return {tensor, {}, {}, rows, columns};
  }
  TileId left(uint32_t rows, uint32_t columns, Into into = {}) {
    return tload(corner(x, rows, columns), Layout::m32, into);
  }
  TileId right(uint32_t rows, uint32_t columns) { return tload(corner(w, rows, columns), Layout::n8); }

  // Adds the bundle that `write` would add, after `change` has edited it.
  void add_changed(const std::function<void(Sketch&)>& write, const std::function<void(Bundle&)>& change) {
    Sketch trial = *this;
    write(trial);
    while (tile_count() < trial.tile_count()) new_tile();
    Bundle bundle = trial.bundles().back();
    change(bundle);
    add(bundle);
  }

  // Bundles 0 and 1 load A and B; bundle 2 is their product, edited.
  void changed_product(const std::function<void(Bundle&)>& change) {
    const TileId a = left(4, 64);
    const TileId b = right(64, 32);
    add_changed([&](Sketch& trial) { trial.multiply({a, b}); }, change);
  }
};

Checked accepted(const Program& program, uint32_t members = 1) {
  auto checked = check(program, members);
  if (!checked) FAIL(checked.error().error().message);
  return std::move(*checked);
}

Rejection refused(const Program& program, uint32_t members = 1, RuleSet rules = RuleSet::none) {
  const auto checked = check(program, members, rules);
  REQUIRE_FALSE(checked.has_value());
  return checked.error();
}

void expect_fault(const Rejection& rejection, Fault fault, uint32_t bundle, std::string_view operand,
                  std::string_view words) {
  INFO(rejection.error().message);
  CHECK(rejection.code == Errc::pto_fault);
  CHECK(rejection.fault == fault);
  CHECK(rejection.bundle == bundle);
  CHECK(rejection.operand == operand);
  CHECK(contains(rejection.rule, words));
}

void expect_refusal(const Rejection& rejection, Errc code, std::string_view words) {
  INFO(rejection.error().message);
  CHECK(rejection.code == code);
  CHECK(rejection.fault == Fault::none);
  CHECK(contains(rejection.rule, words));
}

Rejection refused_product(const std::function<void(Bundle&)>& change, RuleSet rules = RuleSet::none) {
  Sketch p;
  p.changed_product(change);
  return refused(p, 1, rules);
}

Bundle tlog_bundle(TileId from, TileId to) {
  Bundle bundle;
  bundle.descriptor = {OperationClass::tile_element, 0x13, static_cast<uint32_t>(DType::bf16)};
  bundle.bindings = {{.destination = Destination{to, 0, 5}, .sources = {Source{from}}, .last = true}};
  return bundle;
}

}  // namespace

TEST_CASE("a matmul's operations take their extents and origins from the descriptors") {
  Sketch p;
  const Affine n = Program::member() * 128;
  const TileId a = p.left(5, 1024);
  const TileId b = p.tload({p.w, {}, n, 256, 128}, Layout::n8);
  const TileId c = p.multiply({Source{a, {}, 8}, b});
  const Affine i = p.begin_loop(3);
  p.tload({p.w, i * 256 + 256, n, 256, 128}, Layout::n8, b);
  p.multiply({.a = Source{a, i * 128 + 128, 8}, .b = b, .c = c}, c);
  p.end();
  p.tstore({p.y, {}, n, 5, 128}, c);

  const Checked checked = accepted(p, 32);
  REQUIRE(checked.paths().size() == 1);
  const std::vector<Op>& ops = checked.paths()[0].ops;
  REQUIRE(ops.size() == 5);
  CHECK(std::get<Load>(ops[0].what).every_member);
  CHECK(std::get<Load>(ops[1].what).right_operand);
  const auto& repeat = std::get<Repeat>(ops[3].what);
  CHECK(repeat.count == 3);
  const auto& step = std::get<Multiply>(repeat.body.at(1).what);
  CHECK(step.a.column == Affine{.base = 256, .per_loop = {256}});
  CHECK(step.a.rows == 5);
  CHECK(step.a.columns == 256);
  CHECK(step.a.parent_columns == 1024);
  CHECK(step.c.value_or(View{}).tile == c);
  CHECK(std::get<Store>(ops[4].what).to.column == Affine{.per_member = 128});

  expect_fault(refused(p, 33), Fault::tile_legality, 1, "block", "at column 4096 is outside tensor 1");
}

TEST_CASE("guards cut the members into runs, and only unguarded loads are every member's") {
  Sketch p;
  p.left(1, 32);
  p.begin_members(2, 3);
  p.left(1, 64);
  p.begin_members(4, 100);
  p.left(1, 96);
  p.end();
  p.end();
  const Checked checked = accepted(p, 8);
  std::vector<std::array<size_t, 3>> runs;
  for (const Path& path : checked.paths())
    runs.push_back({path.first_member, path.member_count, path.ops.size()});
  CHECK(runs == std::vector<std::array<size_t, 3>>{{0, 2, 1}, {2, 2, 2}, {4, 1, 3}, {5, 3, 1}});
  CHECK_FALSE(std::get<Load>(checked.paths()[1].ops[1].what).every_member);
}

TEST_CASE("an iteration whose tiles differ from the rest is given its own operations") {
  Sketch p;
  const TileId a = p.left(4, 64);
  const TileId b = p.right(32, 32);
  const Affine i = p.begin_loop(10);
  p.tstore({p.y, {}, i * 32, 4, 32}, p.multiply({Source{a, {}, 5}, b}));
  p.left(4, 96, a);
  p.end();
  const Checked checked = accepted(p);
  const std::vector<Op>& ops = checked.paths()[0].ops;
  REQUIRE(ops.size() == 4);
  const auto& first = std::get<Repeat>(ops[2].what);
  const auto& rest = std::get<Repeat>(ops[3].what);
  CHECK(first.count == 1);
  CHECK(rest.count == 9);
  CHECK(std::get<Multiply>(first.body[0].what).a.parent_columns == 64);
  CHECK(std::get<Multiply>(rest.body[0].what).a.parent_columns == 96);
  CHECK(std::get<Store>(rest.body[1].what).to.column == Affine{.base = 32, .per_loop = {32}});
}

TEST_CASE("loops that would run 2^128 times are checked like any others") {
  Sketch p;
  const TileId a = p.left(1, 32);
  const TileId b = p.right(32, 32);
  const TileId c = p.multiply({a, b});
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) p.begin_loop(UINT32_MAX);
  p.multiply({.a = a, .b = b, .c = c}, c);
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) p.end();
  CHECK(accepted(p).paths()[0].ops.size() == 4);
}

TEST_CASE("a fault in one iteration or one member is found") {
  Sketch p;
  const TileId a = p.left(4, 80);
  const TileId b = p.right(32, 32);
  SUBCASE("the last view is clipped") {
    p.multiply({Source{a, p.begin_loop(3) * 16, 5}, b});
    p.end();
    expect_fault(refused(p), Fault::tile_legality, 2, "A", "4 x 32 at cell 0 but 4 x 16 at cell 32");
  }
  SUBCASE("the last member's view starts past the end") {
    p.multiply({Source{a, Program::member() * 20, 5}, b});
    accepted(p, 2);
    expect_fault(refused(p, 3), Fault::tile_legality, 2, "A", "starts at cell 40");
  }
  SUBCASE("an offset that would wrap back into the tile") {
    p.multiply({Source{a, p.begin_loop(5) * (int64_t{1} << 62), 5}, b});
    p.end();
    expect_fault(refused(p), Fault::tile_legality, 2, "A", "starts at cell");
  }
  SUBCASE("a tile changes shape for the second iteration") {
    p.begin_loop(2);
    p.multiply({Source{a, {}, 5}, b});
    p.left(5, 80, a);
    p.end();
    expect_fault(refused(p), Fault::tile_legality, 2, "A", "must be 4 x 32 BF16 CUBE_M32, but it is 5 x 32");
  }
  SUBCASE("only some members write a tile that all read") {
    p.begin_members(0, 2);
    const TileId c = p.multiply({Source{a, {}, 5}, b});
    p.end();
    p.tstore({p.y, {}, Program::member() * 32, 4, 32}, c);
    accepted(p, 2);
    expect_fault(refused(p, 4), Fault::tile_legality, 3, "source", "before it is written (members 2 to 3)");
  }
}

TEST_CASE("N8 views are affine down a strip and across strips, but not from one into the next") {
  Sketch p;
  const TileId a = p.left(1, 16);
  const TileId b = p.right(64, 32);  // Four strips of eight cells.
  SUBCASE("two loops") {
    const Affine across = p.begin_loop(4);
    const Affine down = p.begin_loop(4);
    p.multiply({a, Source{b, across * 8 + down * -2 + 6, 2}});
    p.end();
    p.end();
    const Checked checked = accepted(p);
    const auto& inner = std::get<Repeat>(std::get<Repeat>(checked.paths()[0].ops[2].what).body[0].what);
    const View& view = std::get<Multiply>(inner.body[0].what).b;
    CHECK(view.row == Affine{.base = 48, .per_loop = {0, -16}});
    CHECK(view.column == Affine{.per_loop = {8, 0}});
  }
  SUBCASE("one loop") {
    p.multiply({a, Source{b, p.begin_loop(16) * 2, 2}});
    p.end();
    expect_refusal(refused(p), Errc::unsupported, "from one N8 strip into the next");
    CHECK(check_for_interpreter(p, 1, RuleSet::none).has_value());
  }
  SUBCASE("a view between the first and the last is cut off by its strip's end") {
    p.multiply({a, Source{b, p.begin_loop(3) * 7, 2}});
    p.end();
    expect_fault(refused(p), Fault::tile_legality, 2, "B", "8 x 8 at cell 7");
  }
}

TEST_CASE("the pool holds four 64 KiB tiles, and each is released after its last use") {
  Sketch p;
  std::vector<TileId> panels;
  panels.reserve(4);
  for (int count = 0; count < 4; ++count) panels.push_back(p.left(32, 1024));
  const auto store = [&](size_t panel) { p.tstore(Sketch::corner(p.x, 32, 1024), panels[panel]); };
  SUBCASE("a fifth fits once one has had its last use") {
    store(0);
    p.left(32, 1024);
    for (size_t panel = 1; panel < 4; ++panel) store(panel);
    accepted(p);
  }
  SUBCASE("not while a later iteration needs that one") {
    p.begin_loop(2);
    store(0);
    p.left(1, 2);
    p.end();
    for (size_t panel = 1; panel < 4; ++panel) store(panel);
    expect_fault(refused(p), Fault::tile_allocation, 5, "destination", "hold 262144 of the pool's 262144");
  }
  SUBCASE("a subview's copy is charged too") {
    p.tstore(Sketch::corner(p.x, 32, 32), Source{panels[0], {}, 5});
    for (size_t panel = 1; panel < 4; ++panel) store(panel);
    expect_fault(refused(p), Fault::tile_allocation, 4, "source", "needs 2048 bytes");
  }
}

TEST_CASE("a hand has sixteen slots") {
  for (const uint32_t count : {16, 17}) {
    Sketch p;
    for (uint32_t tile = 0; tile < count; ++tile) {
      p.add_changed([](Sketch& trial) { trial.left(1, 2); },
                    [&](Bundle& bundle) {
                      bundle.bindings[0].destination = Destination{tile, 2, 1};
                    });
    }
    for (TileId tile = 0; tile < count; ++tile) p.tstore(Sketch::corner(p.x, 1, 2), tile);
    if (count == 16) accepted(p);
    if (count == 17) expect_fault(refused(p), Fault::tile_allocation, 16, "destination", "slots of hand 2");
  }
}

TEST_CASE("a matrix bundle's faults have PTO's kinds and order") {
  const auto wrong_k = [](Bundle& bundle) { bundle.dimensions[2] = 32; };
  const auto tiny_result = [](Bundle& bundle) { bundle.bindings[0].destination = Destination{2, 0, 1}; };
  expect_fault(refused_product(tiny_result), Fault::tile_allocation, 2, "D", "does not fit size code 1");
  expect_fault(refused_product([&](Bundle& bundle) { tiny_result(bundle), wrong_k(bundle); }),
               Fault::tile_legality, 2, "A", "must be 4 x 32");
  expect_fault(refused_product([&](Bundle& bundle) { wrong_k(bundle), bundle.post.reset(); }),
               Fault::bundle_control, 2, "", "needs B.FPATR");
  expect_fault(
      refused_product([](Bundle& bundle) { bundle.post.reset(), bundle.descriptor.dtype = dtype_none; }),
      Fault::illegal_instruction, 2, "", "only TMOV");
  expect_fault(refused_product([](Bundle& bundle) { bundle.bindings[0].last = false; }), Fault::tile_legality,
               2, "", "marked last");
  expect_fault(refused_product([](Bundle& bundle) { bundle.bindings.emplace_back(); }), Fault::bundle_control,
               2, "", "follows the one");
  expect_fault(refused_product([](Bundle& bundle) { bundle.attribute_dtype = 19; }), Fault::tile_legality, 2,
               "", "BF16 by S8");
  expect_fault(refused_product([](Bundle& bundle) { bundle.descriptor.selector = code::gemv; }),
               Fault::tile_legality, 2, "", "M of 1 to 1");
  expect_fault(refused_product([](Bundle& bundle) { bundle.post = PostProcess{.transpose_b = true}; }),
               Fault::tile_legality, 2, "B", "transposed");
}

TEST_CASE("operands must have the layout, type and capacity of their role") {
  Sketch p;
  const TileId a = p.left(4, 64);
  const TileId b = p.right(64, 32);
  SUBCASE("B as A") {
    p.multiply({p.right(4, 64), b});
    expect_fault(refused(p), Fault::tile_legality, 3, "A", "must be CUBE_M32");
  }
  SUBCASE("a converted result as C") {
    p.multiply({.a = a, .b = b, .c = p.multiply({.a = a, .b = b, .post = {.pre_quant = pre_quant_bf16}})});
    expect_fault(refused(p), Fault::tile_legality, 3, "C", "4 x 32 FP32");
  }
  SUBCASE("C in the other layout") {
    p.multiply({.a = a, .b = b, .c = p.tload(Sketch::corner(p.y, 4, 32), Layout::m16)});
    expect_fault(refused(p), Fault::tile_legality, 3, "C", "CUBE_M16");
  }
  SUBCASE("a C of 96 columns, seen through a view, has a capacity that no D can have") {
    const TileId wide = p.tload(Sketch::corner(p.y, 4, 96), Layout::m32);
    p.multiply({.a = a, .b = p.right(64, 96), .c = Source{wide, {}, 8}});
    expect_fault(refused(p), Fault::tile_legality, 4, "C", "12288 and 16384 bytes");
  }
  SUBCASE("a bias is row-major, which a view of a CUBE tile becomes") {
    const TileId biases = p.tload(Sketch::corner(p.y, 1, 32), Layout::m32);
    p.multiply({.a = a, .b = b, .bias = Source{biases, {}, 6}});
    // The copy's rows are LB2 long, which for a matrix operation is K.
    accepted(p);
    p.multiply({.a = a, .b = b, .bias = biases});
    expect_fault(refused(p), Fault::tile_legality, 4, "Bias", "RowMajor");
  }
  SUBCASE("a tile over 64 KiB") {
    p.right(512, 128);
    expect_fault(refused(p), Fault::tile_allocation, 2, "destination", "at most 64 KiB");
  }
  SUBCASE("a store of another shape") {
    p.tstore(Sketch::corner(p.x, 4, 32), a);
    expect_fault(refused(p), Fault::tile_legality, 2, "source", "but it is 4 x 64");
  }
}

TEST_CASE("what PTO allows and libfttt does not do is unsupported") {
  const auto mx = [](Bundle& bundle) { bundle.descriptor.selector = code::mx; };
  expect_refusal(refused_product(mx), Errc::unsupported, "TMATMUL_MX");
  expect_fault(refused_product(mx, RuleSet::a2a3), Fault::illegal_instruction, 2, "", "A2A3");
  expect_refusal(refused_product([](Bundle& bundle) { bundle.post = PostProcess{.pre_quant = 1}; }),
                 Errc::unsupported, "pre-quant mode 1");
  expect_refusal(refused_product([](Bundle& bundle) { bundle.post = PostProcess{.relu = 2}; }),
                 Errc::unsupported, "slope");
  expect_refusal(refused_product([](Bundle& bundle) { bundle.descriptor.branch_type = 7; }),
                 Errc::unsupported, "branch type 7");
  expect_refusal(refused_product([](Bundle& bundle) {
                   bundle.shared_sources = 1, bundle.bindings[0].sources[1].reset();
                 }),
                 Errc::unsupported, "Shared");

  Sketch p;
  SUBCASE("an FP32 factor") {
    p.multiply({p.tload(Sketch::corner(p.y, 4, 64), Layout::m32), p.right(64, 32)});
    expect_refusal(refused(p), Errc::unsupported, "factors are BF16");
  }
  SUBCASE("a store to a weight") {
    p.tstore(Sketch::corner(p.w, 4, 64), p.left(4, 64));
    expect_refusal(refused(p), Errc::unsupported, "never stored");
  }
  SUBCASE("a store that would convert") {
    p.tstore(Sketch::corner(p.y, 4, 64), p.left(4, 64));
    expect_refusal(refused(p), Errc::unsupported, "do not convert");
  }
}

TEST_CASE("a later fault is reported before an earlier unsupported operation") {
  Sketch p;
  const TileId a = p.left(4, 32);
  const TileId logarithm = p.new_tile();
  p.add(tlog_bundle(a, logarithm));
  p.multiply({logarithm, p.right(32, 32)});  // Its A has no known shape, which is no fault.
  expect_refusal(refused(p), Errc::unsupported, "TLOG");
  CHECK(refused(p).bundle == 1);
  p.multiply({a, p.right(64, 32)});
  expect_fault(refused(p), Fault::tile_legality, 5, "B", "must be 32 x 32");
}

TEST_CASE("a program past a limit, or malformed, is refused and stops growing") {
  Sketch p;
  SUBCASE("length") {
    const TileId a = p.left(1, 2);
    while (p.statements().size() < max_statements) p.tmov(a, a);
    accepted(p);
    p.tmov(a, a);
    expect_refusal(refused(p), Errc::unsupported, "at most 4096 bundles");
    CHECK(p.bundles().size() == max_statements);
  }
  SUBCASE("loop depth") {
    for (uint32_t depth = 0; depth <= max_loop_depth; ++depth) p.begin_loop(2);
    expect_refusal(refused(p), Errc::unsupported, "at most 4 deep");
  }
  SUBCASE("nesting") {
    for (uint32_t depth = 0; depth <= max_nesting; ++depth) p.begin_members(0, 1);
    expect_refusal(refused(p), Errc::unsupported, "at most 16 deep");
  }
  SUBCASE("paths times length") {
    for (uint32_t member = 0; member < max_members; ++member) p.begin_members(member, 1), p.end();
    for (int count = 0; count < 500; ++count) p.add(Bundle{});
    expect_refusal(refused(p, max_members), Errc::unsupported, "more than 65536 bundles");
  }
  SUBCASE("tiles that never settle") {
    const TileId one = p.left(1, 32);
    const TileId other = p.tload(Sketch::corner(p.y, 1, 32), Layout::m32);
    p.begin_loop(100);
    const auto roomy_move = [&](TileId from, TileId to) {
      p.add_changed([&](Sketch& trial) { trial.tmov(from, to); },
                    [&](Bundle& bundle) {
                      bundle.bindings[0].destination = Destination{to, 0, 6};
                    });
    };
    const TileId spare = p.new_tile();
    roomy_move(one, spare), roomy_move(other, one), roomy_move(spare, other);
    p.end();
    expect_refusal(refused(p), Errc::unsupported, "still change");
  }
  SUBCASE("an open loop") {
    p.begin_loop(2);
    expect_refusal(refused(p), Errc::invalid, "has not been ended");
  }
  SUBCASE("an index outside its loop") {
    const Affine i = p.begin_loop(2);
    p.end();
    p.tload({p.x, i, {}, 1, 2}, Layout::m32);
    expect_refusal(refused(p), Errc::invalid, "does not enclose it");
  }
  SUBCASE("no members") { expect_refusal(refused(p, 0), Errc::invalid, "1 to 140 members"); }
}

}  // namespace fttt::pto::test
