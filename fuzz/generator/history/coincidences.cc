#include "fuzz/generator/history/coincidences.h"

#include <algorithm>
#include <utility>

#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// The case writes out each element of such a vector.
constexpr int64_t kMaxNearlyUniformElements = 80;

bool MapInputExtents(GraphEditor& editor, absl::FunctionRef<int64_t(int64_t)> map) {
  bool has_changed = false;
  for (Port& input : editor.graph.inputs) {
    CaseTensor& tensor = editor.data.at(input.name);
    Dims dims = tensor.type.dims();
    std::ranges::transform(dims, dims.begin(), map);
    if (!tensor.is_filled() || dims == tensor.type.dims()) continue;
    const absl::StatusOr<TensorType> type = TensorType::Make(tensor.type.dtype(), dims);
    if (!type.ok()) return false;
    tensor.type = *type;
    input.declared = DeclaredType::Exactly(*type);
    has_changed = true;
  }
  return has_changed;
}

}  // namespace

bool MergeExtents(GraphEditor& editor) {
  constexpr int kAttempts = 6;
  Random& random = editor.random();
  Dims extents;
  for (const auto& [name, tensor] : editor.data) {
    if (tensor.is_filled()) std::ranges::copy(tensor.type.dims(), std::back_inserter(extents));
  }
  for (int attempt = 0; attempt < kAttempts && !extents.empty(); ++attempt) {
    const bool merges_all = random.OneIn(2);
    const int64_t from = random.Pick(extents);
    const int64_t to = merges_all        ? random.Between(2, 4)
                       : random.OneIn(2) ? 1
                                         : random.Pick(extents);
    const auto map = [&](int64_t extent) {
      return (merges_all ? extent > 1 : extent == from) ? to : extent;
    };
    GraphEditor trial = editor;
    if (!MapInputExtents(trial, map) || !trial.Analyze()) continue;
    editor = std::move(trial);
    return true;
  }
  return false;
}

void SometimesMakeNearlyUniform(GraphEditor& editor, ValueId input) {
  Random& random = editor.random();
  CaseTensor& tensor = editor.data.at(editor.graph.values[input].name);
  const int64_t count = tensor.type.elements();
  // An operator may allow no other values than those of its rule. The zeros of bytes are merely
  // the usual zero points.
  const bool are_zero_points = tensor.fill.rule == FillRule::kZeros &&
                               DTypeSet{DType::kInt8, DType::kUint8}.contains(tensor.type.dtype());
  const FillRule rule = are_zero_points ? FillRule::kWide : tensor.fill.rule;
  if (tensor.type.rank() != 1 || count < 2 || count > kMaxNearlyUniformElements ||
      !tensor.type.is_numeric() || rule == FillRule::kZeros ||
      !random.OneIn(are_zero_points ? 2 : 4))
    return;
  std::vector<double> values = ToDoubles(MakeFilled(tensor.type, {rule, tensor.fill.seed}).value());
  const bool allows_any = rule == FillRule::kUniform || rule == FillRule::kWide ||
                          rule == FillRule::kSpecial || rule == FillRule::kVast;
  const double usual = allows_any ? random.OneOf({0.0, 0.0, 1.0, values[0]}) : values[0];
  const int64_t other = random.OneOf<int64_t>({0, 1, count - 1, random.Between(0, count - 1)});
  for (int64_t i = 0; i < count; ++i) {
    if (i != other) values[i] = usual;
  }
  tensor.literal = FromDoubles(tensor.type, values).value();
}

}  // namespace temper
