#pragma once

#include <memory>

#include "kernels/common/window.h"
#include "kernels/onednn/program.h"
#include "runtime/op/registry.h"

namespace temper {

// fp32 memory descriptors. A scalar becomes one element.
dnnl::memory::desc StridedDesc(const Dims& dims, const Dims& strides);
dnnl::memory::desc DenseDesc(const Dims& dims, Layout layout = Layout::kPlain);
// Leaves the format to the primitive.
dnnl::memory::desc AnyDesc(const Dims& dims);

// A window as oneDNN's constructors take it.
struct WindowDims {
  explicit WindowDims(const Window& window);

  Dims kernel, strides, dilations, pad_begin, pad_end;
};

// The algorithm and parameters of an activation.
struct Eltwise {
  explicit Eltwise(const Activation& activation);

  dnnl::algorithm algorithm = dnnl::algorithm::undef;
  float alpha = 0;
  float beta = 0;
};

// Assembles the Program of one node. Its methods may throw dnnl::error.
class ProgramBuilder {
 public:
  using Slot = Program::Slot;
  using Build = absl::Status (*)(const KernelRequest&, ProgramBuilder&);

  // Declines what no oneDNN kernel takes (other types, empty tensors) and a node with more than
  // `outputs`, and otherwise runs `build`.
  static KernelOr Prepare(const KernelRequest& request, Build build, size_t outputs);

  const dnnl::engine& engine() const { return program_->engine_; }
  // The layout of the output, and of inputs read with `InLayout`. Plain unless set.
  void SetLayout(Layout layout) { program_->traits.layout = layout; }

  // For a primitive that oneDNN documents as working in place on this input.
  void AllowInPlace(size_t input) {
    program_->traits.sharing = KernelTraits::Sharing::kInPlace;
    program_->traits.shared_input = input;
  }

  Slot Plain(size_t input, dnnl::memory::desc desc);
  Slot InLayout(size_t input, dnnl::memory::desc desc);
  // A plain input in the format `wanted`. A constant is rearranged now, others on each launch.
  absl::StatusOr<Slot> Packed(size_t input, const dnnl::memory::desc& desc,
                              const dnnl::memory::desc& wanted);
  // Any but the first must be fp32.
  Slot Output(dnnl::memory::desc desc, size_t index = 0);
  Slot Temporary(dnnl::memory::desc desc);

  // The attributes that every primitive needs, with `post_ops`.
  static dnnl::primitive_attr Attributes(const dnnl::post_ops& post_ops = {});
  static void AppendAddition(Slot addend, dnnl::post_ops& post_ops, Program::Arguments& arguments);
  // Appends the node's epilogue. Addends are vectors over the last axis of `output`, or like it.
  void AppendEpilogue(const dnnl::memory::desc& output, dnnl::post_ops& post_ops,
                      Program::Arguments& arguments);

  // Appends a primitive. It declines oneDNN's reference code, which is no faster than ours.
  absl::Status Add(const dnnl::primitive_desc_base& descriptor, Program::Arguments arguments);
  void AddReorder(Slot from, Slot to);
  // The whole of a node that applies a function to each element of its first input.
  absl::Status AddElementwise(const Eltwise& eltwise);

 private:
  explicit ProgramBuilder(const KernelRequest& request);
  void AddStage(const dnnl::primitive_desc_base& descriptor, Program::Arguments arguments);
  absl::StatusOr<Slot> PackNow(const Tensor& constant, const dnnl::memory::desc& desc,
                               const dnnl::memory::desc& wanted);
  size_t Reserve(size_t bytes);

  const KernelRequest& request_;
  std::unique_ptr<Program> program_;
  size_t scratchpad_bytes_ = 0;
};

template <ProgramBuilder::Build kBuild, size_t kOutputs = 1>
void AddOneDnnKernel(Registry& registry, std::string_view op) {
  registry.AddKernel({op, "onednn", KernelTier::kTuned, [](const KernelRequest& request) {
                        return ProgramBuilder::Prepare(request, kBuild, kOutputs);
                      }});
}

}  // namespace temper
