// The plug-in's devices, and which of them has each weight. Like any user, this sees only <fttt/...>.
#pragma once

#include <fttt/launch.hpp>
#include <fttt/model.hpp>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>

namespace fttt::plugin {

struct Settings {
  std::vector<std::string> devices;
  ft_tt_tensor_format format = FT_TT_FORMAT_BFP8_B;

  // From the values of $FTTT_DEVICE and $FTTT_GGML_FORMAT, either of which may be null.
  static ft_tt::Result<Settings> parse(const char* devices, const char* format);
};

// A weight as the host program has it: [experts * outputs] rows of `inputs` values, in some encoding.
struct HostWeight {
  std::string_view name;
  uint32_t encoding = 0;  // The host's number for it.
  uint32_t inputs = 0, outputs = 0, experts = 1;
  std::span<const std::byte> bytes;
  std::function<void(const std::byte* row, float* out)> decode_row;
};

struct CardWeight {
  ft_tt::Tensor tensor;
  size_t device;
  uint32_t inputs, outputs, experts;
};

// Thread-safe.
class Cards {
 public:
  using Warn = std::function<void(const std::string& message)>;
  using Plan = std::shared_ptr<const ft_tt::Plan>;

  static ft_tt::Result<std::unique_ptr<Cards>> open(const Settings& settings, Warn warn);

  // Finds the weight on a card, or else stages it there. Empty if it has to stay on the CPU; each cause of
  // that is reported once.
  std::optional<CardWeight> place(const HostWeight& weight);

  ft_tt::Result<Plan> plan(const CardWeight& weight, uint32_t rows);

  size_t count() const { return devices_.size(); }
  const ft_tt::Device& device(size_t index) const { return devices_[index]; }

  // One line: what became of the weights, and the devices' own counts of uploads and launches.
  std::string summary();

 private:
  Cards(Settings settings, std::vector<ft_tt::Device> devices, Warn warn);
  ft_tt::Result<ft_tt::Tensor> upload(const HostWeight& weight, const std::string& name, size_t device) const;

  const Settings settings_;
  const std::vector<ft_tt::Device> devices_;
  const Warn warn_;

  std::mutex mutex_;  // Guards the rest.
  std::map<std::array<uint64_t, 5>, Plan> plans_;
  std::set<int> reported_codes_;
  uint64_t found_ = 0, uploaded_ = 0, left_on_cpu_ = 0;
};

// The model name under which a weight is staged. It follows from the content alone, and cards hold such
// names.
std::string staged_name(const HostWeight& weight, ft_tt_tensor_format format);

// The version check: empty if a plug-in built for one ggml can run in the other, else the message.
std::optional<std::string> version_conflict(std::string_view built_for, const char* host);

}  // namespace fttt::plugin
