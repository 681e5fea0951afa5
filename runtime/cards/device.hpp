// What callers do with a device, whether it is one card or a list. Each function means what the one of its
// name in Device or in exec does.
#pragma once

#include "runtime/cards/list.hpp"
#include "runtime/exec/cache_values.hpp"

namespace fttt::cards {

Result<std::shared_ptr<Device>> open(std::string_view spec);
Result<std::shared_ptr<Device>> open(std::span<const std::shared_ptr<Slot>> slots);

// The cards of its list, or else just itself.
std::vector<Device*> cards_of(Device& device);
// Errc::not_found if it has not so many.
Result<Device*> card_at(Device& device, uint32_t index);
// "p150a", "2 x p150a", or "2 unlike cards".
std::string board_of(Device& device);
// Errc::unsupported for a list. `what` is the subject of the message.
Result<void> require_one_card(const Device& device, std::string_view what);

Result<void> wait(Device& device, Ticket ticket, std::chrono::milliseconds timeout = default_timeout);
Result<void> abort(Device& device);
void set_command_timeout(Device& device, std::chrono::milliseconds timeout);
uint64_t launches(Device& device);
uint32_t boots(Device& device);

Result<void> read_dram(Device& device, uint32_t card, uint32_t bank, uint32_t address,
                       std::span<std::byte> out);
Result<Tensor> create_tensor(Device& device, uint32_t rows, uint32_t columns, tile::Format format);
Result<Tensor> create_cache(Device& device, uint32_t slots, uint32_t heads, uint32_t head_size,
                            uint32_t context);
Result<void> write_tensor(Device& device, const Tensor& tensor, std::span<const float> values);
Result<void> read_tensor(Device& device, const Tensor& tensor, std::span<float> out);
Result<void> read_weight_rows(Device& device, const Tensor& weight, uint64_t first, uint32_t rows,
                              std::span<float> out);
Result<void> read_cache(Device& device, const Tensor& cache, const exec::CacheRange& range, float* keys,
                        float* values, size_t count);
Result<void> write_cache(Device& device, const Tensor& cache, const exec::CacheRange& range,
                         const float* keys, const float* values, size_t count);

}  // namespace fttt::cards
