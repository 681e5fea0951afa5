// From a Builder's operations to a Graph: drops what nothing needs, picks formats, and adds the copies.
#include <algorithm>

#include "firmware/abi/l1.hpp"
#include "runtime/graph/builder.hpp"

namespace fttt::graph {
namespace {

class Lowering {
 public:
  Lowering(const Builder& builder, Fidelity fidelity)
      : builder_{builder}, fidelity_{fidelity}, sources_(builder.sources().size()) {}

  Result<Graph> run() {
    const std::vector<const Operation*> needed = find_needed();
    if (needed.empty())
      return fail(Errc::invalid, "the graph does nothing: it has no output, and writes no bound tensor");
    declare_operands();
    copy_shared_inputs();
    std::vector<const Operation*> to_add;
    for (const Operation* operation : needed) {
      if (!write_output_directly(operation->node)) to_add.push_back(operation);
    }
    for (const Operation* operation : to_add) add(*operation);
    return std::move(graph_);
  }

 private:
  using Operation = Builder::Operation;
  using Origin = Builder::Source::Kind;
  static constexpr tile::Format fp32 = tile::Format::fp32, bf16 = tile::Format::bf16;

  struct Use {
    ft_tt_value value;
    tile::Format format;
    bool reads = true, writes = false;
  };

  struct Lowered {
    uint32_t readers = 0;
    bool wants_fp32 = false;
    std::optional<View> view{};
    RowScalars first_scalar = 0;
    std::vector<std::pair<View, View>> converted{};  // Views of it, and their copies in the other format.
  };

  Lowered& lowered(ft_tt_value value) { return sources_[builder_.part(value).source]; }

  tile::Format format_of_a(const ft_tt_node& node) const {
    const bool attends_in_blocks =
        node.kind == FT_TT_NODE_ATTENTION && builder_.part(node.a).rows > tile::side;
    return node.kind == FT_TT_NODE_MATMUL || attends_in_blocks ? bf16 : fp32;
  }

  std::vector<Use> uses_of(const Operation& operation) const {
    const ft_tt_node& node = operation.node;
    std::vector<Use> uses;
    if (node.kind == FT_TT_NODE_PROGRAM) {
      const std::vector<Access> accesses = accesses_of(operation.program);
      for (size_t index = 0; index < accesses.size(); index++) {
        uses.push_back({operation.tensors[index],
                        shape_of(operation.program.checked->tensors()[index]).format,
                        !accesses[index].writes || accesses[index].reads, accesses[index].writes});
      }
      return uses;
    }
    uses = {{node.a, format_of_a(node)},
            {node.b, fp32},
            {node.c, fp32},
            {node.kind == FT_TT_NODE_APPEND ? node.cache : node.into, fp32, false, true}};
    std::erase_if(uses, [](const Use& use) { return use.value == 0; });
    return uses;
  }

  // It also counts each source's readers.
  std::vector<const Operation*> find_needed() {
    std::vector<const Operation*> needed;
    for (size_t index = builder_.operations().size(); index-- > 0;) {
      const Operation& operation = builder_.operations()[index];
      const std::vector<Use> uses = uses_of(operation);
      const auto matters = [&](const Use& use) {
        return use.writes &&
               (builder_.source_of(use.value).kind != Origin::result || lowered(use.value).readers != 0);
      };
      if (std::ranges::none_of(uses, matters)) continue;
      needed.push_back(&operation);
      for (const Use& use : uses) {
        if (!use.reads) continue;
        lowered(use.value).readers++;
        lowered(use.value).wants_fp32 |= use.format == fp32;
      }
    }
    std::ranges::reverse(needed);
    return needed;
  }

  void declare_operands() {
    for (size_t index = 0; index < sources_.size(); index++) {
      const Builder::Source& source = builder_.sources()[index];
      if (source.kind == Origin::input || source.kind == Origin::output)
        sources_[index].view = graph_.operand(source.shape);
      if (source.kind != Origin::scalars) continue;
      sources_[index].first_scalar = graph_.scalars().size();
      if (source.bounds.empty()) graph_.row_scalars(source.shape.rows, 0, source.most);
      for (const auto& [least, most] : source.bounds)
        graph_.scalar(least, std::min<int64_t>(most, source.most));
    }
    for (const Builder::Bound& bound : builder_.bound())
      lowered(bound.value).view = graph_.operand(builder_.shape_of(bound.value));
  }

  // A host input lies in the gateway's L1, where many readers would queue. A BF16 one has no quick copy.
  void copy_shared_inputs() {
    for (size_t index = 0; index < sources_.size(); index++) {
      const Builder::Source& source = builder_.sources()[index];
      Lowered& input = sources_[index];
      if (source.kind != Origin::input || source.shape.format != fp32 || input.readers < 2) continue;
      // One that is too large for the gateway arrives in DRAM, where a second reader costs less than a copy.
      if (input.readers == 2 && input.wants_fp32 && source.shape.bytes() > abi::l1::ring_bytes) continue;
      input.view = copy_as(*input.view, input.wants_fp32 ? fp32 : bf16);
    }
  }

  // True if this is an output's copy of a result whose own node can write the output instead.
  bool write_output_directly(const ft_tt_node& node) {
    if (node.kind != FT_TT_NODE_COPY || builder_.source_of(node.into).kind != Origin::output) return false;
    const Builder::Source& source = builder_.source_of(node.a);
    TensorShape written = builder_.shape_of(node.into);
    if (source.any_format) written.format = source.shape.format;
    if (source.kind != Origin::result || source.shape != written || lowered(node.a).readers != 1)
      return false;
    lowered(node.a).view = lowered(node.into).view;
    return true;
  }

  void add_copy(const View& from, const View& to) {
    if (graph_.matrix_of(from).format == fp32) return graph_.add(ElementwiseNode{.a = from, .y = to});
    graph_.add(RegroupNode{from, to, from.region.columns, from.region.columns});
  }

  View copy_as(const View& from, tile::Format format) {
    const View to = graph_.result({TensorShape::Kind::dense, format, from.region.rows, from.region.columns},
                                  Travel::in_l1);
    add_copy(from, to);
    return to;
  }

  View view_of(ft_tt_value value) {
    const Builder::Part& part = builder_.part(value);
    return part_of(*lowered(value).view, part.row, part.column, part.rows, part.columns);
  }

  View read(ft_tt_value value, tile::Format format = fp32) {
    View view = view_of(value);
    const TensorShape& matrix = graph_.matrix_of(view);
    if (matrix.kind != TensorShape::Kind::dense || matrix.format == format) return view;
    auto& converted = lowered(value).converted;
    const auto found = std::ranges::find(converted, view, &std::pair<View, View>::first);
    return found != converted.end() ? found->second
                                    : converted.emplace_back(view, copy_as(view, format)).second;
  }

  std::optional<View> read_if_given(ft_tt_value value) {
    return value != 0 ? std::optional{read(value)} : std::nullopt;
  }

  View write(ft_tt_value value) {
    Lowered& target = lowered(value);
    if (!target.view) {
      const Builder::Source& source = builder_.source_of(value);
      TensorShape shape = source.shape;
      if (source.any_format && !target.wants_fp32) shape.format = bf16;
      target.view = graph_.result(shape, Travel::in_l1);
    }
    return view_of(value);
  }

  Fidelity fidelity_of(const ft_tt_node& node) const {
    return node.fidelity != 0 ? Fidelity{node.fidelity} : fidelity_;
  }

  Sequences sequences_of(const ft_tt_node& node) {
    return {lowered(node.slots).first_scalar, lowered(node.lengths).first_scalar};
  }

  void add(const Operation& operation) {
    if (operation.node.kind == FT_TT_NODE_PROGRAM) {
      add_program(operation);
    } else if (!writes_what_it_reads(operation)) {
      add_built_in(operation.node, [&] { return write(operation.node.into); });
    } else {
      const TensorShape shape = builder_.shape_of(operation.node.into);
      View y = graph_.result({shape.kind, fp32, shape.rows, shape.columns}, Travel::in_l1);
      add_built_in(operation.node, [&] { return y; });
      add_copy(y, write(operation.node.into));
    }
    for (const Use& use : uses_of(operation)) {
      if (use.writes) lowered(use.value).converted.clear();
    }
  }

  // Members are not in step, so such a node's y must go by way of a result.
  bool writes_what_it_reads(const Operation& operation) {
    const ft_tt_value y = operation.node.into;
    return y != 0 && std::ranges::any_of(uses_of(operation), [&](const Use& use) {
             return use.reads && &lowered(use.value) == &lowered(y);
           });
  }

  template <class Y>
  void add_built_in(const ft_tt_node& node, Y y) {
    switch (node.kind) {
      case FT_TT_NODE_MATMUL:
        return graph_.add(MatmulNode{.x = read(node.a, bf16),
                                     .weight = view_of(node.b),
                                     .y = y(),
                                     .addend_kind = addend_of(node),
                                     .addend = read_if_given(node.c),
                                     .relu = node.relu != 0,
                                     .fidelity = fidelity_of(node)});
      case FT_TT_NODE_COPY:
        return add_copy(view_of(node.a), y());
      case FT_TT_NODE_ADD:
        return graph_.add(ElementwiseNode{Combine::add, read(node.a), read(node.b), y()});
      case FT_TT_NODE_MULTIPLY:
        return graph_.add(ElementwiseNode{Combine::multiply, read(node.a), read(node.b), y()});
      case FT_TT_NODE_SWIGLU:
        return graph_.add(ElementwiseNode{Combine::swiglu, read(node.a), read(node.b), y()});
      case FT_TT_NODE_RMS_NORM: {
        const uint32_t width = node.width != 0 ? node.width : builder_.part(node.a).columns;
        return graph_.add(NormNode{read(node.a), read_if_given(node.b), y(), width,
                                   node.count != 0 ? node.count : width, node.epsilon});
      }
      case FT_TT_NODE_ROTATE:
        return graph_.add(
            RotateNode{read(node.a), read(node.b), y(),
                       node.pairing == FT_TT_PAIRING_HALVES ? Pairing::halves : Pairing::neighbours});
      case FT_TT_NODE_REGROUP:
        return graph_.add(RegroupNode{view_of(node.a), y(), node.width, node.count});
      case FT_TT_NODE_PICK_ROWS:
        return graph_.add(PickNode{view_of(node.a), y(), lowered(node.b).first_scalar});
      case FT_TT_NODE_ARG_MAX:
        return graph_.add(ArgMaxNode{read(node.a), y()});
      case FT_TT_NODE_APPEND:
        return graph_.add(AppendNode{read(node.a), read(node.b), view_of(node.cache), sequences_of(node)});
      default:
        return graph_.add(AttentionNode{read(node.a, format_of_a(node)), view_of(node.cache), y(),
                                        read_if_given(node.c), sequences_of(node), node.scale,
                                        fidelity_of(node)});
    }
  }

  // With one row, either kind gives the same bits. A result is then a matrix, as it is with more rows.
  Addend addend_of(const ft_tt_node& node) const {
    if (node.c == 0) return Addend::none;
    const bool is_matrix = builder_.part(node.a).rows == 1 ? builder_.source_of(node.c).kind == Origin::result
                                                           : builder_.part(node.c).rows != 1;
    return is_matrix ? Addend::matrix : Addend::bias;
  }

  void add_program(const Operation& operation) {
    ProgramNode program = operation.program;
    program.fidelity = fidelity_of(operation.node);
    program.tensors.clear();
    for (const Use& use : uses_of(operation))
      program.tensors.push_back(use.writes ? write(use.value) : read(use.value, use.format));
    for (uint32_t index = 0; index < program.checked->scalars().size(); index++)
      program.scalars.push_back(
          Index::variable(abi::variable::scalar(lowered(operation.node.b).first_scalar + index)));
    graph_.add(std::move(program));
  }

  const Builder& builder_;
  Fidelity fidelity_;
  std::vector<Lowered> sources_;  // As the builder numbers them.
  Graph graph_;
};

}  // namespace

Result<Graph> lower(const Builder& builder, Fidelity fidelity) { return Lowering{builder, fidelity}.run(); }

}  // namespace fttt::graph
