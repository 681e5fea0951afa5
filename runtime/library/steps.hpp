// Steps as nodes write them: their buffers have names, but no numbers or addresses yet.
#pragma once

#include <map>
#include <optional>

#include "runtime/graph/graph.hpp"

namespace fttt::library {

// A buffer has one writer, so a value that is written in several ways has a buffer for each.
enum class Writer : uint8_t {
  // A grid has one of each of these, whose size it sets. No step commits to them.
  chain,      // The ring of weights.
  workspace,  // The ring of x, and unfinished sums.
  stream,
  mover,
  channel,
  packer,
};

struct BufferName {
  // Built-in nodes that use one name share one ring, so weights stream on from one node to the next.
  // Attention over many rows has large rings of its own, which may lie over those that the mover and the
  // packer fill for other built-in nodes. No value is lost, since the mover starts a node only after the last
  // one's stores.
  // A grid's rings lie over them all; its first and last steps see to that.
  enum class Owner : uint8_t { library, program, attention, grid };

  Owner owner = Owner::library;
  uint32_t number = 0;
  Writer writer = Writer::mover;
  auto operator<=>(const BufferName&) const = default;
};

struct NamedStep {
  explicit NamedStep(abi::Op op);

  abi::Step step;
  std::optional<BufferName> target, source, second_source;
  // A weight load that reads the same tiles in every iteration of its node's outermost loop. The compiler
  // keeps those in L1 if there is room.
  bool repeats = false;

  bool operator==(const NamedStep& other) const;
};

// The step's field that names a tensor, if it has one.
uint16_t* tensor_of(abi::Step& step);

// The steps of some members, and the largest value that each buffer must hold.
struct StepList {
  std::vector<NamedStep> steps;
  std::map<BufferName, uint32_t> slot_bytes;

  NamedStep& add(abi::Op op) { return steps.emplace_back(op); }
  // Makes `step` the one that completes a value of `bytes` in `target`.
  void commit(NamedStep& step, BufferName target, uint32_t bytes);
  void append(const StepList& other);
  bool operator==(const StepList&) const = default;

  // Puts a loop around the steps that body() adds. It fills in the loop's length.
  template <class Body>
  void loop(abi::LoopStep loop, Body body) {
    const size_t start = steps.size();
    add(abi::Op::repeat);
    body();
    loop.length = steps.size() - start;
    steps[start].step.loop = add(abi::Op::end_repeat).step.loop = loop;
  }
};

// Calls visit(step, times) for each step but those of loops; `times` is how often it runs at most.
template <class Visit>
void for_each_run(std::span<const NamedStep> steps, Visit visit) {
  std::vector<uint64_t> times{1};
  for (const NamedStep& named : steps) {
    const abi::Step& step = named.step;
    if (step.op == abi::Op::repeat) {
      times.push_back(checked_mul(times.back(), step.loop.limit - step.loop.first).value_or(UINT64_MAX));
    } else if (step.op == abi::Op::end_repeat) {
      times.pop_back();
    } else {
      visit(named, times.back());
    }
  }
}

// An executable's table of terms. Offsets with the same terms share them.
class TermTable {
 public:
  abi::Offset offset(const Index& index);
  Index index(const abi::Offset& offset) const;
  std::span<const abi::Term> terms() const { return terms_; }

 private:
  std::vector<abi::Term> terms_;
  std::map<std::vector<Index::Term>, uint32_t> first_of_;
};

// An executable's constants that differ from member to member. Equal ones are shared.
class OwnTable {
 public:
  uint32_t variable(const std::vector<uint32_t>& by_member);
  // The same, but it spares the table what is constant, or steps evenly with the member.
  Index index(const std::vector<uint32_t>& by_member);
  const std::vector<uint32_t>& values(uint32_t variable) const {
    return columns_[variable - abi::variable::first_own];
  }
  std::vector<uint32_t> of_member(uint32_t member) const;

 private:
  std::vector<std::vector<uint32_t>> columns_;
};

// An executable's words for the vector unit. Equal routines are shared.
class WordTable {
 public:
  uint32_t first_of(const std::vector<uint32_t>& routine);
  const std::vector<uint32_t>& words() const { return words_; }

 private:
  std::vector<uint32_t> words_;
  std::map<std::vector<uint32_t>, uint32_t> first_of_;
};

// The hardware's code for a format, the rows that it multiplies to cover `rows`, and its passes for a
// fidelity.
uint8_t hardware_code(tile::Format format);
uint8_t multiplied_rows(uint32_t rows);
uint8_t phases_of(graph::Fidelity fidelity, tile::Format weights);

// For a store of `rows` rows whose buffer may have short tiles where its tensor has whole ones, or the
// reverse.
void match_faces(abi::TransferStep& store, uint32_t rows, uint32_t buffer_stored_rows,
                 const TensorShape& tensor);

}  // namespace fttt::library
