#include "tests/support/programs/mutation.hpp"

#include <random>

namespace fttt::test {
namespace {

using pto::Bundle;
using pto::Fault;

struct Breach {
  Fault fault;
  bool (*commit)(Bundle&);  // False if it does not apply to this bundle.
};

template <class Edit>
bool edit_if(bool applies, Edit edit) {
  if (applies) edit();
  return applies;
}

pto::Subview* first_subview(Bundle& bundle) {
  for (pto::Binding& binding : bundle.bindings) {
    for (auto& source : binding.sources) {
      if (source && source->subview) return &*source->subview;
    }
  }
  return nullptr;
}

bool set_result_size(Bundle& bundle, uint32_t size_code) {
  auto& destination = bundle.bindings.back().destination;
  // A changed D would first disagree with its C.
  if (!destination || bundle.bindings.size() != 1 || destination->size_code <= size_code + 1) return false;
  destination->size_code = size_code;
  return true;
}

const std::array breaches{
    Breach{Fault::illegal_instruction,
           [](Bundle& b) { return edit_if(true, [&] { b.descriptor.dtype = 22; }); }},
    Breach{Fault::illegal_instruction,
           [](Bundle& b) { return edit_if(true, [&] { b.descriptor.selector = 11; }); }},
    Breach{Fault::illegal_instruction,
           [](Bundle& b) { return edit_if(true, [&] { b.descriptor.branch_type = 2; }); }},
    Breach{Fault::bundle_control,
           [](Bundle& b) { return edit_if(b.post.has_value(), [&] { b.post.reset(); }); }},
    Breach{Fault::bundle_control,
           [](Bundle& b) { return edit_if(true, [&] { b.bindings.emplace_back(); }); }},
    Breach{
        Fault::tile_legality,
        [](Bundle& b) { return edit_if(b.post.has_value(), [&] { b.dimensions[2] = b.dimension(2) + 1; }); }},
    Breach{Fault::tile_legality,
           [](Bundle& b) { return edit_if(b.post.has_value(), [&] { b.bindings.back().last = false; }); }},
    Breach{Fault::tile_legality,
           [](Bundle& b) {
             return edit_if(b.post.has_value(), [&] { b.post = pto::PostProcess{.pre_quant = 3}; });
           }},
    Breach{Fault::tile_legality,
           [](Bundle& b) {
             return edit_if(b.address.has_value(), [&] {
               b.address = pto::Address{0, pto::constant(-1), {}};
             });
           }},
    Breach{Fault::tile_legality,
           [](Bundle& b) {
             return edit_if(first_subview(b) != nullptr,
                            [&] { first_subview(b)->offset_cells.base += 65536; });
           }},
    Breach{Fault::tile_legality,
           [](Bundle& b) {
             return edit_if(first_subview(b) != nullptr, [&] { first_subview(b)->size_code = 0; });
           }},
    Breach{Fault::tile_allocation, [](Bundle& b) { return b.post && set_result_size(b, 1); }},
};

}  // namespace

pto::Program with_change(const pto::Program& program, uint32_t bundle,
                         const std::function<void(Bundle&)>& change) {
  pto::Program copy;
  for (const pto::TensorDeclaration& tensor : program.tensors()) copy.tensor(tensor);
  while (copy.tile_count() < program.tile_count()) copy.new_tile();
  std::vector<uint32_t> ends;
  uint32_t position = 0;
  for (const pto::Statement& statement : program.statements()) {
    if (const auto* loop = std::get_if<pto::Loop>(&statement)) {
      copy.begin_loop(loop->count);
      ends.push_back(loop->end);
    } else if (const auto* guard = std::get_if<pto::Guard>(&statement)) {
      copy.begin_members(guard->members.first, guard->members.count);
      ends.push_back(guard->end);
    } else {
      const uint32_t number = std::get<pto::Numbered>(statement).number;
      Bundle copied = program.bundles()[number];
      if (number == bundle) change(copied);
      copy.add(copied);
    }
    for (++position; !ends.empty() && ends.back() == position; ends.pop_back()) copy.end();
  }
  return copy;
}

Broken break_a_rule(const pto::Program& program, uint32_t seed) {
  std::mt19937 random{seed};
  for (;;) {
    const Breach& breach = breaches.at(random() % breaches.size());
    const auto bundle = static_cast<uint32_t>(random() % program.bundles().size());
    Bundle changed = program.bundles()[bundle];
    if (breach.commit(changed))
      return {with_change(program, bundle, [&](Bundle& old) { old = changed; }), bundle, breach.fault};
  }
}

}  // namespace fttt::test
