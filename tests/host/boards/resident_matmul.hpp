// A resident plan for one weight of a test artifact, made through the C interface as a user would.
#pragma once

#include <fttt/model.h>

#include <cmath>
#include <cstring>

#include "runtime/capi/handles.hpp"
#include "tests/support/card.hpp"

namespace fttt::test {

class ResidentMatmul {
 public:
  static constexpr uint32_t m = 3;

  // With no rows and columns, the planner chooses.
  explicit ResidentMatmul(std::unique_ptr<Card> card, uint32_t rows = 0, uint32_t columns = 0)
      : device_{must(Device::open(std::move(card)))} {
    ft_tt_load_options load{};
    load.size = sizeof load;
    load.flags = FT_TT_LOAD_TRANSIENT;
    load.only_tensor = "blk.0.ffn_gate.weight";
    ft_tt_model* model = nullptr;
    require_ok(ft_tt_model_load(&device_, data_path("fttw/valid/v2-wide.fttw").c_str(), &load, &model));
    require_ok(ft_tt_model_open_tensor(model, load.only_tensor, &weight_));
    ft_tt_model_close(model);

    ft_tt_plan_options options{};
    options.size = sizeof options;
    options.group_rows = rows;
    options.group_columns = columns;
    require_ok(ft_tt_plan_matmul(weight_, m, nullptr, &options, &plan_));
    x_.resize(m * weight_->tensor.shape.rows);
    y_.resize(m * weight_->tensor.shape.columns);
    for (size_t i = 0; i < x_.size(); ++i) x_[i] = std::sin(static_cast<float>(i));
  }

  ~ResidentMatmul() {
    ft_tt_plan_close(plan_);
    ft_tt_tensor_close(weight_);
  }
  ResidentMatmul(const ResidentMatmul&) = delete;
  ResidentMatmul& operator=(const ResidentMatmul&) = delete;

  // One launch and its wait. It allocates nothing of its own.
  int run() {
    std::fill(y_.begin(), y_.end(), NAN);
    const ft_tt_operand operands[] = {{nullptr, x_.data(), nullptr, x_.size(), FT_TT_FORMAT_FP32, 0, 0},
                                      {weight_, nullptr, nullptr, 0, 0, 0, 0},
                                      {nullptr, nullptr, y_.data(), y_.size(), FT_TT_FORMAT_FP32, 0, 0}};
    ft_tt_ticket ticket = 0;
    const int status = ft_tt_launch(plan_, operands, 3, &ticket);
    return status != FT_TT_OK ? status : ft_tt_wait(&device_, ticket, FT_TT_DEFAULT_TIMEOUT_MS);
  }

  std::vector<uint32_t> bits() {
    require_ok(run());
    std::vector<uint32_t> words(y_.size());
    std::memcpy(words.data(), y_.data(), y_.size() * sizeof(float));
    REQUIRE(
        std::all_of(y_.begin(), y_.end(), [](float value) { return std::isfinite(value) && value != 0; }));
    return words;
  }

  Device& device() { return *device_.device; }

 private:
  static void require_ok(int status) { REQUIRE_MESSAGE(status == FT_TT_OK, std::string{ft_tt_last_error()}); }

  ft_tt_device device_;
  ft_tt_tensor* weight_ = nullptr;
  ft_tt_plan* plan_ = nullptr;
  std::vector<float> x_, y_;
};

}  // namespace fttt::test
