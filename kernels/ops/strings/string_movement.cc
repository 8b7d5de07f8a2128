#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "kernels/common/elements.h"
#include "kernels/common/string_kernel.h"
#include "kernels/ops/data_movement/concat_slice.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/strided.h"

// Lets the operators that only move or compare elements take strings. Each string gets a number,
// the operator's reference kernel works on the numbers, and those turn into strings again. For a
// Tile that repeats {"a", "b"} twice, that kernel reads {0, 1} and writes {0, 1, 0, 1}.
//
// Numbering takes time for the whole input. Gather and Slice often take a few of many strings, as
// in a loop or from a vocabulary, so they have kernels of their own.
namespace temper {
namespace {

constexpr auto kMovingOps = std::to_array<std::string_view>({"Concat",
                                                             "Equal",
                                                             "Expand",
                                                             "Flatten",
                                                             "Gather",
                                                             "GatherElements",
                                                             "GatherND",
                                                             "Identity",
                                                             "Reshape",
                                                             "Shape",
                                                             "Size",
                                                             "Slice",
                                                             "Split",
                                                             "Squeeze",
                                                             "Tile",
                                                             "Transpose",
                                                             "Unsqueeze",
                                                             "Where",
                                                             "ai.onnx.ml.ArrayFeatureExtractor",
                                                             kSplitPartOp});

TensorType AsNumbers(const TensorType& type) {
  return type.dtype() == DType::kString ? type.With(DType::kInt64) : type;
}

// The strings of one launch, by their numbers.
class NumberedStrings {
 public:
  explicit NumberedStrings(bool equal_strings_share) : shares_(equal_strings_share) {}

  absl::StatusOr<Tensor> ToNumbers(const Tensor& strings, Allocator& allocator) {
    ABSL_ASSIGN_OR_RETURN(Tensor numbers, Tensor::Allocate(AsNumbers(strings.type()), &allocator));
    for (int64_t index = 0; int64_t& number : numbers.mutable_data<int64_t>()) {
      const std::string_view text = StringAt(strings, index++);
      number = std::ssize(strings_);
      if (shares_) number = first_numbers_.try_emplace(text, number).first->second;
      strings_.push_back(text);
    }
    return numbers;
  }

  absl::StatusOr<Tensor> ToStrings(const Tensor& numbers, Allocator& allocator) const {
    return StringWriter::Write(numbers.type().With(DType::kString), &allocator,
                               [&](StringWriter& writer) {
                                 for (const int64_t number : numbers.data<int64_t>())
                                   writer.Add(strings_[number]);
                               });
  }

 private:
  bool shares_;
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::string_view, int64_t> first_numbers_;
};

class MovingKernel final : public Kernel {
 public:
  MovingKernel(const KernelRequest& request, std::unique_ptr<Kernel> on_numbers)
      : on_numbers_(std::move(on_numbers)),
        allocator_(request.allocator.shared_from_this()),
        outputs_(request.resolved.outputs),
        compares_(request.node.op == "Equal") {
    traits.scratch_bytes = on_numbers_->traits.scratch_bytes;
  }

  absl::Status Launch(const LaunchArgs& args) const override {
    NumberedStrings strings(compares_);
    std::vector<Tensor> inputs(args.inputs.begin(), args.inputs.end());
    for (Tensor& input : inputs) {
      if (!input.present() || input.dtype() != DType::kString) continue;
      ABSL_ASSIGN_OR_RETURN(input, strings.ToNumbers(input, *allocator_));
    }
    std::vector<Tensor> outputs(args.outputs.begin(), args.outputs.end());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].present()) continue;
      ABSL_ASSIGN_OR_RETURN(outputs[i], Tensor::Allocate(AsNumbers(outputs_[i]), allocator_.get()));
    }
    if (std::ranges::any_of(outputs, [](const Tensor& output) { return output.elements() > 0; }))
      ABSL_RETURN_IF_ERROR(on_numbers_->Launch({inputs, outputs, args.scratch, args.pool}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs_[i].is_numeric()) continue;
      ABSL_ASSIGN_OR_RETURN(args.outputs[i], strings.ToStrings(outputs[i], *allocator_));
    }
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Kernel> on_numbers_;
  const std::shared_ptr<Allocator> allocator_;
  const std::vector<TensorType> outputs_;
  const bool compares_;
};

// Prepares the operator's reference kernel for a node with numbers in the place of the strings.
KernelOr PrepareOnNumbers(const KernelRequest& request) {
  const Registry& registry = *request.registry;
  std::vector<TensorType> types(request.inputs.size());
  NodeContext context{request.node, request.opset, request.inputs};
  for (size_t i = 0; i < types.size(); ++i) {
    if (!context.has_input(i) || context.type(i).is_numeric()) continue;
    types[i] = AsNumbers(context.type(i));
    context.inputs[i] = {&types[i]};
  }
  ABSL_ASSIGN_OR_RETURN(const Resolved resolved,
                        registry.FindOp(request.node.op)->resolve(context));
  // The last is Temper's own, which takes every node.
  const KernelDef& reference = registry.KernelsFor(request.node.op).back();
  return reference.prepare({context, resolved, request.allocator, request.pool, request.tuning});
}

KernelOr PrepareStringGather(const KernelRequest& request) {
  return SimpleKernel(
      [type = request.output(), axis = request.params<GatherParams>().axis,
       allocator = request.allocator.shared_from_this()](const LaunchArgs& args) -> absl::Status {
        const Tensor& x = args.inputs[0];
        // As with numbers, the indices are not checked if the output is empty.
        std::vector<int64_t> indices;
        if (!type.empty()) indices = ToInt64s(args.inputs[1]);
        for (int64_t& index : indices) {
          ABSL_ASSIGN_OR_RETURN(index, NormalizeIndex(index, x.type(), axis));
        }
        const AxisRows from = AxisRows::Of(x.type(), axis, axis + 1);
        const auto write = [&](StringWriter& writer) {
          for (int64_t i = 0; i < type.elements(); ++i) {
            const int64_t slice = i / from.inner, outer = slice / std::ssize(indices);
            const int64_t index = indices[slice % std::ssize(indices)];
            writer.Add(StringAt(x, (outer * from.extent + index) * from.inner + i % from.inner));
          }
        };
        ABSL_ASSIGN_OR_RETURN(args.outputs[0], StringWriter::Write(type, allocator.get(), write));
        return absl::OkStatus();
      });
}

KernelOr PrepareStringSlice(const KernelRequest& request) {
  return StringKernel(request, [type = request.output(), p = request.params<StridedParams>()](
                                   std::span<const Tensor> inputs, StringWriter& writer) {
    StridedCursor cursor(type.dims(), p.strides);
    for (int64_t i = 0; i < type.elements(); ++i, cursor.Next())
      writer.Add(StringAt(inputs[0], p.first + cursor.offset()));
  });
}

KernelOr PrepareMoving(const KernelRequest& request) {
  const std::string& op = request.node.op;
  if (op == "Gather") return PrepareStringGather(request);
  if (op == "Slice" || op == kSplitPartOp) return PrepareStringSlice(request);
  // Only Identity takes a sequence or an optional, which nothing can change.
  if (request.type(0).kind() != ValueKind::kTensor) {
    return SimpleKernel([](const LaunchArgs& args) {
      args.outputs[0] = args.inputs[0];
      return absl::OkStatus();
    });
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> on_numbers, PrepareOnNumbers(request));
  return std::make_unique<MovingKernel>(request, std::move(on_numbers));
}

}  // namespace

void RegisterStringMovement(Registry& registry) {
  for (const std::string_view op : kMovingOps) {
    OpDef def = *registry.FindOp(op);
    for (InputSpec& input : def.inputs) {
      if (input.dtypes.contains(DType::kFloat32) && input.role != Role::kShape)
        input.dtypes = input.dtypes | DTypeSet{DType::kString};
      input.any_kind = op == "Identity";
    }
    registry.AddOp(std::move(def));
    AddStringReference(registry, op, PrepareMoving);
  }
}

}  // namespace temper
