/* Generates tokens from a staged model, always taking the likeliest.
 *
 *     cc generate.c -o generate $(pkg-config --cflags --libs fttt)
 *     ./generate NAME COUNT ID...
 */
#include <fttt/fttt.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char* message) {
  fprintf(stderr, "generate: %s\n", message);
  exit(1);
}

static void check(int status) {
  if (status != FT_TT_OK) fail(ft_tt_last_error());
}

static uint32_t number(const char* text) {
  char* end;
  const unsigned long long value = strtoull(text, &end, 10);
  if (end == text || *end != '\0' || value > UINT32_MAX) fail("COUNT and each ID are whole numbers");
  return (uint32_t)value;
}

int main(int argc, char** argv) {
  if (argc < 4) fail("usage: generate NAME COUNT ID...");
  const uint32_t count = number(argv[2]);
  const uint32_t prompt_length = (uint32_t)argc - 3;
  uint32_t* tokens = calloc(prompt_length, sizeof *tokens);
  if (tokens == NULL) fail("out of memory");
  for (uint32_t i = 0; i < prompt_length; i++) tokens[i] = number(argv[3 + i]);

  ft_tt_device* device;
  ft_tt_model* model;
  ft_tt_decoder* decoder;
  const ft_tt_decoder_options options = {.size = sizeof options, .context = prompt_length + count};
  check(ft_tt_device_open(NULL, &device)); /* $FTTT_DEVICE, else card:0 */
  check(ft_tt_model_attach(device, argv[1], &model));
  check(ft_tt_decoder_open(model, &options, &decoder));

  /* The first batch is the whole prompt, and each later one is the token just chosen. */
  uint32_t next;
  ft_tt_batch batch = {
      .size = sizeof batch, .count = prompt_length, .tokens = tokens, .ids = &next, .result_capacity = 1};
  for (uint32_t step = 0; step < count; step++) {
    check(ft_tt_decoder_feed(decoder, &batch));
    printf("%u\n", next);
    tokens[0] = next;
    batch.count = 1;
  }

  ft_tt_decoder_close(decoder);
  ft_tt_model_close(model);
  ft_tt_device_close(device);
  free(tokens);
  return 0;
}
