// The structure of a program and its limits.
#include "runtime/pto/program.hpp"

#include <algorithm>

#include "runtime/pto/operations.hpp"

namespace fttt::pto {

Verdict<void> Program::status() const {
  if (refusal_) return Rejected{*refusal_};
  return {};
}

void Program::refuse(const Rejected& rejected) {
  if (!refusal_) refusal_ = rejected.value();
}

uint32_t Program::tensor(const TensorDeclaration& declaration) {
  const auto index = static_cast<uint32_t>(tensors_.size());
  if (index == max_tensors) refuse(decline("", "a program has at most {} tensors", max_tensors));
  if (declaration.rows == 0 || declaration.columns == 0) {
    refuse(malformed("", "tensor {} is {} x {}; it needs a row and a column", index, declaration.rows,
                     declaration.columns));
  }
  if (declaration.storage != Storage::dense && declaration.dtype != DType::bf16) {
    refuse(malformed("", "tensor {} is a weight, so its data type must be BF16", index));
  }
  if (!refusal_) tensors_.push_back(declaration);
  return index;
}

void Program::refuse_bundle(Rejection rejection) {
  rejection.bundle = static_cast<uint32_t>(bundles_.size());
  refuse(Rejected{std::move(rejection)});
}

uint32_t Program::scalar(const ScalarDeclaration& declaration) {
  const auto index = static_cast<uint32_t>(scalars_.size());
  if (index == max_scalars) refuse(decline("", "a program has at most {} scalars", max_scalars));
  if (declaration.least > declaration.most) {
    refuse(malformed("", "scalar {} cannot be at least {} and at most {}", index, declaration.least,
                     declaration.most));
  }
  if (!refusal_) scalars_.push_back(declaration);
  return index;
}

bool Program::has_scalar(uint32_t scalar) {
  if (scalar < scalars_.size()) return true;
  refuse(malformed("", "scalar {} is not one of this program's {}", scalar, scalars_.size()));
  return false;
}

Affine Program::scalar_value(uint32_t scalar) {
  Affine value;
  if (has_scalar(scalar)) value.per_scalar[scalar] = 1;
  return value;
}

TileId Program::new_tile() {
  const TileId tile = tile_count();
  if (tile == max_tiles) refuse(decline("", "a program has at most {} tile names; use loops", max_tiles));
  if (!refusal_) writes_.emplace_back();
  return tile;
}

bool Program::append(const Statement& statement) {
  if (statements_.size() == max_statements) {
    refuse(decline("", "a program has at most {} bundles, loops and guards; use loops", max_statements));
  }
  if (!refusal_) statements_.push_back(statement);
  return !refusal_;
}

bool Program::open(const Statement& statement) {
  if (open_.size() == max_nesting) refuse(decline("", "loops and guards nest at most {} deep", max_nesting));
  if (!append(statement)) return false;
  open_.push_back(static_cast<uint32_t>(statements_.size() - 1));
  return true;
}

Affine Program::open_loop(const Loop& loop) {
  if (loop_depth_ == max_loop_depth) refuse(decline("", "loops nest at most {} deep", max_loop_depth));
  Affine index;
  if (open(loop)) index.per_loop[loop_depth_++] = 1;
  return index;
}

Affine Program::begin_loop(uint32_t count) { return open_loop({.count = count}); }

Affine Program::begin_scalar_loop(uint32_t scalar) {
  if (!has_scalar(scalar)) return {};
  const auto [least, most] = scalars_[scalar];
  return least == most ? begin_loop(most) : open_loop({.count = most, .scalar = scalar});
}

void Program::begin_members(uint32_t first, uint32_t count) { open(Guard{.members = {first, count}}); }

void Program::end() {
  if (open_.empty()) refuse(malformed("", "there is no loop or member guard to end"));
  if (refusal_) return;
  Statement& opening = statements_[open_.back()];
  open_.pop_back();
  const auto end = static_cast<uint32_t>(statements_.size());
  if (auto* guard = std::get_if<Guard>(&opening)) guard->end = end;
  if (auto* loop = std::get_if<Loop>(&opening)) {
    loop->end = end;
    --loop_depth_;
  }
}

MemberRange Program::current_members() const {
  uint64_t first = 0;
  uint64_t end = max_members;
  for (const uint32_t index : open_) {
    if (const auto* loop = std::get_if<Loop>(&statements_[index]); loop != nullptr && loop->count == 0)
      return {};
    if (const auto* guard = std::get_if<Guard>(&statements_[index])) {
      first = std::max<uint64_t>(first, guard->members.first);
      end = std::min(end, uint64_t{guard->members.first} + guard->members.count);
    }
  }
  if (first >= end) return {};
  return {static_cast<uint32_t>(first), static_cast<uint32_t>(end - first)};
}

Verdict<void> Program::validate(const Bundle& bundle) const {
  const auto check_offset = [&](const Affine& offset) -> Verdict<void> {
    for (uint32_t depth = loop_depth_; depth < max_loop_depth; ++depth) {
      if (offset.per_loop[depth] != 0)
        return malformed("", "an offset steps with a loop that does not enclose it");
    }
    for (size_t scalar = scalars_.size(); scalar < max_scalars; ++scalar) {
      if (offset.per_scalar[scalar] != 0)
        return malformed("", "scalar {} is not one of this program's {}", scalar, scalars_.size());
    }
    return {};
  };
  const auto check_name = [&](TileId tile) -> Verdict<void> {
    if (tile < tile_count()) return {};
    return malformed("", "tile {} is not one of this program's {}", tile, tile_count());
  };

  if (bundle.bindings.size() > max_bindings) {
    return forbid(Fault::bundle_control, "", "a bundle has at most {} bindings", max_bindings);
  }
  for (const Source* source : bundle.sources()) {
    FT_TRY(check_name(source->tile));
    if (source->subview) FT_TRY(check_offset(source->subview->offset_cells));
  }
  for (const Destination& destination : bundle.destinations()) FT_TRY(check_name(destination.tile));
  for (const Affine& value : bundle.values) FT_TRY(check_offset(value));

  if (!bundle.address) {
    const Operation* operation = decode(bundle.descriptor);
    if (operation == nullptr || !(operation->is_memory(code::tload) || operation->is_memory(code::tstore)))
      return {};
    return malformed("block", "{} needs a place in a tensor", operation->name);
  }
  if (bundle.address->tensor >= tensors_.size()) {
    return malformed("block", "tensor {} is not one of this program's {}", bundle.address->tensor,
                     tensors_.size());
  }
  FT_TRY(check_offset(bundle.address->row));
  return check_offset(bundle.address->column);
}

void Program::add(Bundle bundle) {
  const auto number = static_cast<uint32_t>(bundles_.size());
  if (const auto valid = validate(bundle); !valid) refuse_bundle(valid.error());
  if (!append(Numbered{number})) return;
  record_write(bundle);
  bundles_.push_back(std::move(bundle));
}

}  // namespace fttt::pto
