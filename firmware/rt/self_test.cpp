// Two known products go through the drivers that the kernels use. Between them they use both banks of SrcA
// and of SrcB, and both halves of Dst. Cleaning comes first: a product that joined a thread's old work could
// hang it for good.
#include "firmware/rt/self_test.hpp"

#include "firmware/rt/known_product.hpp"
#include "firmware/rt/self_test_orders.hpp"
#include "firmware/rt/tensix/tensix.hpp"

namespace fttt::rt::self_test {
namespace {

constexpr uint32_t result_address = abi::l1::buffers;
constexpr uint32_t step_cycles = 65'536;  // A step takes about a thousand.
constexpr uint32_t unwritten = 0xFFFF'FFFF;

class Trisc {
 public:
  explicit Trisc(uint32_t thread) : thread_{thread} {}

  [[gnu::cold]] void obey(Order order, uint32_t argument) {
    // A bank that is handed over takes its format from the unpacker's configuration.
    if (order == Order::supply_bank) init();
    if (order < Order::init) return obey_cleaning_order(order, argument);
    if (order == Order::init) return init();

    const uint32_t half = argument;
    const tensix::Product product{.a_address = address_of(&table.bf16[activations_at[half]]),
                                  .a_stored_rows = product_rows,
                                  .b_address = address_of(&table.bf16[weights_at[half]]),
                                  .b_stride_bytes = 0,
                                  .b_format = tensix::Format::bf16,
                                  .columns = 1,
                                  .k_tiles = 1,
                                  .rows = product_rows,
                                  .phases = tensix::Phases::p0123};
    if (order == Order::feed) {
      unpacker_.feed(product);
      unpacker_.finish();
    } else if (order == Order::clear || order == Order::multiply) {
      multiplier_.clear(half);
      if (order == Order::multiply) multiplier_.multiply(half, product);
      multiplier_.finish();
    } else {
      packer_.pack(half, {result_address, 1, order == Order::pack ? product_rows : 1}, tensix::Format::fp32,
                   false);
      packer_.finish();
    }
  }

 private:
  [[gnu::cold, gnu::noinline]] void init() {
    if (thread_ == unpack_thread) unpacker_.init();
    if (thread_ == math_thread) multiplier_.init();
    if (thread_ == pack_thread) packer_.init();
  }

  uint32_t thread_;
  tensix::Unpacker unpacker_{};
  tensix::Multiplier multiplier_{};
  tensix::Packer packer_{};
};

// Gives an order and waits for it. False if it does not finish.
[[gnu::cold]] bool carry_out(Thread thread, Order order, uint32_t half = 0) {
  give(thread, order, half);
  for (const Stopwatch waited;;) {
    const bool expired = waited.has_passed(step_cycles);
    fence();
    if (is_idle(thread)) return true;
    if (expired) return false;
  }
}

[[gnu::cold]] abi::Verdict examine() {
  const abi::Verdict found = clean_coprocessor();
  if (found == abi::Verdict::stuck) return found;
  uint32_t* const result = &at<uint32_t>(result_address);

  // A packer that was left in the middle of a tile goes on at its old address, until a tile ends.
  poke(result[0], unwritten);
  if (!carry_out(unpack_thread, Order::init) || !carry_out(math_thread, Order::init) ||
      !carry_out(pack_thread, Order::init) || !carry_out(math_thread, Order::clear) ||
      !carry_out(pack_thread, Order::pack_one_row)) {
    return abi::Verdict::no_result;
  }
  fence();
  if (found == abi::Verdict::cleaned || peek(result[0]) == unwritten) return abi::Verdict::cleaned;

  for (uint32_t half = 0; half < 2; half++) {
    // The two answers differ, so what an earlier product left in L1 cannot pass for both.
    if (!carry_out(unpack_thread, Order::feed, half) || !carry_out(math_thread, Order::multiply, half) ||
        !carry_out(pack_thread, Order::pack, half)) {
      return abi::Verdict::no_result;
    }
    fence();
    uint32_t digest = 0;
    for (uint32_t word = 0; word < result_words; word++) digest = digest_with(digest, peek(result[word]));
    if (digest != known_digests[half]) return abi::Verdict::wrong_result;
  }
  return abi::Verdict::passed;
}

}  // namespace
}  // namespace fttt::rt::self_test

namespace fttt::rt {

[[gnu::cold, gnu::noinline]] void pass_self_test(hw::Hart id) {
  using namespace self_test;
  if (id == hw::Hart::brisc) poke(report().verdict, examine());
  const uint32_t thread = static_cast<uint32_t>(id) - static_cast<uint32_t>(hw::Hart::trisc0);
  Trisc trisc{thread};
  for (;;) {
    fence();
    if (peek(report().verdict) == abi::Verdict::passed) return;
    if (thread >= hw::tensix::thread_count || is_idle(thread)) continue;
    const uint32_t word = peek(report().orders[thread]);
    trisc.obey(static_cast<Order>(word % (1U << argument_shift)), word >> argument_shift);
    poke(report().orders[thread], 0U);
  }
}

}  // namespace fttt::rt
