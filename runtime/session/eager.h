#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/session/runtime.h"

namespace temper {

// A value that an operator may still be computing. Copies refer to the same value, and see updates
// in place. Thread-safe.
class EagerTensor {
 public:
  // Stands for an optional operand that is absent.
  EagerTensor() = default;

  bool present() const { return cell_ != nullptr; }
  // Known at once, and never changed.
  const TensorType& type() const;

  // A copy of the elements after everything issued so far, or the error of an operator that they
  // depend on.
  Future<Tensor> Fetch() const;
  absl::StatusOr<Tensor> Read() const { return Fetch().Get(); }

  // The same elements, in a value that later updates of this one do not reach. Nothing is copied.
  absl::StatusOr<EagerTensor> Snapshot() const;

  // Equal for copies of one value.
  const void* identity() const { return cell_.get(); }

 private:
  friend class Eager;
  struct Cell;

  EagerTensor(std::shared_ptr<Runtime> runtime, TensorType type);

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Cell> cell_;
};

struct EagerOptions {
  int opset = kMaxOpset;
  KernelTier kernels = KernelTier::kTuned;
  // How many prepared operators to keep, by attributes and input types.
  size_t max_operators = 256;
};

struct EagerCall {
  std::string op;
  std::vector<EagerTensor> inputs;
  Attributes attributes;
  // A present tensor is updated in place, and must have the output's type. It may be an input too.
  // An absent one asks for a new tensor.
  std::vector<EagerTensor> outputs = {EagerTensor()};
};

struct Issued {
  std::vector<EagerTensor> outputs;
  Completion completion;
};

// Runs operators one at a time, on a runtime's engine and kernels. Thread-safe.
class Eager {
 public:
  static absl::StatusOr<std::shared_ptr<Eager>> Create(std::shared_ptr<Runtime> runtime,
                                                       EagerOptions options = {});
  ~Eager();

  // Copies the elements.
  absl::StatusOr<EagerTensor> Upload(const Tensor& tensor) const;

  // Returns once the operator is validated and queued. It waits only for inputs whose elements
  // decide a shape. An error in computing shows when a result is read.
  absl::StatusOr<Issued> Issue(EagerCall call) const;
  // For an operator with one new output.
  absl::StatusOr<EagerTensor> Apply(std::string op, std::vector<EagerTensor> inputs,
                                    Attributes attributes = {}) const;

  const Registry& registry() const { return *runtime_->facilities()->registry; }
  int opset() const { return opset_; }

 private:
  class Operators;

  Eager(std::shared_ptr<Runtime> runtime, EagerOptions options);

  const std::shared_ptr<Runtime> runtime_;
  const int opset_;
  const std::unique_ptr<Operators> operators_;
};

}  // namespace temper
