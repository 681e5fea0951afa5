// Sequences of tokens, their caches, and the launches that extend them. <fttt/decoder.h> is the contract.
#pragma once

#include <fttt/decoder.h>

#include <array>
#include <map>

#include "runtime/decoder/token_graph.hpp"

namespace fttt::decoder {

// Not thread-safe.
class Decoder {
 public:
  static constexpr uint32_t max_sequences = 32;
  static constexpr uint32_t max_rows = 2048;  // Of a launch.

  struct Options {
    uint32_t sequences = 1;
    ft_tt_fidelity fidelity = FT_TT_FIDELITY_DEFAULT, prompt_fidelity = FT_TT_FIDELITY_DEFAULT;
    bool one_cache = false;  // For benchmarks: all layers share a cache, so the results mean nothing.
  };

  static Result<Decoder> open(ft_tt::Device device, const ft_tt_model* model,
                              const ft_tt_decoder_options& options);
  static Result<Decoder> open(ft_tt::Device device, Network network, const Options& options);

  const ft_tt_decoder_info& info() const { return info_; }
  Result<void> feed(const ft_tt_batch& batch);
  Result<uint32_t> length(uint32_t sequence) const;
  Result<void> truncate(uint32_t sequence, uint32_t length);

  // For benchmarks: sets the sequence's length without filling its caches.
  void assume_length(uint32_t sequence, uint32_t length) { lengths_.at(sequence) = length; }
  // For benchmarks: compiles the graphs for one sequence's prompt, of which only the last id is wanted.
  Result<void> prepare_prompt(uint32_t tokens);
  std::span<const ft_tt::Tensor> caches() const { return caches_; }

 private:
  using PerSequence = std::array<uint32_t, max_sequences>;

  // What a batch holds for each sequence.
  struct Census {
    PerSequence tokens{}, last_index{};
  };

  // The rows of one launch.
  struct Rows {
    struct Token {
      uint32_t id, slot, length;
    };
    struct Wanted {
      uint32_t row, place;  // In the batch's results.
    };
    std::vector<Token> tokens;
    std::vector<Wanted> results;
  };

  Decoder(ft_tt::Device device, Network network, const Options& options);
  Result<void> make_caches();
  Result<const ft_tt::Plan*> plan_for(const GraphKind& kind);
  Result<Census> check(const ft_tt_batch& batch) const;
  Result<void> run(const ft_tt_batch& batch, const Census& census);
  uint32_t max_results() const;
  Result<void> launch(const ft_tt_batch& batch, bool is_prompt, ft_tt_trace** trace);
  void write_scalars(const GraphKind& kind);
  void deliver(const ft_tt_batch& batch, const GraphKind& kind, const float* output) const;

  ft_tt::Device device_;
  Network network_;
  Options options_;
  ft_tt_decoder_info info_{};
  std::vector<ft_tt::Tensor> caches_;
  std::map<GraphKind, ft_tt::Plan> plans_;
  PerSequence lengths_{};
  uint32_t launch_rows_ = max_rows;  // It falls if a launch of so many does not fit the card.

  // Of the present launch. They have room for a token of every sequence from the start.
  Rows rows_;
  std::vector<uint32_t> scalars_;
  std::vector<float> angles_, output_;
};

}  // namespace fttt::decoder
