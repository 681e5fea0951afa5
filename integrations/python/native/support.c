#define _POSIX_C_SOURCE 200809L
#include "support.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "interrupt.h"

static _Atomic(warning*) latest_warning;

static void keep_warning(void* user, const char* message) {
  (void)user;
  warning* kept = malloc(sizeof *kept);
  if (kept == NULL) return;
  kept->message = strdup(message);
  kept->earlier = latest_warning;
  while (!atomic_compare_exchange_weak(&latest_warning, &kept->earlier, kept)) {
  }
}

void collect_warnings(void) { ft_tt_set_log_callback(keep_warning, NULL); }

warning* take_warnings(void) { return atomic_exchange(&latest_warning, NULL); }

void free_warnings(warning* latest) {
  while (latest != NULL) {
    warning* earlier = latest->earlier;
    free(latest->message);
    free(latest);
    latest = earlier;
  }
}

static void (*pythons_handler)(int);
static _Atomic(ft_tt_device*) watched_device;
static atomic_int running_handlers; /* Any thread may take the signal. */
static atomic_bool was_interrupted;

static void interrupt_device(int number) {
  running_handlers++;
  ft_tt_device* device = watched_device;
  if (device != NULL) {
    ft_tt_interrupt(device);
    was_interrupted = true;
  }
  running_handlers--;
  pythons_handler(number);
}

/* The handler stays in place between calls, where it only calls Python's. signal.signal() removes it. */
bool watch_for_ctrl_c(ft_tt_device* device) {
  if (device == NULL) return false;
  struct sigaction action;
  sigaction(SIGINT, NULL, &action);
  if (action.sa_handler != interrupt_device) {
    const bool is_plain =
        (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    if (is_plain && pythons_handler == NULL) pythons_handler = action.sa_handler;
    /* Other native code has put its own in Python's place, and may call ours from it. */
    if (!is_plain || action.sa_handler != pythons_handler) return false;
    action.sa_handler = interrupt_device;
    sigaction(SIGINT, &action, NULL);
  }
  watched_device = device;
  return true;
}

void stop_watching(void) {
  ft_tt_device* device = atomic_exchange(&watched_device, NULL);
  while (running_handlers != 0) {
  }
  /* If the signal came too late for this call, the request would otherwise cancel the next. */
  if (atomic_exchange(&was_interrupted, false)) ft_tt_abort(device);
}

int feed_token(ft_tt_device* watched, ft_tt_decoder* decoder, uint32_t sequence, uint32_t token,
               float* logits) {
  uint32_t id = 0;
  const ft_tt_batch batch = {.size = sizeof batch,
                             .count = 1,
                             .tokens = &token,
                             .sequences = &sequence,
                             .ids = logits == NULL ? &id : NULL,
                             .logits = logits,
                             .result_capacity = 1};
  const bool watching = watch_for_ctrl_c(watched);
  const int status = ft_tt_decoder_feed(decoder, &batch);
  if (watching) stop_watching();
  return status != FT_TT_OK ? status : (int)id;
}
