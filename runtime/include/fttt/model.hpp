// The C++ layer over model.h. Option structs need no `size` here.
#ifndef FTTT_MODEL_HPP
#define FTTT_MODEL_HPP

#include <fttt/model.h>

#include <fttt/device.hpp>
#include <string>
#include <vector>

namespace ft_tt {

class Model {
 public:
  [[nodiscard]] static Result<Model> load(const Device& device, const std::string& path,
                                          ft_tt_load_options options = {}) {
    options.size = sizeof options;
    ft_tt_model* made = nullptr;
    if (const int code = ft_tt_model_load(device.get(), path.c_str(), &options, &made); code != FT_TT_OK) {
      return detail::failure(code);
    }
    return Model{made};
  }

  [[nodiscard]] static Result<Model> attach(const Device& device, const std::string& name) {
    ft_tt_model* found = nullptr;
    if (const int code = ft_tt_model_attach(device.get(), name.c_str(), &found); code != FT_TT_OK) {
      return detail::failure(code);
    }
    return Model{found};
  }

  [[nodiscard]] static Result<void> unload(const Device& device, const std::string& name) {
    return detail::check(ft_tt_model_unload(device.get(), name.c_str()));
  }

  [[nodiscard]] static Result<void> rename(const Device& device, const std::string& name,
                                           const std::string& new_name) {
    return detail::check(ft_tt_model_rename(device.get(), name.c_str(), new_name.c_str()));
  }

  // The names of the staged models.
  [[nodiscard]] static Result<std::vector<std::string>> list(const Device& device) {
    std::vector<std::string> names;
    const auto add = [](void* user, const ft_tt_model_info* info) {
      static_cast<std::vector<std::string>*>(user)->emplace_back(info->name);
      return 0;
    };
    if (const int code = ft_tt_model_list(device.get(), add, &names); code != FT_TT_OK)
      return detail::failure(code);
    return names;
  }

  explicit Model(ft_tt_model* owned) : handle_{owned} {}
  ft_tt_model* get() const { return handle_.get(); }

  [[nodiscard]] Result<ft_tt_model_info> info() const {
    return detail::query<ft_tt_model_info>(ft_tt_model_get_info, get());
  }

  [[nodiscard]] Result<std::string> tensor_name(uint32_t index) const {
    const char* name = nullptr;
    if (const int code = ft_tt_model_get_tensor_name(get(), index, &name); code != FT_TT_OK)
      return detail::failure(code);
    return name;
  }

  [[nodiscard]] Result<Tensor> tensor(const std::string& name) const {
    ft_tt_tensor* found = nullptr;
    if (const int code = ft_tt_model_open_tensor(get(), name.c_str(), &found); code != FT_TT_OK) {
      return detail::failure(code);
    }
    return Tensor{found};
  }

  // A setting's pointers last as long as the model.
  [[nodiscard]] Result<ft_tt_setting> setting(const std::string& key) const {
    const auto find = [&](ft_tt_model* model, ft_tt_setting* out) {
      return ft_tt_model_get_setting(model, key.c_str(), out);
    };
    return detail::query<ft_tt_setting>(find, get());
  }

  [[nodiscard]] Result<ft_tt_setting> setting_at(uint32_t index) const {
    const auto find = [&](ft_tt_model* model, ft_tt_setting* out) {
      return ft_tt_model_get_setting_at(model, index, out);
    };
    return detail::query<ft_tt_setting>(find, get());
  }

  [[nodiscard]] Result<void> verify(ft_tt_progress_callback progress = nullptr, void* user = nullptr) const {
    return detail::check(ft_tt_model_verify(get(), progress, user));
  }

 private:
  detail::Handle<ft_tt_model, ft_tt_model_close> handle_;
};

// `values` is row-major [experts, N, K].
[[nodiscard]] inline Result<Tensor> make_weight(const Device& device, ft_tt_weight_options options,
                                                std::span<const float> values) {
  options.size = sizeof options;
  ft_tt_tensor* made = nullptr;
  const int code = ft_tt_weight_create(device.get(), &options, values.data(), values.size(), &made);
  if (code != FT_TT_OK) return detail::failure(code);
  return Tensor{made};
}

// `rows(first, count, out)` fills in that many rows of [experts * N, K], and returns false to cancel.
template <class Rows>
[[nodiscard]] Result<Tensor> make_weight_from_rows(const Device& device, ft_tt_weight_options options,
                                                   Rows rows) {
  options.size = sizeof options;
  const auto fill = [](void* user, uint64_t first, uint32_t count, float* out) {
    return (*static_cast<Rows*>(user))(first, count, out) ? 0 : 1;
  };
  ft_tt_tensor* made = nullptr;
  const int code = ft_tt_weight_create_from_rows(device.get(), &options, fill, &rows, &made);
  if (code != FT_TT_OK) return detail::failure(code);
  return Tensor{made};
}

// Fills `out` with that many rows of [experts * N, K].
[[nodiscard]] inline Result<void> read_weight_rows(const Tensor& weight, uint64_t first, uint32_t rows,
                                                   std::span<float> out) {
  return detail::check(ft_tt_weight_read_rows(weight.get(), first, rows, out.data(), out.size()));
}

}  // namespace ft_tt

#endif
