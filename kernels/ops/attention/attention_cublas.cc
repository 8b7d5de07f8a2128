#include <algorithm>
#include <array>
#include <optional>

#include "kernels/backends/cuda/gemm.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/attention/attention_gpu.h"

// Attention with many queries: two batched products on cuBLAS, and a kernel between them that turns
// the scores into weights.
namespace temper {
namespace {

// Returns how many heads may have their scores in memory at once.
int64_t HeadsThatFit(const AttentionParams& p, const Tuning& tuning) {
  return tuning.gpu_attention_bytes / int64_t{sizeof(float)} / p.queries / p.keys;
}

// An operand that has a matrix for each batch item and head.
struct HeadMatrices {
  HeadMatrices(const AttentionParams& p, const AttentionParams::Matrices& layout, bool is_shared,
               int64_t rows, int64_t columns)
      : dims{p.batch, p.heads / p.group, p.group, rows, columns},
        strides(HeadStrides(p, layout, is_shared)) {
    strides.insert(strides.end(), {layout.row_stride, layout.column_stride});
  }

  int64_t elements() const { return dims[0] * dims[1] * dims[2] * dims[3] * dims[4]; }
  bool is_transposed() const { return dims[4] > 1 && strides[4] != 1; }

  // Returns the matrices where they lie, if one stride leads from each to the next.
  std::optional<GemmMatrices> InPlace() const {
    const StridedWalk<1> walk = WalkOver<1>(DimSpan(dims).first(3), {&strides, 1});
    const int outer = is_transposed() ? 4 : 3, inner = is_transposed() ? 3 : 4;
    if (walk.rank > 1 || (walk.rank == 1 && walk.strides[0][0] == 0) ||
        (dims[inner] > 1 && strides[inner] != 1))
      return std::nullopt;
    return GemmMatrices{.leading = dims[outer] > 1 ? strides[outer] : dims[inner],
                        .batch_stride = walk.rank == 1 ? walk.strides[0][0] : elements(),
                        .transposed = is_transposed()};
  }

  Dims dims;
  Dims strides;
};

// An input as cuBLAS reads it: where it lies, or else from a dense copy.
class Factor {
 public:
  Factor(HeadMatrices source, DType dtype, float scale, KernelTraits& traits) {
    if (const std::optional<GemmMatrices> in_place = source.InPlace(); in_place && scale == 1) {
      matrices_ = *in_place;
      return;
    }
    matrices_ = GemmMatrices::Dense(source.dims[3], source.dims[4], source.is_transposed());
    if (matrices_.transposed) {
      std::swap(source.dims[3], source.dims[4]);
      std::swap(source.strides[3], source.strides[4]);
    }
    copy_ = ScratchArray(dtype, source.elements(), traits);
    pack_.emplace(source.dims, Layout::kPlain, std::array{source.strides},
                  MapFormula{.factors = {scale}});
  }

  const GemmMatrices& matrices() const { return matrices_; }
  absl::StatusOr<GpuArray> Provide(const LaunchArgs& args, size_t input) const {
    const GpuArray source = ArrayOf(args.inputs[input]);
    if (!pack_) return source;
    ABSL_RETURN_IF_ERROR(pack_->Launch(args, {&source, 1}, copy_.In(args)));
    return copy_.In(args);
  }

 private:
  GemmMatrices matrices_ = {};
  ScratchArray copy_;
  std::optional<MapStage> pack_;
};

class CublasAttention {
 public:
  CublasAttention(const KernelRequest& request, const CudaLibraries& libraries,
                  const AttentionBodyParams& body, KernelTraits& traits)
      : CublasAttention(request.params<AttentionParams>(), request.output().dtype(), request.tuning,
                        libraries, body, traits) {}

  absl::Status Launch(const LaunchArgs& args) const {
    ABSL_ASSIGN_OR_RETURN(const GpuArray q, q_.Provide(args, 0));
    ABSL_ASSIGN_OR_RETURN(const GpuArray k, k_.Provide(args, 1));
    ABSL_ASSIGN_OR_RETURN(const GpuArray v, v_.Provide(args, 2));
    const GpuArray output = ArrayOf(args.outputs[0]), scores = scores_.In(args);
    const GpuArray y = unpack_ ? dense_y_.In(args) : output, weights = weights_.In(args);
    ElementOperands operands = {.out = {weights, scores}, .lanes = lanes_};
    std::ranges::transform(args.inputs.subspan(3), &operands.in[3], ArrayOf);
    Gemm scoring = scoring_, weighing = weighing_;
    AttentionBodyParams body = body_;
    for (int64_t head = 0; head < heads_; head += heads_per_launch_) {
      scoring.count = weighing.count = std::min(heads_per_launch_, heads_ - head);
      for (GemmMatrices* const of_all : {&scoring.a, &scoring.b, &weighing.b, &weighing.y})
        of_all->first = head * of_all->batch_stride;
      body.first_row = head * scoring.rows;
      operands.count = scoring.count * scoring.rows;
      ABSL_RETURN_IF_ERROR(scoring.Launch(libraries_, args, q, k, scores));
      ABSL_RETURN_IF_ERROR(LaunchOn(args, kWeighScores, body, operands));
      ABSL_RETURN_IF_ERROR(weighing.Launch(libraries_, args, weights, v, y));
    }
    return unpack_ ? unpack_->Launch(args, y, output) : absl::OkStatus();
  }

 private:
  // In fp32 the queries are scaled first, since their products might overflow otherwise.
  CublasAttention(const AttentionParams& p, DType dtype, const Tuning& tuning,
                  const CudaLibraries& libraries, const AttentionBodyParams& body,
                  KernelTraits& traits)
      : libraries_(libraries),
        body_(body),
        heads_(p.batch * p.heads),
        heads_per_launch_(std::min(HeadsThatFit(p, tuning), heads_)),
        lanes_(LanesFor(p.keys, tuning)),
        q_({p, p.q, false, p.queries, p.depth}, dtype, dtype == DType::kFloat32 ? p.query_scale : 1,
           traits),
        k_({p, p.k, true, p.depth, p.keys}, dtype, 1, traits),
        v_({p, p.v, true, p.keys, p.width}, dtype, 1, traits),
        scores_(DType::kFloat32, heads_per_launch_ * p.queries * p.keys, traits),
        weights_(dtype == DType::kFloat32
                     ? scores_
                     : ScratchArray(dtype, heads_per_launch_ * p.queries * p.keys, traits)) {
    const HeadMatrices output(p, p.y, false, p.queries, p.width);
    std::optional<GemmMatrices> y = output.InPlace();
    if (!y || y->transposed) {
      y = GemmMatrices::Dense(p.queries, p.width, false);
      dense_y_ = ScratchArray(dtype, output.elements(), traits);
      unpack_.emplace(output.dims, Region::Dense(output.dims), Region{output.strides});
    }
    const GemmMatrices square = GemmMatrices::Dense(p.queries, p.keys, false);
    scoring_ = {.rows = p.queries,
                .depth = p.depth,
                .columns = p.keys,
                .block = p.depth,
                .alpha = dtype == DType::kFloat32 ? 1 : p.query_scale,
                .a = q_.matrices(),
                .b = k_.matrices(),
                .y = square};
    weighing_ = {.rows = p.queries,
                 .depth = p.keys,
                 .columns = p.width,
                 .block = p.keys,
                 .a = square,
                 .b = v_.matrices(),
                 .y = *y};
  }

  const CudaLibraries& libraries_;
  AttentionBodyParams body_;
  int64_t heads_;  // Of all batch items.
  int64_t heads_per_launch_;
  int lanes_;
  Factor q_, k_, v_;
  ScratchArray scores_, weights_, dense_y_;
  std::optional<CopyStage> unpack_;
  Gemm scoring_ = {}, weighing_ = {};
};

KernelOr PrepareCublasAttention(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const CudaLibraries* const libraries, CudaLibraries::For(request));
  const auto& p = request.params<AttentionParams>();
  if (p.queries < request.tuning.attention_packing_queries)
    return Unsupported("there are too few queries to pay for several launches");
  if (HeadsThatFit(p, request.tuning) == 0) return Unsupported("one head has too many scores");
  ABSL_RETURN_IF_ERROR(RequireVendorSum(std::max(p.depth, p.keys), request.tuning));
  ABSL_ASSIGN_OR_RETURN(const AttentionBodyParams body, AttentionBodyParamsOf(p));
  KernelTraits traits;
  const CublasAttention attention(request, *libraries, body, traits);
  return libraries->MakeKernel(std::bind_front(&CublasAttention::Launch, attention), traits);
}

}  // namespace

void RegisterAttentionCublas(Registry& registry) {
  AddGpuKernel(registry, kAttentionOp, "cublas", PrepareCublasAttention);
}

}  // namespace temper
