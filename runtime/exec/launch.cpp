// One launch: gives each tensor a place that the members can reach, and queues the command.
#include <cstring>

#include "firmware/abi/trace.hpp"
#include "runtime/base/log.hpp"
#include "runtime/exec/non_finite_results.hpp"
#include "runtime/exec/plan.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::exec {
namespace {

// A smaller result is pushed in one piece at the end, which spares each store a round trip to the gateway.
constexpr uint64_t min_announced_bytes = 4096;

abi::TensorPlace place_in_dram(const Tensor& tensor, uint32_t expert) {
  const bool is_cache = tensor.shape.kind == TensorShape::Kind::cache;
  return {.address = static_cast<uint32_t>(tensor.address + expert * tensor.expert_stride_bytes()),
          .shard_tiles = tensor.striped ? tensor.stripe_tiles()
                                        : static_cast<uint32_t>(tensor.shape.tiles() / tensor.banks),
          .tile_bytes = static_cast<uint16_t>(tensor.shape.tile_bytes()),
          .rotation =
              static_cast<uint16_t>(is_cache ? CacheLayout{tensor.shape}.rotation_spans(tensor.banks) : 0),
          .long_shards = static_cast<uint8_t>(tensor.shape.tiles() % tensor.banks),
          .banks = static_cast<uint8_t>(tensor.banks),
          .spread = !tensor.striped ? abi::Spread::shards
                    : is_cache      ? abi::Spread::stripes
                                    : abi::Spread::scattered,
          .announced = 0};
}

abi::Posting::Opening opening_of(const compiler::FirstLoad& load, const abi::Command& command,
                                 const abi::TensorPlace* places, std::span<const uint32_t> scalars) {
  const auto is_zero = [&](uint32_t scalar) { return scalars[scalar] == 0; };
  if (load.run_tiles == 0 || std::ranges::any_of(load.loop_scalars, is_zero)) return abi::Posting::no_opening;
  const abi::TensorPlace& place = places[load.tensor];
  const abi::Shard shard = abi::shard_at(place, load.first_tile.at(scalars), load.run_tiles);
  return {{command.bank_xy[0][shard.bank], shard.tiles * place.tile_bytes}, shard.address, load.l1_address};
}

}  // namespace

class Plan::Launcher {
 public:
  Launcher(Plan& plan, Device::Session& session, const Arguments& arguments)
      : plan_{plan},
        session_{session},
        uses_{plan.executable().tensors()},
        bindings_{plan.bindings_},
        operands_{arguments.operands},
        scalars_{arguments.scalars},
        next_card_{arguments.next_card} {}

  // From here on, only the commands in flight keep the scratch block.
  ~Launcher() {
    for (Binding& binding : bindings_) binding.scratch.keep.reset();
  }
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  Result<Ticket> launch(bool traced) {
    if (next_card_ == nullptr)
      non_finite_ = find_non_finite_results(plan_.compiled_.graph, plan_.executable(), operands_);
    choose_homes();
    FT_TRY(place_in_scratch());
    FT_TRY(session_.start(*plan_.cores_, plan_.generation_));
    for (size_t index = 0; index < operands_.size(); index++) {
      if (bindings_[index].home != Home::scratch || !uses_[index].loaded) continue;
      FT_TRY(session_.write_dense(bindings_[index].scratch, operands_[index].values(),
                                  operands_[index].host_format));
    }
    Ticket ticket = FT_TRY(submit_run(traced));
    record_non_finite();
    if (next_card_ != nullptr) FT_TRY(next_card_->launch());
    for (size_t index = 0; index < operands_.size(); index++) {
      if (bindings_[index].home != Home::scratch || uses_[index].stores == 0) continue;
      ticket = FT_TRY(session_.read_dense(bindings_[index].scratch, operands_[index].output,
                                          operands_[index].host_format, uses_[index].stored->at(scalars_),
                                          non_finite_result(index)));
    }
    return ticket;
  }

 private:
  static bool in_ring(Home home) { return home >= Home::pulled; }

  NonFiniteMap non_finite_result(size_t index) const {
    return non_finite_.empty() ? nullptr : non_finite_[index];
  }

  // Which tiles a launch overwrites is not always known. Its map must then go, or it would spoil new values.
  void record_non_finite() const {
    for (size_t index = 0; index < operands_.size(); index++) {
      const library::TensorUse& use = uses_[index];
      const Tensor* tensor = operands_[index].tensor;
      if (use.stores == 0 || tensor == nullptr || !tensor->non_finite) continue;
      NonFiniteMap& map = *tensor->non_finite;
      if (non_finite_result(index)) {
        map = non_finite_result(index);
      } else if (map && !use.stored) {
        warn(fmt::format(
            "operand {} had {}, and parts of it are overwritten; any that remain go unnoticed from now on",
            index, describe(*map)));
        map = nullptr;
      } else if (map) {
        map = without_tiles(*map, use.stored->at(scalars_));
      }
    }
  }

  void choose_homes() {
    uint64_t notices = 0;
    for (size_t index = 0; index < uses_.size(); index++) {
      const library::TensorUse& use = uses_[index];
      Home& home = bindings_[index].home;
      if (!use.is_used() || use.l1_stripe_tiles != 0) {
        home = Home::unused;
      } else if (index >= operands_.size()) {
        home = Home::scratch;
      } else if (operands_[index].tensor != nullptr) {
        home = Home::dram;
      } else if (use.loaded) {
        home = use.stores != 0 ? Home::pulled_and_pushed : Home::pulled;
      } else if (session_.queue().has_host_memory() && use.overwritten && use.packet_stores &&
                 use.shape.bytes() >= min_announced_bytes && notices + use.stores < abi::max_notices) {
        home = Home::announced;
        notices += use.stores;
      } else {
        home = Home::pushed;
      }
      if (in_ring(home)) ring_bytes_ += use.shape.bytes();
    }
    while (ring_bytes_ > session_.queue().ring_bytes()) spill_largest();
  }

  void spill_largest() {
    const auto held = [&](size_t index) {
      return in_ring(bindings_[index].home) ? uses_[index].shape.bytes() : 0;
    };
    size_t largest = 0;
    for (size_t index = 1; index < uses_.size(); index++) {
      if (held(index) > held(largest)) largest = index;
    }
    ring_bytes_ -= held(largest);
    bindings_[largest].home = Home::scratch;
  }

  Result<void> place_in_scratch() {
    uint64_t bytes = plan_.executable().schedule.scratch_bytes;
    for (size_t index = 0; index < uses_.size(); index++) {
      if (bindings_[index].home != Home::scratch) continue;
      Tensor& tensor = bindings_[index].scratch;
      tensor = activations_layout(uses_[index].shape, plan_.device_->topology().banks.size());
      const bool is_result = index >= operands_.size();
      tensor.address = is_result ? uses_[index].offset : bytes;
      if (!is_result) bytes += round_up(tensor.bytes_per_bank(), DramHeap::alignment_bytes);
    }
    if (bytes == 0) return {};
    const DramAllocation block = FT_TRY(plan_.take_scratch(session_, bytes));
    for (Binding& binding : bindings_) {
      if (binding.home != Home::scratch) continue;
      binding.scratch.address += block.address;
      binding.scratch.keep = block.keep;
    }
    return {};
  }

  void place_in_ring(size_t index, uint32_t address, abi::Command& command, abi::TensorPlace& place) {
    const library::TensorUse& use = uses_[index];
    const Operand& operand = operands_[index];
    const Home home = bindings_[index].home;
    TileRun run{use.shape, 0, static_cast<uint32_t>(use.shape.tiles())};
    place = {address,
             0,
             static_cast<uint16_t>(use.shape.tile_bytes()),
             0,
             0,
             0,
             abi::Spread::ring,
             home == Home::announced};
    if (use.loaded) {
      to_tiles(run, operand.values(), operand.host_format, session_.queue().memory(address));
      command.pull.bytes += run.bytes();
    }
    if (home == Home::pulled) command.push.address += run.bytes();
    if (home == Home::pulled_and_pushed || home == Home::pushed) command.push.bytes += run.bytes();
    if (use.stores != 0) {
      run.only = use.stored->at(scalars_);
      run.non_finite = non_finite_result(index);
      session_.queue().next().deliveries.push_back(
          {{address, run.bytes()}, operand.output, run, operand.host_format});
    }
  }

  void place_tensors(abi::Command& command, abi::TensorPlace* places) {
    PendingCommand& pending = session_.queue().next();
    uint32_t address = command.pull.address = command.push.address = pending.ring.address;
    for (const Home home : {Home::pulled, Home::pulled_and_pushed, Home::pushed, Home::announced}) {
      for (size_t index = 0; index < operands_.size(); index++) {
        if (bindings_[index].home != home) continue;
        place_in_ring(index, address, command, places[index]);
        address += uses_[index].shape.bytes();
      }
    }
    for (size_t index = 0; index < uses_.size(); index++) {
      const Home home = bindings_[index].home;
      if (home != Home::dram && home != Home::scratch) continue;
      const Tensor& tensor = home == Home::dram ? *operands_[index].tensor : bindings_[index].scratch;
      places[index] = place_in_dram(tensor, home == Home::dram ? operands_[index].expert : 0);
      pending.use(tensor, uses_[index].stores != 0);
    }
  }

  Result<Ticket> submit_run(bool traced) {
    FT_TRY(session_.reserve(ring_bytes_));
    const compiler::Executable& executable = plan_.executable();
    Queue& queue = session_.queue();
    std::byte* memory = queue.command_memory();
    // Members keep the executable that they ran last. So if the first launch brings it, a plan that runs
    // alone never reads it from DRAM, and its launches read their tensors and nothing else. But a grid's
    // many members would all queue for it at the gateway.
    const bool is_first = !std::exchange(plan_.has_launched_, true) && !executable.placement().grid;
    const bool carries_code = !plan_.is_in_dram() || (is_first && !plan_.carrying_.empty());
    std::ranges::copy(carries_code ? plan_.carrying_ : plan_.referring_, memory);
    std::ranges::copy(std::as_bytes(scalars_), memory + sizeof(abi::Command));
    executable.schedule.settled.derive(
        scalars_, reinterpret_cast<uint32_t*>(memory + sizeof(abi::Command)) + scalars_.size());
    auto& command = *reinterpret_cast<abi::Command*>(memory);
    auto* places = reinterpret_cast<abi::TensorPlace*>(memory + command.tensors);
    place_tensors(command, places);
    PendingCommand& pending = queue.next();
    pending.members = plan_.cores_;
    pending.kept.push_back(plan_.code_.keep);
    if (executable.multicasts())
      pending.multicasts = executable.strays() ? Multicasts::stray : Multicasts::contained;

    const bool inputs_in_place = command.pull.bytes == 0 || !queue.has_host_memory();
    command.released = inputs_in_place && queue.last_conflict() <= queue.retired() ? 1 : 0;
    command.traced = !traced                                 ? abi::untraced
                     : executable.schedule.has_subroutines() ? abi::by_nodes
                                                             : abi::by_events;
    auto* postings = reinterpret_cast<abi::Posting*>(memory + command.postings);
    for (uint32_t member = 0; member < command.member_count; member++) {
      postings[member].launch.slot = Queue::number(queue.submitted()) % abi::queue_depth;
      postings[member].launch.released = command.released;
      postings[member].opening = opening_of(executable.members[member].first_load, command, places, scalars_);
    }
    return session_.submit();
  }

  Plan& plan_;
  Device::Session& session_;
  const std::vector<library::TensorUse>& uses_;
  std::vector<Binding>& bindings_;
  std::span<const Operand> operands_;
  std::span<const uint32_t> scalars_;
  NextCard* next_card_;
  uint64_t ring_bytes_ = 0;
  std::vector<NonFiniteMap> non_finite_;
};

Result<DramAllocation> Plan::take_scratch(Device::Session& session, uint64_t bytes) {
  Result<DramAllocation> block = scratch_.take(device_->store(), bytes);
  if (block || block.error().code != Errc::no_memory) return block;
  FT_TRY(session.finish(0));  // Earlier launches may be all that keeps a smaller block.
  return scratch_.take(device_->store(), bytes);
}

Result<Ticket> Plan::launch(Device::Session& session, const Arguments& arguments, bool traced) {
  if (arguments.next_card == nullptr) FT_TRY(check_arguments(executable(), arguments));
  return Launcher{*this, session, arguments}.launch(traced);
}

}  // namespace fttt::exec
