#include "kernels/onednn/program_builder.h"

#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"

#include "kernels/common/shapes.h"
#include "kernels/common/vendor_scope.h"
#include "runtime/base/process.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

using Desc = dnnl::memory::desc;
using Input = KernelTraits::Input;

absl::Status CheckOperand(const TensorType& type) {
  constexpr DTypeSet kSingleOrHalf = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
  if (!kSingleOrHalf.contains(type.dtype()))
    return Unsupported("an operand is ", Name(type.dtype()));
  if (type.empty()) return Unsupported("an operand is empty");
  if (type.elements() > std::numeric_limits<int32_t>::max())
    return Unsupported("an operand needs 64-bit indices");
  return absl::OkStatus();
}

// Some implementations size their buffers by strides or padding, however small the tensors are.
size_t ReasonableScratchBytes(const KernelRequest& request) {
  size_t bytes = request.output().bytes();
  for (const Operand& input : request.inputs) bytes += input.present() ? input.type->bytes() : 0;
  return (64 * bytes + (size_t{16} << 20)) * request.pool.threads();
}

// A descriptor is a view, and JIT code would follow one that reaches past its tensor.
void CheckFits(const Desc& desc, const TensorType& type) {
  TEMPER_CHECK(desc.get_size() <= type.With(DType::kFloat32).bytes());
}

// oneDNN makes statics when it is first asked for a kind of primitive.
void NoteUse(const KernelRequest& request, std::string_view what) {
  const VendorScope vendor;  // The hook's lock must not order our threads in TSan's eyes.
  KeepExitHookAheadOf(absl::StrCat(request.node.op, " ", what));
}

}  // namespace

Desc StridedDesc(const Dims& dims, const Dims& strides) {
  if (dims.empty()) return {{1}, dnnl::memory::data_type::f32, Dims{1}};
  return {dims, dnnl::memory::data_type::f32, strides};
}

Desc DenseDesc(const Dims& dims, Layout layout) {
  return StridedDesc(dims, LayoutStrides(dims, layout));
}

Desc AnyDesc(const Dims& dims) {
  return {dims, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

WindowDims::WindowDims(const Window& window) {
  for (const WindowAxis& axis : window) {
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation - 1);
    pad_begin.push_back(axis.pad_begin);
    pad_end.push_back(axis.pad_end + axis.overhang());
  }
}

Eltwise::Eltwise(const Activation& activation) {
  switch (activation.kind) {
    case Activation::Kind::kNone:
      break;
    case Activation::Kind::kRelu:
      // Outside its JIT code, oneDNN's relu multiplies by a zero slope, which makes -inf a NaN.
      algorithm = dnnl::algorithm::eltwise_clip;
      beta = std::numeric_limits<float>::infinity();
      break;
    case Activation::Kind::kTanh:
      algorithm = dnnl::algorithm::eltwise_tanh;
      break;
    case Activation::Kind::kGelu:
      algorithm = dnnl::algorithm::eltwise_gelu_erf;
      break;
    case Activation::Kind::kSigmoid:
      algorithm = dnnl::algorithm::eltwise_logistic;
      break;
    case Activation::Kind::kClip:
      algorithm = dnnl::algorithm::eltwise_clip;
      alpha = static_cast<float>(activation.low);
      beta = static_cast<float>(activation.high);
      break;
  }
}

ProgramBuilder::ProgramBuilder(const KernelRequest& request)
    : request_(request), program_(std::make_unique<Program>()) {
  program_->engine_ = dnnl::engine(dnnl::engine::kind::cpu, 0);
  program_->traits.inputs.resize(request.inputs.size());
}

KernelOr ProgramBuilder::Prepare(const KernelRequest& request, Build build, size_t outputs) {
  for (const Operand& input : request.inputs) {
    if (input.present()) ABSL_RETURN_IF_ERROR(CheckOperand(*input.type));
  }
  ABSL_RETURN_IF_ERROR(CheckOperand(request.output()));
  for (size_t i = outputs; i < request.node.outputs.size(); ++i) {
    if (request.node.outputs[i] != kNoValue) return Unsupported("the node has several outputs");
  }
  // Destroyed outside the VendorScope, where TSan sees the lock of the pool that its weights go
  // back to.
  std::unique_ptr<Program> declined;
  try {
    const VendorScope vendor;
    // Primitives divide their work for the thread count that is set when they are made.
    dnnl_threadpool_interop_set_max_concurrency(request.pool.threads());
    ProgramBuilder builder(request);
    const absl::Cleanup keep = [&] { declined = std::move(builder.program_); };
    ABSL_RETURN_IF_ERROR(build(request, builder));
    builder.program_->scratchpad_offset_ = builder.Reserve(builder.scratchpad_bytes_);
    if (builder.program_->traits.scratch_bytes > ReasonableScratchBytes(request))
      return Unsupported("oneDNN wants far more scratch memory than the operands take");
    return std::move(builder.program_);
  } catch (const dnnl::error& error) {
    NoteUse(request, "refused");
    return Unsupported("oneDNN refused: ", error.what());
  }
}

Program::Slot ProgramBuilder::Plain(size_t input, Desc desc) {
  const TensorType& type = *request_.inputs[input].type;
  CheckFits(desc, type);
  if (type.dtype() == DType::kFloat32) return {Slot::In::kInput, input, std::move(desc)};
  const size_t offset = Reserve(type.With(DType::kFloat32).bytes());
  program_->widenings_.push_back({input, offset});
  return {Slot::In::kScratch, offset, std::move(desc)};
}

Program::Slot ProgramBuilder::InLayout(size_t input, Desc desc) {
  program_->traits.inputs[input] = Input::kInLayout;
  return Plain(input, std::move(desc));
}

absl::StatusOr<Program::Slot> ProgramBuilder::Packed(size_t input, const Desc& desc,
                                                     const Desc& wanted) {
  if (desc == wanted) return Plain(input, wanted);
  if (const Tensor* constant = request_.inputs[input].constant; constant != nullptr) {
    program_->traits.inputs[input] = Input::kAbsorbed;
    return PackNow(*constant, desc, wanted);
  }
  Slot packed = Temporary(wanted);
  AddReorder(Plain(input, desc), packed);
  return packed;
}

absl::StatusOr<Program::Slot> ProgramBuilder::PackNow(const Tensor& constant, const Desc& desc,
                                                      const Desc& wanted) {
  CheckFits(desc, constant.type());
  NoteUse(request_, "descriptor");
  Tensor source = constant;
  const absl::Cleanup release = [&] {
    const OwnCodeScope own_code;  // Freeing takes the allocator's lock.
    source = Tensor();
  };
  {
    const OwnCodeScope own_code;
    if (constant.dtype() != DType::kFloat32) {
      ABSL_ASSIGN_OR_RETURN(
          source, Tensor::Allocate(constant.type().With(DType::kFloat32), &request_.allocator));
      Widen(constant.dtype(), constant.bytes().data(), source.mutable_data<float>());
    }
    ABSL_ASSIGN_OR_RETURN(program_->packed_.emplace_back(),
                          request_.allocator.Allocate(wanted.get_size(), kVectorAlignment));
    DeclareVendorWrite(program_->packed_.back().bytes());
  }
  const dnnl::memory from(desc, engine(), source.mutable_bytes().data());
  const dnnl::memory to(wanted, engine(), program_->packed_.back().data.get());
  const dnnl::reorder reorder(from, to);
  NoteUse(request_, "packing");
  ExecutePrimitive(reorder, engine(), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}, request_.pool);
  return Slot{Slot::In::kPacked, program_->packed_.size() - 1, wanted};
}

Program::Slot ProgramBuilder::Output(Desc desc, size_t index) {
  CheckFits(desc, request_.output(index));
  if (request_.output(index).dtype() == DType::kFloat32)
    return {Slot::In::kOutput, index, std::move(desc)};
  TEMPER_CHECK(index == 0);
  Slot wide = Temporary(std::move(desc));
  program_->wide_output_offset_ = wide.index;
  return wide;
}

Program::Slot ProgramBuilder::Temporary(Desc desc) {
  return {Slot::In::kScratch, Reserve(desc.get_size()), std::move(desc)};
}

dnnl::primitive_attr ProgramBuilder::Attributes(const dnnl::post_ops& post_ops) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(post_ops);
  return attributes;
}

void ProgramBuilder::AppendAddition(Slot addend, dnnl::post_ops& post_ops,
                                    Program::Arguments& arguments) {
  const int role = DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops.len()) | DNNL_ARG_SRC_1;
  post_ops.append_binary(dnnl::algorithm::binary_add, addend.desc);
  arguments.emplace_back(role, std::move(addend));
}

void ProgramBuilder::AppendEpilogue(const Desc& output, dnnl::post_ops& post_ops,
                                    Program::Arguments& arguments) {
  for (size_t i = request_.node.own_inputs(); i < request_.inputs.size(); ++i) {
    const int64_t elements = request_.type(i).elements();
    const bool whole = elements == request_.output().elements();
    AppendAddition(whole ? InLayout(i, output)
                         : Plain(i, DenseDesc(WithRank(Dims{elements}, output.get_ndims()))),
                   post_ops, arguments);
  }
  if (const Eltwise eltwise(request_.node.epilogue.activation);
      eltwise.algorithm != dnnl::algorithm::undef) {
    post_ops.append_eltwise(eltwise.algorithm, eltwise.alpha, eltwise.beta);
  }
}

absl::Status ProgramBuilder::Add(const dnnl::primitive_desc_base& descriptor,
                                 Program::Arguments arguments) {
  program_->traits.detail = descriptor.impl_info_str();
  if (absl::StrContains(program_->traits.detail, "ref:") ||
      absl::StartsWith(program_->traits.detail, "ref")) {
    return Unsupported("oneDNN has only ", program_->traits.detail);
  }
  AddStage(descriptor, std::move(arguments));
  return absl::OkStatus();
}

absl::Status ProgramBuilder::AddElementwise(const Eltwise& eltwise) {
  SetLayout(request_.inputs[0].layout);
  AllowInPlace(0);
  const Desc flat = DenseDesc({request_.output().elements()});
  return Add(dnnl::eltwise_forward::primitive_desc(engine(), dnnl::prop_kind::forward_inference,
                                                   eltwise.algorithm, flat, flat, eltwise.alpha,
                                                   eltwise.beta, Attributes()),
             {{DNNL_ARG_SRC, InLayout(0, flat)}, {DNNL_ARG_DST, Output(flat)}});
}

void ProgramBuilder::AddReorder(Slot from, Slot to) {
  const dnnl::reorder::primitive_desc descriptor(engine(), from.desc, engine(), to.desc,
                                                 Attributes());
  if (program_->traits.detail.empty()) program_->traits.detail = descriptor.impl_info_str();
  AddStage(descriptor, {{DNNL_ARG_FROM, std::move(from)}, {DNNL_ARG_TO, std::move(to)}});
}

void ProgramBuilder::AddStage(const dnnl::primitive_desc_base& descriptor,
                              Program::Arguments arguments) {
  Desc scratchpad = descriptor.scratchpad_desc();
  scratchpad_bytes_ = std::max(scratchpad_bytes_, scratchpad.get_size());
  program_->stages_.push_back(
      {dnnl::primitive(descriptor.get()), std::move(arguments), std::move(scratchpad)});
  NoteUse(request_, descriptor.impl_info_str());
}

size_t ProgramBuilder::Reserve(size_t bytes) {
  size_t& total = program_->traits.scratch_bytes;
  const size_t offset = AlignUp(total);
  total = offset + bytes;
  return offset;
}

}  // namespace temper
