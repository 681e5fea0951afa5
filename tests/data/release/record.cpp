// Prints what the library that it is linked with computes: `record DEVICE` for the list of products, and
// `record DEVICE MODEL` for a staged model.
#include <cstdio>

#include "../../device/release/products.hpp"

int main(int argc, char** argv) {
  using namespace fttt::test::release;
  ft_tt_device* device = nullptr;
  succeed(ft_tt_device_open(argv[1], &device));
  Lines lines;
  if (argc > 2) {
    ft_tt_model* model = nullptr;
    succeed(ft_tt_model_attach(device, argv[2], &model));
    lines = lines_of(device, model);
  } else {
    for (const Product& product : products()) lines.push_back(line_of(device, product));
  }
  for (const std::string& line : lines) std::puts(line.c_str());
  ft_tt_device_close(device);
}
