#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/matmul/einsum.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

// Fixed: the definition takes a fraction of a second for this many products.
constexpr double kMostProductsByDefinition = 1 << 24;

template <typename Wide>
struct EinsumFactor {
  const Wide* elements;
  Dims strides;
  Buffer memory;  // Empty for an input.
};

// Returns the space with the extent 1 outside `axes`.
Dims SpaceWithin(const EinsumParams& p, EinsumAxes axes) {
  Dims space = p.space;
  for (size_t axis = 0; axis < space.size(); ++axis) {
    if ((axes >> axis & 1) == 0) space[axis] = 1;
  }
  return space;
}

// Adds the product of the factors at each position of `axes` to an element of `y`. No extent is 0.
template <typename Wide>
void AddEinsumProducts(const EinsumParams& p, EinsumAxes axes,
                       std::span<const EinsumFactor<Wide>> factors, Wide* y,
                       const Dims& y_strides) {
  auto positions = static_cast<int64_t>(CountPositions(p, axes));
  const Dims space = SpaceWithin(p, axes);
  std::vector<StridedCursor> cursors;
  cursors.reserve(factors.size());
  for (const EinsumFactor<Wide>& factor : factors) cursors.emplace_back(space, factor.strides);
  for (StridedCursor target(space, y_strides); positions > 0; --positions, target.Next()) {
    Wide product = 1;
    for (size_t i = 0; i < cursors.size(); cursors[i++].Next())
      product *= factors[i].elements[cursors[i].offset()];
    y[target.offset()] += product;
  }
}

// Does the same for two factors, with a plain loop along the last axis.
template <typename Wide>
void AddPairProducts(const EinsumParams& p, EinsumAxes axes, const EinsumFactor<Wide>& a,
                     const EinsumFactor<Wide>& b, Wide* y, const Dims& y_strides) {
  const size_t inner = axes == 0 ? 0 : std::bit_width(axes) - 1;
  const int64_t length = axes == 0 ? 1 : p.space[inner];
  const EinsumAxes outer = axes & ~(EinsumAxes{1} << inner);
  const Dims space = SpaceWithin(p, outer);
  const int64_t a_step = a.strides[inner], b_step = b.strides[inner], y_step = y_strides[inner];
  StridedCursor in_a(space, a.strides), in_b(space, b.strides), in_y(space, y_strides);
  for (auto runs = static_cast<int64_t>(CountPositions(p, outer)); runs > 0; --runs) {
    const Wide *const a_run = a.elements + in_a.offset(), *const b_run = b.elements + in_b.offset();
    Wide* const y_run = y + in_y.offset();
    for (int64_t i = 0; i < length; ++i) y_run[i * y_step] += a_run[i * a_step] * b_run[i * b_step];
    for (StridedCursor* const cursor : {&in_a, &in_b, &in_y}) cursor->Next();
  }
}

// Returns a dense factor of zeros that has `axes`, and its elements for writing.
template <typename Wide>
absl::StatusOr<std::pair<EinsumFactor<Wide>, Wide*>> ZeroFactor(const EinsumParams& p,
                                                                EinsumAxes axes,
                                                                Allocator& allocator) {
  Dims strides(p.space.size());
  int64_t count = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    if ((axes >> axis & 1) != 0) strides[axis] = std::exchange(count, count * p.space[axis]);
  }
  ABSL_ASSIGN_OR_RETURN(Buffer memory, allocator.Allocate(count * sizeof(Wide), alignof(Wide)));
  auto* const elements = reinterpret_cast<Wide*>(memory.data.get());
  std::fill_n(elements, count, 0);
  return std::pair(EinsumFactor<Wide>{elements, std::move(strides), std::move(memory)}, elements);
}

// Sums each of two or more factors over its own axes, and then multiplies them in `pairs`.
template <typename Wide>
absl::Status MultiplyInPairs(const EinsumParams& p, std::span<const EinsumPair> pairs,
                             std::vector<EinsumFactor<Wide>> factors, Wide* y,
                             Allocator& allocator) {
  const std::vector<EinsumAxes> shared = SharedAxesOfInputs(p);
  for (size_t i = 0; i < factors.size(); ++i) {
    const EinsumAxes own = AxesWithStride(factors[i].strides);
    if (own == shared[i]) continue;
    ABSL_ASSIGN_OR_RETURN(auto sums, ZeroFactor<Wide>(p, shared[i], allocator));
    AddEinsumProducts<Wide>(p, own, {&factors[i], 1}, sums.second, sums.first.strides);
    factors[i] = std::move(sums.first);
  }
  for (const EinsumPair& pair : pairs.first(pairs.size() - 1)) {
    EinsumFactor<Wide>&a = factors[factors.size() - 2], &b = factors.back();
    std::swap(factors[pair.last], b);
    std::swap(factors[pair.second_last], a);
    ABSL_ASSIGN_OR_RETURN(auto product, ZeroFactor<Wide>(p, pair.kept, allocator));
    AddPairProducts(p, pair.axes, a, b, product.second, product.first.strides);
    a = std::move(product.first);
    factors.pop_back();
  }
  AddPairProducts(p, pairs.back().axes, factors[0], factors[1], y, p.output_strides);
  return absl::OkStatus();
}

// Returns the pairs in which to multiply, or none if the definition is about as cheap.
std::vector<EinsumPair> WorthwhilePairs(const EinsumParams& p) {
  constexpr double kLeastSaving = 32;  // Fixed: a smaller one is not worth the memory.
  const double by_definition = CountPositions(p);
  if (by_definition <= kMostProductsByDefinition) return {};
  std::vector<EinsumPair> pairs = OrderPairs(p, SharedAxesOfInputs(p));
  double in_pairs = 0;
  for (const EinsumPair& pair : pairs) in_pairs += CountPositions(p, pair.axes);
  if (by_definition <= kMaxElements && kLeastSaving * in_pairs > by_definition) return {};
  return pairs;
}

KernelOr PrepareEinsum(const KernelRequest& request) {
  const auto& params = request.params<EinsumParams>();
  return NumericKernel(
      request,
      [p = params, pairs = WorthwhilePairs(params),
       allocator = &request.allocator]<typename Wide>(const WideArgs<Wide>& args) -> absl::Status {
        if (std::ranges::count(p.space, 0) > 0) return absl::OkStatus();
        std::vector<EinsumFactor<Wide>> factors;
        factors.reserve(p.input_strides.size());
        for (const Dims& strides : p.input_strides)
          factors.push_back({args.in[factors.size()].data(), strides, {}});
        const std::span<Wide> y = args.out[0];
        if (!pairs.empty()) {
          ABSL_RETURN_IF_ERROR(MultiplyInPairs<Wide>(p, pairs, factors, y.data(), *allocator));
          // An intermediate result may overflow, or hide an infinity's sign from a later factor.
          // The definition then decides, unless the node is huge.
          const auto is_finite = [](Wide x) { return std::isfinite(x); };
          if (CountPositions(p) > kMaxElements || std::ranges::all_of(y, is_finite))
            return absl::OkStatus();
          std::ranges::fill(y, 0);
        }
        AddEinsumProducts<Wide>(p, kAllEinsumAxes, factors, y.data(), p.output_strides);
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterEinsumRef(Registry& registry) { registry.AddReference("Einsum", PrepareEinsum); }

}  // namespace temper
