// The C++ layer over launch.h.
#ifndef FTTT_LAUNCH_HPP
#define FTTT_LAUNCH_HPP

#include <fttt/device.hpp>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace ft_tt {

// A tensor on the card, or one expert of a stack.
inline ft_tt_operand on_card(const Tensor& tensor, uint32_t expert = 0) {
  return {tensor.get(), nullptr, nullptr, 0, FT_TT_FORMAT_FP32, expert, 0};
}

// Row-major values that the launch reads. They are copied before launch() returns.
inline ft_tt_operand in(std::span<const float> values) {
  return {nullptr, values.data(), nullptr, values.size(), FT_TT_FORMAT_FP32, 0, 0};
}

// Row-major values that the launch writes. Keep them until its wait or an abort has returned.
inline ft_tt_operand out(std::span<float> values) {
  return {nullptr, nullptr, values.data(), values.size(), FT_TT_FORMAT_FP32, 0, 0};
}

// The fields of ft_tt_plan_options.
struct PlanOptions {
  ft_tt_fidelity fidelity = FT_TT_FIDELITY_DEFAULT;
  ft_tt_sharing sharing = FT_TT_SHARING_DEFAULT;
  uint32_t group_rows = 0, group_columns = 0;
  ft_tt_noc_coord origin = {0, 0};
  std::optional<uint32_t> leader = std::nullopt;
};

namespace detail {
inline ft_tt_plan_options to_c(const PlanOptions& options) {
  return {sizeof(ft_tt_plan_options), options.fidelity,          options.sharing,
          options.group_rows,         options.group_columns,     options.origin,
          options.leader.has_value(), options.leader.value_or(0)};
}
}  // namespace detail

// The fields of ft_tt_matmul_options.
struct MatmulOptions {
  bool bias = false, accumulate = false, relu = false, bf16_output = false;
};

class Plan {
 public:
  // Its operands are x, the weight, y, and the addend if there is one.
  [[nodiscard]] static Result<Plan> matmul(const Tensor& weight, uint32_t m, const MatmulOptions& matmul = {},
                                           const PlanOptions& options = {}) {
    const ft_tt_matmul_options what{sizeof what, matmul.bias, matmul.accumulate, matmul.relu,
                                    matmul.bf16_output};
    const ft_tt_plan_options where = detail::to_c(options);
    ft_tt_plan* made = nullptr;
    if (const int code = ft_tt_plan_matmul(weight.get(), m, &what, &where, &made); code != FT_TT_OK)
      return detail::failure(code);
    return Plan{made};
  }

  // `program` is a pto::Program, whose tensors are the plan's operands.
  template <class Program>
  [[nodiscard]] static Result<Plan> program(const Device& device, const Program& program,
                                            const PlanOptions& options = {}) {
    const ft_tt_plan_options where = detail::to_c(options);
    ft_tt_plan* made = nullptr;
    if (const int code = ft_tt_plan_program(device.get(), program.get(), &where, &made); code != FT_TT_OK)
      return detail::failure(code);
    return Plan{made};
  }

  explicit Plan(ft_tt_plan* owned) : handle_{owned} {}
  ft_tt_plan* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_plan_info> info() const {
    return detail::query<ft_tt_plan_info>(ft_tt_plan_get_info, get());
  }

  [[nodiscard]] Result<std::string_view> explain() const {
    const char* text = nullptr;
    if (const int code = ft_tt_plan_explain(get(), &text); code != FT_TT_OK) return detail::failure(code);
    return text;
  }

  [[nodiscard]] Result<Ticket> launch(std::span<const ft_tt_operand> operands) const {
    Ticket ticket = 0;
    const int code = ft_tt_launch(get(), operands.data(), static_cast<uint32_t>(operands.size()), &ticket);
    if (code != FT_TT_OK) return detail::failure(code);
    return ticket;
  }

  [[nodiscard]] Result<Ticket> launch(std::initializer_list<ft_tt_operand> operands) const {
    return launch(std::span{operands.begin(), operands.size()});
  }

  [[nodiscard]] Result<Ticket> launch(std::span<const ft_tt_operand> operands,
                                      std::span<const uint32_t> scalars) const {
    Ticket ticket = 0;
    const int code =
        ft_tt_launch_with_scalars(get(), operands.data(), static_cast<uint32_t>(operands.size()),
                                  scalars.data(), static_cast<uint32_t>(scalars.size()), &ticket);
    if (code != FT_TT_OK) return detail::failure(code);
    return ticket;
  }

  [[nodiscard]] Result<Ticket> launch(std::initializer_list<ft_tt_operand> operands,
                                      std::span<const uint32_t> scalars) const {
    return launch(std::span{operands.begin(), operands.size()}, scalars);
  }

 private:
  detail::Handle<ft_tt_plan, ft_tt_plan_close> handle_;
};

}  // namespace ft_tt

#endif
