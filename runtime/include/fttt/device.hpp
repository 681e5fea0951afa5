// The C++ layer over device.h and tensor.h. Each class owns one handle; get() lends it to the C functions.
#ifndef FTTT_DEVICE_HPP
#define FTTT_DEVICE_HPP

#include <fttt/launch.h>

#include <algorithm>
#include <chrono>
#include <fttt/result.hpp>
#include <span>

namespace ft_tt {

using Ticket = ft_tt_ticket;

class Tensor {
 public:
  explicit Tensor(ft_tt_tensor* owned) : handle_{owned} {}
  ft_tt_tensor* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_tensor_info> info() const {
    return detail::query<ft_tt_tensor_info>(ft_tt_tensor_get_info, get());
  }

  [[nodiscard]] Result<void> write(std::span<const float> values) const {
    return detail::check(ft_tt_tensor_write(get(), values.data(), values.size()));
  }

  [[nodiscard]] Result<void> read(std::span<float> out) const {
    return detail::check(ft_tt_tensor_read(get(), out.data(), out.size()));
  }

 private:
  detail::Handle<ft_tt_tensor, ft_tt_tensor_close> handle_;
};

class Device {
 public:
  // Null means $FTTT_DEVICE, else "card:0".
  [[nodiscard]] static Result<Device> open(const char* spec = nullptr) {
    ft_tt_device* opened = nullptr;
    if (const int code = ft_tt_device_open(spec, &opened); code != FT_TT_OK) return detail::failure(code);
    return Device{opened};
  }

  explicit Device(ft_tt_device* owned) : handle_{owned} {}
  ft_tt_device* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_device_info> info() const {
    return detail::query<ft_tt_device_info>(ft_tt_device_get_info, get());
  }

  [[nodiscard]] Result<ft_tt_device_info> card_info(uint32_t index) const {
    const auto of_card = [index](ft_tt_device* device, ft_tt_device_info* out) {
      return ft_tt_device_get_card_info(device, index, out);
    };
    return detail::query<ft_tt_device_info>(of_card, get());
  }

  [[nodiscard]] Result<ft_tt_device_counters> counters() const {
    return detail::query<ft_tt_device_counters>(ft_tt_device_get_counters, get());
  }

  // A dense tensor of zeros.
  [[nodiscard]] Result<Tensor> tensor(uint32_t rows, uint32_t columns, ft_tt_tensor_format format) const {
    ft_tt_tensor* made = nullptr;
    if (const int code = ft_tt_tensor_create(get(), rows, columns, format, &made); code != FT_TT_OK) {
      return detail::failure(code);
    }
    return Tensor{made};
  }

  // With a timeout of zero or less, it polls without blocking.
  [[nodiscard]] Result<void> wait(Ticket ticket,
                                  std::chrono::milliseconds timeout = std::chrono::milliseconds{
                                      FT_TT_DEFAULT_TIMEOUT_MS}) const {
    const auto milliseconds = static_cast<uint32_t>(std::clamp<int64_t>(timeout.count(), 0, UINT32_MAX));
    return detail::check(ft_tt_wait(get(), ticket, milliseconds));
  }

  [[nodiscard]] Result<void> abort() const { return detail::check(ft_tt_abort(get())); }
  void interrupt() const { ft_tt_interrupt(get()); }

 private:
  detail::Handle<ft_tt_device, ft_tt_device_close> handle_;
};

}  // namespace ft_tt

#endif
