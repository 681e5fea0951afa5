// What the parts of libggml-fttt share. Only this directory sees ggml's headers, which the user supplies.
#pragma once

#include <ggml-backend-impl.h>

#include "integrations/ggml/core/engine.hpp"

namespace fttt::plugin {

inline constexpr const char* backend_name = "FTTT";

// Through the host program's log.
void log(ggml_log_level level, const std::string& message);

// False, with the cause in the log, if `work` throws.
template <class Work>
bool attempt(Work work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    log(GGML_LOG_LEVEL_ERROR, error.what());
    return false;
  }
}

// The device is open while one of these lives. Buffers hold them, so a program that has no model on the card
// does not own it.
std::shared_ptr<Engine> open_engine();
std::shared_ptr<Engine> engine_if_open();
Engine::Memory device_memory();

ggml_backend_dev_t device();
ggml_backend_buffer_type_t buffer_type();
ggml_backend_buffer_t buffer_from_host(void* memory, size_t bytes);
bool is_own(ggml_backend_buffer_type_t type);
// Null unless it is one of the plug-in's, with memory.
Buffer* buffer_of(ggml_backend_buffer_t handle);

Role role_of(const ggml_tensor& tensor);
// It is the same only for the same nodes in the same memory.
uint64_t id_of(const ggml_cgraph& graph);
Graph describe(const ggml_cgraph& graph);
// A graph of that one node.
Graph describe(const ggml_tensor& node);

ggml_backend_t start_backend();
void set_threads(ggml_backend_t backend, int threads);
bool supports(const ggml_tensor& node);

}  // namespace fttt::plugin
