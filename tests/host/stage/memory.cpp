#include "tests/host/stage/memory.hpp"

#include <cstring>

#include "runtime/device/store/journal.hpp"

namespace fttt::test {

class Banks::Port final : public Dram {
 public:
  explicit Port(Banks& banks) : banks_{banks} {}

  uint32_t banks() const override { return banks_.count; }
  uint64_t bank_bytes() const override { return Journal::end_address + banks_.heap_bytes_; }

  Result<void> read(uint32_t bank, uint32_t address, std::span<std::byte> out) override {
    const std::scoped_lock lock{banks_.mutex_};
    banks_.bytes_read += out.size();
    std::ranges::copy(banks_.peek(bank, address, out.size()), out.begin());
    return {};
  }

  Result<void> write(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock{banks_.mutex_};
    if (bank >= banks() || bytes.empty() || !fits_within(address, bytes.size(), bank_bytes())) {
      return fail(Errc::invalid, "a write of {} bytes at {} of bank {}", bytes.size(), address, bank);
    }
    banks_.bytes_written += bytes.size();
    if (banks_.steps_left_ != 0U) banks_.unflushed_.push_back({bank, address, {bytes.begin(), bytes.end()}});
    return banks_.step();
  }

  Result<void> flush() override {
    const std::scoped_lock lock{banks_.mutex_};
    FT_TRY(banks_.step());
    for (const Write& write : std::exchange(banks_.unflushed_, {}))
      banks_.poke(write.bank, write.address, write.bytes);
    return {};
  }

 private:
  Banks& banks_;
};

Banks::Banks(uint32_t count, uint64_t heap_bytes) : count{count}, heap_bytes_{heap_bytes} {}

Result<std::unique_ptr<Store>> Banks::try_open() {
  steps_left_.reset();
  unflushed_.clear();
  return Store::open(std::make_unique<Port>(*this));
}

std::unique_ptr<Store> Banks::open() { return must(try_open()); }

void Banks::cut_after(uint64_t steps, uint32_t seed) {
  steps_left_ = steps;
  random_.seed(seed);
}

Result<void> Banks::step() {
  if (!steps_left_) return {};
  if (*steps_left_ > 0) {
    --*steps_left_;
    return {};
  }
  for (const Write& write : std::exchange(unflushed_, {})) {
    const uint32_t landing_in_two = random_() % 3;  // None of its words, about half, or all.
    for (size_t at = 0; at < write.bytes.size(); at += sizeof(uint32_t)) {
      if (random_() % 2 >= landing_in_two) continue;
      poke(write.bank, write.address + at, std::span{write.bytes}.subspan(at, sizeof(uint32_t)));
    }
  }
  return fail(Errc::no_device, "cut");
}

std::vector<std::byte> Banks::peek(uint32_t bank, uint32_t address, size_t bytes) {
  std::vector<std::byte> out(bytes);
  for (size_t done = 0; done < bytes;) {
    const size_t at = address + done;
    const size_t piece = std::min(bytes - done, page_bytes - at % page_bytes);
    std::memcpy(&out[done], &pages_[{bank, at / page_bytes}][at % page_bytes], piece);
    done += piece;
  }
  return out;
}

void Banks::poke(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const size_t at = address + done;
    const size_t piece = std::min(bytes.size() - done, page_bytes - at % page_bytes);
    std::memcpy(&pages_[{bank, at / page_bytes}][at % page_bytes], &bytes[done], piece);
    done += piece;
  }
}

void Banks::flip_bit(uint32_t bank, uint32_t address, uint32_t bit) {
  std::vector<std::byte> byte = peek(bank, address, 1);
  byte[0] ^= std::byte{1} << bit;
  poke(bank, address, byte);
}

std::vector<std::byte> Banks::tiles_of(const Tensor& tensor) {
  std::vector<std::byte> out;
  const uint32_t tile_bytes = tensor.shape.tile_bytes();
  for (uint32_t expert = 0; expert < tensor.shape.experts; ++expert) {
    for (uint32_t bank = 0; bank < count; ++bank) {
      for (uint64_t index = 0; index < tensor.sharding().tile_count(bank); ++index) {
        const auto tile = peek(
            bank, tensor.address + expert * tensor.expert_stride_bytes() + index * tile_bytes, tile_bytes);
        out.insert(out.end(), tile.begin(), tile.end());
      }
    }
  }
  return out;
}

Result<void> Banks::verify(Store& store, const StoredModel& model) {
  return stage::verify(store, model, [&](uint32_t bank, uint32_t address, std::span<std::byte> out) {
    return Port{*this}.read(bank, address, out);
  });
}

fttw::Matrix random_matrix(const std::string& name, const std::vector<uint64_t>& dims, uint32_t seed,
                           tile::Format format) {
  size_t count = 1;
  for (const uint64_t extent : dims) count *= extent;
  std::minstd_rand random{seed + 1};
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 20001) / 10000 - 1;
  return {.name = name, .dims = dims, .values = std::move(values), .format = format};
}

std::vector<fttw::Matrix> small_model(uint32_t seed) {
  return {random_matrix("blk.0.attn_q.weight", {64, 96}, 4 * seed),
          random_matrix("blk.0.attn_norm.weight", {70}, 4 * seed + 1),
          random_matrix("blk.0.ffn_up_exps.weight", {33, 32, 2}, 4 * seed + 2, tile::Format::bfp6),
          random_matrix("blk.0.ffn_down.weight", {96, 100}, 4 * seed + 3, tile::Format::bfp4)};
}

}  // namespace fttt::test
