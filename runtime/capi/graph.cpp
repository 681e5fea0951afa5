#include <fttt/graph.h>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/pto_program.hpp"
#include "runtime/graph/builder.hpp"

struct ft_tt_graph {
  std::shared_ptr<fttt::Device> device;
  mutable std::mutex mutex{};  // Guards the builder.
  fttt::graph::Builder builder{};
  fttt::ProcessTag made_in{};
};

namespace fttt::capi {
namespace {

template <class Make>
int make_graph_value(ft_tt_graph* graph, ft_tt_value* out, const Make& make) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("graph or out", graph, out));
    const std::lock_guard lock{graph->mutex};
    *out = FT_TRY(make(graph->builder));
    return {};
  });
}

Result<ft_tt_value> add_program_node(graph::Builder& builder, const ft_tt_node& node) {
  FT_TRY(require("the node's program", node.program));
  pto::Checked checked = FT_TRY(check_program(*node.program, std::max(node.count, 1U)));
  const std::lock_guard lock{node.program->mutex};
  FT_TRY(builder.add_program(node, node.program->program, std::move(checked)));
  return 0;
}

}  // namespace
}  // namespace fttt::capi

using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::make_graph_value;
using fttt::capi::require;
using fttt::graph::Builder;

int ft_tt_graph_create(ft_tt_device* device, ft_tt_graph** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    *out = new ft_tt_graph{device->device};
    return {};
  });
}

void ft_tt_graph_close(ft_tt_graph* graph) { fttt::capi::close_handle(graph); }

int ft_tt_graph_input(ft_tt_graph* graph, uint32_t rows, uint32_t columns, uint32_t format,
                      ft_tt_value* out) {
  return make_graph_value(
      graph, out, [&](Builder& builder) { return builder.input(rows, columns, fttt::tile::Format{format}); });
}

int ft_tt_graph_output(ft_tt_graph* graph, ft_tt_value value, uint32_t format) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("graph", graph));
    const std::lock_guard lock{graph->mutex};
    return graph->builder.output(value, fttt::tile::Format{format});
  });
}

int ft_tt_graph_bind(ft_tt_graph* graph, const ft_tt_tensor* tensor, uint32_t expert, ft_tt_value* out) {
  return make_graph_value(graph, out, [&](Builder& builder) -> Result<ft_tt_value> {
    FT_TRY(require("tensor", tensor));
    if (tensor->device != graph->device)
      return fttt::fail(fttt::Errc::invalid, "the tensor is on another device than the graph");
    return builder.bind(tensor->tensor, expert);
  });
}

int ft_tt_graph_view(ft_tt_graph* graph, ft_tt_value matrix, uint32_t row, uint32_t column, uint32_t rows,
                     uint32_t columns, ft_tt_value* out) {
  return make_graph_value(graph, out,
                          [&](Builder& builder) { return builder.view(matrix, row, column, rows, columns); });
}

int ft_tt_graph_scalars(ft_tt_graph* graph, uint32_t count, ft_tt_value* out) {
  return make_graph_value(graph, out, [&](Builder& builder) { return builder.scalars(count); });
}

int ft_tt_graph_add(ft_tt_graph* graph, const ft_tt_node* node, ft_tt_value* out) {
  ft_tt_value unwanted = 0;
  return make_graph_value(
      graph, out != nullptr ? out : &unwanted, [&](Builder& builder) -> Result<ft_tt_value> {
        FT_TRY(require("node", node));
        const ft_tt_node given = FT_TRY(fttt::capi::read_options(node));
        return given.kind == FT_TT_NODE_PROGRAM ? fttt::capi::add_program_node(builder, given)
                                                : builder.add(given);
      });
}

int ft_tt_plan_graph(const ft_tt_graph* graph, const ft_tt_plan_options* options, ft_tt_plan** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("graph or out", graph, out));
    const fttt::exec::PlanOptions planned = FT_TRY(fttt::capi::plan_options_of(options));
    const std::lock_guard lock{graph->mutex};
    const fttt::graph::Graph lowered = FT_TRY(lower(graph->builder, planned.fidelity));
    auto plan = FT_TRY(
        fttt::cards::Plan::of(graph->device, lowered, planned.placement(), graph->builder.bound().size()));
    std::vector<ft_tt_plan::Bound> bound;
    for (const Builder::Bound& each : graph->builder.bound()) bound.push_back({each.tensor, each.expert});
    *out = new ft_tt_plan{std::move(plan), std::move(bound)};
    return {};
  });
}

int ft_tt_cache_create(ft_tt_device* device, const ft_tt_cache_options* options, ft_tt_tensor** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device, options or out", device, options, out));
    const ft_tt_cache_options given = FT_TRY(fttt::capi::read_options(options));
    auto cache = FT_TRY(
        fttt::cards::create_cache(*device->device, given.slots, given.heads, given.head_size, given.context));
    *out = new ft_tt_tensor{device->device, std::move(cache)};
    return {};
  });
}

int ft_tt_cache_read(ft_tt_tensor* cache, uint32_t slot, uint32_t first, uint32_t positions, float* keys,
                     float* values, size_t count) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("cache", cache));
    return fttt::cards::read_cache(*cache->device, cache->tensor, {slot, first, positions}, keys, values,
                                   count);
  });
}

int ft_tt_cache_write(ft_tt_tensor* cache, uint32_t slot, uint32_t first, uint32_t positions,
                      const float* keys, const float* values, size_t count) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("cache", cache));
    return fttt::cards::write_cache(*cache->device, cache->tensor, {slot, first, positions}, keys, values,
                                    count);
  });
}
