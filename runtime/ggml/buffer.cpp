// Buffers keep every tensor's original bytes, since the scheduler may read any of them back. They do not
// claim to be host memory: ggml would then fill them behind our back, and the BLAS back end would take their
// matmuls.
#include <algorithm>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

constexpr size_t buffer_alignment_bytes = 64;

// The devices are open while a buffer lives, so a program that loads no model never takes a card.
std::shared_ptr<Cards> shared_cards() {
  static std::mutex mutex;
  static std::weak_ptr<Cards> open_cards;
  const std::scoped_lock lock{mutex};
  if (auto cards = open_cards.lock()) return cards;

  const auto warn = [](const std::string& message) { log(GGML_LOG_LEVEL_WARN, message); };
  auto opened = Settings::parse(std::getenv("FTTT_DEVICE"), std::getenv("FTTT_GGML_FORMAT"))
                    .and_then([&](const Settings& settings) { return Cards::open(settings, warn); });
  if (!opened) {
    log(GGML_LOG_LEVEL_ERROR, opened.error().message);
    return nullptr;
  }
  std::shared_ptr<Cards> cards{opened->release(), [](Cards* closing) {
                                 log(GGML_LOG_LEVEL_INFO, closing->summary());
                                 delete closing;
                               }};
  open_cards = cards;
  return cards;
}

using OwnedBuffer = std::unique_ptr<ggml_backend_buffer, decltype(&ggml_backend_buffer_free)>;

struct Buffer {
  std::shared_ptr<Cards> cards;
  OwnedBuffer memory;  // A CPU buffer.
  std::map<const ggml_tensor*, PlacedWeight> weights;
  std::vector<ggml_tensor*> tensors;  // Those that have not been through clear_buffer().
};

Buffer& buffer_of(ggml_backend_buffer_t handle) { return *static_cast<Buffer*>(handle->context); }

// The tensor becomes an ordinary one of the CPU's, in the same memory. Its matmuls then need no copy of it.
void hand_to_cpu(ggml_backend_buffer_t handle, ggml_tensor* tensor) {
  if (handle->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE) return;
  Buffer& buffer = buffer_of(handle);
  if (tensor->view_src != nullptr) hand_to_cpu(handle, tensor->view_src);
  buffer.weights.erase(tensor);
  ggml_backend_buffer_set_usage(buffer.memory.get(), handle->usage);
  tensor->buffer = buffer.memory.get();
}

std::optional<CardWeight> place_on_card(Cards& cards, const ggml_tensor& tensor) {
  const ggml_to_float_t to_float = ggml_get_type_traits(tensor.type)->to_float;
  const int64_t inputs = tensor.ne[0];
  const auto decode_row = [&](const std::byte* row, float* out) {
    if (tensor.type == GGML_TYPE_F32) {
      std::memcpy(out, row, inputs * sizeof(float));
    } else {
      to_float(row, out, inputs);
    }
  };
  return cards.place({.name = tensor.name,
                      .encoding = tensor.type,
                      .inputs = static_cast<uint32_t>(inputs),
                      .outputs = static_cast<uint32_t>(tensor.ne[1]),
                      .experts = static_cast<uint32_t>(tensor.ne[2]),
                      .bytes = {static_cast<const std::byte*>(tensor.data), ggml_nbytes(&tensor)},
                      .decode_row = decode_row});
}

void set_tensor(ggml_backend_buffer_t handle, ggml_tensor* tensor, const void* data, size_t offset,
                size_t bytes) {
  std::memcpy(static_cast<std::byte*>(tensor->data) + offset, data, bytes);
  if (handle->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS && bytes == ggml_nbytes(tensor) &&
      is_weight_matrix(*tensor)) {
    Buffer& buffer = buffer_of(handle);
    if (auto weight = place_on_card(*buffer.cards, *tensor)) {
      buffer.weights.erase(tensor);
      buffer.weights.emplace(tensor, PlacedWeight{*buffer.cards, std::move(*weight)});
      return;
    }
  }
  hand_to_cpu(handle, tensor);
}

void fill_tensor(ggml_backend_buffer_t handle, ggml_tensor* tensor, uint8_t value, size_t offset,
                 size_t bytes) {
  std::memset(static_cast<std::byte*>(tensor->data) + offset, value, bytes);
  hand_to_cpu(handle, tensor);
}

void get_tensor(ggml_backend_buffer_t /*handle*/, const ggml_tensor* tensor, void* data, size_t offset,
                size_t bytes) {
  std::memcpy(data, static_cast<const std::byte*>(tensor->data) + offset, bytes);
}

ggml_status note_tensor(ggml_backend_buffer_t handle, ggml_tensor* tensor) {
  if (handle->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE) buffer_of(handle).tensors.push_back(tensor);
  return GGML_STATUS_SUCCESS;
}

// With `--device FTTT`, llama.cpp also puts its caches here. It clears those first, and weights never.
void clear_buffer(ggml_backend_buffer_t handle, uint8_t value) {
  Buffer& buffer = buffer_of(handle);
  ggml_backend_buffer_clear(buffer.memory.get(), value);
  for (ggml_tensor* tensor : std::exchange(buffer.tensors, {})) hand_to_cpu(handle, tensor);
  buffer.weights.clear();
}

ggml_backend_buffer_t allocate_buffer(ggml_backend_buffer_type_t type, size_t bytes) {
  std::shared_ptr<Cards> cards = shared_cards();
  if (!cards) return nullptr;
  OwnedBuffer memory{ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes),
                     ggml_backend_buffer_free};
  if (!memory) return nullptr;

  ggml_backend_buffer_i calls{};
  calls.free_buffer = [](ggml_backend_buffer_t handle) { delete &buffer_of(handle); };
  calls.get_base = [](ggml_backend_buffer_t handle) {
    return ggml_backend_buffer_get_base(buffer_of(handle).memory.get());
  };
  calls.init_tensor = note_tensor;
  calls.memset_tensor = fill_tensor;
  calls.set_tensor = set_tensor;
  calls.get_tensor = get_tensor;
  calls.clear = clear_buffer;
  return ggml_backend_buffer_init(type, calls, new Buffer{std::move(cards), std::move(memory), {}, {}},
                                  bytes);
}

}  // namespace

ggml_backend_buffer_type_t buffer_type() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made{};
    made.iface.get_name = [](ggml_backend_buffer_type_t) { return backend_name; };
    made.iface.alloc_buffer = allocate_buffer;
    made.iface.get_alignment = [](ggml_backend_buffer_type_t) { return buffer_alignment_bytes; };
    return made;
  }();
  return &type;
}

bool is_weight_matrix(const ggml_tensor& tensor) {
  const bool decodable =
      tensor.type == GGML_TYPE_F32 || ggml_get_type_traits(tensor.type)->to_float != nullptr;
  return decodable && tensor.view_src == nullptr && ggml_is_contiguous(&tensor) && !ggml_is_empty(&tensor) &&
         tensor.ne[3] == 1 && std::max({tensor.ne[0], tensor.ne[1], tensor.ne[2]}) <= UINT32_MAX;
}

const PlacedWeight* placed_weight(const ggml_tensor& tensor) {
  if (tensor.buffer == nullptr || tensor.buffer->buft != buffer_type() || tensor.buffer->context == nullptr)
    return nullptr;
  const auto& weights = buffer_of(tensor.buffer).weights;
  const auto found = weights.find(&tensor);
  return found == weights.end() ? nullptr : &found->second;
}

}  // namespace fttt::plugin
