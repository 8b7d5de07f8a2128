#include "kernels/backends/cuda/conv_plan.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "kernels/common/vendor_scope.h"
#include "runtime/tensor/layout.h"

namespace temper {
namespace {

// The numbers by which a plan knows its tensors. The last is for the sums before their bias.
enum TensorId : uint8_t { kIdOfX = 1, kIdOfW, kIdOfY, kIdOfBias, kIdOfSums };

cudnnDataType_t CudnnType(DType dtype) {
  if (dtype == DType::kFloat32) return CUDNN_DATA_FLOAT;
  return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

Descriptor DescribeTensor(const VendorApi& api, const ConvProblem& p, TensorId id, DimSpan dims) {
  const bool is_virtual = id == kIdOfSums;
  return Descriptor(api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           is_virtual ? CUDNN_DATA_FLOAT : CudnnType(p.dtype))
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, LayoutStrides(dims, p.layout))
      .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, int64_t{id})
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{kGpuArrayAlignment})
      .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .Finalize();
}

Descriptor DescribeWindow(const VendorApi& api, const ConvProblem& p) {
  return Descriptor(api, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{std::ssize(p.pads)})
      .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.pads)
      .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.pads)
      .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilations)
      .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.strides)
      .Finalize();
}

// What cuDNN calls the operation and its attributes, for one kind of result.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
};

// The list is in the order of ConvProblem::Result.
constexpr std::array<OperationNames, 3> kOperationNames = {
    {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};

Descriptor DescribeBias(const VendorApi& api, const ConvProblem& p, const Descriptor& sums) {
  Dims channels(p.y.size(), 1);
  channels[1] = p.y[1];
  const Descriptor addition =
      Descriptor(api, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
          .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .Finalize();
  return Descriptor(api, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {addition})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {sums})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {DescribeTensor(api, p, kIdOfBias, channels)})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {DescribeTensor(api, p, kIdOfY, p.y)})
      .Finalize();
}

Descriptor DescribeGraph(const VendorApi& api, cudnnHandle_t handle, const ConvProblem& p) {
  const OperationNames& names = kOperationNames[static_cast<size_t>(p.result)];
  const Descriptor y = DescribeTensor(api, p, p.adds_bias ? kIdOfSums : kIdOfY, p.y);
  std::vector<Descriptor> operations = {Descriptor(api, names.type)
                                            .Set(names.x, {DescribeTensor(api, p, kIdOfX, p.x)})
                                            .Set(names.w, {DescribeTensor(api, p, kIdOfW, p.w)})
                                            .Set(names.y, {y})
                                            .Set(names.window, {DescribeWindow(api, p)})
                                            .Set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
                                            .Set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
                                            .Finalize()};
  if (p.adds_bias) operations.push_back(DescribeBias(api, p, y));
  return Descriptor(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
      .Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .Finalize();
}

// Any note that is not named here means other rounding, no fixed order, or a compilation.
bool IsSuitable(Descriptor& engine, const ConvProblem& p) {
  const bool allows_tensor_cores = p.dtype != DType::kFloat32 || p.tf32;
  const auto numerical = engine.Get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behavior = engine.Get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return engine.status().ok() &&
         std::ranges::all_of(
             numerical,
             [&](cudnnBackendNumericalNote_t note) {
               return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
                      (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && allows_tensor_cores);
             }) &&
         std::ranges::all_of(behavior, [](cudnnBackendBehaviorNote_t note) {
           return note == CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API ||
                  note == CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY;
         });
}

absl::StatusOr<std::shared_ptr<const ConvPlan>> PlanWith(const VendorApi& api, cudnnHandle_t handle,
                                                         const ConvProblem& problem,
                                                         Descriptor& configuration,
                                                         size_t workspace_limit) {
  std::vector<Descriptor> engines =
      configuration.GetParts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  ABSL_RETURN_IF_ERROR(configuration.status());
  if (engines.empty() || !IsSuitable(engines[0], problem))
    return Unsupported("no engine adds plain products in a fixed order");
  Descriptor plan = Descriptor(api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                        .Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
                        .Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration})
                        .Finalize();
  const int64_t bytes = plan.GetInteger(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  ABSL_RETURN_IF_ERROR(plan.status());
  if (std::cmp_greater(bytes, workspace_limit))
    return Unsupported("no engine fits a workspace of ", workspace_limit, " bytes");
  return std::make_shared<const ConvPlan>(
      std::move(plan), engines[0].GetInteger(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), bytes);
}

}  // namespace

ConvProblem ConvProblem::Of(Window window, int64_t batch, int64_t x_channels, int64_t y_channels,
                            int64_t groups) {
  if (window.size() == 1) window.insert(window.begin(), WindowAxis());
  return {.x = Collect(window, &WindowAxis::input, {batch, x_channels}),
          .w = Collect(window, &WindowAxis::kernel, {y_channels, x_channels / groups}),
          .y = Collect(window, &WindowAxis::output, {batch, y_channels}),
          .pads = Collect(window, &WindowAxis::pad_begin),
          .strides = Collect(window, &WindowAxis::stride),
          .dilations = Collect(window, &WindowAxis::dilation)};
}

std::string ConvProblem::Key() const {
  return absl::StrCat(static_cast<int>(result), Name(dtype), " ", static_cast<int>(layout), tf32,
                      adds_bias, ToString(x), ToString(w), ToString(y), ToString(pads),
                      ToString(strides), ToString(dilations));
}

bool IsSymmetric(const WindowAxis& axis) {
  const int64_t slack = axis.input + 2 * axis.pad_begin - axis.span();
  return axis.pad_begin >= 0 && slack >= 0 && slack / axis.stride + 1 == axis.output;
}

absl::Status RequireCudnnSize(DimSpan dims) {
  int64_t room = std::numeric_limits<int>::max();
  for (const int64_t dim : dims) room /= dim;
  return room > 0 ? absl::OkStatus() : Unsupported(ToString(dims), " is too large for cuDNN");
}

absl::StatusOr<std::shared_ptr<const ConvPlan>> ConvPlan::Create(const VendorApi& api,
                                                                 cudnnHandle_t handle,
                                                                 const ConvProblem& problem,
                                                                 size_t workspace_limit) {
  for (const Dims* dims : {&problem.x, &problem.w, &problem.y})
    ABSL_RETURN_IF_ERROR(RequireCudnnSize(*dims));
  const Descriptor graph = DescribeGraph(api, handle, problem);
  ABSL_RETURN_IF_ERROR(graph.status());
  // A ranking lists engines that turn out not to take the shape or this GPU, with any status. So
  // only a lack of memory ends the search.
  absl::Status refusal = Unsupported("it lists no engine");
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor ranking = Descriptor(api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                             .Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
                             .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                             .Finalize();
    for (Descriptor& configuration :
         ranking.GetParts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                          ranking.CountParts(CUDNN_ATTR_ENGINEHEUR_RESULTS))) {
      auto plan = PlanWith(api, handle, problem, configuration, workspace_limit);
      if (plan.ok() || absl::IsResourceExhausted(plan.status())) return plan;
      refusal = plan.status();
    }
    if (absl::IsResourceExhausted(ranking.status())) return ranking.status();
    if (!ranking.status().ok()) refusal = ranking.status();
  }
  return Unsupported(refusal.message());
}

absl::Status ConvPlan::Launch(const VendorApi& api, cudnnHandle_t handle,
                              const Operands& operands) const {
  static constexpr std::array<int64_t, 4> kIds = {kIdOfX, kIdOfW, kIdOfY, kIdOfBias};
  const std::array<void*, 4> addresses = {operands.x, operands.w, operands.y, operands.bias};
  const size_t count = operands.bias != nullptr ? 4 : 3;
  Descriptor pack(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(kIds).first(count))
      .SetArray(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                static_cast<int64_t>(count), static_cast<const void*>(addresses.data()))
      .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .Finalize();
  ABSL_RETURN_IF_ERROR(pack.status());
  return TEMPER_VENDOR_CALL(api, cudnnBackendExecute, handle, plan_.get(), pack.get());
}

}  // namespace temper
