#include "absl/strings/str_join.h"

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "runtime/graph/structure.h"
#include "tests/support/devices.h"

namespace temper {
namespace {

class GpuTypeOnlyReader : public OnEachGpu {};
TEMPER_TEST_ON_EACH_GPU(GpuTypeOnlyReader);

TEST_P(GpuTypeOnlyReader, LeavesTheValueToItsOtherReadersWhereverItStands) {
  // The first reads the value itself, and the second a view of it.
  for (const char* reader : {"y = CastLike (h, t)", "v = Flatten (t) y = CastLike (h, v)"}) {
    for (int place = 1; place <= 3; ++place) {
      std::vector<std::string> nodes = {"t = Neg (x)", "r = Relu (t)", "z = Add (r, t)"};
      nodes.insert(nodes.begin() + place, reader);
      const Graph graph = ParseGraph(
          absl::StrCat("g (float[4] x, float[1] h) => (y, z) { ", absl::StrJoin(nodes, " "), " }"));
      const auto session = Session::Compile(MakeGpuRuntime(), graph).value();
      EXPECT_THAT(
          session->Run({{"x", Floats({4}, {1, 2, -3, -4})}, {"h", Floats({1}, {5})}}).value(),
          ElementsAre(Floats({1}, {5}), Floats({4}, {-1, -2, 6, 8})))
          << reader << " at " << place;
    }
  }
}

TEST(Mutator, DrawsTypeOnlyReadersOfComputedValuesThatOthersRead) {
  const std::shared_ptr<const Registry> registry = BuiltinRegistry();
  const CaseMutator mutator(registry);
  std::map<std::string, int> readers;
  for (int seed = 0; seed < 300; ++seed) {
    const Case c = mutator.Generate(seed);
    if (!c.is_valid()) continue;
    const Graph& graph = c.graphs.begin()->second.graph;
    const Uses uses(graph);
    for (const Node& node : graph.nodes) {
      for (size_t i = 0; i < node.own_inputs(); ++i) {
        if (registry->FindOp(node.op)->RoleOf(i) == Role::kTypeOnly &&
            uses.producer(node.inputs[i]) != Uses::kNoNode && uses.count(node.inputs[i]) > 2)
          ++readers[node.op];
      }
    }
  }
  EXPECT_GE(readers["CastLike"], 10);
  EXPECT_GE(readers["Shape"] + readers["Size"], 3);
}

}  // namespace
}  // namespace temper
