#include "runtime/serve/inference_protocol.h"
#include "runtime/serve/metrics.h"
#include "runtime/serve/row_independence.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Checks whether a request of one row, float[1,4,3], may be a part of a stack of three.
absl::Status CheckRowsOf(std::string_view nodes) {
  const auto runtime = MakeRuntime();
  const Graph graph = ParseGraph(absl::StrCat(
      "g (float[N,4,3] x) => (float[] y) <float[3,3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}, int64[1] "
      "zero = {0},"
      " int64[1] one = {1}, int64[1] last = {-1}, int64[1] far = {-99}, int64[2] flat = {-1, 3},"
      " int64[2] both = {1, 2}, float[3] scales = {1.1, 1, 1}> {",
      nodes, "}"));
  ABSL_ASSIGN_OR_RETURN(const Graph outline, WithoutLargeWeights(graph, runtime->environment()));
  return CheckRowsAreIndependent(outline, {{SmallType(DType::kFloat32, {1, 4, 3})}}, 3,
                                 runtime->environment());
}

TEST(RowIndependence, HoldsForLayersThatWorkOnEachRow) {
  for (const char* const nodes :
       {"a = MatMul (x, w)  y = Softmax (a)", R"(y = Einsum <equation = "bij,bkj->bik"> (x, x))",
        "s = Shape (x)  a = Reshape (x, flat)  b = Gemm (a, w)  y = Reshape (b, s)",
        "a = Transpose <perm = [1, 0, 2]> (x)  y = ReduceMean <keepdims = 0> (a, zero)",
        "s = Shape (x)  ones = ConstantOfShape (s)  y = Concat <axis = 1> (ones, x)"})
    EXPECT_THAT(CheckRowsOf(nodes), IsOk()) << nodes;
}

TEST(RowIndependence, FailsForAnyNodeThatMixesRowsOrCountsThem) {
  for (const char* const nodes :
       {"y = Softmax <axis = 0> (x)", "m = ReduceMean (x, zero)  y = Sub (x, m)",
        "y = Slice (x, last, far, zero, last)", "y = Concat <axis = 0> (x, x)",
        "a = Transpose <perm = [1, 0, 2]> (x)  s = Shape (x)  y = Reshape (a, s)",
        "n = Size (x)  f = Cast <to = 1> (n)  y = Div (x, f)",
        "m = ReduceMax <keepdims = 0> (x, both)  y = Sub (x, m)",
        "m = ReduceMax <keepdims = 0> (x, both)  s = Shape (x)  y = Expand (m, s)",
        R"(y = Einsum <equation = "ijk,ljk->ijk"> (x, x))",
        R"(y = Resize <mode = "linear"> (x, "", scales))",
        "y, scale, point = DynamicQuantizeLinear (x)", "y = RandomUniformLike (x)"})
    EXPECT_THAT(CheckRowsOf(nodes), IsInvalid("may mix the rows")) << nodes;
  EXPECT_THAT(CheckRowsOf("y = Transpose <perm = [1, 0, 2]> (x)"), IsInvalid("output 'y'"));
}

absl::StatusOr<Tensor> Decoded(std::string_view datatype, std::string_view data) {
  ABSL_ASSIGN_OR_RETURN(
      InferRequest request,
      DecodeInferRequest(absl::StrCat(R"({"inputs":[{"data":)", data,
                                      R"(,"name":"x","shape":[2],"datatype":")", datatype, "\"}]}"),
                         ""));
  return request.inputs["x"];
}

TEST(InferenceProtocol, ReadsEveryNumberThatTheTypeHolds) {
  EXPECT_EQ(Decoded("UINT64", "[18446744073709551615, 2.0]").value(),
            Tensor::From<uint64_t>({2}, {UINT64_MAX, 2}).value());
  EXPECT_EQ(Decoded("INT8", "[[-128], [127]]").value(),
            Tensor::From<int8_t>({2}, {-128, 127}).value());
  EXPECT_EQ(Decoded("FP32", R"([3.4028235e38, "-Infinity"])").value(),
            Floats({2}, {std::numeric_limits<float>::max(), -INFINITY}));
}

TEST(InferenceProtocol, RefusesNumbersThatWouldChange) {
  for (const auto& [datatype, data] : std::initializer_list<std::pair<const char*, const char*>>{
           {"INT8", "[0, 128]"},
           {"UINT64", "[0, -1]"},
           {"INT64", "[0, 9223372036854775808]"},
           {"INT32", "[0, 1.5]"},
           {"BOOL", "[true, 2]"},
           {"FP16", "[0, 70000]"},
           {"FP32", "[0, null]"},
           {"BYTES", R"(["a", 1])"}})
    EXPECT_THAT(Decoded(datatype, data), IsInvalid("input 'x': element 1 is no")) << datatype;
}

TEST(InferenceProtocol, RefusesDeepAndWideRequestsEarly) {
  EXPECT_THAT(DecodeInferRequest(std::string(100'000, '['), ""),
              IsInvalid("nested more than 32 deep"));
  EXPECT_THAT(Decoded("FP32", std::string(100'000, '[')), IsInvalid("nested too deeply"));
  std::string wide = "[";
  for (int i = 0; i < 20'000; ++i) wide += "{},";
  EXPECT_THAT(DecodeInferRequest(wide, ""), IsInvalid("more than 10000 values"));
}

TEST(ServerMetrics, KeepAModelsNameInsideItsLabel) {
  EXPECT_THAT(PrometheusText({{"a\"} 1\n\\", {.loads = 2}}}, 0, 0),
              HasSubstr(R"(temper_model_loads_total{model="a\"} 1\n\\"} 2)"));
}

}  // namespace
}  // namespace temper
