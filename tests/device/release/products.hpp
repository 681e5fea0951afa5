// Products through the C interface of release 0.1.0, as lines of "what<TAB>hash of the result's bits".
// tests/data/release/record.cpp runs this same code on that release, so a change here needs a new record.
#pragma once

#include <fttt/fttt.h>

#include <array>
#include <bit>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace fttt::test::release {

using Lines = std::vector<std::string>;

inline void succeed(int status) {
  if (status != FT_TT_OK) throw std::runtime_error{ft_tt_last_error()};
}

using TensorHandle = std::unique_ptr<ft_tt_tensor, void (*)(ft_tt_tensor*)>;

// Both signs, 24 significant bits and four binades, from integers alone so that every host has the same.
inline std::vector<float> seeded_values(size_t count, uint64_t seed) {
  std::vector<float> values(count);
  for (float& value : values) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    value = std::bit_cast<float>((static_cast<uint32_t>(seed >> 32) & 0x81FF'FFFF) | 0x3E00'0000);
  }
  return values;
}

// FNV-1a over 32-bit words.
inline std::string line_for(const std::string& what, const std::vector<float>& values) {
  uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const float value : values) hash = (hash ^ std::bit_cast<uint32_t>(value)) * 0x100'0000'01B3;
  return what + "\t" + std::to_string(hash);
}

enum : uint32_t {
  bias = 1,
  accumulate = 2,
  relu = 4,
  bf16_output = 8,
  x_in_dram = 16,
  y_in_dram = 32,
  addend_in_dram = 64,
  each_reads = 128,  // Instead of a multicast.
  first_leads = 256,
};

struct Product {
  uint32_t m, k, n;
  ft_tt_tensor_format format;
  ft_tt_fidelity fidelity = FT_TT_FIDELITY_DEFAULT;
  uint32_t flags = 0;
  uint32_t group_rows = 0, group_columns = 0;
  uint32_t expert = 0;  // The last of its stack.
};

// A launch's dense operand, in host memory or in DRAM.
class Matrix {
 public:
  Matrix(ft_tt_device* device, uint32_t rows, uint32_t columns, uint32_t format, bool in_dram, uint64_t seed)
      : values_{seeded_values(size_t{rows} * columns, seed)} {
    if (!in_dram) return;
    ft_tt_tensor* tensor = nullptr;
    succeed(ft_tt_tensor_create(device, rows, columns, format, &tensor));
    tensor_.reset(tensor);
    succeed(ft_tt_tensor_write(tensor, values_.data(), values_.size()));
  }

  ft_tt_operand operand(bool is_output) {
    if (tensor_) return {tensor_.get(), nullptr, nullptr, 0, 0, 0, 0};
    return {nullptr,
            is_output ? nullptr : values_.data(),
            is_output ? values_.data() : nullptr,
            values_.size(),
            FT_TT_FORMAT_FP32,
            0,
            0};
  }

  std::vector<float> values() {
    if (tensor_) succeed(ft_tt_tensor_read(tensor_.get(), values_.data(), values_.size()));
    return values_;
  }

 private:
  std::vector<float> values_;
  TensorHandle tensor_{nullptr, ft_tt_tensor_close};
};

inline std::vector<float> multiply(ft_tt_device* device, const ft_tt_tensor* weight, const Product& product) {
  const auto has = [&](uint32_t flag) { return (product.flags & flag) != 0; };
  ft_tt_matmul_options what{};
  what.size = sizeof what;
  what.bias = has(bias);
  what.accumulate = has(accumulate);
  what.relu = has(relu);
  what.bf16_output = has(bf16_output);
  ft_tt_plan_options how{};
  how.size = sizeof how;
  how.fidelity = product.fidelity;
  how.sharing = has(each_reads) ? FT_TT_SHARING_READ : FT_TT_SHARING_DEFAULT;
  how.group_rows = product.group_rows;
  how.group_columns = product.group_columns;
  how.has_leader = has(first_leads);
  ft_tt_plan* made = nullptr;
  succeed(ft_tt_plan_matmul(weight, product.m, &what, &how, &made));
  const std::unique_ptr<ft_tt_plan, void (*)(ft_tt_plan*)> plan{made, ft_tt_plan_close};

  Matrix x{device, product.m, product.k, FT_TT_FORMAT_BF16, has(x_in_dram), 1};
  Matrix y{device,         product.m, product.n, has(bf16_output) ? FT_TT_FORMAT_BF16 : FT_TT_FORMAT_FP32,
           has(y_in_dram), 2};
  Matrix addend{device, has(bias) ? 1 : product.m, product.n, FT_TT_FORMAT_FP32, has(addend_in_dram), 3};
  const std::array operands{x.operand(false),
                            ft_tt_operand{weight, nullptr, nullptr, 0, 0, product.expert, 0}, y.operand(true),
                            addend.operand(false)};
  ft_tt_ticket ticket = 0;
  succeed(ft_tt_launch(plan.get(), operands.data(), has(bias | accumulate) ? 4 : 3, &ticket));
  succeed(ft_tt_wait(device, ticket, FT_TT_DEFAULT_TIMEOUT_MS));
  return y.values();
}

inline std::vector<Product> products() {
  constexpr auto bf16 = FT_TT_FORMAT_BF16;
  constexpr auto bfp8 = FT_TT_FORMAT_BFP8_B;
  constexpr auto bfp4 = FT_TT_FORMAT_BFP4_B;
  constexpr auto usual = FT_TT_FIDELITY_DEFAULT;
  constexpr auto lofi = FT_TT_FIDELITY_LOFI;
  constexpr auto hifi2 = FT_TT_FIDELITY_HIFI2;
  constexpr auto hifi3 = FT_TT_FIDELITY_HIFI3;
  constexpr auto hifi4 = FT_TT_FIDELITY_HIFI4;
  constexpr uint32_t all_in_dram = x_in_dram | y_in_dram | addend_in_dram;
  return {
      {1, 1, 1, bf16},
      {1, 32, 32, bfp8},
      {1, 1024, 512, bfp8},
      {1, 4096, 64, bfp4},
      {1, 96, 4100, bfp8},
      {2, 77, 131, bf16},
      {8, 256, 256, bfp4},
      {9, 255, 33, bfp8},
      {16, 512, 96, bf16},
      {17, 130, 200, bfp8},
      {32, 320, 320, bfp4},
      {33, 64, 65, bf16},
      {130, 200, 160, bfp8},
      {3, 160, 96, bf16, lofi},
      {3, 160, 96, bf16, hifi2},
      {3, 160, 96, bf16, hifi3},
      {40, 160, 96, bf16, hifi4},
      {5, 288, 70, bfp8, lofi},
      {5, 288, 70, bfp8, hifi2},
      {20, 288, 70, bfp8, hifi4},
      {4, 100, 100, bfp4, lofi},
      {4, 100, 100, bfp4, hifi3},
      {1, 300, 190, bfp8, usual, bias},
      {35, 96, 100, bf16, usual, bias | relu | addend_in_dram},
      {7, 128, 128, bfp4, usual, relu | bf16_output},
      {6, 200, 90, bfp8, usual, accumulate},
      {48, 96, 130, bfp8, hifi2, accumulate | relu | bf16_output | all_in_dram},
      {1, 512, 256, bfp8, usual, x_in_dram},
      {70, 130, 64, bfp4, usual, y_in_dram | bias},
      {2, 640, 96, bf16, usual, 0, 1, 1},
      {1, 256, 512, bfp8, usual, 0, 2, 4},
      {34, 128, 300, bfp8, usual, first_leads | x_in_dram | bias, 3, 3},
      {12, 192, 260, bfp4, usual, each_reads | y_in_dram | bf16_output, 4, 2},
      {4, 96, 1100, bfp8, usual, relu, 8, 4},
      {3, 71, 64, bfp8, usual, 0, 0, 0, 2},
      {1, 14336, 32, bf16, usual, 0, 1, 1},
  };
}

inline std::string line_of(ft_tt_device* device, const Product& product) {
  ft_tt_weight_options options{};
  options.size = sizeof options;
  options.format = product.format;
  options.inputs = product.k;
  options.outputs = product.n;
  options.experts = product.expert + 1;
  const std::vector<float> values = seeded_values(size_t{options.experts} * product.k * product.n, 4);
  ft_tt_tensor* made = nullptr;
  succeed(ft_tt_weight_create(device, &options, values.data(), values.size(), &made));
  const TensorHandle weight{made, ft_tt_tensor_close};

  using std::to_string;
  const std::string what = to_string(product.m) + "x" + to_string(product.k) + "x" + to_string(product.n) +
                           " format " + to_string(product.format) + " fidelity " +
                           to_string(product.fidelity) + " flags " + to_string(product.flags);
  return line_for(what, multiply(device, weight.get(), product));
}

// For every tensor: a dense one's values, or a product with each of a weight's experts. Closes the model.
inline Lines lines_of(ft_tt_device* device, ft_tt_model* opened) {
  const std::unique_ptr<ft_tt_model, void (*)(ft_tt_model*)> model{opened, ft_tt_model_close};
  succeed(ft_tt_model_verify(model.get(), nullptr, nullptr));
  ft_tt_model_info whole{};
  whole.size = sizeof whole;
  succeed(ft_tt_model_get_info(model.get(), &whole));
  Lines lines{"flags\t" + std::to_string(whole.artifact_flags)};
  for (uint32_t index = 0; index < whole.tensor_count; ++index) {
    const char* name = nullptr;
    succeed(ft_tt_model_get_tensor_name(model.get(), index, &name));
    ft_tt_tensor* made = nullptr;
    succeed(ft_tt_model_open_tensor(model.get(), name, &made));
    const TensorHandle tensor{made, ft_tt_tensor_close};
    ft_tt_tensor_info info{};
    info.size = sizeof info;
    succeed(ft_tt_tensor_get_info(tensor.get(), &info));
    if (info.is_weight == 0) {
      std::vector<float> values(size_t{info.rows} * info.columns);
      succeed(ft_tt_tensor_read(tensor.get(), values.data(), values.size()));
      lines.push_back(line_for(name, values));
      continue;
    }
    Product product{2, info.rows, info.columns, static_cast<ft_tt_tensor_format>(info.format)};
    for (; product.expert < info.experts; ++product.expert)
      lines.push_back(line_for(name, multiply(device, tensor.get(), product)));
  }
  return lines;
}

}  // namespace fttt::test::release
