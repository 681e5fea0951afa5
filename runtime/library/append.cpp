// Rounds keys and values to BF16, and writes them to the cache. A member takes the same heads as in a
// rotation.
#include "runtime/library/cache_record.hpp"
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {

pto::Verdict<NodeSteps> write_steps(const graph::AppendNode& node, const NodeContext& context) {
  const CacheLayout cache{context.graph.matrix_of(node.cache)};
  const uint32_t rows = node.keys.region.rows, head_tiles = cache.head_tiles(),
                 faces = head_tiles * faces_per_tile;
  const uint32_t strip_rows = head_strip(rows, head_tiles).rows;
  const Strip strip{strip_rows, strip_rows};
  const Deal deal = deal_tiles({rows, strip.rows, cache.heads * head_tiles, head_tiles, Cut::evenly},
                               context.placement.member_count());
  std::vector<uint32_t> first_heads;
  first_heads.reserve(deal.size());
  for (const Share& share : deal) first_heads.push_back(share.first_tile / head_tiles);
  const Index first_head = context.own.index(first_heads);

  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    VectorWriter out{context, graph::accesses_of(node)};
    out.repeat(part.strips(strip.rows), [&](const Index& number) {
      const Index row = part.first_row() + number * strip.rows;
      out.repeat(part.tiles / head_tiles, [&](const Index& index) {
        const Index head = first_head + index;
        // Both are on their way before the mover waits for either.
        for (const uint32_t is_value : {0, 1}) {
          out.load_rows(out.port(is_value != 0 ? node.values : node.keys), row, head * faces, faces, strip,
                        loaded_buffer(is_value));
          out.unpack(loaded_buffer(is_value), faces, strip);
          out.pack_value(packed_buffer(is_value), faces, strip, tile::Format::bf16);
        }
        for (const uint32_t is_value : {0, 1}) {
          NamedStep& named = out.add(abi::Op::append);
          named.source = packed_buffer(is_value);
          abi::AppendStep& step = named.step.append;
          step.row = out.offset(row);
          step.head = out.offset(head);
          step.cache = record_of(cache, node.sequences);
          step.tensor = out.port(node.cache).tensor;
          step.row_limit = rows;
          step.rows = step.buffer_rows = strip.rows;
          step.is_value = is_value;
        }
      });
    });
    return out.finish();
  });
  steps.dealt = {&node.keys, &node.values};
  return steps;
}

}  // namespace fttt::library
