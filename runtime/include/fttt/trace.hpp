// The C++ layer over trace.h.
#ifndef FTTT_TRACE_HPP
#define FTTT_TRACE_HPP

#include <fttt/trace.h>

#include <fttt/launch.hpp>
#include <utility>

namespace ft_tt {

class Trace {
 public:
  // Runs the launch to its end.
  [[nodiscard]] static Result<Trace> of_launch(const Plan& plan, std::span<const ft_tt_operand> operands,
                                               std::span<const uint32_t> scalars = {}) {
    ft_tt_trace* made = nullptr;
    const int code =
        ft_tt_launch_traced_with_scalars(plan.get(), operands.data(), static_cast<uint32_t>(operands.size()),
                                         scalars.data(), static_cast<uint32_t>(scalars.size()), &made);
    if (code != FT_TT_OK) return detail::failure(code);
    return Trace{made};
  }

  [[nodiscard]] static Result<Trace> of_launch(const Plan& plan,
                                               std::initializer_list<ft_tt_operand> operands,
                                               std::span<const uint32_t> scalars = {}) {
    return of_launch(plan, std::span{operands.begin(), operands.size()}, scalars);
  }

  explicit Trace(ft_tt_trace* owned) : handle_{owned} {}
  ft_tt_trace* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_trace_info> info() const {
    return detail::query<ft_tt_trace_info>(ft_tt_trace_get_info, get());
  }

  [[nodiscard]] Result<ft_tt_trace_event> event(uint64_t index) const {
    const auto get_event = [index](const ft_tt_trace* trace, ft_tt_trace_event* out) {
      return ft_tt_trace_get_event(trace, index, out);
    };
    return detail::query<ft_tt_trace_event>(get_event, get());
  }

  // The indices of the two events that the flow connects.
  [[nodiscard]] Result<std::pair<uint64_t, uint64_t>> flow(uint64_t index) const {
    std::pair<uint64_t, uint64_t> ends;
    const int code = ft_tt_trace_get_flow(get(), index, &ends.first, &ends.second);
    if (code != FT_TT_OK) return detail::failure(code);
    return ends;
  }

  // It belongs to the trace.
  [[nodiscard]] Result<std::string_view> text(ft_tt_trace_text kind) const {
    const char* made = nullptr;
    if (const int code = ft_tt_trace_get_text(get(), kind, &made); code != FT_TT_OK)
      return detail::failure(code);
    return made;
  }

 private:
  detail::Handle<ft_tt_trace, ft_tt_trace_close> handle_;
};

}  // namespace ft_tt

#endif
