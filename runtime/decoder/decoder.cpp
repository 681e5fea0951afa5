#include "runtime/decoder/decoder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <fttt/graph.hpp>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"
#include "runtime/decoder/status.hpp"

namespace fttt::decoder {
namespace {

// A graph's spare rows have length 0. There are few sizes, so that few graphs are ever compiled.
uint32_t graph_rows_for(uint32_t rows) {
  if (rows <= 1) return 1;
  if (rows <= 64) return std::max(std::bit_ceil(rows), 4U);
  return round_up(rows, std::max(std::bit_ceil(rows) / 8, 64U));
}

uint32_t sequence_at(const ft_tt_batch& batch, uint32_t index) {
  return batch.sequences != nullptr ? batch.sequences[index] : 0;
}

bool gives_result(const ft_tt_batch& batch, uint32_t index, std::span<const uint32_t> last_index) {
  if (batch.ids == nullptr && batch.logits == nullptr) return false;
  return batch.wanted != nullptr ? batch.wanted[index] != 0 : last_index[sequence_at(batch, index)] == index;
}

// As the card's arg-max chooses.
uint32_t likeliest(std::span<const float> logits) {
  const auto less = [](float a, float b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
  return std::ranges::max_element(logits, less) - logits.begin();
}

}  // namespace

Decoder::Decoder(ft_tt::Device device, Network network, const Options& options)
    : device_{std::move(device)},
      network_{std::move(network)},
      options_{options},
      info_{sizeof info_, network_.settings.vocabulary, network_.settings.context, options.sequences, 0} {
  const size_t rows = graph_rows_for(options.sequences);
  rows_.tokens.reserve(rows);
  rows_.results.reserve(rows);
  scalars_.reserve(3 * rows);
  angles_.resize(rows * network_.settings.padded_head_size());
  output_.resize(rows * info_.vocabulary);
}

Result<Decoder> Decoder::open(ft_tt::Device device, const ft_tt_model* model,
                              const ft_tt_decoder_options& options) {
  if (options.sequences > max_sequences)
    return fail(Errc::invalid, "a decoder has at most {} sequences, not {}", max_sequences,
                options.sequences);
  if (const uint32_t fidelity = std::max(options.fidelity, options.prompt_fidelity);
      fidelity > FT_TT_FIDELITY_HIFI4)
    return fail(Errc::invalid, "{} is not an ft_tt_fidelity", fidelity);
  Network network = FT_TRY(Network::of(model, options.context));
  return open(std::move(device), std::move(network),
              {std::max(options.sequences, 1U), static_cast<ft_tt_fidelity>(options.fidelity),
               static_cast<ft_tt_fidelity>(options.prompt_fidelity)});
}

Result<Decoder> Decoder::open(ft_tt::Device device, Network network, const Options& options) {
  Decoder decoder{std::move(device), std::move(network), options};
  FT_TRY(decoder.make_caches());
  for (uint32_t rows = 1; rows <= graph_rows_for(options.sequences); rows = graph_rows_for(rows + 1)) {
    for (const Head head : {Head::ids, Head::logits})
      FT_TRY(decoder.plan_for({rows, rows, head, options.fidelity}));
  }
  return decoder;
}

Result<void> Decoder::make_caches() {
  const Settings& settings = network_.settings;
  const uint32_t count = options_.one_cache ? 1 : settings.layers;
  const uint64_t free_bytes = FT_TRY(own(device_.info())).dram_free_bytes;
  while (caches_.size() < count) {
    Result<ft_tt::Tensor> cache = own(ft_tt::make_cache(
        device_, {0, info_.sequences, settings.kv_heads, settings.padded_head_size(), settings.context}));
    if (!cache) {
      const std::string what = fmt::format("the caches for {} sequence{} of {} tokens", info_.sequences,
                                           info_.sequences == 1 ? "" : "s", settings.context);
      if (cache.error().code != Errc::no_memory) return in_context(what, cache.error());
      const uint64_t position_bytes = 2 * sizeof(uint16_t) * settings.kv_heads * settings.padded_head_size();
      return fail(
          Errc::no_memory,
          "{} do not fit: they need at least {} of card DRAM, and {} is free; ask for a shorter context "
          "or fewer sequences",
          what, format_bytes(position_bytes * settings.context * info_.sequences * count),
          format_bytes(free_bytes));
    }
    info_.cache_bytes += FT_TRY(own(cache->info())).bytes;
    caches_.push_back(std::move(*cache));
  }
  return {};
}

Result<const ft_tt::Plan*> Decoder::plan_for(const GraphKind& kind) {
  if (const auto found = plans_.find(kind); found != plans_.end()) return &found->second;
  ft_tt::Plan plan = FT_TRY(plan_tokens(device_, network_, caches_, kind));
  return &plans_.emplace(kind, std::move(plan)).first->second;
}

Result<void> Decoder::prepare_prompt(uint32_t tokens) {
  if (tokens > launch_rows_) FT_TRY(plan_for({launch_rows_, 1, Head::none, options_.prompt_fidelity}));
  FT_TRY(plan_for({graph_rows_for((tokens - 1) % launch_rows_ + 1), 1, Head::ids, options_.prompt_fidelity}));
  return {};
}

Result<uint32_t> Decoder::length(uint32_t sequence) const {
  if (sequence < info_.sequences) return lengths_[sequence];
  return fail(Errc::invalid, "there is no sequence {}: the decoder has {}, counted from 0", sequence,
              info_.sequences);
}

Result<void> Decoder::truncate(uint32_t sequence, uint32_t length) {
  if (const uint32_t held = FT_TRY(this->length(sequence)); length > held)
    return fail(Errc::invalid, "sequence {} has {} tokens, so it cannot be cut to {}", sequence, held,
                length);
  lengths_[sequence] = length;
  return {};
}

Result<Decoder::Census> Decoder::check(const ft_tt_batch& batch) const {
  if (batch.count == 0 || batch.tokens == nullptr) return fail(Errc::invalid, "the batch has no tokens");
  Census census;
  for (uint32_t index = 0; index < batch.count; index++) {
    const uint32_t sequence = sequence_at(batch, index);
    const uint32_t held = FT_TRY(length(sequence));
    if (batch.tokens[index] >= info_.vocabulary) {
      return fail(Errc::invalid, "token id {} is outside the vocabulary, whose ids are 0 to {}",
                  batch.tokens[index], info_.vocabulary - 1);
    }
    if (census.tokens[sequence]++ == info_.context - held) {
      return fail(Errc::invalid,
                  "the context is full: sequence {} has {} tokens of {}, and the batch adds more than {}; "
                  "truncate it, or open the decoder with a longer context",
                  sequence, held, info_.context, info_.context - held);
    }
    census.last_index[sequence] = index;
  }
  uint32_t results = 0;
  for (uint32_t index = 0; index < batch.count; index++)
    results += gives_result(batch, index, census.last_index) ? 1 : 0;
  if (results > batch.result_capacity) {
    return fail(Errc::invalid, "the batch gives {} results, but its ids or logits have room for {}", results,
                batch.result_capacity);
  }
  return census;
}

// Launches write only past the lengths, so a failure needs nothing undone.
Result<void> Decoder::feed(const ft_tt_batch& batch) {
  const Census census = FT_TRY(check(batch));
  Result<void> outcome = run(batch, census);
  // Fewer rows need less scratch memory and less L1, and give the same bits.
  while (!outcome && rows_.tokens.size() > max_sequences &&
         (outcome.error().code == Errc::no_memory || outcome.error().code == Errc::unsupported)) {
    launch_rows_ = std::bit_ceil(rows_.tokens.size()) / 2;
    std::erase_if(plans_, [&](const auto& entry) { return entry.first.rows > launch_rows_; });
    outcome = run(batch, census);
  }
  if (outcome) {
    for (uint32_t sequence = 0; sequence < max_sequences; sequence++)
      lengths_[sequence] += census.tokens[sequence];
  } else if (outcome.error().code == Errc::timeout) {
    static_cast<void>(device_.abort());  // Or the launch could still write to the caller's logits.
  } else if (outcome.error().code == Errc::unavailable) {
    plans_.clear();  // A core is wedged, and new plans will avoid it.
  }
  return outcome;
}

// Logits pass through the card's scratch memory, so a launch has only so many.
uint32_t Decoder::max_results() const {
  constexpr uint32_t most_values = 32 << 20;
  return std::max(std::bit_floor(most_values / info_.vocabulary), max_sequences);
}

// A token's fidelity must not depend on the other sequences. So where the two fidelities differ, prompts and
// single tokens go in separate launches. They do in a long batch too, whose attention suits prompts alone.
Result<void> Decoder::run(const ft_tt_batch& batch, const Census& census) {
  const bool share_launches = options_.fidelity == options_.prompt_fidelity &&
                              std::ranges::max(census.tokens) > 1 && batch.count <= max_sequences;
  PerSequence lengths = lengths_;
  uint32_t tokens_left = batch.count;
  auto& [tokens, results] = rows_;
  tokens.clear();
  results.clear();
  for (const bool prompts : {true, false}) {
    uint32_t place = 0;
    for (uint32_t index = 0; index < batch.count; index++) {
      const uint32_t sequence = sequence_at(batch, index);
      const bool wanted = gives_result(batch, index, census.last_index);
      if ((share_launches || census.tokens[sequence] > 1) == prompts) {
        if (wanted) results.push_back({static_cast<uint32_t>(tokens.size()), place});
        tokens.push_back({batch.tokens[index], sequence, ++lengths[sequence]});
        tokens_left--;
      }
      place += wanted ? 1 : 0;
      if (tokens.size() == launch_rows_ || results.size() == max_results() ||
          (!tokens.empty() && index + 1 == batch.count)) {
        FT_TRY(launch(batch, prompts, tokens_left == 0 ? batch.trace : nullptr));
        tokens.clear();
        results.clear();
      }
    }
  }
  return {};
}

void Decoder::write_scalars(const GraphKind& kind) {
  scalars_.assign(3 * kind.rows + (kind.picks_results() ? kind.result_rows : 0), 0);
  for (size_t row = 0; row < rows_.tokens.size(); row++) {
    scalars_[row] = rows_.tokens[row].id;
    scalars_[kind.rows + row] = rows_.tokens[row].slot;
    scalars_[size_t{2} * kind.rows + row] = rows_.tokens[row].length;
  }
  for (size_t result = 0; result < rows_.results.size() && kind.picks_results(); result++)
    scalars_[size_t{3} * kind.rows + result] = rows_.results[result].row;
}

Result<void> Decoder::launch(const ft_tt_batch& batch, bool is_prompt, ft_tt_trace** trace) {
  const auto& [tokens, results] = rows_;
  const uint32_t size = graph_rows_for(tokens.size());
  GraphKind kind{size, size, batch.logits != nullptr ? Head::logits : Head::ids, options_.fidelity};
  if (is_prompt) {
    kind.fidelity = options_.prompt_fidelity;
    kind.result_rows = graph_rows_for(results.size());
    if (results.empty()) kind.head = Head::none;
  }
  const ft_tt::Plan& plan = *FT_TRY(plan_for(kind));
  write_scalars(kind);

  const size_t head_size = network_.settings.padded_head_size();
  angles_.resize(std::max(angles_.size(), size * head_size));
  for (size_t row = 0; row < tokens.size(); row++)
    write_angles(network_.settings, tokens[row].length - 1, &angles_[row * head_size]);

  const size_t width = kind.head == Head::logits ? info_.vocabulary : 1;
  const bool fills_callers_rows = kind.head == Head::logits && results.size() == kind.result_rows &&
                                  results.back().place - results.front().place < results.size();
  if (!fills_callers_rows) output_.resize(std::max(output_.size(), kind.result_rows * width));
  float* output = fills_callers_rows ? batch.logits + results.front().place * width : output_.data();
  const std::array operands{ft_tt::in({angles_.data(), size * head_size}),
                            ft_tt::out({output, kind.result_rows * width})};
  const uint32_t operand_count = kind.head == Head::none ? 1 : 2;

  if (trace != nullptr) {
    FT_TRY(own(ft_tt_launch_traced_with_scalars(plan.get(), operands.data(), operand_count, scalars_.data(),
                                                scalars_.size(), trace)));
  } else {
    const ft_tt::Ticket ticket =
        FT_TRY(own(plan.launch(std::span{operands.data(), operand_count}, scalars_)));
    FT_TRY(own(device_.wait(ticket)));
  }
  deliver(batch, kind, output);
  return {};
}

void Decoder::deliver(const ft_tt_batch& batch, const GraphKind& kind, const float* output) const {
  for (size_t result = 0; result < rows_.results.size(); result++) {
    const size_t row = kind.picks_results() ? result : rows_.results[result].row;
    const size_t place = rows_.results[result].place;
    if (kind.head == Head::ids) {
      batch.ids[place] = static_cast<uint32_t>(output[row]);
      continue;
    }
    const std::span logits{output + row * info_.vocabulary, info_.vocabulary};
    if (output == output_.data()) std::ranges::copy(logits, batch.logits + place * logits.size());
    if (batch.ids != nullptr) batch.ids[place] = likeliest(logits);
  }
}

}  // namespace fttt::decoder
