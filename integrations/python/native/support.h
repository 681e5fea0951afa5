/* What the Python package needs in C, because it must be quick or run without the interpreter's lock. */
#include <fttt/fttt.h>

typedef struct warning {
  struct warning* earlier;
  char* message;
} warning;

/* Keeps the library's warnings from now on. Python cannot take them in the callback, since any Python code
 * may close a handle, and the callback must not call the library. */
void collect_warnings(void);

/* All that have been kept since the last call, the latest first; or NULL. */
warning* take_warnings(void);
void free_warnings(warning* latest);

/* Feeds one token, and spares Python making a batch at every step. It fills `logits`,
 * or if that is NULL returns the likeliest id. A failure is a negative status. Ctrl-C interrupts `watched`.
 */
int feed_token(ft_tt_device* watched, ft_tt_decoder* decoder, uint32_t sequence, uint32_t token,
               float* logits);
