// Attention for many rows, as in a prompt. A member takes a block of 32 rows and a group of query heads, and
// goes through the spans that any of those rows attends to. It loads each span once, and merges as it goes.
//
// The products take whole tiles. The vector unit works on strips of them, since it has registers for only a
// few rows.
#include "runtime/library/attention_steps.hpp"
#include "runtime/library/cache_record.hpp"

namespace fttt::library {
namespace {

constexpr BufferName own_loaded(uint32_t number) {
  return {BufferName::Owner::attention, number, Writer::mover};
}
constexpr BufferName own_packed(uint32_t number) {
  return {BufferName::Owner::attention, number, Writer::packer};
}

class BlockAttentionWriter : AttentionSteps {
 public:
  BlockAttentionWriter(const graph::AttentionNode& node, const NodeContext& context, const HeadGroups& groups)
      : AttentionSteps{node, context, groups},
        head_tiles_{cache_.head_tiles()},
        span_pages_{round_up(cache_.span_pages, abi::block_pages)} {}

  StepList write() {
    const uint32_t pieces = ceil_div(node_.q.region.rows, tile::side) * cache_.heads * groups_.count;
    search(abi::Op::find_block, true);
    repeat({abi::variable::pieces, ceil_div(pieces, context().placement.member_count())}, [&](const Index&) {
      // The mover waits for each output that it stores, so it fetches what the next piece starts on first.
      load_keys();
      load(abi::Op::load, port(node_.q), piece(abi::variable::block), first_tile_of(group_),
           groups_.heads * head_tiles_, queries);
      finish_last_piece();
      attend(so_far);
      search(abi::Op::next_span, true);
      repeat({abi::variable::later_spans, tile::side * cache_.spans}, [&](const Index&) {
        load_keys();
        attend(latest);
        merge();
        search(abi::Op::next_span, false);
      });
      release(queries);
      search(abi::Op::find_block, false);
    });
    finish_last_piece();
    return finish();
  }

 private:
  static constexpr BufferName queries = own_loaded(0), keys = own_loaded(1), mask_rows = own_loaded(2);
  static constexpr BufferName scores = own_packed(0), weights = own_packed(1), results = own_packed(2);
  // Partial results, for all the heads of the group.
  static constexpr BufferName so_far = own_packed(3), latest = own_packed(4);
  static constexpr tile::Format fp32 = tile::Format::fp32, bf16 = tile::Format::bf16;

  static constexpr BufferName values_of(uint32_t first_tile) {
    return own_loaded(3 + first_tile / abi::dst_tiles);
  }
  Index first_tile_of(const Index& group) const { return group * (int64_t{groups_.heads} * head_tiles_); }
  static Count blocks() { return {abi::variable::fresh_blocks, abi::span_blocks}; }

  // A strip's first row, and where that lies in a tile's first face or its third.
  struct StripPlace {
    Index row, stored_row;
    Index bytes(tile::Format format) const { return stored_row * row_bytes_of(format); }
  };

  template <class Body>
  void for_each_strip(uint32_t rows, Body body) {
    for (const int64_t first : {0U, tile::face_side})
      repeat(tile::face_side / rows, [&](const Index& number) {
        body(StripPlace{number * rows + first, number * rows + 2 * first});
      });
  }

  Index output_bytes(const Index& head, uint32_t first_tile) const {
    return (head * partial_tiles_before(head_tiles_) + partial_tiles_before(first_tile)) * tile::bytes(fp32);
  }

  void commit_partials(BufferName partials) {
    commit(add(abi::Op::commit), partials,
           groups_.heads * partial_tiles_before(head_tiles_) * tile::bytes(fp32));
  }

  void load_keys() { load_pages(abi::Op::load_pages, 0, head_tiles_, span_pages_, keys); }

  // All heads are weighed before any sums its values, so the next span's keys can arrive in the meantime.
  void attend(BufferName partials) {
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      load_pages(abi::Op::load_pages, head_tiles_ + first, tiles, span_pages_, values_of(first));
    });
    repeat(groups_.heads, [&](const Index& head) {
      score(head);
      weigh(head, partials);
      release(scores);
    });
    release(keys);
    commit(add(abi::Op::commit), weights, groups_.heads * span_pages_ * tile::bytes(bf16));
    repeat(groups_.heads, [&](const Index& head) { sum_values(head, partials); });
    for_each_head_part([&](uint32_t first, uint32_t) { release(values_of(first)); });
    release(weights);
    commit_partials(partials);
  }

  void score(const Index& head) {
    repeat(blocks(), [&](const Index& block) {
      const Index page = block * abi::block_pages;
      add(abi::Op::begin_zero);
      multiply_pages({queries, keys, head * head_tiles_ * tile::bytes(bf16),
                      page * head_tiles_ * tile::bytes(bf16), tile::side, head_tiles_, true});
      pack_tiles(scores, page * tile::bytes(fp32), abi::block_pages, tile::side, fp32);
    });
    commit(add(abi::Op::commit), scores, span_pages_ * tile::bytes(fp32));
  }

  void find_limits(abi::LimitsStep& limits, const Index& row) const {
    limits.first_row = offset(row);
    limits.cache = record_of(cache_, node_.sequences);
    limits.row_limit = node_.q.region.rows;
  }

  void weigh(const Index& head, BufferName partials) {
    const Strip strip = Strip::in_tiles(sfpu::group_rows);
    const Index faces = piece(abi::variable::fresh_blocks) * block_faces;
    Softmax softmax = softmax_of(0, strip);
    softmax.hide.before = Routine{}.word(sfpu::transpose).then(softmax.hide.before);
    softmax.weigh.after.store_both(sum_of(0), second_operand)
        .store_both(largest_of(0), second_operand + strip.rows);
    if (!node_.mask) {
      abi::StripsStep& all = add(abi::Op::weigh_strips).step.strips;
      find_limits(all.limits, piece(abi::variable::row));
      all.hide = words_of(softmax.hide);
      all.compare = words_of(softmax.compare);
      all.weigh = words_of(softmax.weigh);
    }
    const size_t first_step = steps().size();
    for_each_strip(strip.rows, [&](const StripPlace& place) {
      unpack(scores, faces, strip, 0, place.bytes(fp32));
      if (node_.mask) weigh_with_mask(softmax, faces, piece(abi::variable::row) + place.row);
      pack_weights(head, place, faces, partials);
    });
    for (NamedStep& named : std::span{steps()}.subspan(first_step)) {
      if (!node_.mask && abi::operation(named.step.op).record == abi::Record::faces)
        named.step.faces.flags |= abi::FacesStep::in_strips;
    }
  }

  void weigh_with_mask(const Softmax& softmax, const Index& faces, const Index& row) {
    const Strip plain{sfpu::group_rows, sfpu::group_rows};
    load_rows(port(*node_.mask), row, piece(abi::variable::span) * (abi::span_blocks * block_faces),
              span_pages_ * faces_per_tile, plain, mask_rows);
    unpack(mask_rows, faces, plain, second_operand);
    apply_mask(faces, plain);
    find_limits(add(abi::Op::set_limits).step.limits, row);
    run_softmax(softmax, 0, faces);
  }

  void pack_weights(const Index& head, const StripPlace& place, const Index& faces, BufferName partials) {
    const Strip strip = Strip::in_tiles(sfpu::group_rows);
    pack_part(weights, faces, strip, bf16, head * span_pages_ * tile::bytes(bf16) + place.bytes(bf16), 0);
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      const Index bytes = output_bytes(head, first) + tiles * tile::bytes(fp32) + place.bytes(fp32);
      if (first + tiles == head_tiles_) {
        pack(partials, faces_per_tile, strip, fp32, bytes, second_operand);
      } else {
        pack_part(partials, faces_per_tile, strip, fp32, bytes, second_operand);
      }
    });
  }

  void sum_values(const Index& head, BufferName partials) {
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      add(abi::Op::begin_zero);
      repeat(blocks(), [&](const Index& block) {
        const Index page = block * abi::block_pages;
        multiply_pages({weights, values_of(first), (head * span_pages_ + page) * tile::bytes(bf16),
                        page * tiles * tile::bytes(bf16), tile::side, tiles, false});
      });
      pack_tiles(partials, output_bytes(head, first), tiles, tile::side, fp32);
    });
  }

  // Calls body(place, first tile, faces) for each part of one head's partial result that is worked on at
  // once.
  template <class Body>
  void for_each_output_strip(Body body) {
    for_each_strip(reducing_strip_rows, [&](const StripPlace& place) {
      for_each_head_part([&](uint32_t first, uint32_t tiles) { body(place, first, tiles * faces_per_tile); });
    });
  }

  void unpack_partial(BufferName partials, const Index& head, const StripPlace& place, uint32_t first,
                      uint32_t faces, uint32_t first_row) {
    unpack(partials, faces + faces_per_tile, Strip::in_tiles(reducing_strip_rows), first_row,
           output_bytes(head, first) + place.bytes(fp32));
  }

  // They are merged in place: each strip has been unpacked by the time that it is packed.
  void merge() {
    const Strip strip = Strip::in_tiles(reducing_strip_rows);
    release(so_far);
    repeat(groups_.heads, [&](const Index& head) {
      for_each_output_strip([&](const StripPlace& place, uint32_t first, uint32_t faces) {
        unpack_partial(so_far, head, place, first, faces, 0);
        unpack_partial(latest, head, place, first, faces, second_operand);
        add_span(faces, strip);
        pack(so_far, faces + faces_per_tile, strip, fp32, output_bytes(head, first) + place.bytes(fp32));
      });
    });
    release(latest);
    commit_partials(so_far);
  }

  void store_outputs() {
    const Strip strip = Strip::in_tiles(reducing_strip_rows);
    const tile::Format format = matrix_of(node_.y).format;
    repeat(groups_.heads, [&](const Index& head) {
      for_each_output_strip([&](const StripPlace& place, uint32_t first, uint32_t faces) {
        unpack_partial(so_far, head, place, first, faces, 0);
        divide(faces, strip);
        pack(results, faces, strip, format, place.bytes(format) + int64_t{first} * tile::bytes(format));
      });
      commit(add(abi::Op::commit), results, head_tiles_ * tile::bytes(format));
      transfer(abi::Op::store, port(node_.y), piece(abi::variable::last_block),
               first_tile_of(piece(abi::variable::last_group)) + head * head_tiles_, head_tiles_)
          .source = results;
    });
  }

  void finish_last_piece() {
    repeat({abi::variable::has_last, 1}, [&](const Index&) {
      store_outputs();
      release(so_far);
    });
  }

  uint32_t head_tiles_, span_pages_;
};

}  // namespace

// A group shares one load of the cache, so it is as large as L1 allows, unless that leaves members without
// work.
pto::Verdict<NodeSteps> write_block_attention(const graph::AttentionNode& node, const NodeContext& context) {
  const CacheLayout cache{context.graph.matrix_of(node.cache)};
  const uint32_t members = context.placement.member_count();
  const uint32_t head_blocks =
      ceil_div(node.q.region.rows, tile::side) * (node.q.region.columns / cache.head_size);
  const uint32_t fitting = cache.head_tiles() <= abi::dst_tiles ? 4 : 1;
  const HeadGroups groups{node, cache, std::clamp(head_blocks / members, 1U, fitting)};
  return NodeSteps{.lists = {BlockAttentionWriter{node, context, groups}.write()},
                   .list_of_member = std::vector<uint32_t>(members)};
}

}  // namespace fttt::library
