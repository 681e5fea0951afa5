// TRISC0 feeds the matrix unit, and starts each sum once a half of Dst is free.
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {
namespace {

class Feeder {
 public:
  Feeder(rt::Hart& hart, tensix::Unpacker& unpacker) : hart_{hart}, unpacker_{unpacker}, walker_{hart} {}

  bool run() {
    return walker_.walk([this](const abi::Step& step) {
      switch (step.op) {
        case abi::Op::multiply:
          return feed(step);
        case abi::Op::begin_zero:
        case abi::Op::begin_load:
        case abi::Op::begin_bias:
          return begin(step);
        default:  // Another hart commits a buffer that this one reads.
          if (!walker_.ends_batch(step.target)) return true;
          FT_GUARD(drain());
          walker_.mark_passed(step.target, abi::unpack_reader);
          return true;
      }
    });
  }

 private:
  void drain() {
    if (reading_) finish(hart_, unpacker_);
    reading_ = false;
  }

  void issue() { rt::poke(rt::mailbox().progress.issued, ++issued_); }

  bool begin(const abi::Step& step) {
    const uint32_t half = sums_ % 2;
    if (!hart_.await_count(abi::Wait::free_dst, rt::mailbox().progress.packed, sums_ - 1)) return false;
    if (step.op != abi::Op::begin_zero) {
      // Loading one half while the math hart clears the other loses rows, so earlier sums finish first.
      FT_GUARD(if (!hart_.await_count(abi::Wait::sums, rt::mailbox().progress.summed, sums_)) return false);
      if (!walker_.await_value(step.source)) return false;
      const rt::Traced range{hart_, abi::Event::load_dst, step.dst.tiles};
      const tensix::DenseTiles tiles{walker_.current(step.source) + walker_.evaluate(step.dst.bytes),
                                     step.dst.tiles, step.dst.stored_rows};
      if (step.op == abi::Op::begin_load) {
        unpacker_.load_dst(half, tiles, step.dst.rows);
      } else {
        unpacker_.broadcast_dst(half, tiles, step.dst.rows);
      }
      reading_ = true;  // The multiply cannot overtake it: the weights follow through the same unpacker.
    }
    sums_++;
    issue();
    return true;
  }

  bool feed(const abi::Step& step) {
    const abi::MultiplyStep& multiply = step.multiply;
    tensix::Product product = product_of(multiply);
    product.a_address = walker_.current(step.source) + walker_.evaluate(multiply.a_bytes);
    product.b_address = walker_.current(multiply.b_buffer) + walker_.evaluate(multiply.b_bytes);
    if (!walker_.await_value(step.source) || !walker_.await_value(multiply.b_buffer)) return false;
    issue();
    const rt::Traced range{hart_, abi::Event::unpack, product.k_tiles * product.columns};
    unpacker_.feed(product);
    reading_ = true;
    return true;
  }

  rt::Hart& hart_;
  tensix::Unpacker& unpacker_;
  Walker walker_;
  uint32_t issued_ = 0, sums_ = 0;
  bool reading_ = false;  // Queued instructions may still read L1.
};

}  // namespace

bool run_unpack(rt::Hart& hart, tensix::Unpacker& unpacker) { return Feeder{hart, unpacker}.run(); }

}  // namespace fttt::kernel
