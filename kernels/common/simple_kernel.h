#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/op/kernel.h"

// Turns a function into a kernel. A kernel's `prepare` checks the node, and then returns one of
// these:
//
//   KernelOr PrepareNeg(const KernelRequest& request) {
//     if (request.output().dtype() != DType::kFloat32) return Unsupported("the type is not fp32");
//     return SimpleKernel([](const LaunchArgs& args) {
//       std::ranges::transform(args.inputs[0].data<float>(),
//                              args.outputs[0].mutable_data<float>().begin(), std::negate());
//       return absl::OkStatus();
//     });
//   }
//
// The kernel owns the `body` that it is given, and outlives the request, so a body must capture by
// value. Any thread may run a body, and several may run it at once, so it must not change what it
// captured. Its arguments are valid only until it returns. An error that it returns fails the run.
namespace temper {

// Returns a kernel that calls `body` with the tensors as they are. Never fails. `traits` asks for
// scratch memory, a layout or work in place.
//
// A Conv, ConvTranspose, Gemm, MatMul or BatchNormalization may have additions and an activation
// fused onto it. Unless `request.node.epilogue` is empty, apply it in `body` or decline the node.
KernelOr SimpleKernel(std::function<absl::Status(const LaunchArgs&)> body,
                      KernelTraits traits = {});

// Returns a kernel whose output has the bytes of its first input, and may share them. Never fails.
KernelOr CopyKernel(const KernelRequest& request);

// Returns Unimplemented unless the first output is fp32 and has at most 64 elements. For so few, a
// call into oneDNN would cost more than the work.
absl::Status RequireTinyFloats(const KernelRequest& request);

// The elements of one launch's inputs and outputs, in row-major order and converted to `Wide`. An
// absent operand is empty, and the outputs start as zeros.
template <typename Wide>
struct WideArgs {
  // Whether the node has this output, with any elements.
  bool wants(size_t output) const { return output < out.size() && !out[output].empty(); }

  std::vector<std::span<const Wide>> in;
  std::vector<std::span<Wide>> out;
};

using RealArgs = WideArgs<double>;
// Signed values are sign-extended, and results wrap when they are narrowed.
using IntegerArgs = WideArgs<uint64_t>;

// These return a kernel whose `body` computes in double or in uint64_t. So one body serves many
// element types, and each result is rounded once, as a reference kernel needs. The wide copies lie
// in scratch memory. RealKernel also applies the node's epilogue. Neither fails.
KernelOr RealKernel(const KernelRequest& request,
                    std::function<absl::Status(const RealArgs&)> body);
KernelOr IntegerKernel(const KernelRequest& request,
                       std::function<absl::Status(const IntegerArgs&)> body);

// Returns a RealKernel if `dtype` is a float type, and otherwise an IntegerKernel. `body` must take
// both RealArgs and IntegerArgs. Without `dtype`, the type of the first output decides.
template <typename Body>
KernelOr NumericKernel(const KernelRequest& request, DType dtype, Body body) {
  return IsFloat(dtype) ? RealKernel(request, std::move(body))
                        : IntegerKernel(request, std::move(body));
}
template <typename Body>
KernelOr NumericKernel(const KernelRequest& request, Body body) {
  return NumericKernel(request, request.output().dtype(), std::move(body));
}

// Returns `activation` applied to `x`. A NaN stays NaN.
double Activate(const Activation& activation, double x);

}  // namespace temper
