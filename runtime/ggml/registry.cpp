// The entry point that ggml looks for, and the one accelerator that stands for all the cards.
#include <ggml.h>

#include "runtime/ggml/plugin.hpp"

// Weak, so that a ggml too old to have it gets our message and not the loader's.
extern "C" [[gnu::weak]] const char* ggml_version();
// Exported by libggml-base, but declared only in a header that needs the rest of its source.
extern "C" void ggml_log_internal(ggml_log_level level, const char* format, ...);

namespace fttt::plugin {
namespace {

constexpr const char* description = "Tenstorrent Blackhole through libfttt";

ggml_backend_t start_backend(ggml_backend_dev_t device, const char* /*parameters*/) {
  static ggml_guid guid{0x66, 0x74, 0x74, 0x74, 0x3d, 0x91, 0x4b, 0x07,
                        0xa2, 0x5e, 0xc8, 0x13, 0x7f, 0xe0, 0x46, 0xb9};
  auto* const backend = new ggml_backend{};
  backend->guid = &guid;
  backend->device = device;
  backend->iface.get_name = [](ggml_backend_t) { return backend_name; };
  backend->iface.free = [](ggml_backend_t closing) { delete closing; };
  backend->iface.graph_compute = [](ggml_backend_t, ggml_cgraph* graph) { return compute(graph); };
  return backend;
}

ggml_backend_device_i device_calls() {
  ggml_backend_device_i calls{};
  calls.get_name = [](ggml_backend_dev_t) { return backend_name; };
  calls.get_description = [](ggml_backend_dev_t) { return description; };
  // Zero means nothing to report: llama.cpp need not budget, since what does not fit stays on the CPU.
  calls.get_memory = [](ggml_backend_dev_t, size_t* free, size_t* total) { *free = *total = 0; };
  calls.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_ACCEL; };
  calls.get_props = [](ggml_backend_dev_t, ggml_backend_dev_props* properties) {
    *properties = {};
    properties->name = backend_name;
    properties->description = description;
    properties->type = GGML_BACKEND_DEVICE_TYPE_ACCEL;
  };
  calls.init_backend = start_backend;
  calls.get_buffer_type = [](ggml_backend_dev_t) { return buffer_type(); };
  calls.supports_op = [](ggml_backend_dev_t, const ggml_tensor* node) { return can_compute(*node); };
  calls.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) {
    return type == buffer_type() || ggml_backend_buft_is_host(type);
  };
  return calls;
}

ggml_backend_reg_t registry() {
  static ggml_backend_reg entry{};
  static ggml_backend_device device{.iface = device_calls(), .reg = &entry, .context = nullptr};
  entry.api_version = GGML_BACKEND_API_VERSION;
  entry.iface.get_name = [](ggml_backend_reg_t) { return backend_name; };
  entry.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{1}; };
  entry.iface.get_device = [](ggml_backend_reg_t, size_t) { return &device; };
  buffer_type()->device = &device;
  return &entry;
}

}  // namespace

void log(ggml_log_level level, const std::string& message) {
  ggml_log_internal(level, "fttt: %s\n", message.c_str());
}

}  // namespace fttt::plugin

// The structs above change between releases of ggml while GGML_BACKEND_API_VERSION stays the same, so none is
// handed over before the versions have been compared.
extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  using namespace fttt::plugin;
  if (const auto conflict =
          version_conflict(FTTT_GGML_VERSION, ggml_version == nullptr ? nullptr : ggml_version())) {
    log(GGML_LOG_LEVEL_ERROR, *conflict);
    return nullptr;
  }
  ft_tt_set_log_callback([](void*, const char* message) { log(GGML_LOG_LEVEL_WARN, message); }, nullptr);
  return registry();
}
