#include "runtime/exec/slabs.hpp"

namespace fttt::exec {
namespace {

// Each slab reads the whole weight, which takes DRAM a tenth of the time that PCIe needs for a quarter of it.
constexpr uint64_t weight_bytes_per_slab_byte = 4, least_slab_bytes = 2 * 1024 * 1024;
constexpr uint32_t least_slab_rows = 128;
// Two slabs are in DRAM at a time, so with fewer than this they could need more than the whole.
constexpr uint32_t least_slabs = 3;
// A bias in host memory goes with each slab's launch, and must leave room in the ring for copies.
constexpr uint64_t largest_bias_bytes = 128 * 1024;
// So many of the next slab's inputs are queued before any command that must wait for this slab's launch.
constexpr uint32_t leading_writes = abi::queue_depth / 2;

size_t value_bytes(const Operand& operand) {
  return operand.host_format == tile::Format::fp32 ? sizeof(float) : sizeof(uint16_t);
}

bool overlaps_output(const Operand& input, const Operand& output) {
  const auto in = reinterpret_cast<uintptr_t>(input.values()),
             out = reinterpret_cast<uintptr_t>(output.output);
  return input.tensor == nullptr && in < out + output.count * value_bytes(output) &&
         out < in + input.count * value_bytes(input);
}

}  // namespace

class Plan::Slabs::Pipeline {
 public:
  Pipeline(Slabs& slabs, Device::Session& session, std::span<const Operand> operands)
      : slabs_{slabs},
        node_{slabs.node_},
        session_{session},
        operands_{operands},
        count_{ceil_div(node_.y.region.rows, slabs.rows_)} {}

  Result<Ticket> run() {
    FT_TRY(place_tensors());
    FT_TRY(session_.start(*slabs_.plan_->cores_, slabs_.plan_->generation_));
    for (uint32_t slab = 0; slab < count_; slab++) {
      FT_TRY(copy(slab));
      FT_TRY(launch(slab));
      session_.queue().newest().is_continued = slab + 1 != count_;
    }
    return copy(count_);
  }

 private:
  // An operand that is cut into slabs, which take turns in two tensors.
  struct Cut {
    const Operand* operand = nullptr;
    std::array<Tensor, 2> tensors{};
  };

  // One slab of it on its way.
  struct Copy {
    Tensor tensor;
    size_t offset_bytes;  // In host memory.
  };

  Result<void> place_tensors() {
    Plan& plan = *slabs_.plan_;
    uint64_t bytes = 0;
    const auto place = [&](Cut& cut, const graph::View& view) {
      TensorShape shape = slabs_.whole_.compiled_.graph.matrix_of(view);
      shape.rows = slabs_.rows_;
      cut.operand = &operands_[view.value];
      for (Tensor& tensor : cut.tensors) {
        tensor = activations_layout(shape, plan.device_->topology().banks.size());
        tensor.address = bytes;
        bytes += round_up(tensor.bytes_per_bank(), DramHeap::alignment_bytes);
      }
    };
    place(x_, node_.x);
    place(y_, node_.y);
    if (node_.addend_kind == graph::Addend::matrix) place(addend_, *node_.addend);
    const DramAllocation block = FT_TRY(slabs_.whole_.take_scratch(session_, bytes));
    for (Cut* cut : {&x_, &y_, &addend_}) {
      for (Tensor& tensor : cut->tensors) {
        tensor.address += block.address;
        tensor.keep = block.keep;
      }
    }
    return {};
  }

  // The last slab may have fewer rows. If that is less than a tile, it repeats some of the slab before.
  Copy copy_of(const Cut& cut, uint32_t slab) const {
    Tensor tensor = cut.tensors[slab % 2];
    const uint32_t all = node_.y.region.rows;
    tensor.shape.rows = std::clamp(all - slab * slabs_.rows_, tile::side, slabs_.rows_);
    const size_t first_row = std::min(slab * slabs_.rows_, all - tensor.shape.rows);
    return {tensor, first_row * tensor.shape.columns * value_bytes(*cut.operand)};
  }

  // This slab's inputs, and the result of the one before. The addend may be y itself, and the last slab may
  // repeat rows, so its addend is taken before any of that result is asked for.
  Result<Ticket> copy(uint32_t slab) {
    const Copy result = copy_of(y_, slab == 0 ? 0 : slab - 1);
    DensePieces reads{result.tensor};
    Ticket last = 0;
    const auto read = [&] {
      return session_.read_piece(reads, static_cast<std::byte*>(y_.operand->output) + result.offset_bytes,
                                 y_.operand->host_format);
    };
    uint32_t written = 0;
    for (const Cut* cut : {&addend_, &x_}) {
      if (cut->operand == nullptr || slab == count_) continue;
      const Copy input = copy_of(*cut, slab);
      const std::byte* values = static_cast<const std::byte*>(cut->operand->values()) + input.offset_bytes;
      for (DensePieces writes{input.tensor}; !writes.empty();) {
        FT_TRY(session_.write_piece(writes, values, cut->operand->host_format));
        const bool repeats_addend = cut == &addend_ && slab + 1 == count_;
        if (++written >= leading_writes && slab != 0 && !repeats_addend && !reads.empty()) FT_TRY(read());
      }
    }
    while (slab != 0 && !reads.empty()) last = FT_TRY(read());
    return last;
  }

  Result<Ticket> launch(uint32_t slab) {
    const auto turn_of = [&](const Cut& cut) { return Operand::on_card(cut.tensors[slab % 2]); };
    std::array<Operand, 4> operands{turn_of(x_), operands_[node_.weight.value], turn_of(y_)};
    if (node_.addend)
      operands[3] = addend_.operand != nullptr ? turn_of(addend_) : operands_[node_.addend->value];
    return slabs_.plan_->launch(session_, {std::span{operands}.first(node_.addend ? 4 : 3)}, false);
  }

  Slabs& slabs_;
  const graph::MatmulNode& node_;
  Device::Session& session_;
  std::span<const Operand> operands_;
  uint32_t count_;
  Cut x_, y_, addend_;
};

std::unique_ptr<Plan::Slabs> Plan::Slabs::of(Plan& whole) {
  const graph::Graph& graph = whole.compiled_.graph;
  const auto* node =
      graph.nodes().size() == 1 ? std::get_if<graph::MatmulNode>(&graph.nodes()[0].what) : nullptr;
  const auto is_result = [](const graph::Value& value) { return value.travel.has_value(); };
  if (node == nullptr || !whole.executable().placement().grid || !whole.device_->has_host_memory() ||
      std::ranges::any_of(graph.values(), is_result)) {
    return nullptr;
  }
  uint64_t bytes = 0;
  for (const graph::Access& access : graph::accesses_of(*node)) {
    const TensorShape& matrix = graph.matrix_of(*access.view);
    if (access.view->region != Region::whole(matrix)) return nullptr;
    if (matrix.kind == TensorShape::Kind::dense) bytes += matrix.bytes();
  }
  if (node->addend_kind == graph::Addend::bias && graph.matrix_of(*node->addend).bytes() > largest_bias_bytes)
    return nullptr;
  const uint32_t all = node->y.region.rows;
  const uint64_t slab_bytes =
      std::max(graph.matrix_of(node->weight).bytes() / weight_bytes_per_slab_byte, least_slab_bytes);
  const auto slabs = static_cast<uint32_t>(std::min<uint64_t>(bytes / slab_bytes, all / least_slab_rows));
  if (slabs < least_slabs) return nullptr;
  return std::make_unique<Slabs>(whole, *node, round_up(ceil_div(all, slabs), tile::side));
}

bool Plan::Slabs::suit(std::span<const Operand> operands) const {
  const Operand& y = operands[node_.y.value];
  if (y.tensor != nullptr) return false;
  const auto is_finite = [&](const Tensor& tensor) {
    const Device::Session session{*whole_.device_};
    return !tensor.non_finite || !*tensor.non_finite;
  };
  // A value that is not finite needs the whole operand's map.
  const auto suits = [&](const graph::View& view, bool is_cut, bool may_be_y) {
    const Operand& operand = operands[view.value];
    if (operand.tensor != nullptr) return !is_cut && is_finite(*operand.tensor);
    const bool is_y = operand.values() == y.output && operand.host_format == y.host_format;
    return ((may_be_y && is_y) || !overlaps_output(operand, y)) &&
           !find_non_finite(whole_.compiled_.graph.matrix_of(view), operand.values(), operand.host_format);
  };
  const bool has_matrix = node_.addend_kind == graph::Addend::matrix;
  return suits(node_.x, true, false) && (!node_.addend || suits(*node_.addend, has_matrix, has_matrix));
}

// It keeps to the whole plan's cores, so that no launch has to boot others.
Result<CompiledGraph> Plan::Slabs::compile(const library::Target& target) const {
  const graph::Graph& whole = whole_.compiled_.graph;
  graph::Graph slab = graph::graph_of({rows_, whole.matrix_of(node_.weight), node_.addend_kind, node_.relu,
                                       whole.matrix_of(node_.y).format == tile::Format::bf16},
                                      node_.fidelity);
  std::vector<NocCoord> cores;
  std::ranges::copy_if(target.usable, std::back_inserter(cores),
                       [&](NocCoord core) { return std::ranges::count(*whole_.cores_, core) != 0; });
  compiler::Executable executable = FT_TRY(compiler::compile(slab, {target.topology, cores}, {}));
  return CompiledGraph{std::move(slab), std::move(executable)};
}

Result<Ticket> Plan::Slabs::launch(std::span<const Operand> operands) {
  if (const std::unique_lock lock{mutex_}; !plan_)
    plan_ =
        FT_TRY(Plan::make(whole_.device_, [&](const library::Target& target) { return compile(target); }));
  Device::Session session{*whole_.device_};
  return Pipeline{*this, session, operands}.run();
}

}  // namespace fttt::exec
