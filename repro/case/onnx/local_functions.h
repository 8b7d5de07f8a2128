#pragma once

#include <onnx/onnx_pb.h>

#include "kernels/testing/random.h"

// The parts of writing a model's own functions that need no knowledge of the graph: their
// identities, attributes and opsets.
namespace temper {

// A function whose body is being written, and the node that calls it.
struct OpenFunction {
  onnx::FunctionProto& proto;
  onnx::NodeProto& call;
};

// Adds an empty function, and makes `call` call it. The function often differs from an earlier one
// only in its domain or its overload, and may have the name of one of ONNX's operators.
onnx::FunctionProto& AddLocalFunction(onnx::ModelProto& model, onnx::NodeProto& call,
                                      Random& random);

// Replaces some attributes of `node`, which lies in the function's body, by references. The value
// then comes from the call, from a default, or from a call that overrides another default.
void ReferToAttributes(onnx::NodeProto& node, const OpenFunction& function, Random& random);

// Gives `node` references to attributes that the function's call leaves out, so that they vanish.
// The first is for a node of one of ONNX's operators, and the second for a call of `callee`.
void AddUnboundReference(onnx::NodeProto& node, int opset, const OpenFunction& function,
                         Random& random);
void AddUnboundReferences(onnx::NodeProto& node, const onnx::FunctionProto& callee,
                          const OpenFunction& function, Random& random);

// Gives each function the model's imports, in which ONNX's own domain may have another version that
// defines the same operators. It also shuffles the functions. Call it last.
void FinishLocalFunctions(onnx::ModelProto& model, int opset, Random& random);

}  // namespace temper
