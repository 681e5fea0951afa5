#include "runtime/ops/matmul_program.hpp"

#include <bit>
#include <utility>

#include "firmware/abi/step.hpp"

namespace fttt::ops {
namespace {

using pto::Affine;
using pto::constant;

// As many panels of x as the PTO pool holds beside a step of the weight.
constexpr uint32_t max_held_panels = 2;

// Consecutive members that each take the same number of columns.
struct Share {
  uint32_t first_member, member_count;
  Affine first_column;
  uint32_t columns;
};

std::vector<Share> deal_columns(const TensorShape& weight, uint32_t members) {
  members = std::min(members, weight.tile_columns());
  const Sharding dealt{weight.tile_columns(), members};
  std::vector<Share> shares;
  for (uint32_t member = 0; member < members; member++) {
    const int64_t first = dealt.first_tile(member) * tile::side;
    const int64_t stride = dealt.tile_count(member) * tile::side;
    const auto columns = static_cast<uint32_t>(std::min<int64_t>(stride, weight.columns - first));
    if (!shares.empty() && shares.back().columns == columns) {
      shares.back().member_count++;
    } else {
      shares.push_back({member, 1, pto::Program::member() * stride + (first - member * stride), columns});
    }
  }
  return shares;
}

// Up to 32 rows of x and y.
struct Rows {
  Affine first;
  uint32_t count;

  pto::Layout layout() const { return count <= tile::face_side ? pto::Layout::m16 : pto::Layout::m32; }
  uint32_t column_bytes() const {
    return (count <= tile::face_side ? tile::face_side : tile::side) * sizeof(uint16_t);
  }
  uint32_t panel_columns() const { return pto::max_tile_bytes / column_bytes(); }
  bool holds_all(uint32_t k) const { return ceil_div(k, panel_columns()) <= max_held_panels; }

  // A wider block reuses more of x. When decoding, a narrower one leaves fewer results to send at the end.
  uint32_t block_columns(uint32_t k) const {
    if (layout() == pto::Layout::m32) return abi::dst_tiles * tile::side;
    return holds_all(k) || count <= 8 ? tile::side : 2 * tile::side;
  }
};

// Part of K, whose activations are one PTO tile.
struct Panel {
  pto::TileId tile;
  Affine first;
  uint32_t count;
  bool opens, closes;  // The sum.
};

// Up to four tile columns of y, summed in Dst.
struct Columns {
  Affine first;
  uint32_t count;
};

pto::Storage storage_of(tile::Format format) {
  if (format == tile::Format::bf16) return pto::Storage::weight_bf16;
  return format == tile::Format::bfp8 ? pto::Storage::weight_bfp8 : pto::Storage::weight_bfp4;
}

class MatmulWriter {
 public:
  MatmulWriter(const Matmul& matmul, uint32_t members)
      : matmul_{matmul}, k_{matmul.weight.rows}, shares_{deal_columns(matmul.weight, members)} {}

  pto::Program write() {
    const uint32_t m = matmul_.m;
    const uint32_t n = matmul_.weight.columns;
    x_ = program_.tensor({m, k_, pto::DType::bf16});
    weight_ = program_.tensor({k_, n, pto::DType::bf16, storage_of(matmul_.weight.format)});
    y_ = program_.tensor({m, n, matmul_.bf16_output ? pto::DType::bf16 : pto::DType::fp32});
    if (matmul_.addend != Matmul::Addend::none) {
      addend_ = program_.tensor({matmul_.addend == Matmul::Addend::bias ? 1 : m, n, pto::DType::fp32});
    }
    repeat(m / tile::side, [&](const Affine& block) { write_rows({block * tile::side, tile::side}); });
    if (m % tile::side != 0) write_rows({constant(m - m % tile::side), m % tile::side});
    return std::move(program_);
  }

 private:
  template <class Body>
  void repeat(uint32_t count, Body body) {
    if (count == 1) body(constant(0));
    if (count <= 1) return;
    body(program_.begin_loop(count));
    program_.end();
  }

  template <class Body>
  void for_each_share(Body body) {
    for (const Share& share : shares_) {
      program_.begin_members(share.first_member, share.member_count);
      body(share);
      program_.end();
    }
  }

  void load_panel(const Rows& rows, const Panel& panel) {
    program_.tload({x_, rows.first, panel.first, rows.count, panel.count}, rows.layout(), panel.tile);
  }

  void write_rows(const Rows& rows) {
    if (rows.holds_all(k_)) {
      write_with_held_panels(rows);
    } else {
      write_with_streamed_panels(rows);
    }
  }

  // x is loaded once. When decoding, a member then finishes one tile column at a time: its weights are one
  // run of DRAM, and its results leave for the host while it goes on.
  void write_with_held_panels(const Rows& rows) {
    std::vector<Panel> panels;
    for (uint32_t first = 0; first < k_; first += rows.panel_columns()) {
      const uint32_t count = std::min(rows.panel_columns(), k_ - first);
      panels.push_back(
          {panel_tiles_[panels.size()], constant(first), count, first == 0, first + count == k_});
      load_panel(rows, panels.back());
    }
    const uint32_t width = rows.block_columns(k_);
    for_each_share([&](const Share& share) {
      const auto write_block = [&](const Columns& columns) {
        for (const Panel& panel : panels) write_panel(rows, columns, panel);
      };
      repeat(share.columns / width, [&](const Affine& block) {
        write_block({share.first_column + block * width, width});
      });
      const uint32_t rest = share.columns % width;
      if (rest != 0) write_block({share.first_column + (share.columns - rest), rest});
    });
  }

  // x is loaded again for each block of columns. Every member takes part in each load, so it can be
  // multicast.
  void write_with_streamed_panels(const Rows& rows) {
    const uint32_t width = rows.block_columns(k_);
    const uint32_t common_blocks = shares_.back().columns / width;
    repeat(common_blocks, [&](const Affine& block) { write_pass(rows, block * width, 0); });
    for (uint32_t done = common_blocks * width; done < shares_.front().columns; done += width) {
      write_pass(rows, constant(done), done);
    }
  }

  // Each share's block at `offset`, which is as wide as what it has beyond `done` allows.
  void write_pass(const Rows& rows, const Affine& offset, uint32_t done) {
    const auto write = [&](const Affine& first, uint32_t count, bool opens, bool closes) {
      const Panel panel{panel_tiles_[0], first, count, opens, closes};
      load_panel(rows, panel);
      for_each_share([&](const Share& share) {
        if (share.columns <= done) return;
        write_panel(rows,
                    {share.first_column + offset, std::min(rows.block_columns(k_), share.columns - done)},
                    panel);
      });
    };
    const uint32_t width = rows.panel_columns();
    const uint32_t last = (k_ - 1) / width;
    write(constant(0), width, true, false);
    repeat(last - 1, [&](const Affine& panel) { write(panel * width + width, width, false, false); });
    write(constant(int64_t{last} * width), k_ - last * width, false, true);
  }

  void write_panel(const Rows& rows, const Columns& columns, const Panel& panel) {
    // Each step loads as much of the weight as one PTO tile holds: reads are large, and steps are few. Its
    // view of x is a copy, and more than half a panel would not fit the pool beside two held ones.
    const uint32_t most =
        pto::max_tile_bytes / sizeof(uint16_t) / std::bit_ceil(std::max(columns.count, tile::side));
    const uint32_t step = std::min(most, rows.panel_columns() / 2);
    const bool post = panel.closes && (matmul_.relu || matmul_.bf16_output);
    const auto write = [&](const Affine& first, uint32_t count, bool opens, bool posts) {
      write_step(rows, columns, {panel.tile, panel.first + first, count, opens, posts},
                 {panel.tile, divided(first * rows.column_bytes()),
                  pto::size_code_for(count * rows.column_bytes())});
    };
    const auto write_one = [&](uint32_t first, uint32_t count) {
      write(constant(first), count, panel.opens && first == 0, post && first + count == panel.count);
    };

    const bool tapers = panel.closes && rows.layout() == pto::Layout::m16;
    const uint32_t last_first = (panel.count - 1) / step * step;
    const uint32_t body_end = post || tapers || panel.count % step != 0 ? last_first : panel.count;
    uint32_t done = 0;
    if (panel.opens && body_end != 0) write_one(std::exchange(done, step), step);
    repeat((body_end - done) / step,
           [&](const Affine& index) { write(index * step + done, step, false, false); });
    done = body_end;
    // When decoding, the last step is halved, so that less is left to multiply once the last byte has come.
    if (tapers && panel.count - done > step / 2) write_one(std::exchange(done, done + step / 2), step / 2);
    if (done != panel.count) write_one(done, panel.count - done);
    if (panel.closes) program_.tstore({y_, rows.first, columns.first, rows.count, columns.count}, sum_tile_);
  }

  // Bytes as cells.
  static Affine divided(Affine bytes) {
    bytes.base /= pto::cell_bytes;
    for (int64_t& step : bytes.per_loop) step /= pto::cell_bytes;
    return bytes;
  }

  void write_step(const Rows& rows, const Columns& columns, const Panel& part,
                  const pto::Source& activations) {
    pto::Program::Product product{.a = activations, .b = weight_tile_, .gemv = rows.count == 1};
    if (!part.opens) {
      product.c = sum_tile_;
    } else if (matmul_.addend == Matmul::Addend::bias) {
      product.bias = program_.tload({addend_, constant(0), columns.first, 1, columns.count},
                                    pto::Layout::row_major, addend_tile_);
    } else if (matmul_.addend == Matmul::Addend::matrix) {
      product.c = program_.tload({addend_, rows.first, columns.first, rows.count, columns.count},
                                 rows.layout(), addend_tile_);
    }
    if (part.closes)
      product.post = {.pre_quant = matmul_.bf16_output ? pto::pre_quant_bf16 : 0,
                      .relu = matmul_.relu ? 1U : 0U};
    program_.tload({weight_, part.first, columns.first, part.count, columns.count}, pto::Layout::n8,
                   weight_tile_);
    program_.multiply(product, sum_tile_);
  }

  const Matmul& matmul_;
  uint32_t k_;
  std::vector<Share> shares_;
  pto::Program program_;
  uint32_t x_ = 0, weight_ = 0, y_ = 0, addend_ = 0;
  pto::TileId panel_tiles_[max_held_panels] = {program_.new_tile(), program_.new_tile()};
  pto::TileId weight_tile_ = program_.new_tile();
  pto::TileId addend_tile_ = program_.new_tile();
  pto::TileId sum_tile_ = program_.new_tile();
};

}  // namespace

pto::Program write_matmul(const Matmul& matmul, uint32_t members) {
  return MatmulWriter{matmul, members}.write();
}

uint32_t activation_passes(const Matmul& matmul, uint32_t members) {
  const Rows rows{{}, std::min(matmul.m, tile::side)};
  const uint32_t k = matmul.weight.rows;
  return rows.holds_all(k) ? 1 : ceil_div(ceil_div(matmul.weight.columns, members), rows.block_columns(k));
}

}  // namespace fttt::ops
