// One launch: checks its operands, gives each a place that the members can reach, and queues the command.
#include <cstring>

#include "runtime/base/log.hpp"
#include "runtime/ops/plan.hpp"

namespace fttt::ops {
namespace {

// A smaller result is pushed in one piece at the end, which spares each store a round trip to the gateway.
constexpr uint64_t min_announced_bytes = 4096;

// A matmul's operands.
constexpr size_t matmul_x = 0, matmul_y = 2;

// Where an operand is while the members run. Those in the ring lie in this order, so that what is pulled
// from the host is one range, and so is what is pushed to it at the end.
enum class Home : uint8_t { unused, dram, scratch, pulled, pulled_and_pushed, pushed, announced };

bool in_ring(Home home) { return home >= Home::pulled; }

Result<void> check_on_card(const TensorUse& use, const Operand& operand) {
  TensorShape given = operand.tensor->shape;
  if (operand.expert >= given.experts) {
    return fail(Errc::invalid, "there is no expert {}: the tensor has {}, counted from 0", operand.expert,
                given.experts);
  }
  given.experts = 1;
  if (given != use.shape)
    return fail(Errc::invalid, "it is {}, but the plan takes {}", describe(given), describe(use.shape));
  if (use.stores != 0 && operand.tensor->read_only) {
    return fail(Errc::permission,
                "the launch would overwrite a tensor of a staged model; create a tensor for the result");
  }
  return {};
}

Result<void> check_on_host(const TensorUse& use, const Operand& operand) {
  if (use.shape.kind == TensorShape::Kind::weight) {
    return fail(Errc::invalid, "the plan takes {}, which must be a tensor on the card", describe(use.shape));
  }
  if (use.stores != 0 && operand.output == nullptr)
    return fail(Errc::invalid, "the launch writes it, but it has no output");
  if (operand.input == nullptr && operand.output == nullptr) {
    return fail(Errc::invalid, "the launch reads it, but it has neither a tensor nor an input");
  }
  if (operand.host_format != tile::Format::fp32 && operand.host_format != tile::Format::bf16) {
    return fail(Errc::invalid, "host values are FP32 or BF16, not format {}",
                static_cast<uint32_t>(operand.host_format));
  }
  if (operand.count != uint64_t{use.shape.rows} * use.shape.columns) {
    return fail(Errc::invalid, "it has {} values, but the plan takes {}", operand.count, describe(use.shape));
  }
  return {};
}

const void* input_of(const Operand& operand) {
  return operand.input != nullptr ? operand.input : operand.output;
}

abi::TensorPlace place_in_dram(const Tensor& tensor, uint32_t expert) {
  return {.address = static_cast<uint32_t>(tensor.address + expert * tensor.expert_stride_bytes()),
          .tile_bytes = tensor.shape.tile_bytes(),
          .shard_tiles = static_cast<uint32_t>(tensor.shape.tiles() / tensor.banks),
          .long_shards = static_cast<uint8_t>(tensor.shape.tiles() % tensor.banks),
          .banks = static_cast<uint8_t>(tensor.banks),
          .spread = tensor.striped ? abi::Spread::stripes : abi::Spread::shards,
          .announced = 0};
}

abi::Posting::Opening opening_of(const FirstLoad& load, const abi::Command& command,
                                 const abi::TensorPlace* places) {
  if (load.run_tiles == 0) return abi::Posting::no_opening;
  const abi::TensorPlace& place = places[load.tensor];
  const abi::Shard shard = abi::shard_at(place, load.first_tile, load.run_tiles);
  return {{command.bank_xy[0][shard.bank], shard.tiles * place.tile_bytes}, shard.address, load.l1_address};
}

}  // namespace

class Plan::Launcher {
 public:
  Launcher(Plan& plan, Device::Session& session, std::span<const Operand> operands)
      : plan_{plan}, session_{session}, uses_{plan.blueprint().tensors()}, operands_{operands} {}

  Result<Ticket> launch(bool traced) {
    FT_TRY(check_operands());
    follow_non_finite();
    choose_homes();
    FT_TRY(allocate_scratch());
    FT_TRY(session_.start(*plan_.cores_, plan_.generation_));
    for (size_t index = 0; index < uses_.size(); index++) {
      if (homes_[index] != Home::scratch || !uses_[index].loaded) continue;
      FT_TRY(session_.write_dense(*plan_.scratch_[index], input_of(operands_[index]),
                                  operands_[index].host_format));
    }
    Ticket ticket = FT_TRY(submit_run(traced));
    record_non_finite();
    for (size_t index = 0; index < uses_.size(); index++) {
      if (homes_[index] != Home::scratch || uses_[index].stores == 0) continue;
      ticket =
          FT_TRY(session_.read_dense(*plan_.scratch_[index], operands_[index].output,
                                     operands_[index].host_format, uses_[index].stored, non_finite_result_));
    }
    return ticket;
  }

 private:
  static bool is_used(const TensorUse& use) { return use.loaded || use.stores != 0; }

  Result<void> check_operands() const {
    if (operands_.size() != uses_.size()) {
      return fail(Errc::invalid, "the plan takes {} operands, but {} were given", uses_.size(),
                  operands_.size());
    }
    for (size_t index = 0; index < uses_.size(); index++) {
      if (!is_used(uses_[index])) continue;
      const Operand& operand = operands_[index];
      const Result<void> checked = operand.tensor != nullptr ? check_on_card(uses_[index], operand)
                                                             : check_on_host(uses_[index], operand);
      if (!checked) return in_context(fmt::format("operand {}", index), checked.error());
      FT_TRY(check_aliases(index));
    }
    return {};
  }

  // Members are not in step, so a tensor that one overwrites may be read only where that same member
  // writes it. That holds for the matmul's addend; a program says it by using one tensor for both.
  Result<void> check_aliases(size_t written) const {
    const Tensor* tensor = operands_[written].tensor;
    if (tensor == nullptr || uses_[written].stores == 0) return {};
    for (size_t other = 0; other < uses_.size(); other++) {
      const Tensor* same = operands_[other].tensor;
      if (other == written || same == nullptr || same->address != tensor->address || !is_used(uses_[other]))
        continue;
      if (other != plan_.design_.addend) {
        return fail(Errc::invalid,
                    "operands {} and {} are one tensor, which the launch would overwrite while it is in use",
                    written, other);
      }
    }
    return {};
  }

  NonFiniteMap non_finite_in(size_t index) const {
    const Operand& operand = operands_[index];
    if (!uses_[index].loaded) return nullptr;
    if (operand.tensor == nullptr)
      return find_non_finite(uses_[index].shape, input_of(operand), operand.host_format);
    return operand.tensor->non_finite ? *operand.tensor->non_finite : nullptr;
  }

  // Only for a matmul is it known which results depend on which inputs.
  void follow_non_finite() {
    const Design& design = plan_.design_;
    NonFiniteMap x, addend;
    std::string found;
    for (size_t index = 0; index < uses_.size(); index++) {
      const NonFiniteMap map = non_finite_in(index);
      if (!map) continue;
      found += fmt::format("operand {} has {}; ", index, describe(*map));
      if (index == matmul_x) x = map;
      if (index == design.addend) addend = map;
    }
    if (found.empty()) return;
    if (design.matmul) {
      non_finite_result_ = non_finite_of_matmul(uses_[matmul_y].shape, x, addend, design.matmul->relu);
      warn(found + (x ? "the results of such a row are NaN" : "they pass into the result"));
    } else {
      warn(found +
           "a tile program multiplies them as large numbers, so results that depend on them are wrong");
    }
  }

  void record_non_finite() const {
    for (size_t index = 0; index < uses_.size(); index++) {
      const TensorUse& use = uses_[index];
      if (use.stores == 0 || homes_[index] != Home::dram || !operands_[index].tensor->non_finite) continue;
      NonFiniteMap& map = *operands_[index].tensor->non_finite;
      map = map && use.stored ? without_tiles(*map, *use.stored) : non_finite_result_;
    }
  }

  void choose_homes() {
    uint64_t notices = 0;
    for (size_t index = 0; index < uses_.size(); index++) {
      const TensorUse& use = uses_[index];
      Home& home = homes_[index];
      if (!is_used(use)) continue;
      if (operands_[index].tensor != nullptr) {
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
    while (ring_bytes_ > abi::l1::ring_bytes) spill_largest();
  }

  void spill_largest() {
    const auto held = [&](size_t index) { return in_ring(homes_[index]) ? uses_[index].shape.bytes() : 0; };
    size_t largest = 0;
    for (size_t index = 1; index < uses_.size(); index++) {
      if (held(index) > held(largest)) largest = index;
    }
    ring_bytes_ -= held(largest);
    homes_[largest] = Home::scratch;
  }

  Result<void> allocate_scratch() {
    for (size_t index = 0; index < uses_.size(); index++) {
      if (homes_[index] != Home::scratch || plan_.scratch_[index]) continue;
      plan_.scratch_[index] = FT_TRY(plan_.device_->store().allocate_activations(uses_[index].shape));
    }
    return {};
  }

  void place_in_ring(size_t index, uint32_t address, abi::Command& command, abi::TensorPlace& place) {
    const TensorUse& use = uses_[index];
    const Operand& operand = operands_[index];
    const Home home = homes_[index];
    TileRun run{use.shape, 0, static_cast<uint32_t>(use.shape.tiles())};
    place = {address, use.shape.tile_bytes(), 0, 0, 0, abi::Spread::ring, home == Home::announced};
    if (use.loaded) {
      to_tiles(run, input_of(operand), operand.host_format, session_.queue().memory(address));
      command.pull.bytes += run.bytes();
    }
    if (home == Home::pulled) command.push.address += run.bytes();
    if (home == Home::pulled_and_pushed || home == Home::pushed) command.push.bytes += run.bytes();
    if (use.stores != 0) {
      run.only = use.stored;
      run.non_finite = non_finite_result_;
      Flight& flight = session_.queue().next_flight();
      flight.deliveries[flight.delivery_count++] = {
          {address, run.bytes()}, operand.output, run, operand.host_format};
    }
  }

  Claims place_tensors(abi::Command& command, abi::TensorPlace* places) {
    Flight& flight = session_.queue().next_flight();
    uint32_t address = command.pull.address = command.push.address = flight.ring.address;
    for (const Home home : {Home::pulled, Home::pulled_and_pushed, Home::pushed, Home::announced}) {
      for (size_t index = 0; index < uses_.size(); index++) {
        if (homes_[index] != home) continue;
        place_in_ring(index, address, command, places[index]);
        address += uses_[index].shape.bytes();
      }
    }
    Claims claims{.multicasts = plan_.blueprint().team().multicast, .strays = plan_.blueprint().strays()};
    for (size_t index = 0; index < uses_.size(); index++) {
      if (homes_[index] != Home::dram && homes_[index] != Home::scratch) continue;
      const bool given = homes_[index] == Home::dram;
      const Tensor& tensor = given ? *operands_[index].tensor : *plan_.scratch_[index];
      places[index] = place_in_dram(tensor, given ? operands_[index].expert : 0);
      flight.keep[index] = tensor.keep;
      if (tensor.shape.kind == TensorShape::Kind::weight || tensor.read_only) continue;
      (uses_[index].stores != 0 ? claims.writes_dram : claims.reads_dram) = true;
    }
    return claims;
  }

  Result<Ticket> submit_run(bool traced) {
    FT_TRY(session_.reserve(ring_bytes_));
    Queue& queue = session_.queue();
    std::byte* memory = queue.command_memory();
    const std::span<const std::byte> blank = plan_.blueprint().command();
    std::memcpy(memory, blank.data(), blank.size());
    auto& command = *reinterpret_cast<abi::Command*>(memory);
    queue.next_flight().members = plan_.cores_;
    auto* places = reinterpret_cast<abi::TensorPlace*>(memory + command.tensors);
    const Claims claims = place_tensors(command, places);

    const bool inputs_in_place = command.pull.bytes == 0 || !queue.has_host_memory();
    command.released = inputs_in_place && session_.must_follow(claims) <= queue.retired() ? 1 : 0;
    command.traced = traced ? 1 : 0;
    auto* postings = reinterpret_cast<abi::Posting*>(memory + command.postings);
    for (uint32_t member = 0; member < command.member_count; member++) {
      postings[member].launch = {.slot = Queue::number(queue.submitted()) % abi::queue_depth,
                                 .released = command.released,
                                 .member = member,
                                 .size = ceil_div<uint32_t>(command.postings, abi::Posting::size_unit)};
      postings[member].opening = opening_of(plan_.blueprint().first_loads()[member], command, places);
    }
    return session_.submit(claims);
  }

  Plan& plan_;
  Device::Session& session_;
  const std::vector<TensorUse>& uses_;
  std::span<const Operand> operands_;
  std::array<Home, max_operands> homes_{};
  uint64_t ring_bytes_ = 0;
  NonFiniteMap non_finite_result_;  // Of a matmul's one result.
};

Result<Ticket> Plan::launch(Device::Session& session, std::span<const Operand> operands, bool traced) {
  return Launcher{*this, session, operands}.launch(traced);
}

}  // namespace fttt::ops
