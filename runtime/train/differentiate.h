#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"

// Gradients of a graph. The result is an ordinary graph, which a session runs:
//
//   ABSL_ASSIGN_OR_RETURN(Graph both, Differentiate(model, {.wrt = {"w"}}, *registry));
//   ABSL_ASSIGN_OR_RETURN(auto session, Session::Compile(runtime, std::move(both)));
//   ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, session->Run({{"x", x}}));
//   const Tensor& gradient = outputs.back();  // The output "w.grad".
//
// To train a model's weights, use runtime/train/trainer.h. For eager operators, use tape.h.
namespace temper {

class Registry;

// The name of the output, or input, that holds the gradient of the value `name`.
inline std::string GradientName(std::string_view name) { return std::string(name) + ".grad"; }

struct GradientRequest {
  // The names of the outputs to differentiate. Empty means all of them.
  std::vector<std::string> of;
  // The names of the values with respect to which to differentiate: inputs, weights or the results
  // of nodes.
  std::vector<std::string> wrt;
  // If set, the graph gains an input "NAME.grad" for each output in `of`, in the type which that
  // output declares. Each element of the output is multiplied by the one there before they are
  // summed, so the result is a vector-Jacobian product.
  bool weighted = false;
};

// Returns `graph` with a further output "NAME.grad" for each name in `request.wrt`, in that order.
// Each is the gradient of the sum of all elements of `request.of`, and has the type of its value.
// It is zero where the sum does not depend on the value.
//
// `registry` should be that of the runtime which will run the result, and is not used after the
// call. Any thread may call this function, and several at once.
//
//   InvalidArgument  The graph is malformed or has no output; the request names a value or output
//                    that the graph lacks; or a weighted output declares no type.
//   Unimplemented    The registry lacks an operator of the graph. With reasons::kNoGradient: the
//                    graph's opset is below 7.
//
// An operator that has no gradient is found later, once the types of its inputs are known. Then
// Session::Compile, or the first run, fails with Unimplemented and reasons::kNoGradient.
absl::StatusOr<Graph> Differentiate(Graph graph, const GradientRequest& request,
                                    const Registry& registry);

}  // namespace temper
