// The PTO programs that define the built-in nodes other than the matmul. They are written to be read, and not
// to be fast.
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/library/node.hpp"
#include "runtime/pto/vector_operations.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::library {
namespace {

class Definition : public pto::Program {
 public:
  using Affine = pto::Affine;
  using TileId = pto::TileId;
  using enum pto::Vector;

  // Elements along one axis.
  struct Span {
    Affine first;
    uint32_t count;
    Span operator+(const Affine& distance) const { return {first + distance, count}; }
  };

  template <class Node>
  Definition(const Node& node, const graph::Graph& graph) : graph_{graph} {
    for (const graph::Access& access : graph::accesses_of(node)) {
      views_.push_back(access.view);
      tensor(graph::declaration_of(graph.shape_of(*access.view)));
    }
  }

  // A scalar for the node's row, and one that takes the values of the graph's scalar for that row.
  Span declare_row(uint32_t rows) { return {scalar_value(scalar({0, rows - 1})), 1}; }
  uint32_t declare_row_scalar(graph::RowScalars first, uint32_t rows, uint32_t least) {
    int64_t most = least;
    for (const Interval& bounds : graph_.scalars().subspan(first, rows)) most = std::max(most, bounds.most);
    return scalar({least, static_cast<uint32_t>(most)});
  }

  template <class Body>
  void repeat(uint32_t count, Body body) {
    if (count == 1) body(Affine{});
    if (count <= 1) return;
    body(begin_loop(count));
    end();
  }

  // Calls body(piece) for pieces of `size` that make up `total`: the whole ones in a loop, then any rest.
  template <class Body>
  void cut(uint32_t total, uint32_t size, Body body) {
    repeat(total / size, [&](const Affine& index) { body(Span{index * size, size}); });
    if (total % size != 0) body(Span{pto::constant(total - total % size), total % size});
  }
  template <class Body>
  void cut_rows(const graph::View& view, Body body) {
    cut(view.region.rows, 32, body);
  }
  template <class Body>
  void cut_columns(uint32_t total, Body body) {
    cut(total, 256, body);
  }

  // TCVT keeps a tile's physical shape, and the smallest BF16 tile has 64 elements. So all have room for that
  // many.
  static pto::Extent room_for(uint32_t rows, uint32_t columns) {
    return {std::max(rows, 64 / std::bit_ceil(columns)), 0};
  }

  // Tiles are FP32, whatever their tensors are.
  TileId load(const graph::View& view, const Span& rows, const Span& columns) {
    const TileId tile =
        tload(block(view, rows, columns), pto::Layout::row_major, {}, room_for(rows.count, columns.count));
    return is_bf16(view) ? convert(tile, pto::DType::fp32) : tile;
  }
  void store(const graph::View& view, const Span& rows, const Span& columns, TileId tile) {
    tstore(block(view, rows, columns), is_bf16(view) ? convert(tile, pto::DType::bf16) : tile);
  }
  TileId filled(uint32_t rows, uint32_t columns, double number, pto::DType dtype = pto::DType::fp32) {
    return apply(
        texpands, {},
        {.number = number, .dtype = dtype, .extent = {rows, columns}, .room = room_for(rows, columns)});
  }
  // Its room is that of any other tile of one column.
  TileId reduce(pto::Vector code, TileId tile) { return apply(code, {tile}, {.room = room_for(1, 1)}); }
  TileId convert(const pto::Source& source, pto::DType dtype) {
    return apply(tcvt, {source}, {.dtype = dtype});
  }
  TileId rounded(TileId tile) { return convert(convert(tile, pto::DType::bf16), pto::DType::fp32); }
  TileId differs(TileId tile, double number) {
    return apply(tcmps, {tile}, {.number = number, .comparison = pto::Comparison::not_equal});
  }

  pto::Block block(const graph::View& view, const Span& rows, const Span& columns) const {
    const auto number = static_cast<uint32_t>(std::ranges::find(views_, &view) - views_.begin());
    return {number, rows.first, columns.first, rows.count, columns.count};
  }

 private:
  bool is_bf16(const graph::View& view) const { return graph_.matrix_of(view).format != tile::Format::fp32; }

  const graph::Graph& graph_;
  std::vector<const graph::View*> views_;
};

// For one row of a node that uses a cache. It declares the scalars: the row, its slot and its length.
struct SequenceDefinition : Definition {
  template <class Node>
  SequenceDefinition(const Node& node, const graph::Graph& graph, uint32_t rows)
      : Definition{node, graph},
        cache{graph.matrix_of(node.cache)},
        row{declare_row(rows)},
        slot{declare_row_scalar(node.sequences.slots, rows, 0)},
        length{declare_row_scalar(node.sequences.lengths, rows, 1)} {}

  Span place(const Affine& head, const Affine& position) {
    return {(scalar_value(slot) * cache.heads + head) * cache.positions + position, 1};
  }
  Span head_columns(const Affine& head) const { return {head * cache.head_size, cache.head_size}; }
  Span key() const { return head_columns(pto::constant(0)); }
  Span value() const { return head_columns(pto::constant(1)); }

  CacheLayout cache;
  Span row;
  uint32_t slot, length;
};

struct Largest {
  pto::TileId value, column;
};

// Of what rank(piece of x) gives: each row's largest value, and the lowest column that has it.
template <class Rank>
Largest define_largest(Definition& p, const graph::View& x, const Definition::Span& rows, Rank rank) {
  using enum pto::Vector;
  const Largest best{p.filled(rows.count, 1, -HUGE_VAL), p.filled(rows.count, 1, 0, pto::DType::u32)};
  p.cut_columns(x.region.columns, [&](const Definition::Span& columns) {
    const pto::TileId piece = rank(p.load(x, rows, columns), columns.count);
    const pto::TileId column = p.apply(tadds, {p.reduce(trowargmax, piece)}, {.values = {columns.first}});
    const pto::TileId both = p.apply(tconcat, {best.value, p.reduce(trowmax, piece)});
    p.apply(tsel, {p.differs(p.reduce(trowargmax, both), 0), column, best.column}, {}, best.column);
    p.apply(trowmax, {both}, {.room = Definition::room_for(1, 1)}, best.value);
  });
  return best;
}

void define_head(SequenceDefinition& p, const graph::AttentionNode& node, const pto::Affine& cache_head,
                 const pto::Affine& head) {
  using enum pto::Vector;
  const uint32_t size = p.cache.head_size;
  const pto::TileId q = p.rounded(p.load(node.q, p.row, p.head_columns(head)));
  const auto score = [&](const pto::Affine& position) {
    const pto::TileId key = p.load(node.cache, p.place(cache_head, position), p.key());
    const pto::TileId plain =
        p.apply(tmuls, {p.reduce(trowsum, p.apply(tmul, {q, key}))}, {.number = node.scale});
    if (!node.mask) return plain;
    const pto::TileId mask = p.load(*node.mask, p.row, {position, 1});
    return p.apply(tsels, {p.differs(mask, -HUGE_VAL), p.apply(tadd, {plain, mask})}, {.number = -HUGE_VAL});
  };

  const pto::TileId largest = p.filled(1, 1, std::numeric_limits<float>::lowest());
  p.apply(tmax, {largest, score(p.begin_scalar_loop(p.length))}, {}, largest);
  p.end();

  const pto::TileId total = p.filled(1, 1, 0), sum = p.filled(1, size, 0);
  const pto::Affine position = p.begin_scalar_loop(p.length);
  const pto::TileId weight = p.rounded(p.apply(trowexpandexpdif, {score(position), largest}));
  p.apply(tadd, {total, weight}, {}, total);
  const pto::TileId weights =
      p.apply(trowexpand, {weight}, {.extent = {1, size}, .room = Definition::room_for(1, size)});
  const pto::TileId value = p.load(node.cache, p.place(cache_head, position), p.value());
  // A position with no weight adds nothing, whatever the cache holds there.
  p.apply(tsel, {p.differs(weights, 0), p.apply(tfma, {weights, value, sum}), sum}, {}, sum);
  p.end();
  // The largest weight is 1, unless the mask hides every position. Then the result is zero.
  p.store(node.y, p.row, p.head_columns(head),
          p.apply(trowexpanddiv, {sum, p.apply(tmaxs, {total}, {.number = 1})}));
}

}  // namespace

pto::Program program_of(const graph::ElementwiseNode& node, const graph::Graph& graph) {
  using enum pto::Vector;
  Definition p{node, graph};
  p.cut_rows(node.a, [&](const Definition::Span& rows) {
    p.cut_columns(node.a.region.columns, [&](const Definition::Span& columns) {
      pto::TileId a = p.load(node.a, rows, columns);
      if (node.combine == graph::Combine::swiglu) {
        const pto::TileId divisor = p.apply(tadds, {p.apply(texp, {p.apply(tneg, {a})})}, {.number = 1});
        a = p.apply(tmul, {a, p.apply(trecip, {divisor})});
      }
      const bool adds = node.combine == graph::Combine::add;
      if (node.b && node.b->region.rows == 1) {
        a = p.apply(adds ? tcolexpandadd : tcolexpandmul, {a, p.load(*node.b, {{}, 1}, columns)});
      } else if (node.b) {
        a = p.apply(adds ? tadd : tmul, {a, p.load(*node.b, rows, columns)});
      }
      p.store(node.y, rows, columns, a);
    });
  });
  return p;
}

pto::Program program_of(const graph::NormNode& node, const graph::Graph& graph) {
  using enum pto::Vector;
  Definition p{node, graph};
  p.cut_rows(node.x, [&](const Definition::Span& rows) {
    p.repeat(node.x.region.columns / node.width, [&](const pto::Affine& run) {
      const pto::TileId squares = p.filled(rows.count, 1, 0);
      p.cut_columns(node.width, [&](const Definition::Span& columns) {
        const pto::TileId x = p.load(node.x, rows, columns + run * node.width);
        p.apply(tadd, {squares, p.reduce(trowsum, p.apply(tmul, {x, x}))}, {}, squares);
      });
      const pto::TileId mean = p.apply(tmuls, {squares}, {.number = 1.0 / node.count});
      const pto::TileId scale = p.apply(trsqrt, {p.apply(tadds, {mean}, {.number = node.epsilon})});
      p.cut_columns(node.width, [&](const Definition::Span& columns) {
        pto::TileId y = p.apply(trowexpandmul, {p.load(node.x, rows, columns + run * node.width), scale});
        if (node.gain) y = p.apply(tcolexpandmul, {y, p.load(*node.gain, {{}, 1}, columns)});
        p.store(node.y, rows, columns + run * node.width, y);
      });
    });
  });
  return p;
}

// PTO has no way to pick every other column, so neighbours are rotated a pair at a time.
pto::Program program_of(const graph::RotateNode& node, const graph::Graph& graph) {
  using enum pto::Vector;
  Definition p{node, graph};
  const uint32_t size = node.angles.region.columns;
  const uint32_t apart = node.pairing == graph::Pairing::halves ? size / 2 : 1;
  p.cut_rows(node.x, [&](const Definition::Span& rows) {
    p.repeat(size / (2 * apart), [&](const pto::Affine& pair) {
      const Definition::Span first{pair * 2, apart}, second = first + pto::constant(apart);
      const pto::TileId cosine = p.load(node.angles, rows, first), sine = p.load(node.angles, rows, second);
      p.repeat(node.x.region.columns / size, [&](const pto::Affine& head) {
        const pto::TileId u = p.load(node.x, rows, first + head * size),
                          v = p.load(node.x, rows, second + head * size);
        p.store(node.y, rows, first + head * size,
                p.apply(tsub, {p.apply(tmul, {u, cosine}), p.apply(tmul, {v, sine})}));
        p.store(node.y, rows, second + head * size,
                p.apply(tadd, {p.apply(tmul, {u, sine}), p.apply(tmul, {v, cosine})}));
      });
    });
  });
  return p;
}

pto::Program program_of(const graph::RegroupNode& node, const graph::Graph& graph) {
  Definition p{node, graph};
  const uint32_t kept = std::min(node.from, node.to);
  p.cut_rows(node.x, [&](const Definition::Span& rows) {
    p.repeat(node.x.region.columns / node.from, [&](const pto::Affine& run) {
      p.cut_columns(kept, [&](const Definition::Span& columns) {
        p.store(node.y, rows, columns + run * node.to, p.load(node.x, rows, columns + run * node.from));
      });
      p.cut_columns(node.to - kept, [&](const Definition::Span& columns) {
        p.store(node.y, rows, columns + (run * node.to + kept), p.filled(rows.count, columns.count, 0));
      });
    });
  });
  return p;
}

// PTO cannot transpose a Local tile in every release, so a weight's column is copied an element at a time.
pto::Program program_of(const graph::PickNode& node, const graph::Graph& graph) {
  Definition p{node, graph};
  const Definition::Span row = p.declare_row(node.y.region.rows);
  const Definition::Span picked{p.scalar_value(p.declare_row_scalar(node.rows, node.y.region.rows, 0)), 1};
  if (graph.matrix_of(node.table).kind == TensorShape::Kind::weight) {
    p.cut(node.y.region.columns, 1, [&](const Definition::Span& k) {
      const pto::TileId element = p.tload(p.block(node.table, k, picked), pto::Layout::n8);
      p.store(node.y, row, k, p.convert({element, {}, 1}, pto::DType::fp32));
    });
  } else {
    p.cut_columns(node.y.region.columns, [&](const Definition::Span& columns) {
      p.store(node.y, row, columns, p.load(node.table, picked, columns));
    });
  }
  return p;
}

// TROWARGMAX passes over NaNs, so a second search looks for the first of them.
pto::Program program_of(const graph::ArgMaxNode& node, const graph::Graph& graph) {
  using enum pto::Vector;
  Definition p{node, graph};
  p.cut_rows(node.x, [&](const Definition::Span& rows) {
    const Largest number =
        define_largest(p, node.x, rows, [](pto::TileId x, uint32_t /*columns*/) { return x; });
    const Largest nan = define_largest(p, node.x, rows, [&](pto::TileId x, uint32_t columns) {
      return p.apply(tsels, {p.apply(tcmp, {x, x}), p.filled(rows.count, columns, 0)}, {.number = 1});
    });
    const pto::TileId column = p.apply(tsel, {p.differs(nan.value, 0), nan.column, number.column});
    p.store(node.y, rows, {{}, 1}, p.convert(column, pto::DType::fp32));
  });
  return p;
}

pto::Program program_of(const graph::AppendNode& node, const graph::Graph& graph) {
  SequenceDefinition p{node, graph, node.keys.region.rows};
  p.repeat(p.cache.heads, [&](const pto::Affine& head) {
    const Definition::Span last = p.place(head, p.scalar_value(p.length) + -1);
    p.store(node.cache, last, p.key(), p.load(node.keys, p.row, p.head_columns(head)));
    p.store(node.cache, last, p.value(), p.load(node.values, p.row, p.head_columns(head)));
  });
  return p;
}

pto::Program program_of(const graph::AttentionNode& node, const graph::Graph& graph) {
  SequenceDefinition p{node, graph, node.q.region.rows};
  const uint32_t sharing = node.q.region.columns / p.cache.head_size / p.cache.heads;
  p.repeat(p.cache.heads, [&](const pto::Affine& cache_head) {
    p.repeat(sharing, [&](const pto::Affine& sharer) {
      define_head(p, node, cache_head, cache_head * sharing + sharer);
    });
  });
  return p;
}

pto::Program program_of(const graph::SelectNode& node, const graph::Graph& graph) {
  Definition p{node, graph};
  const Definition::Span row = p.declare_row(node.y.region.rows);
  const pto::Affine block = p.scalar_value(p.declare_row_scalar(node.blocks, node.y.region.rows, 0));
  p.cut_columns(node.y.region.columns, [&](const Definition::Span& columns) {
    p.store(node.y, row, columns,
            p.load(node.x, row, columns + block * round_up(node.y.region.columns, tile::side)));
  });
  return p;
}

pto::Program program_of(const graph::ExchangeNode& node, const graph::Graph& graph) {
  Definition p{node, graph};
  if (!node.part) return p;
  p.cut_rows(node.y, [&](const Definition::Span& rows) {
    p.cut_columns(node.part->region.columns, [&](const Definition::Span& columns) {
      p.store(node.y, rows, columns + pto::constant(node.edges[node.card] * tile::side),
              p.load(*node.part, rows, columns));
    });
  });
  return p;
}

}  // namespace fttt::library
