// Einsum as a series of products of two operands. Each is a batch of packed matrix products, unless
// its matrices are narrow. With three or more operands, the pair that costs least comes first.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "kernels/backends/highway/blocks.h"
#include "kernels/backends/highway/float_kernel.h"
#include "kernels/common/parallel_parts.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/matmul/einsum.h"
#include "kernels/ops/matmul/packed_product.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Some axes of EinsumParams::space, outermost first. None has the size 1.
using SpaceAxes = std::vector<size_t>;

SpaceAxes operator+(SpaceAxes outer, const SpaceAxes& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

// An input, the output, or a tensor in scratch memory.
struct EinsumOperand {
  enum class Place : uint8_t { kInput, kOutput, kScratch };

  bool has(size_t axis) const { return strides[axis] != 0; }
  // The input's elements are only read.
  float* In(const LaunchArgs& args) const {
    if (place == Place::kScratch) return reinterpret_cast<float*>(&args.scratch[index]);
    if (place == Place::kOutput) return args.outputs[0].mutable_data<float>().data();
    return const_cast<float*>(args.inputs[index].data<float>().data());
  }

  Place place;
  size_t index;  // Of the input, or of the first byte in scratch memory.
  Dims strides;  // For each axis of the space.
};

// Computes each element of a dense result by itself, in double.
struct DirectSums {
  struct Factor {
    EinsumOperand operand;
    OffsetWalk results, terms;
  };

  void operator()(const LaunchArgs& args) const {
    float* const y = result.In(args);
    args.pool.ParallelRanges(factors[0].results.positions(), term_count() * int64_t{sizeof(float)},
                             [&](int64_t begin, int64_t end) {
                               for (int64_t first = begin; first < end; first += block)
                                 SumBlock(args, first,
                                          {y + first, y + std::min(first + block, end)});
                             });
  }

  int64_t term_count() const { return factors[0].terms.positions(); }
  bool Skips(float y) const { return only_repairs && std::isfinite(y); }

  // Returns the offsets of `count` positions for each factor in turn.
  Dims OffsetsOf(OffsetWalk Factor::* walk, int64_t first, int64_t count) const {
    Dims offsets(factors.size() * count);
    for (size_t i = 0; i < factors.size(); ++i)
      (factors[i].*walk).ListOffsets(first, std::span(offsets).subspan(i * count, count));
    return offsets;
  }

  void SumBlock(const LaunchArgs& args, int64_t first, std::span<float> y) const {
    if (std::ranges::all_of(y, [&](const float& element) { return Skips(element); })) return;
    const Dims starts = OffsetsOf(&Factor::results, first, std::ssize(y));
    std::vector<const float*> x(factors.size());
    for (size_t i = 0; i < x.size(); ++i) x[i] = factors[i].operand.In(args);
    std::vector<double> sums(y.size());
    for (int64_t term = 0; term < term_count(); term += block) {
      const int64_t count = std::min(block, term_count() - term);
      const Dims offsets = OffsetsOf(&Factor::terms, term, count);
      bool is_open = false;
      for (size_t element = 0; element < y.size(); ++element) {
        double sum = sums[element];
        if (Skips(y[element]) || std::isnan(sum)) continue;
        for (int64_t k = 0; k < count; ++k) {
          double product = 1;
          for (size_t i = 0; i < x.size(); ++i)
            product *= x[i][starts[i * y.size() + element] + offsets[i * count + k]];
          sum += product;
        }
        sums[element] = sum;
        is_open = true;
      }
      if (!is_open) break;
    }
    for (size_t i = 0; i < y.size(); ++i) y[i] = Skips(y[i]) ? y[i] : static_cast<float>(sums[i]);
  }

  std::vector<Factor> factors;
  EinsumOperand result;
  int64_t block;
  bool only_repairs;  // Whether the elements that are finite stay as they are.
};

// A batch of matrices in one operand.
struct MatrixBatch {
  EinsumOperand operand;
  OffsetWalk batch;
  int64_t row_stride, column_stride;
};

// Computes y = a x b. The columns of `a` and `y` are contiguous. An item is a block of rows times
// one panel, and the blocks of a panel follow each other, so that a thread seldom packs.
struct PackedProducts {
  void operator()(const LaunchArgs& args) const {
    parts.Run(args.pool, &args.scratch[panels_offset],
              [&](int64_t begin, int64_t end, std::byte* scratch) {
                MultiplyItems(args, begin, end, reinterpret_cast<float*>(scratch));
              });
  }

  void MultiplyItems(const LaunchArgs& args, int64_t begin, int64_t end,
                     float* packed_panel) const {
    const int64_t blocks = CeilDiv(rows, block_rows);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item % blocks * block_rows, panel = item / blocks % matrix.panels();
      const auto start = [&](const MatrixBatch& x) {
        return x.operand.In(args) + x.batch.OffsetOf(item / blocks / matrix.panels());
      };
      if (item == begin || row == 0)
        packed::PackPanel(matrix, panel, start(b), b.row_stride, b.column_stride, packed_panel);
      packed::MultiplyByPanel(
          matrix, panel, packed_panel,
          {start(a) + row * a.row_stride, a.row_stride, start(y) + row * y.row_stride, y.row_stride,
           std::min(block_rows, rows - row)});
    }
  }

  MatrixBatch a, b, y;
  packed::Matrix matrix;
  int64_t rows, block_rows;
  ParallelParts parts;
  size_t panels_offset;
};

// The axes of one product, by the operands that have them.
struct ProductAxes {
  SpaceAxes batch, rows, columns, terms;
};

class EinsumPlanner {
 public:
  explicit EinsumPlanner(const KernelRequest& request)
      : request_(request),
        p_(request.params<EinsumParams>()),
        output_{EinsumOperand::Place::kOutput, 0, p_.output_strides} {}

  KernelOr Plan() && {
    std::vector<EinsumOperand> inputs;
    inputs.reserve(p_.input_strides.size());
    for (const Dims& strides : p_.input_strides)
      inputs.push_back({EinsumOperand::Place::kInput, inputs.size(), strides});
    const bool is_huge = CountPositions(p_) > kMaxElements;
    if (inputs.size() > 1) {
      AddProducts(is_huge ? SumOverOwnAxes(inputs) : inputs);
    } else if (SummedAxes(inputs, output_).empty()) {
      AddCopy(inputs[0], output_);
    } else {
      AddDirectSums(inputs, output_);
    }
    // An intermediate result may overflow, or hide an infinity's sign from a later factor. The
    // repair takes the products of the definition, which a huge node cannot afford.
    if (inputs.size() > 2 && !is_huge) AddDirectSums(inputs, output_, /*only_repairs=*/true);
    return SimpleKernel(
        [stages = std::move(stages_)](const LaunchArgs& args) {
          for (const auto& stage : stages) stage(args);
          return absl::OkStatus();
        },
        {.scratch_bytes = scratch_bytes_});
  }

 private:
  // Returns the axes that satisfy `wanted`, in the order in which they lie in `order`.
  SpaceAxes AxesWhere(const EinsumOperand& order, absl::FunctionRef<bool(size_t)> wanted) const {
    SpaceAxes axes;
    for (size_t axis = 0; axis < p_.space.size(); ++axis) {
      if (p_.space[axis] == 1 || !wanted(axis)) continue;
      const auto is_inner = [&](size_t other) {
        return order.strides[other] < order.strides[axis];
      };
      axes.insert(std::ranges::find_if(axes, is_inner), axis);
    }
    return axes;
  }
  SpaceAxes AxesOf(const EinsumOperand& x) const {
    return AxesWhere(x, [&](size_t axis) { return x.has(axis); });
  }
  static bool AnyHas(std::span<const EinsumOperand> operands, size_t axis) {
    return std::ranges::any_of(operands, [&](const EinsumOperand& x) { return x.has(axis); });
  }
  SpaceAxes SummedAxes(std::span<const EinsumOperand> factors, const EinsumOperand& result) const {
    return AxesWhere(factors[0],
                     [&](size_t axis) { return AnyHas(factors, axis) && !result.has(axis); });
  }
  int64_t ExtentOf(const SpaceAxes& axes) const {
    int64_t extent = 1;
    for (const size_t axis : axes) extent *= p_.space[axis];
    return extent;
  }
  OffsetWalk Walk(const EinsumOperand& x, const SpaceAxes& axes) const {
    Dims dims, strides;
    for (const size_t axis : axes) {
      dims.push_back(p_.space[axis]);
      strides.push_back(x.strides[axis]);
    }
    return {dims, strides};
  }

  size_t Reserve(size_t bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + AlignUp(bytes));
  }
  EinsumOperand Temporary(const SpaceAxes& axes) {
    Dims strides(p_.space.size());
    int64_t elements = 1;
    for (size_t i = axes.size(); i-- > 0;)
      strides[axes[i]] = std::exchange(elements, elements * p_.space[axes[i]]);
    return {EinsumOperand::Place::kScratch, Reserve(elements * sizeof(float)), strides};
  }

  // `to` is dense, here and in AddDirectSums.
  void AddCopy(const EinsumOperand& from, const EinsumOperand& to) {
    stages_.emplace_back([from, to, walk = Walk(from, AxesOf(to))](const LaunchArgs& args) {
      walk.CopyAll(sizeof(float), reinterpret_cast<const std::byte*>(from.In(args)),
                   reinterpret_cast<std::byte*>(to.In(args)), args.pool);
    });
  }
  EinsumOperand CopyOf(const EinsumOperand& x, const SpaceAxes& axes) {
    EinsumOperand copy = Temporary(axes);
    AddCopy(x, copy);
    return copy;
  }

  void AddDirectSums(std::span<const EinsumOperand> factors, const EinsumOperand& to,
                     bool only_repairs = false) {
    DirectSums sums = {{}, to, BlockElements(request_.tuning), only_repairs};
    const SpaceAxes kept = AxesOf(to), summed = SummedAxes(factors, to);
    for (const EinsumOperand& x : factors)
      sums.factors.push_back({x, Walk(x, kept), Walk(x, summed)});
    stages_.emplace_back(std::move(sums));
  }

  // Sums each input over the axes that no other operand has.
  std::vector<EinsumOperand> SumOverOwnAxes(std::vector<EinsumOperand> inputs) {
    const std::vector<EinsumAxes> shared = SharedAxesOfInputs(p_);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (AxesWithStride(inputs[i].strides) == shared[i]) continue;
      EinsumOperand sums = Temporary(
          AxesWhere(inputs[i], [&](size_t axis) { return (shared[i] >> axis & 1) != 0; }));
      AddDirectSums(std::span(inputs).subspan(i, 1), sums);
      inputs[i] = std::move(sums);
    }
    return inputs;
  }

  void AddProducts(std::vector<EinsumOperand> operands) {
    std::vector<EinsumAxes> operand_axes;
    operand_axes.reserve(operands.size());
    for (const EinsumOperand& x : operands) operand_axes.push_back(AxesWithStride(x.strides));
    for (const EinsumPair& next : OrderPairs(p_, std::move(operand_axes))) {
      if (operands.size() == 2) break;
      std::swap(operands[next.last], operands.back());
      std::swap(operands[next.second_last], operands[operands.size() - 2]);
      const std::span<const EinsumOperand> pair = std::span(operands).last(2);
      const std::span<const EinsumOperand> rest = std::span(operands).first(operands.size() - 2);
      const auto is_kept = [&](size_t axis) { return output_.has(axis) || AnyHas(rest, axis); };
      const ProductAxes axes = AxesOfProduct(pair[0], pair[1], pair[0], is_kept);
      EinsumOperand product = Temporary(axes.batch + axes.rows + axes.columns);
      AddProduct(pair[0], pair[1], product);
      operands.pop_back();
      operands.back() = std::move(product);
    }
    AddProduct(operands[0], operands[1], output_);
  }

  ProductAxes AxesOfProduct(const EinsumOperand& a, const EinsumOperand& b,
                            const EinsumOperand& order,
                            absl::FunctionRef<bool(size_t)> is_kept) const {
    const auto kept_in = [&](bool in_a, bool in_b) {
      return AxesWhere(order, [&](size_t axis) {
        return is_kept(axis) && a.has(axis) == in_a && b.has(axis) == in_b;
      });
    };
    return {
        kept_in(true, true), kept_in(true, false), kept_in(false, true),
        AxesWhere(a, [&](size_t axis) { return !is_kept(axis) && (a.has(axis) || b.has(axis)); })};
  }

  void AddProduct(EinsumOperand a, EinsumOperand b, const EinsumOperand& y) {
    const auto axes_of = [&] {
      return AxesOfProduct(a, b, y, [&](size_t axis) { return y.has(axis); });
    };
    const auto is_wide = [&](const SpaceAxes& axes) {
      return ExtentOf(axes) >= request_.tuning.packed_min_columns;
    };
    // Vectors run along the columns, which should be many, and be the innermost axes of the result.
    ProductAxes axes = axes_of();
    const bool ends_with_rows = !axes.rows.empty() && y.strides[axes.rows.back()] == 1;
    if (is_wide(axes.rows) && (ends_with_rows || !is_wide(axes.columns))) {
      std::swap(a, b);
      axes = axes_of();
    }
    // All products share the error that the bound allows one sum.
    const int64_t longest =
        request_.tuning.longest_sum_of_products / (std::ssize(p_.input_strides) - 1);
    const bool share_terms =
        std::ranges::all_of(axes.terms, [&](size_t axis) { return a.has(axis) && b.has(axis); });
    if (!is_wide(axes.columns) || !share_terms || ExtentOf(axes.terms) > longest)
      return AddDirectSums(std::array{a, b}, y);
    if (!Walk(a, axes.rows).is_one_run() || !Walk(a, axes.terms).is_dense())
      a = CopyOf(a, axes.batch + axes.rows + axes.terms);
    if (!Walk(b, axes.terms).is_one_run() || !Walk(b, axes.columns).is_one_run())
      b = CopyOf(b, axes.batch + axes.terms + axes.columns);
    if (Walk(y, axes.rows).is_one_run() && Walk(y, axes.columns).is_dense())
      return AddPackedProducts(a, b, y, axes);
    const EinsumOperand product = Temporary(axes.batch + axes.rows + axes.columns);
    AddPackedProducts(a, b, product, axes);
    AddCopy(product, y);
  }

  void AddPackedProducts(const EinsumOperand& a, const EinsumOperand& b, const EinsumOperand& y,
                         const ProductAxes& axes) {
    const auto matrices = [&](const EinsumOperand& x, const SpaceAxes& rows,
                              const SpaceAxes& columns) {
      return MatrixBatch{x, Walk(x, axes.batch), Walk(x, rows).run_stride(),
                         Walk(x, columns).run_stride()};
    };
    const packed::Matrix matrix =
        packed::MatrixOfSize(ExtentOf(axes.terms), ExtentOf(axes.columns));
    const int64_t rows = ExtentOf(axes.rows), block_rows = request_.tuning.packed_block_rows;
    const int64_t panel_bytes = matrix.depth * matrix.WidthOf(0) * int64_t{sizeof(float)};
    const ParallelParts parts(request_,
                              ExtentOf(axes.batch) * matrix.panels() * CeilDiv(rows, block_rows),
                              panel_bytes, panel_bytes);
    stages_.emplace_back(PackedProducts{matrices(a, axes.rows, axes.terms),
                                        matrices(b, axes.terms, axes.columns),
                                        matrices(y, axes.rows, axes.columns), matrix, rows,
                                        block_rows, parts, Reserve(parts.scratch_bytes())});
  }

  const KernelRequest& request_;
  const EinsumParams& p_;
  const EinsumOperand output_;
  std::vector<std::function<void(const LaunchArgs&)>> stages_;
  size_t scratch_bytes_ = 0;
};

KernelOr PreparePackedEinsum(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireFloatsOrHalves(request));
  if (std::ranges::count(request.params<EinsumParams>().space, 0) > 0)
    return Unsupported("an operand is empty");
  return WidenHalves(request, EinsumPlanner(request).Plan());
}

}  // namespace

void RegisterEinsumPacked(Registry& registry) {
  registry.AddKernel({"Einsum", "packed", KernelTier::kTuned, PreparePackedEinsum});
}

}  // namespace temper
