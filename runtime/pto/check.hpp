// The checker: the only way from a program to operations that can be launched. It is pure.
#pragma once

#include "runtime/pto/operations.hpp"
#include "runtime/pto/ops.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/rejection.hpp"

namespace fttt::pto {

// Bundles examined in one check, counting each once for every Path, and again where a loop's iterations
// differ.
inline constexpr uint32_t max_examined_bundles = 65536;

class Checked;

// Any fault is reported before anything that is merely unsupported.
Result<Checked, Rejection> check(const Program& program, uint32_t member_count,
                                 RuleSet rules = RuleSet::none);

// As check(), but it also accepts what only the interpreter runs, because no Path can express it.
Verdict<void> check_for_interpreter(const Program& program, uint32_t member_count, RuleSet rules);

class Checked {
 public:
  const std::vector<TensorDeclaration>& tensors() const { return tensors_; }
  const std::vector<ScalarDeclaration>& scalars() const { return scalars_; }
  uint32_t tile_count() const { return tile_count_; }
  // They cover members 0 to member_count - 1 in order; an idle member's path may have no operations.
  const std::vector<Path>& paths() const { return paths_; }

 private:
  friend Result<Checked, Rejection> check(const Program&, uint32_t, RuleSet);
  Checked() = default;

  std::vector<TensorDeclaration> tensors_;
  std::vector<ScalarDeclaration> scalars_;
  uint32_t tile_count_ = 0;
  std::vector<Path> paths_;
};

}  // namespace fttt::pto
