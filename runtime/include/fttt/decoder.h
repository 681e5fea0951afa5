/* Running a language model: token ids go in, and logits or the likeliest next ids come out. */
#ifndef FTTT_DECODER_H
#define FTTT_DECODER_H

#include <fttt/model.h>
#include <fttt/trace.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A Llama, Mistral, Qwen2 or Qwen3 model, with a cache of keys and values for each of its sequences. */
typedef struct ft_tt_decoder ft_tt_decoder;

/** How many tokens and sequences a decoder holds, and how exactly it multiplies. */
typedef struct ft_tt_decoder_options {
  uint32_t size;
  uint32_t context;         /**< the most tokens in a sequence; 0 means 4096, or the model's limit if less */
  uint32_t sequences;       /**< 1 to 32; 0 means 1 */
  uint32_t fidelity;        /**< an ft_tt_fidelity, for a sequence that a batch gives one token */
  uint32_t prompt_fidelity; /**< likewise, for a sequence that a batch gives several */
} ft_tt_decoder_options;

/** A decoder's sizes, with the defaults filled in. */
typedef struct ft_tt_decoder_info {
  uint32_t size;
  uint32_t vocabulary; /**< ids are below this, and a row of logits has this many values */
  uint32_t context, sequences;
  uint64_t cache_bytes; /**< of card DRAM */
} ft_tt_decoder_info;

/** Makes the caches and compiles the graphs. All sequences start empty. The decoder keeps the model's weights
 *  allocated, so `model` may be closed. `options` may be NULL.
 *  @return FT_TT_OK; FT_TT_ENOTSUP for a setting or a tensor that the decoder does not implement, which the
 *          message names, or if the model has no settings and must be converted again; FT_TT_ENOTFOUND for a
 *          missing setting or tensor; FT_TT_ENOMEM if the caches do not fit. */
FT_TT_API int ft_tt_decoder_open(const ft_tt_model* model, const ft_tt_decoder_options* options,
                                 ft_tt_decoder** out);

/** Frees the decoder and its caches. */
FT_TT_API void ft_tt_decoder_close(ft_tt_decoder* decoder);

/** Describes the decoder. Set `out->size` first. */
FT_TT_API int ft_tt_decoder_get_info(const ft_tt_decoder* decoder, ft_tt_decoder_info* out);

/** Tokens to add to sequences. A token's result predicts the token that follows it. Results are stored in the
 *  order of their tokens. With neither `ids` nor `logits`, none is computed. */
typedef struct ft_tt_batch {
  uint32_t size;
  uint32_t count;         /**< of tokens */
  const uint32_t* tokens; /**< their ids */
  const uint32_t*
      sequences;            /**< which sequence each token extends, from 0; NULL means all extend the first */
  const uint8_t* wanted;    /**< not 0 for each token that gives a result; NULL means each sequence's last */
  uint32_t* ids;            /**< receives each result's likeliest id, the lowest among equals; or NULL */
  float* logits;            /**< receives each result's row of logits; or NULL */
  uint64_t result_capacity; /**< how many results `ids` and `logits` each have room for */
  ft_tt_trace** trace;      /**< receives a trace of the last launch, which the caller closes; or NULL */
} ft_tt_batch;

/** Runs the tokens and waits for their results. With at most one token for each sequence, it is one launch.
 *  After any failure, every sequence is as it was before the call.
 *  @return FT_TT_OK; FT_TT_EINVAL, with the card untouched, for an id outside the vocabulary or a full
 *          context; FT_TT_ECANCELED after ft_tt_abort() or ft_tt_interrupt(). */
FT_TT_API int ft_tt_decoder_feed(ft_tt_decoder* decoder, const ft_tt_batch* batch);

/** How many tokens the sequence holds. */
FT_TT_API int ft_tt_decoder_get_length(const ft_tt_decoder* decoder, uint32_t sequence, uint32_t* out);

/** Keeps the sequence's first `length` tokens and forgets the rest. A length of 0 empties it. */
FT_TT_API int ft_tt_decoder_truncate(ft_tt_decoder* decoder, uint32_t sequence, uint32_t length);

#ifdef __cplusplus
}
#endif

#endif
