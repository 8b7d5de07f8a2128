#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"
#include "runtime/session/eager.h"

namespace temper {

// Gradients in eager mode. A tape issues operators as Eager does, and records each with the values
// that its operands had at that moment.
//
//   Tape tape(eager);
//   ABSL_ASSIGN_OR_RETURN(EagerTensor y, tape.Apply("MatMul", {x, w}));
//   ABSL_ASSIGN_OR_RETURN(EagerTensor loss, tape.Apply("Mul", {y, y}));
//   ABSL_ASSIGN_OR_RETURN(std::vector<EagerTensor> gradients, tape.Gradients(loss, {&w, 1}));
//   ABSL_ASSIGN_OR_RETURN(Tensor gradient, gradients[0].Read());
//
// Once a tensor is on the tape, update it in place only through the tape. The tape does not see
// any other update, and computes gradients as if the tensor still had its recorded value.
//
// A tape keeps every operand and result in memory until it is destroyed, so make a new one for each
// training step. It is not thread-safe: use it on one thread at a time.
class Tape {
 public:
  // The tape shares `eager`. If that is null, every call fails with InvalidArgument.
  explicit Tape(std::shared_ptr<const Eager> eager) : eager_(std::move(eager)) {}

  // As Eager::Issue and Eager::Apply, with the same results and errors. A call that is refused
  // records no operator.
  absl::StatusOr<Issued> Issue(EagerCall call);
  absl::StatusOr<EagerTensor> Apply(std::string op, std::vector<EagerTensor> inputs,
                                    Attributes attributes = {});

  // Returns one new tensor for each of `wrt`: the gradient of the sum of the elements of `of`. If
  // `weights` is present, each element of `of` is first multiplied by the one there. The gradients
  // are with respect to the values that `wrt` had when the tape first saw them, and are zero where
  // the sum does not depend on those.
  //
  // The call returns once the work is queued, and an error in computing shows when a gradient is
  // read. The tape is unchanged, so it may be asked again.
  //
  //   InvalidArgument  `of` or one of `wrt` is no operand or result of an operator on this tape, or
  //                    `weights` has another type than `of`.
  //   Unimplemented    With reasons::kNoGradient: an operator between them has no gradient.
  // It also fails as Eager::Issue does.
  absl::StatusOr<std::vector<EagerTensor>> Gradients(const EagerTensor& of,
                                                     std::span<const EagerTensor> wrt,
                                                     const EagerTensor& weights = {}) const;

 private:
  // The first and the latest of the values that one tensor has had on this tape.
  struct Versions {
    EagerTensor tensor;  // Kept alive, so that no other tensor gets its identity.
    ValueId first;
    ValueId latest;
  };

  // Records the value that `tensor` has now, and returns its index in `values_`.
  absl::StatusOr<ValueId> Record(const EagerTensor& tensor);

  const std::shared_ptr<const Eager> eager_;
  std::vector<Node> nodes_;                   // The operators, in the order of their issue.
  std::vector<EagerTensor> values_;           // The snapshots to which the nodes refer.
  std::map<const void*, Versions> versions_;  // By the tensor's identity.
};

}  // namespace temper
