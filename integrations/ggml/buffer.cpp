// ggml's buffers and their types. They do not claim to be host memory: ggml would then read and write them
// behind our back, and the BLAS back end would take their matmuls.
#include <cstdlib>
#include <cstring>

#include "integrations/ggml/core/operations.hpp"
#include "integrations/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

struct BufferHandle {
  std::shared_ptr<Engine> engine;
  Buffer& buffer;
};

BufferHandle& handle_of(ggml_backend_buffer_t handle) { return *static_cast<BufferHandle*>(handle->context); }

template <class Use>
bool use_buffer(ggml_backend_buffer_t handle, Use use) {
  return attempt([&] { handle_of(handle).engine->with_buffers([&] { use(handle_of(handle).buffer); }); });
}

Bytes part_of(const ggml_tensor* tensor, size_t offset, size_t bytes) {
  return {static_cast<std::byte*>(tensor->data) + offset, bytes};
}

// llama.cpp adds these up to decide how many layers fit. ggml allows no less than the tensor's own size.
size_t size_on_card(const ggml_tensor& tensor) {
  const size_t bytes = ggml_nbytes(&tensor);
  if (role_of(tensor) != Role::model || ggml_is_vector(&tensor)) return bytes;
  Counts counts{};
  std::ranges::copy(tensor.ne, counts.begin());
  try {
    return std::max<size_t>(
        bytes, card_bytes(counts, Settings::parse(nullptr, std::getenv("FTTT_GGML_FORMAT"), nullptr).format));
  } catch (const Failure&) {
    return bytes;  // Opening the device reports it.
  }
}

ggml_backend_buffer_i buffer_calls() {
  ggml_backend_buffer_i calls{};
  calls.free_buffer = [](ggml_backend_buffer_t handle) {
    handle_of(handle).engine->free(handle_of(handle).buffer);
    delete &handle_of(handle);
  };
  calls.get_base = [](ggml_backend_buffer_t handle) -> void* {
    return handle_of(handle).buffer.memory().data();
  };
  calls.init_tensor = [](ggml_backend_buffer_t handle, ggml_tensor* tensor) {
    if (role_of(*tensor) == Role::model)
      use_buffer(handle, [&](Buffer& buffer) { buffer.note_model_tensor(size_on_card(*tensor)); });
    return GGML_STATUS_SUCCESS;
  };
  calls.set_tensor = [](ggml_backend_buffer_t handle, ggml_tensor* tensor, const void* values, size_t offset,
                        size_t bytes) {
    use_buffer(handle, [&](Buffer& buffer) {
      // The RPC server announces few tensors, and llama.cpp says what a buffer is for only once it is laid
      // out.
      if (role_of(*tensor) == Role::model) buffer.note_model_tensor(0);
      buffer.write(part_of(tensor, offset, bytes), values);
    });
  };
  calls.get_tensor = [](ggml_backend_buffer_t handle, const ggml_tensor* tensor, void* out, size_t offset,
                        size_t bytes) {
    // This call cannot fail. All ones are NaN in every floating-point type.
    if (!use_buffer(handle, [&](Buffer& buffer) { buffer.read(part_of(tensor, offset, bytes), out); }))
      std::memset(out, 0xFF, bytes);
  };
  calls.memset_tensor = [](ggml_backend_buffer_t handle, ggml_tensor* tensor, uint8_t value, size_t offset,
                           size_t bytes) {
    use_buffer(handle, [&](Buffer& buffer) { buffer.fill(part_of(tensor, offset, bytes), value); });
  };
  calls.clear = [](ggml_backend_buffer_t handle, uint8_t value) {
    use_buffer(handle, [&](Buffer& buffer) { buffer.clear(value); });
  };
  return calls;
}

template <class Make>
ggml_backend_buffer_t make_buffer(ggml_backend_buffer_type_t type, size_t bytes, Make make) {
  ggml_backend_buffer_t made = nullptr;
  attempt([&] {
    const std::shared_ptr<Engine> engine = open_engine();
    made = ggml_backend_buffer_init(type, buffer_calls(), new BufferHandle{engine, make(*engine)}, bytes);
  });
  return made;
}

// Its tensors lie as in a file, so they can have no other size or alignment than the CPU gives them.
ggml_backend_buffer_type_t mapped_type() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made = *buffer_type();
    made.iface.get_name = [](ggml_backend_buffer_type_t) { return "FTTT_Mapped"; };
    made.iface.get_alloc_size = nullptr;
    return made;
  }();
  return &type;
}

}  // namespace

ggml_backend_buffer_type_t buffer_type() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made{};
    made.device = device();
    made.iface.get_name = [](ggml_backend_buffer_type_t) { return backend_name; };
    made.iface.alloc_buffer = [](ggml_backend_buffer_type_t, size_t bytes) {
      return make_buffer(buffer_type(), bytes,
                         [&](Engine& engine) -> Buffer& { return engine.allocate(bytes); });
    };
    made.iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{64}; };
    made.iface.get_alloc_size = [](ggml_backend_buffer_type_t, const ggml_tensor* tensor) {
      return size_on_card(*tensor);
    };
    return made;
  }();
  return &type;
}

ggml_backend_buffer_t buffer_from_host(void* memory, size_t bytes) {
  return make_buffer(mapped_type(), bytes, [&](Engine& engine) -> Buffer& {
    return engine.borrow({static_cast<std::byte*>(memory), bytes});
  });
}

bool is_own(ggml_backend_buffer_type_t type) { return type == buffer_type() || type == mapped_type(); }

Buffer* buffer_of(ggml_backend_buffer_t handle) {
  return handle != nullptr && is_own(handle->buft) && handle->context != nullptr ? &handle_of(handle).buffer
                                                                                 : nullptr;
}

}  // namespace fttt::plugin
