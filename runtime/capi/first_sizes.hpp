// The size of each options struct in the release that introduced it. No caller was ever compiled with less,
// so a smaller `size` is a mistake that would drop options. These numbers stay when a struct grows.
#pragma once

#include <fttt/decoder.h>
#include <fttt/graph.h>
#include <fttt/launch.h>
#include <fttt/model.h>
#include <fttt/pto.h>

#include <type_traits>

namespace fttt::capi {

constexpr uint32_t first_size(std::type_identity<ft_tt_plan_options> /*type*/) { return 32; }
constexpr uint32_t first_size(std::type_identity<ft_tt_matmul_options> /*type*/) { return 20; }
constexpr uint32_t first_size(std::type_identity<ft_tt_load_options> /*type*/) { return 40; }
constexpr uint32_t first_size(std::type_identity<ft_tt_weight_options> /*type*/) { return 32; }
constexpr uint32_t first_size(std::type_identity<ft_tt_pto_product> /*type*/) { return 248; }
constexpr uint32_t first_size(std::type_identity<ft_tt_pto_bundle> /*type*/) { return 200; }
constexpr uint32_t first_size(std::type_identity<ft_tt_pto_operation> /*type*/) { return 440; }
constexpr uint32_t first_size(std::type_identity<ft_tt_node> /*type*/) { return 88; }
constexpr uint32_t first_size(std::type_identity<ft_tt_cache_options> /*type*/) { return 20; }
constexpr uint32_t first_size(std::type_identity<ft_tt_decoder_options> /*type*/) { return 20; }
constexpr uint32_t first_size(std::type_identity<ft_tt_batch> /*type*/) { return 64; }

}  // namespace fttt::capi
