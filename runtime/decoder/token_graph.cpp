#include "runtime/decoder/token_graph.hpp"

#include <cmath>
#include <fttt/graph.hpp>

#include "runtime/decoder/status.hpp"

namespace fttt::decoder {
namespace {

using ft_tt::Value;

class TokenGraph {
 public:
  TokenGraph(const ft_tt::Device& device, const Network& network, const GraphKind& kind)
      : network_{network},
        settings_{network.settings},
        kind_{kind},
        graph_{device},
        angles_{graph_.input(kind.rows, settings_.padded_head_size())},
        tokens_{graph_.scalars(kind.rows)},
        slots_{graph_.scalars(kind.rows)},
        lengths_{graph_.scalars(kind.rows)} {}

  Result<ft_tt::Plan> plan(std::span<const ft_tt::Tensor> caches) {
    Value x = graph_.pick_rows(bind(network_.embedding), tokens_);
    for (size_t index = 0; index < network_.layers.size(); index++) {
      const Layer& layer = network_.layers[index];
      Value heads = attend(x, layer, {bind(caches[index % caches.size()]), slots_, lengths_});
      // Once the last layer has appended its keys and values, only the rows that give results matter.
      if (kind_.picks_results() && index + 1 == network_.layers.size()) {
        const Value picked = graph_.scalars(kind_.result_rows);
        x = graph_.pick_rows(x, picked);
        heads = graph_.pick_rows(heads, picked);
      }
      x = project(regroup(heads, settings_.padded_head_size(), settings_.head_size), layer.output, x);
      x = feed_forward(x, layer);
    }
    if (kind_.head != Head::none) {
      const Value logits = project(norm(x, network_.final_norm), network_.head);
      graph_.output(kind_.head == Head::ids ? graph_.arg_max(logits) : logits);
    }
    return own(graph_.plan({.fidelity = kind_.fidelity}));
  }

 private:
  // The order of these nodes is the one that the compiler runs fastest.
  Value attend(Value residual, const Layer& layer, const ft_tt::Graph::Cached& cached) {
    const Value x = norm(residual, layer.attention_norm);
    Value queries = project(x, layer.query);
    Value keys = project(x, layer.key);
    Value values = project(x, layer.value);
    queries = pad_turning(queries);
    keys = pad_turning(keys);
    values = regroup(values, settings_.head_size, settings_.padded_head_size());
    queries = norm_heads(queries, layer.query_norm);
    keys = norm_heads(keys, layer.key_norm);
    queries = graph_.rotate(queries, angles_, settings_.pairing);
    keys = graph_.rotate(keys, angles_, settings_.pairing);
    graph_.append(keys, values, cached);
    return graph_.attention(queries, cached, settings_.attention_scale);
  }

  Value feed_forward(Value residual, const Layer& layer) {
    const Value x = norm(residual, layer.feed_forward_norm);
    const Value gate = project(x, layer.gate);
    const Value up = project(x, layer.up);
    return project(graph_.swiglu(gate, up), layer.down, residual);
  }

  // A matmul has one addend, so a bias joins the residual first.
  Value project(Value x, const Projection& projection, Value residual = 0) {
    const Value weight = bind(projection.weight);
    const Value bias = bind(projection.bias);
    if (residual != 0 && bias != 0) return graph_.matmul(x, weight, graph_.add(residual, bias));
    return graph_.matmul(x, weight, residual != 0 ? residual : bias);
  }

  Value norm(Value x, const ft_tt::Tensor& gain) { return graph_.rms_norm(x, bind(gain), settings_.epsilon); }

  Value norm_heads(Value x, const ft_tt::Tensor& gain) {
    if (gain.get() == nullptr) return x;
    return graph_.rms_norm(x, pad_turning(bind(gain)), settings_.epsilon, settings_.padded_head_size(),
                           settings_.head_size);
  }

  // Pads heads so that the columns of each pair still turn together.
  Value pad_turning(Value x) {
    const uint32_t runs = settings_.pairing == FT_TT_PAIRING_HALVES ? 2 : 1;
    return regroup(x, settings_.head_size / runs, settings_.padded_head_size() / runs);
  }

  Value regroup(Value x, uint32_t from, uint32_t to) { return from == to ? x : graph_.regroup(x, from, to); }
  Value bind(const ft_tt::Tensor& tensor) { return tensor.get() != nullptr ? graph_.bind(tensor) : 0; }

  const Network& network_;
  const Settings& settings_;
  GraphKind kind_;
  ft_tt::Graph graph_;
  Value angles_, tokens_, slots_, lengths_;
};

}  // namespace

Result<ft_tt::Plan> plan_tokens(const ft_tt::Device& device, const Network& network,
                                std::span<const ft_tt::Tensor> caches, const GraphKind& kind) {
  return TokenGraph{device, network, kind}.plan(caches);
}

void write_angles(const Settings& settings, uint32_t position, float* row) {
  const bool halves = settings.pairing == FT_TT_PAIRING_HALVES;
  const size_t partner = halves ? settings.padded_head_size() / 2 : 1;
  for (size_t pair = 0; pair < settings.frequencies.size(); pair++) {
    const double angle = position * settings.frequencies[pair];
    float* first = row + (halves ? pair : 2 * pair);
    first[0] = static_cast<float>(std::cos(angle));
    first[partner] = static_cast<float>(std::sin(angle));
  }
}

}  // namespace fttt::decoder
