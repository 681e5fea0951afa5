// What attention for single rows and for blocks of rows have in common. All of the vector unit's arithmetic
// is here, so that the two give the same bits.
//
// A span gives a partial result: an output, the sum of its weights, and the largest score. In Dst, that is
// the output's faces and then a face for each of the other two.
#pragma once

#include "runtime/library/vector_steps.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::library {

inline constexpr uint32_t block_faces = abi::block_positions / tile::face_side;

// In L1 and in DRAM, a partial result has, for each half of Dst that its output takes, those tiles and a tile
// of its sum and largest score. This many tiles come before the part that starts at tile `first` of the
// output.
constexpr uint32_t partial_tiles_before(uint32_t first) { return first + ceil_div(first, abi::dst_tiles); }

inline Index piece(abi::variable::Piece variable) { return Index::variable(variable); }

// The query heads that share a head of the cache, in groups that are attended together.
struct HeadGroups {
  HeadGroups(const graph::AttentionNode& node, const CacheLayout& cache, uint32_t most_heads);
  uint32_t heads, count;
};

class AttentionSteps : public VectorWriter {
 protected:
  AttentionSteps(const graph::AttentionNode& node, const NodeContext& context, const HeadGroups& groups);

  static constexpr uint32_t largest_of(uint32_t group) { return reg::kept(2 * group); }
  static constexpr uint32_t sum_of(uint32_t group) { return reg::kept(2 * group + 1); }

  abi::SearchStep& search(abi::Op op, bool is_first);

  // Calls body(first tile, tiles) for each part of a head that a half of Dst can sum.
  template <class Body>
  void for_each_head_part(Body body) const {
    for (uint32_t first = 0; first < cache_.head_tiles(); first += abi::dst_tiles)
      body(first, std::min(abi::dst_tiles, cache_.head_tiles() - first));
  }

  // Loads `tiles` tiles of the keys or the values in each of some pages of the present span.
  void load_pages(abi::Op op, const Index& first_tile, uint32_t tiles, uint32_t pages, BufferName target);

  // Queries times `tiles` tiles of each page of a block, or weights times the same of its values.
  struct PageProduct {
    BufferName rows, pages;
    Index rows_bytes, pages_bytes;
    uint32_t row_count, tiles;
    bool are_keys;
  };
  void multiply_pages(const PageProduct& product);

  // Scales the scores, and adds the mask, which is the second operand.
  void apply_mask(const Index& faces, const Strip& strip);
  // The softmax of one group of a strip's rows, but for its division. The groups must come in order. It
  // starts with t2 saying how many positions each row attends to after the whole faces. Afterwards the
  // group's largest score and its sum are in their registers.
  struct Softmax {
    VectorLoop hide, compare, weigh;
  };
  static Softmax softmax_of(uint32_t group, const Strip& strip);
  void run_softmax(const Softmax& softmax, uint32_t group, const Index& faces);
  // Adds the partial result that is the second operand to the first.
  void add_span(uint32_t faces, const Strip& strip);
  void divide(uint32_t faces, const Strip& strip);

  // x, which is a sum of weights, becomes the factor for its output.
  static Routine& invert_sum(Routine& routine);
  static Routine& scale_group(Routine& routine, uint32_t address, uint32_t factor);

  const graph::AttentionNode& node_;
  CacheLayout cache_;
  HeadGroups groups_;
  Index group_;  // Among all of a row's groups of query heads.
};

// For an attention whose q is BF16.
pto::Verdict<NodeSteps> write_block_attention(const graph::AttentionNode& node, const NodeContext& context);

}  // namespace fttt::library
