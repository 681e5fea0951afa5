/* A C11 user of the installed library: multiplies small whole numbers, whose products are exact. */
#include <fttt/fttt.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 40, OUTPUTS = 70 };

static void check(int status) {
  if (status == FT_TT_OK) return;
  fprintf(stderr, "%s\n", ft_tt_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  static float w[OUTPUTS * INPUTS], x[INPUTS], y[OUTPUTS];
  for (int i = 0; i < OUTPUTS * INPUTS; ++i) w[i] = (float)(i % 7 - 3);
  for (int k = 0; k < INPUTS; ++k) x[k] = (float)(k % 5);

  /* Malformed JSON makes the library throw and catch, which takes its unwind tables. */
  const int64_t slots[2] = {0};
  ft_tt_trace* trace = NULL;
  if (ft_tt_trace_decode(slots, 1, 1, 0, "{", &trace) != FT_TT_EINVAL) return EXIT_FAILURE;

  ft_tt_device* device = NULL;
  ft_tt_tensor* weight = NULL;
  ft_tt_plan* plan = NULL;
  const ft_tt_weight_options options = {
      .size = sizeof options, .format = FT_TT_FORMAT_BFP8_B, .inputs = INPUTS, .outputs = OUTPUTS};
  check(ft_tt_device_open("fake", &device));
  check(ft_tt_weight_create(device, &options, w, OUTPUTS * INPUTS, &weight));
  check(ft_tt_plan_matmul(weight, 1, NULL, NULL, &plan));

  const ft_tt_operand operands[] = {
      {.input = x, .count = INPUTS}, {.tensor = weight}, {.output = y, .count = OUTPUTS}};
  ft_tt_ticket ticket = 0;
  check(ft_tt_launch(plan, operands, 3, &ticket));
  check(ft_tt_wait(device, ticket, FT_TT_DEFAULT_TIMEOUT_MS));
  ft_tt_plan_close(plan);
  ft_tt_tensor_close(weight);
  ft_tt_device_close(device);

  for (int n = 0; n < OUTPUTS; ++n) {
    float sum = 0;
    for (int k = 0; k < INPUTS; ++k) sum += x[k] * w[n * INPUTS + k];
    if (y[n] != sum) {
      fprintf(stderr, "y[%d] is %g, not %g\n", n, y[n], sum);
      return EXIT_FAILURE;
    }
  }
  return EXIT_SUCCESS;
}
