#include "integrations/ggml/core/shelf.hpp"

#include <xxhash.h>

#include <algorithm>
#include <charconv>

#include "integrations/ggml/core/failure.hpp"

namespace fttt::plugin {
namespace {

constexpr std::string_view name_prefix = "ggml/";
constexpr size_t content_digits = 32, model_digits = 8;

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Empty unless the plug-in could have given this name. A user's model may begin with ggml/ too.
std::optional<std::pair<Shelf::Model, std::string>> parse_staged_name(std::string_view name) {
  if (!name.starts_with(name_prefix) || name.size() < name_prefix.size() + content_digits)
    return std::nullopt;
  const std::string content{name.substr(name.size() - content_digits)};
  const std::string_view rest = name.substr(name_prefix.size());
  if (!is_hash(content, content_digits)) return std::nullopt;
  if (rest == content) return std::pair{Shelf::Model{}, content};
  Shelf::Model model{std::string{rest.substr(0, model_digits)}};
  std::from_chars(rest.data() + model_digits + 1, rest.data() + rest.size(), model.use);
  if (!is_hash(model.id, model_digits) || Shelf::name_for(model, content) != name) return std::nullopt;
  return std::pair{model, content};
}

}  // namespace

std::string content_of(const Tensor& weight, ft_tt_tensor_format format) {
  const auto count = [&](size_t axis) { return static_cast<uint32_t>(weight.counts[axis]); };
  const std::array<uint32_t, 5> meaning{weight.encoding, count(0), count(1), count(2), format};
  const XXH128_hash_t hash =
      XXH3_128bits_withSeed(weight.data, weight.bytes, XXH3_64bits(meaning.data(), sizeof meaning));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Shelf::Shelf(const ft_tt::Device& device) : device_{device} {
  const auto note = [](void* user, const ft_tt_model_info* info) {
    auto& shelf = *static_cast<Shelf*>(user);
    // A card that is opened alone shows its part of a list's model under a longer name.
    const std::string_view name = info->name, whole = name.substr(0, name.find(" (part "));
    if (const auto parsed = parse_staged_name(whole)) {
      shelf.entries_[info->name] = {parsed->first, parsed->second, info->bytes,
                                    info->damaged == 0 && whole == name};
      shelf.last_use_ = std::max(shelf.last_use_, parsed->first.use);
    }
    return 0;
  };
  or_throw(ft_tt::detail::check(ft_tt_model_list(device.get(), note, this)));
}

std::string Shelf::name_for(const Model& model, const std::string& content) {
  return fmt::format("{}{}/{}-{}", name_prefix, model.id, model.use, content);
}

Shelf::Entries::iterator Shelf::find(const std::string& content) {
  return std::ranges::find_if(
      entries_, [&](const auto& named) { return named.second.is_usable && named.second.content == content; });
}

Shelf::Model Shelf::begin_use(const std::string& content) {
  const auto found = find(content);
  if (found == entries_.end() || found->second.model.id.empty())
    return {content.substr(0, model_digits), ++last_use_};
  const Model& model = found->second.model;
  return model.use == last_use_ ? model : Model{model.id, ++last_use_};
}

CardTensor Shelf::take(const Model& model, const std::string& content) {
  const auto found = find(content);
  if (found == entries_.end()) return nullptr;
  CardTensor tensor = found->second.held.lock();
  if (!tensor) {
    const auto staged = ft_tt::Model::attach(device_, found->first);
    auto opened = staged.and_then([](const ft_tt::Model& open) { return open.tensor(FT_TT_WEIGHT_TENSOR); });
    found->second.is_usable = opened.has_value();
    if (!opened) return nullptr;
    found->second.held = tensor = std::make_shared<const ft_tt::Tensor>(std::move(*opened));
  }
  if (found->second.model == model) return tensor;
  // A full directory only costs the weight its place in the order.
  const auto renamed = ft_tt::Model::rename(device_, found->first, name_for(model, content));
  if (!renamed && renamed.error().code == FT_TT_ENOMEM) return tensor;
  or_throw(renamed);
  entries_.erase(found);
  add(model, content, tensor);
  return tensor;
}

void Shelf::add(const Model& model, const std::string& content, const CardTensor& tensor) {
  entries_[name_for(model, content)] = {model, content, or_throw(tensor->info()).bytes, true, tensor};
}

Shelf::Evictable Shelf::evictable() const {
  Evictable sums;
  for (const auto& [name, entry] : entries_) {
    if (entry.held.expired()) (entry.is_usable ? sums.cut_bytes : sums.stray_bytes) += entry.bytes;
  }
  return sums;
}

bool Shelf::evict(const std::string& spared) {
  std::map<std::string, uint64_t> last_uses;
  for (const auto& [name, entry] : entries_)
    last_uses[entry.model.id] = std::max(last_uses[entry.model.id], entry.model.use);
  const auto is_spared = [&](const std::string& id) { return !id.empty() && id == spared; };
  const auto rank = [&](const std::string& id) { return std::pair{is_spared(id), last_uses[id]}; };
  std::optional<std::string> victim;
  for (const auto& [name, entry] : entries_) {
    if (entry.held.expired() && (!victim || rank(entry.model.id) < rank(*victim))) victim = entry.model.id;
  }
  if (!victim) return false;
  for (auto named = entries_.begin(); named != entries_.end();) {
    if (named->second.model.id != *victim || !named->second.held.expired()) {
      ++named;
      continue;
    }
    or_throw(ft_tt::Model::unload(device_, named->first));
    named = entries_.erase(named);
    if (is_spared(*victim)) break;
  }
  return true;
}

}  // namespace fttt::plugin
