#include "runtime/ggml/core/cards.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>

namespace fttt::plugin {
namespace {

// Prompts and routed experts come in every length, so plans would otherwise pile up without end.
constexpr size_t max_cached_plans = 1024;

tl::unexpected<ft_tt::Error> bad_setting(std::string message) {
  return tl::make_unexpected(ft_tt::Error{FT_TT_EINVAL, std::move(message)});
}

// The N of "blk.N.", and 0 for a tensor outside the layers.
uint32_t layer_of(std::string_view name) {
  constexpr std::string_view prefix = "blk.";
  uint32_t layer = 0;
  if (const size_t at = name.find(prefix); at != std::string_view::npos) {
    std::from_chars(name.data() + at + prefix.size(), name.data() + name.size(), layer);
  }
  return layer;
}

std::string_view without_spaces_around(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

ft_tt::Result<Settings> Settings::parse(const char* devices, const char* format) {
  Settings settings;
  // Semicolons part the devices, since a spec has commas of its own.
  for (std::string_view rest = devices == nullptr ? "" : devices; !rest.empty();) {
    const size_t end = std::min(rest.find(';'), rest.size());
    if (const auto spec = without_spaces_around(rest.substr(0, end)); !spec.empty())
      settings.devices.emplace_back(spec);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  if (settings.devices.empty()) settings.devices.emplace_back("card:0");

  const std::string_view format_name = format == nullptr ? "" : format;
  if (format_name == "bf16") {
    settings.format = FT_TT_FORMAT_BF16;
  } else if (!format_name.empty() && format_name != "bfp8_b") {
    return bad_setting(fmt::format("FTTT_GGML_FORMAT is '{}'; it may be bfp8_b or bf16", format_name));
  }
  return settings;
}

std::string staged_name(const HostWeight& weight, ft_tt_tensor_format format) {
  const std::array<uint32_t, 5> meaning{weight.encoding, weight.inputs, weight.outputs, weight.experts,
                                        format};
  const XXH128_hash_t hash = XXH3_128bits_withSeed(weight.bytes.data(), weight.bytes.size(),
                                                   XXH3_64bits(meaning.data(), sizeof meaning));
  return fmt::format("ggml/{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> version_conflict(std::string_view built_for, const char* host) {
  if (host != nullptr && host == built_for) return std::nullopt;
  return fmt::format(
      "libggml-fttt was built for ggml {} and this program has {}, so it is not used; rebuild it with "
      "`make ggml LLAMA_CPP=DIR`, DIR being this program's source",
      built_for, host == nullptr ? "an older one" : host);
}

Cards::Cards(Settings settings, std::vector<ft_tt::Device> devices, Warn warn)
    : settings_{std::move(settings)}, devices_{std::move(devices)}, warn_{std::move(warn)} {}

ft_tt::Result<std::unique_ptr<Cards>> Cards::open(const Settings& settings, Warn warn) {
  std::vector<ft_tt::Device> devices;
  for (const std::string& spec : settings.devices) {
    auto device = ft_tt::Device::open(spec.c_str());
    if (!device) return tl::make_unexpected(device.error());
    devices.push_back(std::move(*device));
  }
  return std::unique_ptr<Cards>{new Cards{settings, std::move(devices), std::move(warn)}};
}

ft_tt::Result<ft_tt::Tensor> Cards::upload(const HostWeight& weight, const std::string& name,
                                           size_t device) const {
  ft_tt_weight_options options{};
  options.format = settings_.format;
  options.inputs = weight.inputs;
  options.outputs = weight.outputs;
  options.experts = weight.experts;
  options.name = name.c_str();
  const size_t row_bytes = weight.bytes.size() / weight.outputs / weight.experts;
  return ft_tt::make_weight_from_rows(
      devices_[device], options, [&](uint64_t first, uint32_t rows, float* out) {
        for (size_t row = 0; row < rows; ++row)
          weight.decode_row(&weight.bytes[(first + row) * row_bytes], out + row * weight.inputs);
        return true;
      });
}

std::optional<CardWeight> Cards::place(const HostWeight& weight) {
  const std::string name = staged_name(weight, settings_.format);
  const std::scoped_lock lock{mutex_};
  // Layers take turns, which needs no knowledge of how many there are. A full device passes its turn on.
  const auto device_at = [&](size_t turn) { return (layer_of(weight.name) + turn) % count(); };
  const auto on_card = [&](ft_tt::Tensor& tensor, size_t turn) {
    return CardWeight{std::move(tensor), device_at(turn), weight.inputs, weight.outputs, weight.experts};
  };

  for (size_t turn = 0; turn < count(); ++turn) {
    const auto model = ft_tt::Model::attach(devices_[device_at(turn)], name);
    if (!model) continue;
    if (auto tensor = model->tensor(FT_TT_WEIGHT_TENSOR)) {
      ++found_;
      return on_card(*tensor, turn);
    }
  }
  ft_tt::Error error{};
  for (size_t turn = 0; turn < count(); ++turn) {
    auto tensor = upload(weight, name, device_at(turn));
    if (tensor) {
      ++uploaded_;
      return on_card(*tensor, turn);
    }
    error = tensor.error();
  }
  ++left_on_cpu_;
  if (reported_codes_.insert(error.code).second) {
    warn_(fmt::format("{} stays on the CPU, as will others like it: {}{}", weight.name, error.message,
                      error.code == FT_TT_ENOMEM
                          ? "; `ft-load --unload-matching 'ggml/*'` frees those of earlier runs"
                          : ""));
  }
  return std::nullopt;
}

ft_tt::Result<Cards::Plan> Cards::plan(const CardWeight& weight, uint32_t rows) {
  const std::array<uint64_t, 5> key{weight.device, weight.inputs, weight.outputs, weight.experts, rows};
  const std::scoped_lock lock{mutex_};
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  auto made = ft_tt::Plan::matmul(weight.tensor, rows);
  if (!made) return tl::make_unexpected(made.error());
  if (plans_.size() == max_cached_plans) plans_.clear();
  return plans_[key] = std::make_shared<const ft_tt::Plan>(std::move(*made));
}

std::string Cards::summary() {
  const std::scoped_lock lock{mutex_};
  std::string text =
      fmt::format("{} weights uploaded, {} already staged, {} on the CPU", uploaded_, found_, left_on_cpu_);
  for (size_t index = 0; index < count(); ++index) {
    const auto counters = devices_[index].counters();
    if (!counters) continue;
    text += fmt::format("; {}: {} bytes uploaded, {} launches", settings_.devices[index],
                        counters->uploaded_bytes, counters->launches);
  }
  return text;
}

}  // namespace fttt::plugin
