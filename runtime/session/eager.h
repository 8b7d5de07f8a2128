#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/attribute.h"
#include "runtime/session/runtime.h"

// Runs operators one at a time, without a graph. Each is validated at once and computed in the
// background, with the effects of running them in the order of the calls.
//
//   ABSL_ASSIGN_OR_RETURN(auto eager, Eager::Create(runtime));
//   ABSL_ASSIGN_OR_RETURN(EagerTensor x, eager->Upload(tensor));
//   ABSL_ASSIGN_OR_RETURN(EagerTensor y, eager->Apply("Softmax", {x}, {{"axis", int64_t{0}}}));
//   ABSL_ASSIGN_OR_RETURN(Tensor result, y.Read());
namespace temper {

// A value that an operator may still be computing. Copies refer to the same value, and see updates
// in place. It keeps its runtime alive. A value that a GPU computes stays there. Thread-safe.
//
// A default-constructed or moved-from one is absent, and stands for an optional operand that is
// left out. Every method may be called on it.
class EagerTensor {
 public:
  EagerTensor() = default;

  bool present() const { return cell_ != nullptr; }
  // The type, which is known at once and never changes. It is a float scalar for an absent tensor.
  const TensorType& type() const;

  // Returns a future for the caller's own copy of the elements on the host, as they are after all
  // operators issued so far. It gives the error of any operator on which the value depends,
  // InvalidArgument for an absent tensor, or an error of Engine::Submit.
  Future<Tensor> Fetch() const;
  // Does the same, but the copy of a value that lies on a GPU stays there.
  Future<Tensor> FetchWhereItLies() const;
  // Fetches and waits.
  absl::StatusOr<Tensor> Read() const { return Fetch().Get(); }

  // Returns a value with the same elements, which later updates of this one do not reach. Nothing
  // is copied. The snapshot of an absent tensor is absent. Fails as Engine::Submit does.
  absl::StatusOr<EagerTensor> Snapshot() const;

  // A key that all copies of one value share, for as long as any exists. Null if absent.
  const void* identity() const { return cell_.get(); }

 private:
  friend class Eager;
  struct Cell;

  EagerTensor(std::shared_ptr<Runtime> runtime, TensorType type);
  Future<Tensor> Copied(absl::StatusOr<Tensor> (*copy_of)(const Tensor&)) const;

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Cell> cell_;
};

struct EagerOptions {
  // The version of ONNX's operator set. If it is not supported, every operator is refused.
  int opset = kMaxOpset;
  // kReference runs every operator on the slow kernels that define the right result.
  KernelTier kernels = KernelTier::kTuned;
  // How many prepared operators to keep. Each set of attributes and input types counts as one. If
  // this is not set, the runtime's Tuning::eager_operators decides.
  std::optional<size_t> max_operators;
};

// One use of an operator.
struct EagerCall {
  std::string op;
  std::vector<EagerTensor> inputs;
  Attributes attributes;
  // An absent tensor asks for a new one. A present tensor is updated in place; it must have the
  // output's type, and may be an input too.
  std::vector<EagerTensor> outputs = {EagerTensor()};
};

// An operator that has been queued.
struct Issued {
  std::vector<EagerTensor> outputs;
  Completion completion;  // Cancelling it leaves the error on the outputs.
};

// Issues operators to a runtime, which it keeps alive. Thread-safe. Its tensors may outlive it, and
// may be given to any Eager of the same runtime.
class Eager {
 public:
  // Fails with InvalidArgument if `runtime` is null.
  static absl::StatusOr<std::shared_ptr<Eager>> Create(std::shared_ptr<Runtime> runtime,
                                                       EagerOptions options = {});
  ~Eager();

  // Copies the elements into the runtime's pool, and fails as Allocator::Allocate does. An absent
  // tensor gives an absent one. With a GPU, tensors of fp32 or half precision go to its pool.
  absl::StatusOr<EagerTensor> Upload(const Tensor& tensor) const;

  // Validates and queues the operator. It waits only for inputs whose elements decide a shape, and
  // fails as their Read does. It fails as Session::Compile does for a graph of this one node, and:
  //   InvalidArgument   a tensor belongs to another runtime, or an output has the wrong type
  //   Unimplemented     the operator needs a session, as If, Loop and Scan do
  // An error in computing stays on the outputs, and shows when they, or values computed from them,
  // are read. It is Aborted if another thread updated an input that decides a shape meanwhile.
  absl::StatusOr<Issued> Issue(EagerCall call) const;
  // Issues an operator with one new output, and returns that output.
  absl::StatusOr<EagerTensor> Apply(std::string op, std::vector<EagerTensor> inputs,
                                    Attributes attributes = {}) const;

  // The runtime's registry, which is valid while this object exists.
  const Registry& registry() const;
  int opset() const { return opset_; }

 private:
  class Operators;

  Eager(std::shared_ptr<Runtime> runtime, EagerOptions options);

  const std::shared_ptr<Runtime> runtime_;
  const int opset_;
  const std::unique_ptr<Operators> operators_;
};

}  // namespace temper
