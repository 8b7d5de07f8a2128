#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/session/eager.h"

namespace temper {

// Gradients in eager mode. It issues operators as Eager does, and remembers their operands as they
// were then. An update in place belongs on the tape too, or else it is taken for no change. Use it
// on one thread at a time.
class Tape {
 public:
  explicit Tape(std::shared_ptr<const Eager> eager) : eager_(std::move(eager)) {}

  absl::StatusOr<Issued> Issue(EagerCall call);
  absl::StatusOr<EagerTensor> Apply(std::string op, std::vector<EagerTensor> inputs,
                                    Attributes attributes = {});

  // Issues the gradients of the sum of the elements of `of`, each times its `weights` if those are
  // present. They are by the values that `wrt` had when the tape first saw them.
  absl::StatusOr<std::vector<EagerTensor>> Gradients(const EagerTensor& of,
                                                     std::span<const EagerTensor> wrt,
                                                     const EagerTensor& weights = {}) const;

 private:
  struct Versions {
    EagerTensor tensor;  // So that no other takes its identity.
    ValueId first;
    ValueId latest;
  };

  absl::StatusOr<ValueId> Record(const EagerTensor& tensor);

  const std::shared_ptr<const Eager> eager_;
  std::vector<Node> nodes_;
  std::vector<EagerTensor> values_;  // By id.
  std::map<const void*, Versions> versions_;
};

}  // namespace temper
