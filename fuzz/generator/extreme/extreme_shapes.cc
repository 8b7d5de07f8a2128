#include "fuzz/generator/extreme/extreme_shapes.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "kernels/testing/node_draft.h"

namespace temper {
namespace {

// Appends nodes to one value, and keeps track of its type.
class AxisOperators {
 public:
  AxisOperators(GraphSketch& sketch, DType dtype, Dims dims)
      : sketch_(sketch),
        random_(sketch.random()),
        dtype_(dtype),
        dims_(std::move(dims)),
        value_(sketch.AddInput(type())) {}

  void AppendAny() {
    using Self = AxisOperators;
    constexpr std::array kAppenders = {&Self::Transpose, &Self::Broadcast, &Self::Concat,
                                       &Self::Slice,     &Self::Gather,    &Self::Pad,
                                       &Self::Tile,      &Self::Reduce,    &Self::Activate};
    (this->*random_.Pick(kAppenders))(DrawAxis());
  }

  // The position of a maximum, and a shape, are numbers that a narrow type would cut short.
  void Finish() {
    if (!sketch_.differentiated() && random_.OneIn(4)) {
      const int64_t axis = DrawAxis();
      Dims dims = dims_;
      dims[axis] = 1;
      const Attributes attributes = {{"axis", axis}, {"select_last_index", int64_t{1}}};
      sketch_.AddOutput(sketch_.AddNode("ArgMax", {value_}, attributes),
                        SmallType(DType::kInt64, dims));
    }
    if (random_.OneIn(4))
      sketch_.AddOutput(sketch_.AddNode("Shape", {value_}),
                        SmallType(DType::kInt64, {std::ssize(dims_)}));
    sketch_.AddWeightedOutput(value_, type());
  }

 private:
  TensorType type() const { return SmallType(dtype_, dims_); }
  std::string List(const Dims& values) { return sketch_.AddConstant(IndexTensor(values)); }

  int64_t DrawAxis() {
    const int64_t any = random_.Index(dims_.size());
    return random_.OneIn(2) && dims_[any] != 0 ? any
                                               : std::ranges::max_element(dims_) - dims_.begin();
  }

  void Transpose(int64_t /*axis*/) {
    Dims order(dims_.size());
    std::iota(order.begin(), order.end(), 0);
    random_.Shuffle(order);
    const Dims before = dims_;
    std::ranges::transform(order, dims_.begin(), [&](int64_t axis) { return before[axis]; });
    value_ = sketch_.AddNode("Transpose", {value_}, {{"perm", order}});
  }

  void Broadcast(int64_t /*axis*/) {
    Dims dims = dims_;
    for (int64_t& extent : dims) {
      if (extent != 0 && random_.OneIn(2)) extent = 1;
    }
    std::vector pair = {value_, sketch_.AddInput(SmallType(dtype_, dims))};
    random_.Shuffle(pair);
    value_ = sketch_.AddNode(random_.OneOf({"Add", "Sub", "Mul", "Max"}), pair);
  }

  void Concat(int64_t axis) {
    Dims dims = dims_;
    dims_[axis] += dims[axis] = 1;
    std::vector pair = {value_, sketch_.AddInput(SmallType(dtype_, dims))};
    random_.Shuffle(pair);
    value_ = sketch_.AddNode("Concat", pair, {{"axis", axis}});
  }

  // Takes the whole axis or a few elements at one end, forward or backward.
  void Slice(int64_t axis) {
    const int64_t extent = dims_[axis], step = random_.OneOf({1, 1, 2, -1});
    const int64_t kept = random_.OneIn(2) ? extent : std::min(extent, random_.Between(1, 3));
    const int64_t first = step > 0 ? extent - kept : kept - 1;
    const int64_t end = step > 0 ? extent : -extent - 1;
    dims_[axis] = step == 2 ? (kept + 1) / 2 : kept;
    value_ =
        sketch_.AddNode("Slice", {value_, List({first}), List({end}), List({axis}), List({step})});
  }

  void Gather(int64_t axis) {
    const int64_t extent = std::exchange(dims_[axis], 2);
    const Dims indices = {extent - 1, random_.Between(-extent, extent - 1)};
    value_ = sketch_.AddNode("Gather", {value_, List(indices)}, {{"axis", axis}});
  }

  void Pad(int64_t axis) {
    Dims pads(2 * dims_.size());
    dims_[axis] += pads[axis + (random_.OneIn(2) ? dims_.size() : 0)] = 1;
    const std::string mode = random_.OneIn(2) ? "edge" : "constant";
    value_ = sketch_.AddNode("Pad", {value_, List(pads)}, {{"mode", mode}});
  }

  void Tile(int64_t axis) {
    Dims repeats(dims_.size(), 1);
    const bool expands = dims_[axis] == 1;
    dims_[axis] *= repeats[axis] = 2;
    value_ = sketch_.AddNode(expands ? "Expand" : "Tile", {value_, List(repeats)});
  }

  void Reduce(int64_t axis) {
    dims_[axis] = 1;
    value_ = random_.OneIn(2) ? sketch_.AddNode("ReduceSum", {value_, List({axis})})
                              : sketch_.AddNode("ReduceMax", {value_}, {{"axes", Dims{axis}}});
  }

  void Activate(int64_t axis) {
    value_ = IsFloat(dtype_) && random_.OneIn(2)
                 ? sketch_.AddNode("Softmax", {value_}, {{"axis", axis}})
                 : sketch_.AddNode("Relu", {value_});
  }

  GraphSketch& sketch_;
  Random& random_;
  const DType dtype_;
  Dims dims_;
  std::string value_;
};

}  // namespace

Dims DrawManyAxes(Random& random, int rank) {
  Dims dims(rank, 1);
  // With nothing but twos, the highest rank would have 4,096 elements.
  for (int axis = 0; axis < std::min(rank, 8); ++axis) dims[axis] = random.OneOf({1, 2, 2, 2});
  dims[0] = random.Between(2, 3);
  random.Shuffle(dims);
  return dims;
}

Dims DrawVastAxis(Random& random, int rank, int bits) {
  Dims dims(rank, 1);
  if (random.OneIn(4)) dims[random.Index(rank)] = 2;
  dims[random.Index(rank)] = (int64_t{1} << bits) + random.OneOf({0, 1, 1, 3, 17, 300});
  return dims;
}

void SketchAxisOperators(GraphSketch& sketch, Dims dims, int nodes) {
  Random& random = sketch.random();
  const DType dtype = sketch.differentiated() || !random.OneIn(4)
                          ? DType::kFloat32
                          : random.OneOf({DType::kFloat16, DType::kInt32});
  AxisOperators operators(sketch, dtype, std::move(dims));
  for (int node = 0; node < nodes; ++node) operators.AppendAny();
  operators.Finish();
}

}  // namespace temper
