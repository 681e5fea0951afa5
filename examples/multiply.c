/* Multiplies a row of ones by a weight of the staged model "model".
 *
 *     cc multiply.c $(pkg-config --cflags --libs fttt)
 */
#include <fttt/fttt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
  if (status == FT_TT_OK) return;
  fprintf(stderr, "%s\n", ft_tt_last_error());
  exit(1);
}

int main(void) {
  ft_tt_device* device;
  ft_tt_model* model;
  ft_tt_tensor* weight;
  ft_tt_plan* plan;
  ft_tt_tensor_info shape = {.size = sizeof shape};
  check(ft_tt_device_open(NULL, &device));
  check(ft_tt_model_attach(device, "model", &model));
  check(ft_tt_model_open_tensor(model, "blk.0.ffn_up.weight", &weight));
  check(ft_tt_tensor_get_info(weight, &shape));
  check(ft_tt_plan_matmul(weight, 1, NULL, NULL, &plan));

  float* x = malloc(shape.rows * sizeof *x);
  float* y = malloc(shape.columns * sizeof *y);
  if (x == NULL || y == NULL) return 1;
  for (uint32_t k = 0; k < shape.rows; k++) x[k] = 1;
  const ft_tt_operand operands[] = {
      {.input = x, .count = shape.rows}, {.tensor = weight}, {.output = y, .count = shape.columns}};
  ft_tt_ticket ticket;
  check(ft_tt_launch(plan, operands, 3, &ticket));
  check(ft_tt_wait(device, ticket, FT_TT_DEFAULT_TIMEOUT_MS));
  printf("y[0] = %g\n", y[0]);

  free(x);
  free(y);
  ft_tt_plan_close(plan);
  ft_tt_tensor_close(weight);
  ft_tt_model_close(model);
  ft_tt_device_close(device);
  return 0;
}
