#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"

#include "runtime/graph/graph.h"
#include "runtime/session/runtime.h"

// Compiles a graph once, and runs it any number of times.
//
//   ABSL_ASSIGN_OR_RETURN(auto runtime, Runtime::Create(BuiltinRegistry()));
//   ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel("resnet50.onnx"));
//   ABSL_ASSIGN_OR_RETURN(auto session, Session::Compile(runtime, std::move(graph)));
//   ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, session->Run({{"image", image}}));
//
// An error that is about a node has the node and its operator in its ErrorDetails.
namespace temper {

class Executable;
class Monitor;
class OptionalInputCompiler;

struct SessionOptions {
  // kReference runs every node on the slow kernels that define the right result.
  KernelTier kernels = KernelTier::kTuned;
  // A plan is the compiled form for one set of input shapes. This is how many to keep if shapes are
  // open, and also for how many sets of given optional inputs to keep them. Each plan has its own
  // copy of the weights that its kernels pack. With 0, each such run plans anew.
  size_t max_plans = 16;
};

// A compiled graph. Thread-safe: any number of runs may be in flight at once. A session keeps its
// runtime alive. Dropping a session does not cancel its runs.
class Session {
 public:
  // Validates and optimizes the graph. If every input has a fixed shape, it prepares the kernels
  // too. Otherwise the first run with each set of shapes does that, and may give these errors too.
  // The session shares the elements of the graph's weights, which must not change.
  //   InvalidArgument                            `runtime` is null, or the graph breaks ONNX's
  //   rules InvalidArgument, reasons::kUndefinedValue  nothing defines a value that is used
  //   Unimplemented                              Temper lacks an operator, a type or the opset
  //   ResourceExhausted, reasons::kMemoryLimit   constants or packed weights exceed the budget
  //   FailedPrecondition, reasons::kClosed       the runtime is closed
  //   FailedPrecondition, reasons::kForked       the runtime was inherited through fork
  //   Cancelled                                  the runtime was closed meanwhile
  static absl::StatusOr<std::shared_ptr<Session>> Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options = {});
  ~Session();

  // Runs the graph, with the calling thread as one of the workers. Returns the outputs in the order
  // of outputs(). They are the caller's own: none shares its elements with an input, a weight or
  // another output. The inputs are only read. A failed run leaves the session usable.
  //   InvalidArgument                            an input is missing, unknown or of the wrong type,
  //                                              or a node refuses its values, such as a bad index
  //   ResourceExhausted, reasons::kMemoryLimit   the run exceeds the budget
  //   FailedPrecondition, reasons::kClosed       the session or the runtime is closed
  //   FailedPrecondition, reasons::kForked       the runtime was inherited through fork
  //   Cancelled                                  the session or the runtime was closed meanwhile
  absl::StatusOr<std::vector<Tensor>> Run(const TensorMap& inputs) const;
  // Starts a run and returns at once, or with Placement::kInline after the run. Every error of Run
  // comes through the future. The run shares the inputs' elements, which must not change until the
  // future is ready. The map itself may be dropped at once.
  Future<std::vector<Tensor>> Submit(const TensorMap& inputs) const;

  // Refuses later runs and cancels those in flight, without waiting. The weights are freed when the
  // last of those has ended. It may be called again.
  void Close();

  // These three spans are valid while the session exists, also after Close.

  // The inputs that every run must give. Each has a declared type.
  std::span<const Port> inputs() const { return inputs_; }
  // The inputs that have an initializer, which a run may give too. The first run with each set of
  // them compiles the graph again, so a session that has any also keeps its weights unpacked.
  std::span<const Port> optional_inputs() const { return optional_inputs_; }
  std::span<const Port> outputs() const { return outputs_; }

 private:
  struct Arguments;

  Session(std::shared_ptr<Runtime> runtime, const Graph& graph);

  absl::StatusOr<std::shared_ptr<const Executable>> Acquire() const;
  absl::StatusOr<Arguments> Bind(const TensorMap& inputs) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::vector<Port> inputs_;
  const std::vector<Port> optional_inputs_;
  const std::vector<Port> outputs_;
  const std::shared_ptr<JobGroup> runs_ = std::make_shared<JobGroup>("the session");
  const std::unique_ptr<Monitor> monitor_;
  std::shared_ptr<const Executable> executable_ ABSL_GUARDED_BY(*monitor_);  // Null once closed.
  // Null once closed, and if the graph has no optional input.
  std::shared_ptr<const OptionalInputCompiler> compiler_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
