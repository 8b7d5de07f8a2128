#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"

#include "kernels/testing/fill.h"
#include "runtime/tensor/convert.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

struct Network {
  std::string name;
  Dims x, w;  // The weights are constant and positive.
  // The nodes, which read `x`, `w` and a vector `c` with one element for each channel.
  std::string body;
};

std::vector<Network> Networks() {
  const Dims image = {2, 19, 9, 9};
  std::vector<Network> networks = {
      {"MaxPool", image, {1}, "y = MaxPool <kernel_shape = [2, 2]> (x)"},
      {"GlobalMaxPool", image, {1}, "y = GlobalMaxPool (x)"},
      {"AveragePool", image, {1}, "y = AveragePool <kernel_shape = [2, 2]> (x)"},
      {"SoftmaxOfRows", image, {1}, "y = Softmax (x)"},
      {"SoftmaxOfChannels", image, {1}, "y = Softmax <axis = 1> (x)"},
      {"LayerNormalization", image, {9}, "y = LayerNormalization (x, w)"},
      {"Cnn",
       image,
       {19, 19, 1, 1},
       "a = Conv (x, w) b = Relu (a) m = MaxPool <kernel_shape = [2, 2]> (b) "
       "p = GlobalAveragePool (m) f = Flatten (p) y = Softmax (f)"}};
  const std::vector<Network> heads = {
      {"Alone", image, {1}, "t = Identity (x)"},
      {"Pointwise", image, {24, 19, 1, 1}, "t = Conv (x, w)"},
      {"Strided", image, {24, 19, 3, 3}, "t = Conv <strides = [2, 2]> (x, w)"},
      {"Winograd", image, {24, 19, 3, 3}, "t = Conv <pads = [1, 1, 1, 1]> (x, w)"},
      {"Depthwise", image, {19, 1, 3, 3}, "t = Conv <group = 19> (x, w)"},
      {"Grouped", {1, 6, 9, 9}, {6, 3, 2, 2}, "t = Conv <group = 2> (x, w)"},
      {"Transposed", {1, 6, 9, 9}, {6, 1, 2, 2}, "t = ConvTranspose <group = 2> (x, w)"},
      {"MatMul", {70, 19}, {19, 33}, "t = MatMul (x, w)"},
      {"LongMatMul", {3, 9000}, {9000, 2}, "t = MatMul (x, w)"},
      {"BatchNormalization", image, {1}, "t = BatchNormalization (x, c, c, c, c)"}};
  for (const Network& head : heads) {
    for (const std::string op : {"Relu", "Sigmoid", "Tanh", "Gelu"})
      networks.push_back({head.name + op, head.x, head.w, head.body + " y = " + op + " (t)"});
    networks.push_back({head.name + "Clip", head.x, head.w,
                        head.body + " l = Constant <value_float = 0.0> ()"
                                    " h = Constant <value_float = 6.0> () y = Clip (t, l, h)"});
  }
  return networks;
}

// Returns a letter for each element: '+' and '-' for the infinities, 'n' for NaN, and '.' if it is
// finite.
std::string Kinds(const Tensor& tensor) {
  std::string kinds;
  for (const double x : ToDoubles(tensor))
    kinds += std::isnan(x) ? 'n' : std::isfinite(x) ? '.' : x > 0 ? '+' : '-';
  return kinds;
}

class NonFinite : public ::testing::TestWithParam<Network> {};

TEST_P(NonFinite, ComesOutAsTheReferenceGivesIt) {
  const Network& network = GetParam();
  Graph graph =
      ParseGraph(absl::StrCat("g (float[", absl::StrJoin(network.x, ","),
                              "] x) => (y) <float w = {0}, float c = {0}> { ", network.body, " }"));
  for (Value& value : graph.values) {
    if (value.name != "w" && value.name != "c") continue;
    const TensorType type =
        SmallType(DType::kFloat32, value.name == "w" ? network.w : Dims{network.x[1]});
    value.constant = MakeFilled(type, {FillRule::kPositive}).value();
    value.type = type;
  }
  const auto runtime = MakeRuntime({.threads = 2});
  const auto tuned = Session::Compile(runtime, graph).value();
  const auto reference =
      Session::Compile(runtime, graph, {.kernels = KernelTier::kReference}).value();
  const Tensor ordinary = MakeFilled(SmallType(DType::kFloat32, network.x), {}).value();
  for (const double special : {kNan, kInfinity, -kInfinity}) {
    // The special values lie in the first thread's share, in the last thread's share, and
    // everywhere.
    for (const auto& [first, count] : {std::pair<int64_t, int64_t>(0, 1),
                                       {ordinary.elements() - 1, 1},
                                       {0, ordinary.elements()}}) {
      std::vector<double> x = ToDoubles(ordinary);
      std::fill_n(x.begin() + first, count, special);
      const TensorMap inputs = {{"x", Floats(network.x, x)}};
      ASSERT_EQ(Kinds(tuned->Run(inputs).value()[0]), Kinds(reference->Run(inputs).value()[0]))
          << count << " of " << special << " at " << first;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, NonFinite, ::testing::ValuesIn(Networks()),
                         [](const auto& test) { return test.param.name; });

TEST(LpNormalization, LetsNoInfinityHideANan) {
  const auto session =
      Session::Compile(MakeRuntime(),
                       ParseGraph("g (float[2,3] x) => (y) { y = LpNormalization (x) }"))
          .value();
  const Tensor x = Floats({2, 3}, {1, kNan, kInfinity, 1, kInfinity, kNan});
  EXPECT_EQ(Kinds(session->Run({{"x", x}}).value()[0]), "nnnnnn");
}

}  // namespace
}  // namespace temper
