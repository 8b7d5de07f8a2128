#include "runtime/train/gradient_mean.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/tensor/convert.h"
#include "runtime/train/update_rules.h"

namespace temper {
namespace {

// `pick` returns what a part has for the weight `name`, which is absent if it has nothing.
absl::StatusOr<Gradient> MeanForWeight(const TensorMap& weights, const std::string& name,
                                       std::span<const Update> parts,
                                       std::span<const double> shares,
                                       Gradient (*pick)(const Update&, const std::string&)) {
  const auto weight = weights.find(name);
  if (weight == weights.end()) return Invalid("there is no weight '", name, "'");
  const TensorType& type = weight->second.type();
  std::vector<Gradient> picked;
  for (const Update& part : parts) {
    ABSL_RETURN_IF_ERROR(InContext(Optimizer::Check(type, picked.emplace_back(pick(part, name))),
                                   absl::StrCat("weight '", name, "'")));
  }
  if (!IsFloat(type.dtype())) return picked[0];
  return MeanOfGradients(type, picked, shares);
}

Gradient GradientIn(const Update& update, const std::string& name) {
  const auto found = update.gradients.find(name);
  return found != update.gradients.end() ? found->second : Gradient();
}

Gradient AssignmentIn(const Update& update, const std::string& name) {
  const auto found = update.assigned.find(name);
  return found != update.assigned.end() ? Gradient{found->second} : Gradient();
}

}  // namespace

absl::StatusOr<Gradient> MeanOfGradients(const TensorType& type, std::span<const Gradient> parts,
                                         std::span<const double> shares) {
  const bool by_rows =
      std::ranges::all_of(parts, [](const Gradient& part) { return part.rows.present(); });
  std::vector<double> mean(by_rows ? 0 : type.elements());
  std::vector<int64_t> all_rows;
  for (size_t index = 0; const Gradient& part : parts) {
    const double share = shares[index++];
    const std::vector<double> values = ToDoubles(part.values);
    const std::vector<int64_t> rows =
        part.rows.present() ? RowIndices(type, part.rows).value() : std::vector<int64_t>{0};
    const size_t length = part.rows.present() ? type.Extent(1, type.rank()) : values.size();
    const size_t first = mean.size();
    if (by_rows) mean.resize(first + values.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      const size_t start = by_rows ? first + row * length : rows[row] * length;
      for (size_t i = 0; i < length; ++i) mean[start + i] += values[row * length + i] * share;
    }
    all_rows.insert(all_rows.end(), rows.begin(), rows.end());
  }
  Gradient gradient;
  Dims dims = type.dims();
  if (by_rows) {
    dims[0] = std::ssize(all_rows);
    ABSL_ASSIGN_OR_RETURN(gradient.rows, Tensor::From<int64_t>({dims[0]}, all_rows));
  }
  ABSL_ASSIGN_OR_RETURN(const TensorType merged, TensorType::Make(type.dtype(), std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(gradient.values, FromDoubles(merged, mean));
  return gradient;
}

absl::StatusOr<Update> MeanOfUpdates(const TensorMap& weights, std::span<const Update> parts,
                                     std::span<const double> shares) {
  Update mean;
  for (size_t index = 0; const Update& part : parts) {
    if (part.gradients.size() != parts[0].gradients.size() ||
        part.assigned.size() != parts[0].assigned.size())
      return Invalid("the workers change different weights");
    mean.loss += part.loss * shares[index++];
    mean.overflowed = mean.overflowed || part.overflowed;
  }
  for (const auto& [name, gradient] : parts[0].gradients) {
    ABSL_ASSIGN_OR_RETURN(mean.gradients[name],
                          MeanForWeight(weights, name, parts, shares, GradientIn));
  }
  for (const auto& [name, value] : parts[0].assigned) {
    ABSL_ASSIGN_OR_RETURN(Gradient merged,
                          MeanForWeight(weights, name, parts, shares, AssignmentIn));
    mean.assigned[name] = std::move(merged.values);
  }
  return mean;
}

}  // namespace temper
