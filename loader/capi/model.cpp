#include <fttt/model.h>

#include "loader/capi/model_handle.hpp"
#include "loader/stage/load.hpp"
#include "loader/stage/weight.hpp"
#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"

namespace fttt::capi {
namespace {

static_assert(stage::weight_tensor_name == FT_TT_WEIGHT_TENSOR);

std::optional<std::string> optional_text(const char* text) {
  return text == nullptr ? std::nullopt : std::optional<std::string>{text};
}

stage::ProgressCallback progress_from(ft_tt_progress_callback callback, void* user) {
  if (callback == nullptr) return {};
  return [=](stage::Phase phase, uint64_t done, uint64_t total) -> Result<void> {
    if (callback(user, static_cast<uint32_t>(phase), done, total) == 0) return {};
    return fail(Errc::canceled, "canceled by the progress callback after {} of {} bytes", done, total);
  };
}

Result<stage::LoadOptions> load_options_from(const ft_tt_load_options* given, Device& device) {
  constexpr uint32_t known = FT_TT_LOAD_TRANSIENT | FT_TT_LOAD_SKIP_EMBEDDINGS | FT_TT_LOAD_BROADCAST_NORMS;
  const ft_tt_load_options options = FT_TRY(read_options(given));
  if ((options.flags & ~known) != 0)
    return fail(Errc::unsupported, "unknown load flags {:#x}", options.flags & ~known);
  return stage::LoadOptions{.name = optional_text(options.name),
                            .only_tensor = optional_text(options.only_tensor),
                            .transient = (options.flags & FT_TT_LOAD_TRANSIENT) != 0,
                            .skip_embeddings = (options.flags & FT_TT_LOAD_SKIP_EMBEDDINGS) != 0,
                            .broadcast_norms = (options.flags & FT_TT_LOAD_BROADCAST_NORMS) != 0,
                            .reading = {.numa_node = device.card().link().numa_node},
                            .progress = progress_from(options.progress, options.user)};
}

ft_tt_model_info model_info_of(const StoredModel& model) {
  return {.size = sizeof(ft_tt_model_info),
          .tensor_count = static_cast<uint32_t>(model.tensors.size()),
          .artifact_flags = model.flags,
          .damaged = model.damaged(),
          .bytes = model.bytes(),
          .name = model.name.c_str()};
}

Result<void> write_setting(ft_tt_setting* out, const fttw::Setting& setting) {
  return write_info(out, ft_tt_setting{.size = sizeof(ft_tt_setting),
                                       .count = static_cast<uint32_t>(setting.numbers.size()),
                                       .key = setting.key.c_str(),
                                       .numbers = setting.is_text() ? nullptr : setting.numbers.data(),
                                       .text = setting.is_text() ? setting.text.c_str() : nullptr});
}

template <class Values>
Result<void> create_weight(ft_tt_device* device, const ft_tt_weight_options* given, const Values& values,
                           ft_tt_tensor** out) {
  FT_TRY(require("device, options or out", device, given, out));
  const ft_tt_weight_options options = FT_TRY(read_options(given));
  if (options.reserved != 0) return fail(Errc::invalid, "the options' reserved field must be 0");
  const stage::WeightSpec spec{.format = tile::Format{options.format},
                               .inputs = options.inputs,
                               .outputs = options.outputs,
                               .experts = std::max(options.experts, 1U),
                               .name = optional_text(options.name)};
  Tensor tensor = FT_TRY(stage::make_weight(*device->device, spec, values));
  *out = new ft_tt_tensor{device->device, std::move(tensor)};
  return {};
}

}  // namespace
}  // namespace fttt::capi

using fttt::Errc;
using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::require;

int ft_tt_model_load(ft_tt_device* device, const char* path, const ft_tt_load_options* options,
                     ft_tt_model** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or path", device, path));
    const auto settings = FT_TRY(fttt::capi::load_options_from(options, *device->device));
    const auto loaded = FT_TRY(fttt::stage::load_artifact(*device->device, path, settings));
    if (out != nullptr)
      *out = new ft_tt_model{device->device, fttt::stage::Attached{loaded.model, loaded.parts}};
    return {};
  });
}

int ft_tt_model_attach(ft_tt_device* device, const char* name, ft_tt_model** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device, name or out", device, name, out));
    auto attached = FT_TRY(fttt::stage::Attached::to(*device->device, name));
    *out = new ft_tt_model{device->device, std::move(attached)};
    return {};
  });
}

void ft_tt_model_close(ft_tt_model* model) { fttt::capi::close_handle(model); }

int ft_tt_model_get_info(const ft_tt_model* model, ft_tt_model_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model or out", model, out));
    return fttt::capi::write_info(out, fttt::capi::model_info_of(model->attached.model()));
  });
}

int ft_tt_model_get_tensor_name(const ft_tt_model* model, uint32_t index, const char** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model or out", model, out));
    const auto& tensors = model->attached.model().tensors;
    if (index >= tensors.size()) {
      return fttt::fail(Errc::invalid, "asked for tensor {} of a model that has {}", index, tensors.size());
    }
    *out = tensors[index].name.c_str();
    return {};
  });
}

int ft_tt_model_open_tensor(const ft_tt_model* model, const char* name, ft_tt_tensor** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model, name or out", model, name, out));
    fttt::Tensor tensor = FT_TRY(model->attached.tensor(name));
    *out = new ft_tt_tensor{model->device, std::move(tensor)};
    return {};
  });
}

int ft_tt_model_get_setting(const ft_tt_model* model, const char* key, ft_tt_setting* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model, key or out", model, key, out));
    return fttt::capi::write_setting(out, *FT_TRY(model->attached.setting(key)));
  });
}

int ft_tt_model_get_setting_at(const ft_tt_model* model, uint32_t index, ft_tt_setting* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model or out", model, out));
    return fttt::capi::write_setting(out, *FT_TRY(model->attached.setting_at(index)));
  });
}

int ft_tt_model_verify(const ft_tt_model* model, ft_tt_progress_callback progress, void* user) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("model", model));
    return fttt::stage::verify(*model->device, model->attached.parts(),
                               fttt::capi::progress_from(progress, user));
  });
}

int ft_tt_model_unload(ft_tt_device* device, const char* name) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or name", device, name));
    return fttt::stage::Stores{*device->device}.remove(name);
  });
}

int ft_tt_model_rename(ft_tt_device* device, const char* name, const char* new_name) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device, name or new_name", device, name, new_name));
    return fttt::stage::Stores{*device->device}.rename(name, new_name);
  });
}

int ft_tt_model_list(ft_tt_device* device, ft_tt_model_callback callback, void* user) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device", device));
    if (callback == nullptr) return fttt::fail(Errc::invalid, "callback is NULL");
    for (const auto& model : fttt::stage::Stores{*device->device}.models()) {
      const ft_tt_model_info info = fttt::capi::model_info_of(*model);
      if (callback(user, &info) != 0) break;
    }
    return {};
  });
}

int ft_tt_weight_create(ft_tt_device* device, const ft_tt_weight_options* options, const float* values,
                        size_t count, ft_tt_tensor** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("values", values));
    return fttt::capi::create_weight(device, options, std::span{values, count}, out);
  });
}

int ft_tt_weight_create_from_rows(ft_tt_device* device, const ft_tt_weight_options* options,
                                  ft_tt_row_callback rows, void* user, ft_tt_tensor** out) {
  return guarded([&]() -> Result<void> {
    if (rows == nullptr) return fttt::fail(Errc::invalid, "rows is NULL");
    const fttt::stage::RowSource source = [&](uint64_t first, uint32_t count, float* values) -> Result<void> {
      if (rows(user, first, count, values) == 0) return {};
      return fttt::fail(Errc::canceled, "canceled by the row callback at row {}", first);
    };
    return fttt::capi::create_weight(device, options, source, out);
  });
}

int ft_tt_weight_read_rows(ft_tt_tensor* weight, uint64_t first, uint32_t rows, float* out, size_t count) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("weight or out", weight, out));
    return fttt::cards::read_weight_rows(*weight->device, weight->tensor, first, rows, {out, count});
  });
}
