// The weights that the plug-in has staged on a device, in this process or an earlier one.
//
// Each is a model of libfttt's, named ggml/MODEL/USE-CONTENT. MODEL is shared by the weights of one of
// llama.cpp's models. USE is larger for those that were used later. CONTENT is a hash of what the weight was
// made from, by which it is found. Release 0.1.0 wrote ggml/CONTENT.
#pragma once

#include <fttt/model.hpp>
#include <map>
#include <optional>

#include "integrations/ggml/core/graph.hpp"

namespace fttt::plugin {

using CardTensor = std::shared_ptr<const ft_tt::Tensor>;

// 32 hexadecimal digits. Cards hold them, so they must not change between releases.
std::string content_of(const Tensor& weight, ft_tt_tensor_format format);

// Not thread-safe.
class Shelf {
 public:
  struct Model {
    std::string id;  // Empty for the weights of release 0.1.0.
    uint64_t use = 0;
    bool operator==(const Model&) const = default;
  };

  explicit Shelf(const ft_tt::Device& device);

  // The model that has this weight, or else a new one, as the most recently used.
  Model begin_use(const std::string& content);

  // Null unless it is staged. It then moves to `model`, whichever had it.
  CardTensor take(const Model& model, const std::string& content);

  static std::string name_for(const Model& model, const std::string& content);
  // For a weight that has just been staged under name_for().
  void add(const Model& model, const std::string& content, const CardTensor& tensor);

  // Of the weights that this process does not hold.
  struct Evictable {
    uint64_t cut_bytes = 0;    // Spread over the cards as a new weight would be.
    uint64_t stray_bytes = 0;  // Staged for other cards, so that any one of these may have them all.
  };
  Evictable evictable() const;
  // Unloads the least recently used model but `spared`. If there is none, it unloads one weight of `spared`.
  // False if nothing is left to unload.
  bool evict(const std::string& spared);

 private:
  struct Entry {
    Model model;
    std::string content;
    uint64_t bytes = 0;
    bool is_usable = true;  // Not if it is damaged, or was staged for other cards.
    std::weak_ptr<const ft_tt::Tensor> held{};
  };
  using Entries = std::map<std::string, Entry>;  // By name.

  Entries::iterator find(const std::string& content);

  const ft_tt::Device& device_;
  Entries entries_;
  uint64_t last_use_ = 0;
};

}  // namespace fttt::plugin
