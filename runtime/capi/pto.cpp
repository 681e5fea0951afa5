// Building a PTO program through the C interface.
#include <fttt/pto.h>

#include <memory>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/pto_program.hpp"
#include "runtime/pto/vector_operations.hpp"

namespace fttt::capi {
namespace {

static_assert(FT_TT_PTO_MAX_STATEMENTS == pto::max_statements && FT_TT_PTO_MAX_NESTING == pto::max_nesting &&
              FT_TT_PTO_MAX_LOOP_DEPTH == pto::max_loop_depth && FT_TT_PTO_MAX_TENSORS == pto::max_tensors &&
              FT_TT_PTO_MAX_MEMBERS == pto::max_members && FT_TT_PTO_MAX_SCALARS == pto::max_scalars);

constexpr uint32_t known_post_flags = 2 * FT_TT_PTO_POST_TRANSPOSE_B - 1;
constexpr uint32_t known_bundle_fields = 2 * FT_TT_PTO_HAS_ADDRESS - 1;

// Makes one change under the program's lock. Its failure sticks, like those of the builder itself.
template <class Change>
int build_program(ft_tt_pto_program* handle, Change&& change) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("program", handle));
    const std::scoped_lock lock{handle->mutex};
    pto::Program& program = handle->program;
    if (const Result<void> changed = change(program); !changed) {
      program.refuse(
          pto::Rejected{pto::Rejection{.code = changed.error().code, .rule = changed.error().message}});
    }
    handle->listing.clear();
    return record(program.status());
  });
}

pto::Affine to_affine(const ft_tt_pto_offset& offset) {
  return {offset.base, offset.per_member, std::to_array(offset.per_loop)};
}

pto::Affine to_affine(const ft_tt_pto_index& index) {
  pto::Affine affine = to_affine(index.offset);
  affine.per_scalar = std::to_array(index.per_scalar);
  return affine;
}

pto::Block to_block(const ft_tt_pto_block& block) {
  return {block.tensor, to_affine(block.row), to_affine(block.column), block.rows, block.columns};
}

std::optional<pto::Source> to_source(const ft_tt_pto_source& source) {
  if (source.tile == 0) return std::nullopt;
  if (source.subview == 0) return pto::Source{source.tile};
  return pto::Source{source.tile, to_affine(source.cell), source.size_code};
}

Result<pto::Source> required_source(std::string_view name, const ft_tt_pto_source* source) {
  FT_TRY(require(name, source));
  if (const auto given = to_source(*source)) return *given;
  return fail(Errc::invalid, "{} names no tile", name);
}

Result<pto::PostProcess> to_post(const ft_tt_pto_post& post) {
  if ((post.flags & ~known_post_flags) != 0)
    return fail(Errc::unsupported, "post-processing flags {:#x}", post.flags);
  const auto has = [&](uint32_t flag) { return (post.flags & flag) != 0; };
  return pto::PostProcess{.pre_quant = post.pre_quant,
                          .relu = post.relu,
                          .group_n = post.group_n,
                          .row_max = has(FT_TT_PTO_POST_ROW_MAX),
                          .row_max_init = has(FT_TT_PTO_POST_ROW_MAX_INIT),
                          .group_max = has(FT_TT_PTO_POST_GROUP_MAX),
                          .max_abs = has(FT_TT_PTO_POST_MAX_ABS),
                          .c_scale = has(FT_TT_PTO_POST_C_SCALE),
                          .transpose_a = has(FT_TT_PTO_POST_TRANSPOSE_A),
                          .transpose_b = has(FT_TT_PTO_POST_TRANSPOSE_B)};
}

pto::Binding to_binding(const ft_tt_pto_binding& given) {
  pto::Binding binding{.sources = {to_source(given.sources[0]), to_source(given.sources[1])},
                       .last = given.last != 0};
  if (given.destination != 0)
    binding.destination = pto::Destination{given.destination, given.hand, given.size_code};
  return binding;
}

Result<pto::Bundle> to_bundle(const ft_tt_pto_bundle& given) {
  if ((given.has & ~known_bundle_fields) != 0)
    return fail(Errc::unsupported, "bundle fields {:#x}", given.has);
  if (given.operation_class > FT_TT_PTO_CLASS_FIXED_POINT) {
    return fail(Errc::invalid, "{} is not an ft_tt_pto_class", given.operation_class);
  }
  if (given.binding_count != 0) FT_TRY(require("bindings", given.bindings));
  const auto has = [&](uint32_t flag) { return (given.has & flag) != 0; };
  const auto field = [&](uint32_t flag, uint32_t value) {
    return has(flag) ? std::optional{value} : std::nullopt;
  };

  pto::Bundle bundle;
  bundle.descriptor = {.operation_class = static_cast<pto::OperationClass>(given.operation_class),
                       .selector = field(FT_TT_PTO_HAS_SELECTOR, given.selector),
                       .dtype = field(FT_TT_PTO_HAS_DTYPE, given.dtype),
                       .mode = field(FT_TT_PTO_HAS_MODE, given.mode),
                       .branch_type = field(FT_TT_PTO_HAS_BRANCH_TYPE, given.branch_type)};
  bundle.attribute_dtype = field(FT_TT_PTO_HAS_ATTRIBUTE_DTYPE, given.attribute_dtype);
  bundle.attribute_layout = given.attribute_layout;
  bundle.dimensions = {field(FT_TT_PTO_HAS_LB0, given.dimensions[0]),
                       field(FT_TT_PTO_HAS_LB1, given.dimensions[1]),
                       field(FT_TT_PTO_HAS_LB2, given.dimensions[2])};
  // One more than the limit is enough for the builder to refuse it.
  for (uint32_t index = 0; index < std::min(given.binding_count, pto::max_bindings + 1); ++index) {
    bundle.bindings.push_back(to_binding(given.bindings[index]));
  }
  bundle.shared_sources = given.shared_sources;
  if (has(FT_TT_PTO_HAS_SCALARS)) {
    bundle.scalar = pto::ScalarBinding{given.scalar_destination, std::to_array(given.scalar_sources)};
  }
  bundle.values = {to_affine(given.values[0]), to_affine(given.values[1])};
  bundle.comparison = given.comparison;
  if (has(FT_TT_PTO_HAS_POST)) bundle.post = FT_TRY(to_post(given.post));
  if (has(FT_TT_PTO_HAS_ADDRESS)) {
    bundle.address = pto::Address{given.tensor, to_affine(given.row) + bundle.register_value(0),
                                  to_affine(given.column) + bundle.register_value(1)};
  }
  return bundle;
}

pto::Program::Into to_into(ft_tt_pto_tile into) { return into == 0 ? std::nullopt : std::optional{into}; }

Result<void> give_number(uint32_t number, uint32_t* out) {
  if (out != nullptr) *out = number;
  return {};
}

Result<void> give_index(const pto::Affine& index, ft_tt_pto_offset* out) {
  if (out == nullptr) return {};
  *out = {};
  std::ranges::copy(index.per_loop, out->per_loop);
  return {};
}

Result<pto::Layout> to_layout(uint32_t code) {
  const pto::Layout layout = pto::conversion::layout_of(code);
  if (code == pto::conversion::code_for(layout, false)) return layout;
  return fail(Errc::invalid, "{} is not an ft_tt_pto_layout", code);
}

// Returns the result's name, or 0 for a store.
Result<pto::TileId> append_transfer(pto::Program& built, const ft_tt_pto_operation& given,
                                    std::span<const pto::Source> sources, pto::Program::Into into) {
  const bool stores = given.opcode == FT_TT_PTO_TSTORE;
  if (sources.size() != (stores ? 1 : 0) || given.number != 0 || given.dtype != 0 || given.comparison != 0)
    return fail(Errc::invalid,
                "TLOAD takes no source and TSTORE one; neither takes a number, dtype or comparison");
  const pto::Block block{given.tensor, to_affine(given.values[0]), to_affine(given.values[1]), given.rows,
                         given.columns};
  if (!stores) {
    const pto::Layout layout = FT_TRY(to_layout(given.layout));
    return built.tload(block, layout, into, {given.room_rows, given.room_columns});
  }
  built.tstore(block, sources[0]);
  return 0;
}

Result<pto::TileId> append_operation(pto::Program& built, const ft_tt_pto_operation& given,
                                     pto::Program::Into into) {
  std::vector<pto::Source> sources;
  for (const ft_tt_pto_source& source : given.sources) {
    const std::optional<pto::Source> named = to_source(source);
    if (!named) continue;
    if (&source != &given.sources[sources.size()])
      return fail(Errc::invalid, "source {} names no tile", sources.size());
    sources.push_back(*named);
  }
  if (given.opcode == FT_TT_PTO_TLOAD || given.opcode == FT_TT_PTO_TSTORE)
    return append_transfer(built, given, sources, into);
  const pto::VectorOperation* vector = pto::find_vector_operation(given.opcode);
  if (vector == nullptr) return fail(Errc::invalid, "{:#x} is not an ft_tt_pto_opcode", given.opcode);
  if (given.dtype != 0 && !pto::dtype_of(given.dtype))
    return fail(Errc::invalid, "{} is not a data type", given.dtype);
  return built.apply(vector->code, sources,
                     {.number = given.number,
                      .values = {to_affine(given.values[0]), to_affine(given.values[1])},
                      .dtype = given.dtype != 0 ? pto::dtype_of(given.dtype) : std::nullopt,
                      .comparison = static_cast<pto::Comparison>(given.comparison),
                      .extent = {given.rows, given.columns},
                      .room = {given.room_rows, given.room_columns}},
                     into);
}

}  // namespace
}  // namespace fttt::capi

int ft_tt_pto_program_create(uint32_t rules, ft_tt_pto_program** out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("out", out));
    if (rules > FT_TT_PTO_RULES_A2A3) return fail(Errc::invalid, "{} is not an ft_tt_pto_rules", rules);
    auto handle = std::make_unique<ft_tt_pto_program>();
    handle->rules = static_cast<pto::RuleSet>(rules);
    handle->program.new_tile();  // Takes name 0, so that callers and messages number tiles alike.
    *out = handle.release();
    return {};
  });
}

void ft_tt_pto_program_close(ft_tt_pto_program* program) { delete program; }

int ft_tt_pto_declare_tensor(ft_tt_pto_program* program, uint32_t rows, uint32_t columns, uint32_t format,
                             uint32_t* out_tensor) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    if (format != FT_TT_FORMAT_FP32 && format != FT_TT_FORMAT_BF16) {
      return fail(Errc::invalid, "a dense tensor is FT_TT_FORMAT_FP32 or FT_TT_FORMAT_BF16, not format {}",
                  format);
    }
    const pto::DType dtype = format == FT_TT_FORMAT_FP32 ? pto::DType::fp32 : pto::DType::bf16;
    return capi::give_number(built.tensor({rows, columns, dtype}), out_tensor);
  });
}

int ft_tt_pto_declare_weight(ft_tt_pto_program* program, uint32_t rows, uint32_t columns, uint32_t format,
                             uint32_t* out_tensor) {
  using namespace fttt;
  static_assert(static_cast<int>(pto::Storage::weight_bf16) == FT_TT_FORMAT_BF16 &&
                static_cast<int>(pto::Storage::weight_bfp8) == FT_TT_FORMAT_BFP8_B &&
                static_cast<int>(pto::Storage::weight_bfp4) == FT_TT_FORMAT_BFP4_B);
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    if (format < FT_TT_FORMAT_BF16 || format > FT_TT_FORMAT_BFP4_B) {
      return fail(Errc::invalid,
                  "a weight on the card is BF16, Bfp8_b or Bfp4_b, not format {}; "
                  "ft_tt_tensor_get_info() gives an uploaded weight's",
                  format);
    }
    const pto::TensorDeclaration weight{rows, columns, pto::DType::bf16, static_cast<pto::Storage>(format)};
    return capi::give_number(built.tensor(weight), out_tensor);
  });
}

int ft_tt_pto_declare_scalar(ft_tt_pto_program* program, uint32_t least, uint32_t most,
                             uint32_t* out_scalar) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    return capi::give_number(built.scalar({least, most}), out_scalar);
  });
}

int ft_tt_pto_new_tile(ft_tt_pto_program* program, ft_tt_pto_tile* out) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("out", out));
    return capi::give_number(built.new_tile(), out);
  });
}

int ft_tt_pto_begin_loop(ft_tt_pto_program* program, uint32_t count, ft_tt_pto_offset* out_index) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    return capi::give_index(built.begin_loop(count), out_index);
  });
}

int ft_tt_pto_begin_scalar_loop(ft_tt_pto_program* program, uint32_t scalar, ft_tt_pto_offset* out_index) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    return capi::give_index(built.begin_scalar_loop(scalar), out_index);
  });
}

int ft_tt_pto_begin_members(ft_tt_pto_program* program, uint32_t first, uint32_t count) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    built.begin_members(first, count);
    return {};
  });
}

int ft_tt_pto_end(ft_tt_pto_program* program) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    built.end();
    return {};
  });
}

int ft_tt_pto_add_bundle(ft_tt_pto_program* program, const ft_tt_pto_bundle* bundle) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("bundle", bundle));
    const ft_tt_pto_bundle given = FT_TRY(capi::read_options(bundle));
    built.add(FT_TRY(capi::to_bundle(given)));
    return {};
  });
}

int ft_tt_pto_tload(ft_tt_pto_program* program, const ft_tt_pto_block* from, uint32_t layout,
                    ft_tt_pto_tile into, ft_tt_pto_tile* out) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("from", from));
    const pto::Layout wanted = FT_TRY(capi::to_layout(layout));
    return capi::give_number(built.tload(capi::to_block(*from), wanted, capi::to_into(into)), out);
  });
}

int ft_tt_pto_tstore(ft_tt_pto_program* program, const ft_tt_pto_block* to, const ft_tt_pto_source* from) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("to", to));
    built.tstore(capi::to_block(*to), FT_TRY(capi::required_source("from", from)));
    return {};
  });
}

int ft_tt_pto_tmov(ft_tt_pto_program* program, const ft_tt_pto_source* from, ft_tt_pto_tile into,
                   ft_tt_pto_tile* out) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    const pto::Source source = FT_TRY(capi::required_source("from", from));
    return capi::give_number(built.tmov(source, capi::to_into(into)), out);
  });
}

int ft_tt_pto_multiply(ft_tt_pto_program* program, const ft_tt_pto_product* product, ft_tt_pto_tile into,
                       ft_tt_pto_tile* out) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("product", product));
    const ft_tt_pto_product given = FT_TRY(capi::read_options(product));
    const pto::Program::Product wanted{.a = FT_TRY(capi::required_source("a", &given.a)),
                                       .b = FT_TRY(capi::required_source("b", &given.b)),
                                       .c = capi::to_source(given.c),
                                       .bias = capi::to_source(given.bias),
                                       .post = FT_TRY(capi::to_post(given.post)),
                                       .gemv = given.gemv != 0};
    return capi::give_number(built.multiply(wanted, capi::to_into(into)), out);
  });
}

int ft_tt_pto_apply(ft_tt_pto_program* program, const ft_tt_pto_operation* operation, ft_tt_pto_tile into,
                    ft_tt_pto_tile* out) {
  using namespace fttt;
  return capi::build_program(program, [&](pto::Program& built) -> Result<void> {
    FT_TRY(capi::require("operation", operation));
    const ft_tt_pto_operation given = FT_TRY(capi::read_options(operation));
    return capi::give_number(FT_TRY(capi::append_operation(built, given, capi::to_into(into))), out);
  });
}

int ft_tt_pto_listing(ft_tt_pto_program* program, const char** out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("program or out", program, out));
    const std::scoped_lock lock{program->mutex};
    if (program->listing.empty()) program->listing = to_string(program->program);
    *out = program->listing.c_str();
    return {};
  });
}
