// ggml's back end: which nodes it asks for, and running them.
#include <ggml-cpp.h>
#include <ggml-impl.h>

#include <atomic>

#include "integrations/ggml/core/operations.hpp"
#include "integrations/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

struct Backend : ggml_backend {
  ggml_backend_ptr cpu;  // Started when a node first needs it.
  int threads = GGML_DEFAULT_N_THREADS;
};

void run_on_cpu(Backend& backend, const ggml_cgraph& graph, size_t first, size_t end) {
  if (!backend.cpu) backend.cpu.reset(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
  if (!backend.cpu)
    raise(FT_TT_ERROR, "{} needs ggml's CPU back end, which is not loaded", graph.nodes[first]->name);
  ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend.cpu.get()));
  if (void* const call = ggml_backend_reg_get_proc_address(registry, "ggml_backend_set_n_threads"))
    reinterpret_cast<ggml_backend_set_n_threads_t>(call)(backend.cpu.get(), backend.threads);
  ggml_cgraph part = graph;
  part.nodes += first;
  part.n_nodes = static_cast<int>(end - first);
  part.uid = 0;
  if (const ggml_status status = ggml_backend_graph_compute(backend.cpu.get(), &part);
      status != GGML_STATUS_SUCCESS)
    raise(FT_TT_ERROR, "on the CPU: {}", ggml_status_to_string(status));
}

ggml_status compute(ggml_backend_t handle, ggml_cgraph* graph) {
  auto& backend = static_cast<Backend&>(*handle);
  const bool done = attempt([&] {
    open_engine()->compute({handle, id_of(*graph), [graph] { return describe(*graph); },
                            [&](size_t first, size_t end) { run_on_cpu(backend, *graph, first, end); }});
  });
  return done ? GGML_STATUS_SUCCESS : GGML_STATUS_FAILED;
}

// The type of buffer of a weight, a cache or a recurrent state, and null for any other tensor. llama.cpp's
// dry runs give these a buffer with no memory.
ggml_backend_buffer_type_t home_of(const ggml_tensor* tensor) {
  if (tensor == nullptr) return nullptr;
  const ggml_backend_buffer* buffer = tensor->view_src != nullptr ? tensor->view_src->buffer : tensor->buffer;
  return buffer != nullptr && buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE ? buffer->buft : nullptr;
}

// With `-sm tensor`, ggml wraps our buffers in "meta" ones, and aborts if a graph on those has splits.
std::atomic<bool> is_wrapped = false;

bool lives_here(const ggml_tensor* tensor) {
  ggml_backend_buffer_type_t home = home_of(tensor);
  if (home == nullptr) return false;
  if (ggml_backend_buft_is_meta(home)) return is_wrapped = true;
  return is_own(home);
}

}  // namespace

// The scheduler would copy a tensor that lives here for each token to run a node on it elsewhere, and would
// abort if the node wrote it. So those nodes are taken too, and passed on to the CPU in place.
bool supports(const ggml_tensor& node) {
  const bool is_ours = std::ranges::count_if(node.src, lives_here) != 0 || lives_here(&node) || is_wrapped;
  if (node.op == GGML_OP_FLASH_ATTN_EXT && home_of(node.src[1]) != nullptr && !lives_here(node.src[1]))
    return false;
  if (card_can_compute(*describe(node).nodes.front())) return true;
  if (!is_ours) return false;
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  return cpu != nullptr && ggml_backend_dev_supports_op(cpu, &node);
}

ggml_backend_t start_backend() {
  // llama.cpp puts no layer on a device with no memory, and would go on without a word.
  if (!attempt(device_memory)) return nullptr;
  static ggml_guid guid{0x66, 0x74, 0x74, 0x74, 0x3d, 0x91, 0x4b, 0x07,
                        0xa2, 0x5e, 0xc8, 0x13, 0x7f, 0xe0, 0x46, 0xb9};
  auto* const backend = new Backend{};
  backend->guid = &guid;
  backend->device = device();
  backend->iface.get_name = [](ggml_backend_t) { return backend_name; };
  backend->iface.free = [](ggml_backend_t closing) {
    if (const std::shared_ptr<Engine> engine = engine_if_open()) engine->forget_client(closing);
    delete static_cast<Backend*>(closing);
  };
  backend->iface.graph_compute = compute;
  return backend;
}

void set_threads(ggml_backend_t backend, int threads) { static_cast<Backend*>(backend)->threads = threads; }

}  // namespace fttt::plugin
