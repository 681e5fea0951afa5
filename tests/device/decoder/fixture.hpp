// A tiny model on the device under test, through the public interface.
#pragma once

#include <fttt/fttt.hpp>

#include "tests/support/decoder/reference.hpp"
#include "tests/support/device.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {

using Tokens = std::vector<uint32_t>;
using Floats = std::vector<float>;

inline convert::Options in_bf16(convert::Rope rope = convert::Rope::source) {
  convert::Options options;
  options.preset = convert::Preset::bf16;
  options.rope = rope;
  return options;
}

struct TinyRig {
  explicit TinyRig(const std::string& spec = device_spec()) : device{open_handle(spec)} {}

  ft_tt::Model load(const std::string& source, const convert::Options& options = in_bf16()) const {
    return ok(ft_tt::Model::load(device, must(convert_model(source, artifact, options))));
  }
  ft_tt::Model from_folder(const TinyModel& model, const convert::Options& options = in_bf16()) const {
    return load(must(model.save_folder(scratch.path())), options);
  }
  ft_tt::Model from_gguf(const TinyModel& model, const convert::Options& options = in_bf16()) const {
    return load(must(model.save_gguf(scratch / "model.gguf")), options);
  }
  uint64_t launches() const { return ok(device.counters()).launches; }

  Scratch scratch;
  std::string artifact = scratch / "tiny.fttw";
  ft_tt::Device device;
};

// Feeds one sequence in one call, and gives the logits of every token.
inline Floats feed_all(const ft_tt::Decoder& decoder, std::span<const uint32_t> tokens,
                       uint32_t sequence = 0) {
  Floats logits(tokens.size() * ok(decoder.info()).vocabulary);
  const Tokens sequences(tokens.size(), sequence);
  const std::vector<uint8_t> all(tokens.size(), 1);
  ok(decoder.feed({.tokens = tokens, .sequences = sequences, .wanted = all, .logits = logits}));
  return logits;
}

// The last `steps` tokens go one at a time.
inline Floats prompt_then_steps(const ft_tt::Decoder& decoder, std::span<const uint32_t> tokens,
                                size_t steps) {
  Floats logits = feed_all(decoder, tokens.first(tokens.size() - steps));
  for (const uint32_t& token : tokens.last(steps))
    std::ranges::copy(feed_all(decoder, {&token, 1}), std::back_inserter(logits));
  return logits;
}

}  // namespace fttt::test
