#include "tests/device/ggml/rig.hpp"

#include <cmath>
#include <cstring>

#include "tests/device/ggml/reference.hpp"

namespace fttt::test {
namespace {

using plugin::Type;

void set_shape(plugin::Tensor& tensor, Type type, const plugin::Counts& counts,
               std::optional<plugin::Counts> strides = {}) {
  tensor.type = type;
  tensor.counts = counts;
  tensor.bytes = size_of(type);
  for (size_t axis = 0, dense = 1; axis < counts.size(); dense *= counts[axis++]) {
    tensor.stride_bytes[axis] = size_of(type) * (strides ? (*strides)[axis] : dense);
    tensor.bytes += (counts[axis] - 1) * tensor.stride_bytes[axis];
  }
}

plugin::Host host_for(std::vector<std::string>& warnings) {
  return {[&warnings](const std::string& message) { warnings.push_back(message); },
          [](uint32_t, const std::byte* row, std::span<float> values) {
            std::memcpy(values.data(), row, values.size_bytes());
          },
          [](uint32_t, std::span<const float> values, std::byte* row) {
            std::memcpy(row, values.data(), values.size_bytes());
          }};
}

}  // namespace

PluginRig::PluginRig(const std::string& spec, const char* format, const char* trace)
    : engine{spec.empty() ? ft_tt::Device{open_handle()} : ok(ft_tt::Device::open(spec.c_str())),
             plugin::Settings::parse(spec.c_str(), format, trace), host_for(warnings)},
      scratch_{space(1 << 20)} {}

PluginRig::Space& PluginRig::space(size_t bytes) {
  return spaces_.emplace_back(Space{engine.allocate(bytes), std::vector<std::byte>(bytes)});
}

std::byte* PluginRig::mirror_of(std::byte* data) {
  for (Space& each : spaces_) {
    if (!plugin::shared_part({data, 1}, each.buffer.memory()).empty())
      return &each.mirror[data - each.buffer.memory().data()];
  }
  throw std::logic_error{"the tensor is in no buffer"};
}

std::vector<float> PluginRig::random_floats(size_t count, float size) {
  std::vector<float> values(count);
  for (float& value : values) value = size * (static_cast<float>(random() % 255) - 127) / 64;
  return values;
}

plugin::Tensor PluginRig::leaf(Space& space, plugin::Role role, plugin::Counts counts, Type type,
                               float mean) {
  plugin::Tensor tensor;
  set_shape(tensor, type, counts);
  tensor.role = role;
  tensor.is_matrix_stack = type == Type::f32;
  tensor.buffer = &space.buffer;
  tensor.data = space.buffer.memory().data() + space.used;
  space.used += plugin::round_up(tensor.bytes, 64);
  if (space.used > space.mirror.size()) throw std::logic_error{"the buffer is full"};
  if (role != plugin::Role::model) return tensor;
  space.buffer.note_model_tensor(0);
  std::vector<float> values = random_floats(tensor.elements(), 0.125F);
  for (float& value : values) value += mean;
  write(tensor, values);
  return tensor;
}

void PluginRig::write_bytes(const plugin::Tensor& tensor, size_t offset, std::span<const std::byte> bytes) {
  tensor.buffer->write(tensor.memory().subspan(offset, bytes.size()), bytes.data());
  std::ranges::copy(bytes, mirror_of(tensor.data) + offset);
}

void PluginRig::write(const plugin::Tensor& tensor, const std::vector<float>& values) {
  std::vector<std::byte> bytes(tensor.bytes);
  const size_t size = size_of(tensor.type);
  if (is_float(tensor.type)) plugin::write_floats(values, tensor.type, bytes.data(), size);
  for (size_t index = 0; index < values.size() && !is_float(tensor.type); index++) {
    const auto number = static_cast<int64_t>(values[index]);
    std::memcpy(&bytes[index * size], &number, size);
  }
  write_bytes(tensor, 0, bytes);
}

std::vector<float> PluginRig::read(const plugin::Tensor& tensor) const {
  std::vector<std::byte> bytes(tensor.bytes);
  tensor.buffer->read(tensor.memory(), bytes.data());
  plugin::Layout copy = tensor;
  copy.data = bytes.data();
  std::vector<float> values(tensor.elements());
  gather(copy, values.data());
  return values;
}

double PluginRig::error_of(const plugin::Tensor& tensor) {
  const std::vector<float> values = read(tensor);
  std::vector<float> wanted(values.size());
  plugin::Layout mirrored = tensor;
  mirrored.data = mirror_of(tensor.data);
  gather(mirrored, wanted.data());
  double errors = 0, sizes = 1e-30;
  for (size_t index = 0; index < values.size(); index++) {
    errors += std::pow(values[index] - wanted[index], 2);
    sizes += std::pow(wanted[index], 2);
  }
  return std::sqrt(errors / sizes);
}

Node PluginRig::use(const plugin::Tensor& leaf) {
  for (const plugin::Tensor& known : graph_.tensors) {
    if (known.data == leaf.data) return &known;
  }
  plugin::Tensor& added = graph_.add();
  const uint32_t id = added.id;
  added = leaf;
  added.id = id;
  return &added;
}

Node PluginRig::input(plugin::Counts counts, const std::vector<float>& values, Type type) {
  const plugin::Tensor tensor = leaf(scratch_, plugin::Role::activations, counts, type);
  write(tensor, values);
  return use(tensor);
}

plugin::Tensor& PluginRig::node(plugin::Op op, plugin::Counts counts, std::initializer_list<Node> sources,
                                Type type) {
  plugin::Tensor& added = graph_.add();
  set_shape(added, type, counts);
  added.op = op;
  added.buffer = &scratch_.buffer;
  std::ranges::copy(sources, added.sources.begin());
  for (const Node source : sources) {
    if (source != nullptr) graph_.tensors[source->id].uses++;
  }
  graph_.nodes.push_back(&added);
  return added;
}

plugin::Tensor& PluginRig::node_into(Node target, plugin::Op op, std::initializer_list<Node> sources) {
  plugin::Tensor& added = node(op, target->counts, sources, target->type);
  added.stride_bytes = target->stride_bytes;
  added.bytes = target->bytes;
  added.viewed = &target->root();
  added.buffer = target->buffer;
  offsets_[added.id] = offsets_[target->id];
  return added;
}

Node PluginRig::view(Node of, plugin::Counts counts, std::optional<plugin::Counts> strides, size_t offset) {
  plugin::Tensor& added = node_into(of, plugin::Op::none, {of});
  set_shape(added, of->type, counts, strides);
  offsets_[added.id] += offset * size_of(of->type);
  return &added;
}

Node PluginRig::product(const plugin::Tensor& weight, Node x) {
  return &node(plugin::Op::mul_mat, {weight.counts[1], x->counts[1], x->counts[2], 1}, {use(weight), x});
}

void PluginRig::lay_out() {
  std::vector<size_t> last_use(graph_.tensors.size());
  for (size_t index = 0; index < node_count(); index++) {
    for (const Node source : graph_.nodes[index]->sources) {
      if (source != nullptr) last_use[source->root().id] = index;
    }
  }
  for (const Node each : graph_.nodes) {
    if (each->is_output || each->uses == 0) last_use[each->root().id] = SIZE_MAX;
  }
  std::map<std::byte*, Node> live;
  for (const plugin::Tensor& each : graph_.tensors) {
    if (each.data != nullptr && each.buffer == &scratch_.buffer) live[each.data] = &each;
  }
  for (size_t index = 0; index < node_count(); index++) {
    plugin::Tensor& each = graph_.tensors[graph_.nodes[index]->id];
    if (each.viewed != nullptr) {
      each.data = each.viewed->data + offsets_[each.id];
      continue;
    }
    std::erase_if(live, [&](const auto& other) { return last_use[other.second->id] < index; });
    each.data = scratch_.buffer.memory().data();
    for (const auto& [data, other] : live) {
      if (each.data + each.bytes > data) each.data = data + plugin::round_up(other->bytes, 64);
    }
    live[each.data] = &each;
  }
}

plugin::Graph PluginRig::part(size_t first, size_t end, bool counts_uses) const {
  plugin::Graph copy{graph_.tensors, {}, counts_uses, counts_uses};
  const auto moved = [&](Node each) { return each != nullptr ? &copy.tensors[each->id] : nullptr; };
  for (plugin::Tensor& each : copy.tensors) {
    std::ranges::transform(each.sources, each.sources.begin(), moved);
    each.viewed = moved(each.viewed);
  }
  for (size_t index = 0; index < node_count(); index++) {
    if (index >= first && index < end) copy.nodes.push_back(moved(graph_.nodes[index]));
    if (index < first) copy.tensors[graph_.nodes[index]->id].op = plugin::Op::none;
  }
  return copy;
}

void PluginRig::run(const Way& way) {
  lay_out();
  run_again(way);
}

void PluginRig::run_again(const Way& way) {
  for (const std::pair<size_t, size_t>& range :
       {std::pair{size_t{0}, way.split}, std::pair{way.split, node_count()}}) {
    if (range.first == range.second) continue;
    const auto describe = [&] {
      described++;
      return part(range.first, range.second, way.counts_uses);
    };
    engine.compute(
        {reinterpret_cast<const char*>(this) + client, way.id, describe, [&](size_t first, size_t end) {
           for (size_t index = range.first + first; index < range.first + end; index++)
             compute_plainly(*graph_.nodes[index], [](std::byte* data) { return data; });
         }});
  }
  for (const Node each : graph_.nodes)
    compute_plainly(*each, [&](std::byte* data) { return mirror_of(data); });
}

void PluginRig::new_graph() {
  graph_ = {};
  offsets_.clear();
  scratch_.used = 0;
}

}  // namespace fttt::test
