#include "runtime/fake/dram.hpp"

#include <algorithm>
#include <cstring>

#include "firmware/hw/grid.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fake {
namespace {

// Banks take turns in chunks, so that a file which holds only low addresses is short.
constexpr uint64_t chunk_bytes = dram_chunk_bytes;
constexpr size_t garbage_words = 1021;  // A prime, so that no power-of-two stride meets the same garbage.
constexpr size_t file_write_bytes = 256 << 10;  // Stays in the host's cache between masking and writing.

uint64_t storage_offset(uint32_t bank, uint64_t address) {
  return (address / chunk_bytes * hw::grid::banks + bank) * chunk_bytes + address % chunk_bytes;
}

size_t left_in_piece(uint64_t address, uint64_t piece_bytes, size_t wanted) {
  return std::min<uint64_t>(wanted, piece_bytes - address % piece_bytes);
}

void exclusive_or(const std::byte* a, const std::byte* b, std::byte* out, size_t bytes) {
  using Block [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = uint8_t;
  size_t done = 0;
#pragma GCC unroll 4
  for (; done + sizeof(Block) <= bytes; done += sizeof(Block)) {
    *reinterpret_cast<Block*>(out + done) =
        *reinterpret_cast<const Block*>(a + done) ^ *reinterpret_cast<const Block*>(b + done);
  }
  for (; done < bytes; ++done) out[done] = a[done] ^ b[done];
}

}  // namespace

Result<Dram> Dram::open(const Options& options) {
  if (options.state_path.empty()) return Dram{std::nullopt, options.seed, options.faults.bad_dram};
  StateFile file = FT_TRY(StateFile::open(options.state_path, options.seed));
  if (options.powered_down) {
    FT_TRY(file.check_unowned());
    FT_TRY(file.erase());
  }
  // Otherwise the models beyond the end would pass for a damaged directory, and the rest be overwritten.
  if (file.data_bytes() > storage_offset(0, options.bank_bytes())) {
    return fail(Errc::invalid,
                "the state file {} was used with more DRAM than this; raise dram=, or use another file",
                quote(options.state_path));
  }
  const uint64_t garbage_seed = file.garbage_seed();
  return Dram{std::move(file), garbage_seed, options.faults.bad_dram};
}

Dram::Dram(std::optional<StateFile> file, uint64_t garbage_seed, std::optional<Faults::BadDram> bad)
    : file_{std::move(file)}, bad_{bad}, garbage_(garbage_words) {
  Random{garbage_seed}.fill_with_garbage(garbage_);
  if (file_) {
    masked_.resize(file_write_bytes);
  } else {
    chunks_.resize(hw::grid::banks * hw::grid::bank_bytes / chunk_bytes);
  }
}

// A null `from` stands for zeros.
void Dram::mask(uint64_t offset, const std::byte* from, std::span<std::byte> to) const {
  const auto garbage = std::as_bytes(std::span{garbage_});
  size_t start = offset % garbage.size();
  for (size_t done = 0; done < to.size(); start = 0) {
    const size_t bytes = std::min(to.size() - done, garbage.size() - start);
    if (from == nullptr) {
      std::memcpy(&to[done], &garbage[start], bytes);
    } else {
      exclusive_or(from + done, &garbage[start], &to[done], bytes);
    }
    done += bytes;
  }
}

Result<void> Dram::read(uint32_t bank, uint64_t address, std::span<std::byte> out) const {
  while (!out.empty()) {
    const auto piece = out.first(left_in_piece(address, chunk_bytes, out.size()));
    const uint64_t offset = storage_offset(bank, address);
    if (file_) {
      FT_TRY(file_->read(offset, piece));
      mask(offset, piece.data(), piece);
    } else {
      const Pages& chunk = chunks_[offset / chunk_bytes];
      mask(offset, chunk ? chunk.get() + offset % chunk_bytes : nullptr, piece);
    }
    if (bad_ && bad_->bank == bank) {
      const uint64_t end = std::min(bad_->address + bad_->bytes, address + piece.size());
      for (uint64_t at = std::max(bad_->address, address); at < end; ++at)
        piece[at - address] ^= std::byte{0xFF};
    }
    address += piece.size();
    out = out.subspan(piece.size());
  }
  return {};
}

Result<void> Dram::write(uint32_t bank, uint64_t address, std::span<const std::byte> data) {
  while (!data.empty()) {
    const size_t bytes = left_in_piece(address, file_ ? file_write_bytes : chunk_bytes, data.size());
    const uint64_t offset = storage_offset(bank, address);
    if (file_) {
      const auto piece = std::span{masked_}.first(bytes);
      mask(offset, data.data(), piece);
      FT_TRY(file_->write(offset, piece));
    } else {
      Pages& chunk = chunks_[offset / chunk_bytes];
      if (!chunk) chunk = FT_TRY(zeroed_pages(chunk_bytes));
      mask(offset, data.data(), {chunk.get() + offset % chunk_bytes, bytes});
    }
    address += bytes;
    data = data.subspan(bytes);
  }
  return {};
}

Result<void> Dram::lose_contents() {
  for (Pages& chunk : chunks_) chunk.reset();
  return file_ ? file_->erase() : Result<void>{};
}

}  // namespace fttt::fake
