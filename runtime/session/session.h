#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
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
struct StateSlot;

// An input that each run takes from an output of the run before, as a decoder's past.
struct StatePair {
  std::string input;
  std::string output;
};

// Returns the pairs that exporters name for decoders: an input with "past" or "past_key_values" in
// its name, and the output that has "present" there.
std::vector<StatePair> FindPastAndPresent(const Graph& graph);

struct SessionOptions {
  // kReference runs every node on the slow kernels that define the right result.
  KernelTier kernels = KernelTier::kTuned;
  // A plan is the compiled form for one set of input shapes. This is how many to keep if shapes are
  // open, and also for how many sets of given optional inputs to keep them. Plans share their
  // weights, and a new one starts from the latest. With 0, each such run plans from the start.
  size_t max_plans = 16;
  // The session keeps these between runs, and they are none of its inputs() and outputs(). A past
  // that Concat or Attention extends grows in place.
  std::vector<StatePair> state = {};  // NOLINT(readability-redundant-member-init): it is optional.
};

// The tensors that a session carries from one run to the next. Only a run that succeeds changes
// them. A tensor without a value starts as zeros, and empty along an open axis that the graph
// extends. Any other open axis has the size that an input has under the same name; failing that,
// the first has the batch's size, and any other is empty. A tensor that a GPU computes stays there.
//
// Any thread may use a state, but one call at a time. While a run has it, every other use fails
// with FailedPrecondition and reasons::kStateInUse. It keeps the runtime alive.
class SessionState {
 public:
  virtual ~SessionState() = default;

  // Returns a copy, on the host, of the tensor that the next run gets as `input`, which is absent
  // if it has no value yet. Fails with InvalidArgument if no pair has that input.
  virtual absl::StatusOr<Tensor> Get(std::string_view input) = 0;
  // Gives it a copy of `value`. Also fails with InvalidArgument if the input is declared otherwise.
  virtual absl::Status Set(std::string_view input, const Tensor& value) = 0;
  // Takes away all values, and frees their memory.
  virtual absl::Status Reset() = 0;
};

struct RunOptions {
  // Tensors of the caller's, by the name of the output that is written into each and returned. Each
  // must have that output's type, and overlap no input, weight or other output. After a failed run
  // their elements are unspecified. One on a GPU is ready after its WaitForGpu.
  TensorMap outputs;
  // One that Session::NewState has made. Null selects the session's own.
  std::shared_ptr<SessionState> state;
  // Once this much time has passed, the run stops before its next kernel.
  absl::Duration timeout = absl::InfiniteDuration();
  // Returns the outputs that are not bound on the runtime's GPU, as far as they have numbers. The
  // run then ends once its work is queued, and an error of that work shows when an output is read.
  bool outputs_on_gpu = false;
};

// A compiled graph. Thread-safe: any number of runs may be in flight at once. A session keeps its
// runtime alive. Dropping a session does not cancel its runs.
class Session {
 public:
  // Validates and optimizes the graph. If every input has a fixed shape, it prepares the kernels
  // too. Otherwise the first run with each set of shapes does that, and may give these errors too.
  // The session shares the elements of the graph's weights, which must not change.
  //   InvalidArgument                            no runtime, a bad graph, or a bad pair of state
  //   InvalidArgument, reasons::kUndefinedValue  nothing defines a value that is used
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
  // another output. The inputs are only read, and may lie on a GPU. A failed run leaves the session
  // usable.
  //   InvalidArgument                            an input is missing, unknown or of the wrong type,
  //                                              or a node refuses its values, such as a bad index
  //   ResourceExhausted, reasons::kMemoryLimit   the run exceeds the budget
  //   FailedPrecondition, reasons::kClosed       the session or the runtime is closed
  //   FailedPrecondition, reasons::kForked       the runtime was inherited through fork
  //   FailedPrecondition, reasons::kStateInUse   another call has the state
  //   DeadlineExceeded, reasons::kTimeout        the run took longer than `options.timeout`
  //   Cancelled                                  the session or the runtime was closed meanwhile
  absl::StatusOr<std::vector<Tensor>> Run(const TensorMap& inputs,
                                          const RunOptions& options = {}) const;
  // Starts a run and returns at once, or with Placement::kInline after the run. Every error of Run
  // comes through the future. The run shares the inputs' elements, which must not change until the
  // future is ready. The map itself may be dropped at once.
  Future<std::vector<Tensor>> Submit(const TensorMap& inputs, const RunOptions& options = {}) const;

  // The session's own state. It is null if the session has no pairs of state, or is closed.
  std::shared_ptr<SessionState> state() const;
  // Returns a further state, for another sequence. It is null if the session has no pairs.
  std::shared_ptr<SessionState> NewState() const;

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

  Session(std::shared_ptr<Runtime> runtime, const Graph& graph, std::vector<StateSlot> state);

  absl::StatusOr<std::shared_ptr<const Executable>> Acquire() const;
  absl::StatusOr<Arguments> Bind(const TensorMap& inputs, const RunOptions& options) const;
  absl::Status BindState(const std::shared_ptr<SessionState>& state, Arguments& arguments) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::vector<Port> inputs_;
  const std::vector<Port> optional_inputs_;
  const std::vector<Port> outputs_;
  const std::shared_ptr<const std::vector<StateSlot>> state_slots_;
  const std::shared_ptr<JobGroup> runs_ = std::make_shared<JobGroup>("the session");
  const std::unique_ptr<Monitor> monitor_;
  std::shared_ptr<const Executable> executable_ ABSL_GUARDED_BY(*monitor_);  // Null once closed.
  // Null once closed, and if the graph has no optional input.
  std::shared_ptr<const OptionalInputCompiler> compiler_ ABSL_GUARDED_BY(*monitor_);
  std::shared_ptr<SessionState> state_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
