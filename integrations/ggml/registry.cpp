// The entry point that ggml looks for, and the one GPU that stands for all the cards.
#include <ggml-impl.h>

#include "integrations/ggml/plugin.hpp"

// Weak, so that a ggml too old to have it gets our message and not the loader's.
extern "C" [[gnu::weak]] const char* ggml_version();

namespace fttt::plugin {
namespace {

constexpr const char* description = "Tenstorrent Blackhole through libfttt";

// ggml 0.20 added the field.
template <class Capabilities>
void allow_mmap(Capabilities& capabilities) {
  if constexpr (requires { capabilities.mmap_support; }) capabilities.mmap_support = true;
}

// If the device cannot be opened, zeros mean that there is nothing to report.
void get_memory(ggml_backend_dev_t /*device*/, size_t* free, size_t* total) {
  Engine::Memory memory{};
  try {
    memory = device_memory();
  } catch (const std::exception& error) {
    log(GGML_LOG_LEVEL_WARN, error.what());
  }
  *free = memory.free_bytes;
  *total = memory.total_bytes;
}

ggml_backend_device_i device_calls() {
  ggml_backend_device_i calls{};
  calls.get_name = [](ggml_backend_dev_t) { return backend_name; };
  calls.get_description = [](ggml_backend_dev_t) { return description; };
  calls.get_memory = get_memory;
  calls.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
  calls.get_props = [](ggml_backend_dev_t self, ggml_backend_dev_props* properties) {
    *properties = {};
    properties->name = backend_name;
    properties->description = description;
    properties->type = GGML_BACKEND_DEVICE_TYPE_GPU;
    properties->caps.buffer_from_host_ptr = true;
    allow_mmap(properties->caps);
    get_memory(self, &properties->memory_free, &properties->memory_total);
  };
  calls.init_backend = [](ggml_backend_dev_t, const char*) { return start_backend(); };
  calls.get_buffer_type = [](ggml_backend_dev_t) { return buffer_type(); };
  calls.buffer_from_host_ptr = [](ggml_backend_dev_t, void* memory, size_t bytes, size_t) {
    return buffer_from_host(memory, bytes);
  };
  calls.supports_op = [](ggml_backend_dev_t, const ggml_tensor* node) { return supports(*node); };
  // With host buffers too, the scheduler would give the card the weights that the user put on the CPU.
  calls.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) { return is_own(type); };
  return calls;
}

ggml_backend_reg_t registry() {
  static ggml_backend_reg entry = [] {
    ggml_backend_reg made{};
    made.api_version = GGML_BACKEND_API_VERSION;
    made.iface.get_name = [](ggml_backend_reg_t) { return backend_name; };
    made.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{1}; };
    made.iface.get_device = [](ggml_backend_reg_t, size_t) { return device(); };
    made.iface.get_proc_address = [](ggml_backend_reg_t, const char* name) {
      return std::string_view{name} == "ggml_backend_set_n_threads" ? reinterpret_cast<void*>(set_threads)
                                                                    : nullptr;
    };
    return made;
  }();
  return &entry;
}

}  // namespace

ggml_backend_dev_t device() {
  static ggml_backend_device only{.iface = device_calls(), .reg = registry(), .context = nullptr};
  return &only;
}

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
