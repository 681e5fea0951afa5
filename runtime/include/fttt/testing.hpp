// The C++ layer over testing.h.
#ifndef FTTT_TESTING_HPP
#define FTTT_TESTING_HPP

#include <fttt/testing.h>

#include <fttt/device.hpp>
#include <vector>

namespace ft_tt {

class Fake {
 public:
  [[nodiscard]] static Result<Fake> from(const Device& device, uint32_t card = 0) {
    ft_tt_fake* found = nullptr;
    if (const int code = ft_tt_fake_from_card(device.get(), card, &found); code != FT_TT_OK)
      return detail::failure(code);
    return Fake{found};
  }

  [[nodiscard]] static Result<void> abandon(const Device& device) {
    return detail::check(ft_tt_fake_abandon(device.get()));
  }

  explicit Fake(ft_tt_fake* owned) : handle_{owned} {}
  ft_tt_fake* get() const { return handle_.get(); }

  [[nodiscard]] Result<Device> open_device() const {
    ft_tt_device* opened = nullptr;
    if (const int code = ft_tt_fake_open_device(get(), &opened); code != FT_TT_OK)
      return detail::failure(code);
    return Device{opened};
  }

  [[nodiscard]] Result<void> run(uint64_t cycles) const {
    return detail::check(ft_tt_fake_run(get(), cycles));
  }
  [[nodiscard]] Result<void> stall_core(ft_tt_noc_coord core, bool stalled = true) const {
    return detail::check(ft_tt_fake_stall_core(get(), core, stalled ? 1 : 0));
  }
  [[nodiscard]] Result<void> lose_card() const { return detail::check(ft_tt_fake_lose_card(get())); }
  [[nodiscard]] Result<void> fail_access(uint64_t nth) const {
    return detail::check(ft_tt_fake_fail_access(get(), nth));
  }
  [[nodiscard]] Result<void> corrupt_dram(uint32_t bank, uint64_t address, uint64_t bytes) const {
    return detail::check(ft_tt_fake_corrupt_dram(get(), bank, address, bytes));
  }
  [[nodiscard]] Result<void> power_down() const { return detail::check(ft_tt_fake_power_down(get())); }

  [[nodiscard]] Result<ft_tt_fake_counters> counters() const {
    return detail::query<ft_tt_fake_counters>(ft_tt_fake_get_counters, get());
  }

  // Their strings last as long as this object.
  [[nodiscard]] Result<std::vector<ft_tt_fake_hazard>> hazards() const {
    std::vector<ft_tt_fake_hazard> all;
    for (;;) {
      ft_tt_fake_hazard hazard{};
      hazard.size = sizeof hazard;
      const int code = ft_tt_fake_get_hazard(get(), static_cast<uint32_t>(all.size()), &hazard);
      if (code == FT_TT_ENOTFOUND) return all;
      if (code != FT_TT_OK) return detail::failure(code);
      all.push_back(hazard);
    }
  }

 private:
  detail::Handle<ft_tt_fake, ft_tt_fake_close> handle_;
};

}  // namespace ft_tt

#endif
