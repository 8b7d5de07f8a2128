#include "kernels/testing/node_draft.h"

#include <algorithm>
#include <numeric>

#include "runtime/tensor/convert.h"

namespace temper {

void NodeDraft::AddOperand(Dims dims) {
  inputs.push_back({DraftInput::Kind::kOperand, SmallType(subject.dtype(), std::move(dims))});
}

void NodeDraft::AddWeight(Dims dims, std::optional<FillRule> rule) {
  inputs.push_back({DraftInput::Kind::kWeight, SmallType(subject.dtype(), std::move(dims)), rule});
}

void NodeDraft::AddLiteral(Tensor tensor) {
  inputs.push_back({DraftInput::Kind::kLiteral, tensor.type(), std::nullopt, std::move(tensor)});
}

bool NodeDraft::Flag(const std::string& name, int one_in, bool fallback) {
  const bool value = random.OneIn(one_in) != fallback;
  SetOrDefault(name, int64_t{value ? 1 : 0}, fallback ? 1 : 0);
  return value;
}

void NodeDraft::SetList(const std::string& name, const Dims& values, int input_since) {
  if (opset >= input_since) {
    AddLiteral(IndexTensor(values));
  } else {
    Set(name, values);
  }
}

int64_t NodeDraft::Spell(int64_t axis, int rank) {
  return opset >= 11 && axis < rank && random.OneIn(3) ? axis - rank : axis;
}

Dims NodeDraft::Broadcastable(const Dims& dims) {
  Dims result(dims.begin() + random.Between(0, std::ssize(dims)), dims.end());
  for (int64_t& dim : result) {
    if (random.OneIn(3)) dim = 1;
  }
  return result;
}

int64_t NodeDraft::AddSubjectWithAxis(int64_t default_axis) {
  const int axis = random.Index(subject.rank());
  AddSubject();
  SetOrDefault("axis", Spell(axis, subject.rank()), default_axis);
  return subject.dim(axis);
}

int NodeDraft::DrawAxis() {
  return subject.rank() > 1 && random.OneIn(2) ? 1 : random.Index(subject.rank());
}

int64_t DrawWidth(Random& random, int64_t max) {
  const int64_t near_vector =
      random.OneOf({4, 8, 8, 16, 16, 24, 32, 48, 64}) + random.OneOf({-1, 0, 0, 1});
  return near_vector <= max && !random.OneIn(4)
             ? near_vector
             : random.Between(1, std::clamp<int64_t>(max, 1, 12));
}

Dims DistinctIndices(Random& random, int64_t extent, int64_t count) {
  Dims indices(extent);
  std::iota(indices.begin(), indices.end(), 0);
  random.Shuffle(indices);
  indices.resize(count);
  return indices;
}

TensorType SmallType(DType dtype, Dims dims) {
  return TensorType::Make(dtype, std::move(dims)).value();
}

Tensor SmallTensor(DType dtype, Dims dims, const std::vector<double>& values) {
  return FromDoubles(SmallType(dtype, std::move(dims)), values).value();
}

Tensor IndexTensor(const Dims& values, DType dtype) {
  Tensor tensor = Tensor::Allocate(SmallType(dtype, {std::ssize(values)})).value();
  const std::vector<uint64_t> bits(values.begin(), values.end());
  Narrow<uint64_t>(bits, dtype, tensor.mutable_bytes().data());
  return tensor;
}

}  // namespace temper
