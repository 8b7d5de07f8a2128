#pragma once

#include <memory>

#include "kernels/backends/onednn/program.h"
#include "kernels/common/window.h"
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

// A view of some of a tensor's elements.
struct Part {
  // The `count` indices from `first_index` on, along one axis of `whole`.
  static Part Of(const dnnl::memory::desc& whole, int axis, int64_t first_index, int64_t count);
  Program::Slot In(Program::Slot whole) const;

  dnnl::memory::desc desc;
  size_t first = 0;  // An element of the tensor.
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
  // The same for one of several parts of the input, which `whole` describes.
  absl::StatusOr<Slot> Packed(size_t input, const dnnl::memory::desc& whole, const Part& part,
                              const dnnl::memory::desc& wanted);
  // Any but the first must be fp32.
  Slot Output(dnnl::memory::desc desc, size_t index = 0);
  Slot Temporary(dnnl::memory::desc desc);
  // Calls `add_stages`. Later stages may use the memory of the temporaries that it asked for.
  absl::Status ReusingTemporaries(absl::FunctionRef<absl::Status()> add_stages);

  // The attributes that every primitive needs, with `post_ops`.
  static dnnl::primitive_attr Attributes(const dnnl::post_ops& post_ops = {});
  static void AppendAddition(Slot addend, dnnl::post_ops& post_ops, Program::Arguments& arguments);
  // Appends the node's additions, and its activation if that is Tanh. Addends are vectors over the
  // last axis of `output`, or like it. oneDNN's other activations lose a NaN, so they are left to
  // AddActivated or AddEpilogue.
  void AppendEpilogue(const dnnl::memory::desc& output, dnnl::post_ops& post_ops,
                      Program::Arguments& arguments);

  // Appends a primitive. It declines oneDNN's reference code, which is no faster than ours.
  absl::Status Add(const dnnl::primitive_desc_base& descriptor, Program::Arguments arguments);
  void AddReorder(Slot from, Slot to);
  void AddOwn(std::vector<Slot> operands, decltype(Program::OwnStage::run) run);

  // Appends a primitive that does all of the node's work but what AppendEpilogue left out.
  // `descriptor` is what `describe` gives for `post_ops`. The activation is fused on where a lost
  // NaN would be noticed, and otherwise follows in a pass of its own.
  absl::Status AddActivated(const dnnl::primitive_desc& descriptor, dnnl::post_ops post_ops,
                            absl::FunctionRef<dnnl::primitive_desc(const dnnl::post_ops&)> describe,
                            Program::Arguments arguments, const Slot& output);
  // Applies `post_ops` and then the node's whole epilogue to `output`, in passes of their own.
  void AddEpilogue(const Slot& output, dnnl::post_ops post_ops = {},
                   Program::Arguments arguments = {});

 private:
  explicit ProgramBuilder(const KernelRequest& request);
  Program::PrimitiveStage& AddStage(const dnnl::primitive_desc_base& descriptor,
                                    Program::Arguments arguments);
  // Empty if AppendEpilogue leaves nothing out.
  std::optional<Program::OwnStage> OwnActivation(const Slot& output) const;
  absl::StatusOr<Slot> PackNow(const Tensor& constant, const Part& part,
                               const dnnl::memory::desc& wanted);
  size_t Reserve(size_t bytes);

  const KernelRequest& request_;
  std::unique_ptr<Program> program_;
  size_t scratchpad_bytes_ = 0;
  size_t reserved_bytes_ = 0;  // Where the next temporary goes.
};

template <ProgramBuilder::Build kBuild, size_t kOutputs = 1>
void AddOneDnnKernel(Registry& registry, std::string_view op) {
  registry.AddKernel({op, "onednn", KernelTier::kTuned, [](const KernelRequest& request) {
                        return ProgramBuilder::Prepare(request, kBuild, kOutputs);
                      }});
}

}  // namespace temper
