#include "runtime/decoder/decoder.hpp"

#include "loader/capi/model_handle.hpp"
#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"

struct ft_tt_decoder {
  fttt::decoder::Decoder decoder;
  mutable std::mutex mutex{};  // Guards all of the decoder but its info(), which never changes.
  fttt::ProcessTag made_in{};
};

using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::require;

int ft_tt_decoder_open(const ft_tt_model* model, const ft_tt_decoder_options* options, ft_tt_decoder** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model or out", model, out));
    const ft_tt_decoder_options given = FT_TRY(fttt::capi::read_options(options));
    // A handle of its own, so that the caller may close theirs first.
    ft_tt::Device device{new ft_tt_device{model->device}};
    auto decoder = FT_TRY(fttt::decoder::Decoder::open(std::move(device), model, given));
    *out = new ft_tt_decoder{std::move(decoder)};
    return {};
  });
}

void ft_tt_decoder_close(ft_tt_decoder* decoder) { fttt::capi::close_handle(decoder); }

int ft_tt_decoder_get_info(const ft_tt_decoder* decoder, ft_tt_decoder_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("decoder or out", decoder, out));
    return fttt::capi::write_info(out, decoder->decoder.info());
  });
}

int ft_tt_decoder_feed(ft_tt_decoder* decoder, const ft_tt_batch* batch) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("decoder or batch", decoder, batch));
    const ft_tt_batch given = FT_TRY(fttt::capi::read_options(batch));
    const std::lock_guard lock{decoder->mutex};
    return decoder->decoder.feed(given);
  });
}

int ft_tt_decoder_get_length(const ft_tt_decoder* decoder, uint32_t sequence, uint32_t* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("decoder or out", decoder, out));
    const std::lock_guard lock{decoder->mutex};
    *out = FT_TRY(decoder->decoder.length(sequence));
    return {};
  });
}

int ft_tt_decoder_truncate(ft_tt_decoder* decoder, uint32_t sequence, uint32_t length) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("decoder", decoder));
    const std::lock_guard lock{decoder->mutex};
    return decoder->decoder.truncate(sequence, length);
  });
}
