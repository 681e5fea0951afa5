// The process's one engine, and what it needs from ggml.
#include <cstdlib>
#include <cstring>

#include "integrations/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

// Opening and closing take turns, since the device has one owner. A handle can go while it is held.
std::recursive_mutex opening;
std::weak_ptr<Engine> opened;

void decode_row(uint32_t encoding, const std::byte* row, std::span<float> values) {
  if (encoding == GGML_TYPE_F32) {
    std::memcpy(values.data(), row, values.size_bytes());
  } else {
    ggml_get_type_traits(static_cast<ggml_type>(encoding))->to_float(row, values.data(), values.size());
  }
}

void encode_row(uint32_t encoding, std::span<const float> values, std::byte* row) {
  const auto type = static_cast<ggml_type>(encoding);
  const std::vector<float> importance(ggml_quantize_requires_imatrix(type) ? values.size() : 0, 1);
  ggml_quantize_chunk(type, values.data(), row, 0, 1, values.size(),
                      importance.empty() ? nullptr : importance.data());
}

std::unique_ptr<Engine> make_engine() {
  const Settings settings = Settings::parse(std::getenv("FTTT_DEVICE"), std::getenv("FTTT_GGML_FORMAT"),
                                            std::getenv("FTTT_GGML_TRACE"));
  return std::make_unique<Engine>(
      or_throw(ft_tt::Device::open(settings.device.c_str())), settings,
      Host{[](const std::string& message) { log(GGML_LOG_LEVEL_WARN, message); }, decode_row, encode_row});
}

}  // namespace

std::shared_ptr<Engine> engine_if_open() {
  const std::scoped_lock lock{opening};
  return opened.lock();
}

std::shared_ptr<Engine> open_engine() {
  const std::scoped_lock lock{opening};
  if (auto engine = opened.lock()) return engine;
  std::shared_ptr<Engine> engine{make_engine().release(), [](Engine* closing) {
                                   const std::scoped_lock closing_lock{opening};
                                   attempt([&] { log(GGML_LOG_LEVEL_INFO, closing->summary()); });
                                   delete closing;
                                 }};
  opened = engine;
  return engine;
}

// With no buffer, the device is opened just for this.
Engine::Memory device_memory() {
  const std::scoped_lock lock{opening};
  const std::shared_ptr<Engine> engine = opened.lock();
  return engine ? engine->memory() : make_engine()->memory();
}

}  // namespace fttt::plugin
