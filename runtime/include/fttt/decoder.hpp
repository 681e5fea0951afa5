// The C++ layer over decoder.h.
#ifndef FTTT_DECODER_HPP
#define FTTT_DECODER_HPP

#include <fttt/decoder.h>

#include <fttt/model.hpp>

namespace ft_tt {

// The fields of ft_tt_decoder_options.
struct DecoderOptions {
  uint32_t context = 0, sequences = 1;
  ft_tt_fidelity fidelity = FT_TT_FIDELITY_DEFAULT, prompt_fidelity = FT_TT_FIDELITY_DEFAULT;
};

// The fields of ft_tt_batch. An empty span stands for NULL.
struct Batch {
  std::span<const uint32_t> tokens{}, sequences{};
  std::span<const uint8_t> wanted{};
  std::span<uint32_t> ids{};
  std::span<float> logits{};
  ft_tt_trace** trace = nullptr;
};

class Decoder {
 public:
  [[nodiscard]] static Result<Decoder> open(const Model& model, const DecoderOptions& options = {}) {
    const ft_tt_decoder_options given{sizeof given, options.context, options.sequences, options.fidelity,
                                      options.prompt_fidelity};
    ft_tt_decoder* made = nullptr;
    if (const int code = ft_tt_decoder_open(model.get(), &given, &made); code != FT_TT_OK)
      return detail::failure(code);
    return Decoder{made};
  }

  explicit Decoder(ft_tt_decoder* owned) : handle_{owned} {}
  ft_tt_decoder* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_decoder_info> info() const {
    return detail::query<ft_tt_decoder_info>(ft_tt_decoder_get_info, get());
  }

  [[nodiscard]] Result<void> feed(const Batch& batch) const {
    const size_t count = batch.tokens.size();
    if (count > UINT32_MAX || (!batch.sequences.empty() && batch.sequences.size() != count) ||
        (!batch.wanted.empty() && batch.wanted.size() != count)) {
      return tl::make_unexpected(
          Error{FT_TT_EINVAL, "a batch's sequences and wanted must be empty, or as long as its tokens"});
    }
    const Result<ft_tt_decoder_info> sizes = info();
    if (!sizes) return tl::make_unexpected(sizes.error());
    uint64_t capacity = batch.ids.empty() ? UINT64_MAX : batch.ids.size();
    if (!batch.logits.empty())
      capacity = std::min<uint64_t>(capacity, batch.logits.size() / sizes->vocabulary);
    const auto data = [](auto span) { return span.empty() ? nullptr : span.data(); };
    const ft_tt_batch given{sizeof given,       static_cast<uint32_t>(count),
                            data(batch.tokens), data(batch.sequences),
                            data(batch.wanted), data(batch.ids),
                            data(batch.logits), capacity,
                            batch.trace};
    return detail::check(ft_tt_decoder_feed(get(), &given));
  }

  // Adds tokens to the first sequence, and gives the id that is likeliest to follow them.
  [[nodiscard]] Result<uint32_t> next(std::span<const uint32_t> tokens) const {
    uint32_t id = 0;
    return feed({.tokens = tokens, .ids = {&id, 1}}).map([&] { return id; });
  }

  [[nodiscard]] Result<uint32_t> length(uint32_t sequence = 0) const {
    uint32_t length = 0;
    return detail::check(ft_tt_decoder_get_length(get(), sequence, &length)).map([&] { return length; });
  }

  [[nodiscard]] Result<void> truncate(uint32_t sequence, uint32_t length) const {
    return detail::check(ft_tt_decoder_truncate(get(), sequence, length));
  }

 private:
  detail::Handle<ft_tt_decoder, ft_tt_decoder_close> handle_;
};

}  // namespace ft_tt

#endif
