#include "fuzz/campaign/seeds.h"

#include <utility>
#include <vector>

#include "fuzz/generator/graph/case_mutator.h"
#include "fuzz/generator/mixed/mixed_cases.h"
#include "fuzz/generator/training/training_mutator.h"
#include "kernels/testing/custom.h"
#include "repro/case/onnx/text_printer.h"
#include "repro/oracles/protocol_client.h"
#include "repro/oracles/test_data.h"
#include "runtime/cluster/messages.h"
#include "runtime/formats/idx.h"
#include "runtime/formats/npy.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/op/dispatch.h"
#include "runtime/train/checkpoint.h"

namespace temper {
namespace {

constexpr int kGeneratedSeeds = 40;

// A Graph has no functions of its own, so the generator cannot make a model like this one.
constexpr std::string_view kModelWithFunctions =
    R"(<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
g (float[2] x, bool c) => (float[2] y) { a = my.F <k = 0.5> (x, c) y = my.F (a, c) }
<domain: "my", opset_import: ["" : 21, "my" : 1]>
F <k: float = 3.0> (v, c) => (w) {
  w = If <then_branch = t () => (u) { u = my.G <k: float = @k> (v) }, else_branch = e () => (v) {}> (c)
}
<domain: "my", opset_import: ["" : 18]>
G <k> (v) => (w) { w = LeakyRelu <alpha: float = @k> (v) })";

using Seeds = std::vector<absl::StatusOr<std::string>>;

Seeds TensorFileSeeds() {
  Seeds seeds;
  for (const DType dtype : kAllDTypes) {
    const Tensor tensor = MakeFilled(SmallType(dtype, {2, 3}), {}).value();
    seeds.push_back(SerializeTensorProto(tensor));
    if (dtype != DType::kBFloat16) seeds.push_back(SerializeNpy(tensor));
    if (absl::StatusOr<std::string> idx = SerializeIdx(tensor); idx.ok())
      seeds.push_back(std::move(idx));
  }
  seeds.push_back(SerializeTensorProto(MakeFilled(SmallType(DType::kString, {2, 3}), {}).value()));
  return seeds;
}

Seeds CheckpointSeeds() {
  Seeds seeds;
  for (const DType dtype : kAllDTypes) {
    const TensorMap tensors = {{"w", MakeFilled(SmallType(dtype, {2, 3}), {}).value()},
                               {"b", MakeFilled(TensorType(), {}).value()}};
    seeds.push_back(SerializeCheckpoint({"sgd", {3, 7, 24}, tensors}));
    seeds.push_back(
        SerializeCheckpoint({"adam", {3, 7, 24}, tensors, {}, Precision::kFp16, {8, 1, 2}}));
  }
  return seeds;
}

Seeds CaseSeeds() {
  const std::shared_ptr<const Registry> registry = RegistryUnderTest();
  const TrainingMutator training(registry);
  const CaseMutator graphs(registry);
  Seeds seeds;
  for (int seed = 0; seed < kGeneratedSeeds; ++seed) {
    seeds.emplace_back(WriteCase(graphs.Generate(seed)));
    if (seed >= kGeneratedSeeds / 4) continue;
    seeds.emplace_back(WriteCase(training.Generate(seed)));
    seeds.emplace_back(WriteCase(DrawMixedCase(graphs.catalog(), seed)));
  }
  return seeds;
}

Seeds ModelSeeds() {
  const CaseMutator mutator(RegistryUnderTest());
  Seeds seeds = {std::string(kModelWithFunctions)};
  for (int seed = 0; seed < kGeneratedSeeds * 3 / 2; ++seed) {
    const Case c =
        seed < kGeneratedSeeds ? mutator.Generate(seed) : DrawMixedCase(mutator.catalog(), seed);
    const Graph& graph = c.graphs.begin()->second.graph;
    seeds.push_back(seed % 2 == 0 ? SerializeModel(graph) : PrintModelText(graph).text);
  }
  return seeds;
}

// The start of a report in each family of formats.
Seeds LogSeeds() {
  Seeds seeds;
  for (const char* const log :
       {"[ RUN      ] A.B\n==1==ERROR: AddressSanitizer: double-free on 0x1\n"
        "    #0 0x1 in a::F<int>(int) a.cc:1:2\nfreed by thread T0 here:\n    #0 0x2 (a.so+0x2)\n"
        "SUMMARY: AddressSanitizer: double-free a.cc:1 in F\n[       OK ] A.B\n",
        "a.c:1:2: runtime error: division by zero\nDirect leak of 1 byte(s) allocated from:\n",
        "==1== Invalid read of size 4\n==1==    at 0x1: F (a.c:1)\n==1==  Address 0x0 is not "
        "stack'd\n",
        "========= Invalid __global__ read\n=========     at F(int)+0x1 in a.cu:1\n"
        "=========     Host Frame:./a (_ZN1a1FIiEEv + 0x1) [0x2]\n",
        "+ ./a 1\nfree(): invalid pointer\n./a(_ZN1aD1Ev+0x1)[0x2]\na.sh: line 1: 2 Aborted  ./a\n",
        "a: a.c:1: F: Assertion `x' failed.\nProgram received signal SIGABRT\nThread 1 (LWP 1):\n"
        "#0  0x1 in abort () from libc.so.6\n#1  F (x=1) at a.c:1\n",
        "* thread #1, stop reason = signal SIGSEGV\n  frame #0: 0x1 a`F + 1 at a.c:1\n",
        "terminate called after throwing an instance of 'E'\n  what():  a.cc:1 F(int) x was "
        "false.\n"
        "Stack trace:\n  0: a::F()\n",
        "F0101 00:00:00.1 1 a.cc:1] Check failed: x (1 vs. 2)\n*** SIGABRT received at 1 ***\n"
        "PC: @ 0x1 F()\n",
        "E: x at [/a/a.h:1]\nException raised from F at a.cc:1\nframe #0: F + 0x1 (0x2 in a.so)\n",
        "test_a.py::test_b Fatal Python error: Aborted\nCurrent thread 0x1 (most recent call "
        "first):\n"
        "  File \"test_a.py\", line 1 in test_b\n",
        "    Start 1: a\n1: [b] 12:00:00 Bus error\n1/1 Test #1: a ...***Exception: SegFault\n"
        "make: *** [a] Error 139\n"})
    seeds.emplace_back(log);
  return seeds;
}

Seeds RequestSeeds() {
  Seeds seeds;
  Random random(0);
  std::vector<DType> dtypes(kAllDTypes.begin(), kAllDTypes.end());
  dtypes.insert(dtypes.end(), 2, DType::kString);
  for (const DType dtype : dtypes) {
    const Tensor tensor = MakeFilled(SmallType(dtype, {2, 2}), {}).value();
    const ClientMessage message =
        WriteClientRequest({"7", {{"a", tensor}, {"b", tensor}}, {"y"}, 50}, random);
    seeds.emplace_back(message.headers.empty()
                           ? message.body
                           : message.headers.begin()->second + "\n" + message.body);
  }
  const Tensor values = MakeFilled(SmallType(DType::kFloat32, {2, 2}), {}).value();
  seeds.push_back(
      SerializeUpdate({0.5, {{"w", {values, IndexTensor({0, 1})}}}, {{"mean", values}}}));
  return seeds;
}

Seeds TableSeeds() {
  Seeds seeds;
  for (const char* const text :
       {"a,b,label\n1.5,-2e3,0\n\n0.25,\"1,234.5\",1\n", "x,y\n\"[1, 2]\",0\n[3],true\n",
        "\xEF\xBB\xBFTitle;;\r\n;;\r\nA;B;Class\r\n1,5;1.234,5;2\r\n;;\r\n7;1 000;0\r\n",
        "\tx\ttarget\n0\t3\t1\n"})
    seeds.emplace_back(text);
  for (const DType dtype : {DType::kUint8, DType::kFloat32, DType::kInt64}) {
    seeds.emplace_back(SerializeNpy(MakeFilled(SmallType(dtype, {2, 3}), {}).value()).value() +
                       SerializeNpy(IndexTensor({1, 0})).value());
  }
  return seeds;
}

Seeds FormatSeeds(std::string_view target) {
  if (target == "tensor_file") return TensorFileSeeds();
  if (target == "checkpoint") return CheckpointSeeds();
  if (target == "case") return CaseSeeds();
  if (target == "log") return LogSeeds();
  if (target == "model") return ModelSeeds();
  if (target == "request") return RequestSeeds();
  if (target == "table") return TableSeeds();
  return {};
}

// Returns nothing for a test that is not a single node which Temper can run and mutate.
std::optional<Case> CaseOfTest(const std::filesystem::path& test, const OperatorCatalog& catalog) {
  const absl::StatusOr<Graph> graph = LoadModel(test / "model.onnx");
  const absl::StatusOr<TensorMap> inputs =
      graph.ok() ? ReadInputFolder(test / "test_data_set_0", graph->inputs) : graph.status();
  // A test with several nodes is an expanded function, whose operators have tests of their own.
  if (!inputs.ok() || graph->nodes.size() != 1) return std::nullopt;
  Random random(0);
  GraphEditor editor({*graph}, catalog, random);
  for (const auto& [name, tensor] : *inputs)
    editor.data[name] = {.type = tensor.type(), .literal = tensor};
  if (!editor.Analyze()) return std::nullopt;
  // Some refusals depend on values, such as that of an index out of range.
  const Node& node = graph->nodes[0];
  std::vector<Tensor> operands(node.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const Value& value = graph->values[node.inputs[i]];
    operands[i] = value.constant.present() ? value.constant : inputs->at(value.name);
  }
  if (!Evaluate(*graph, ContextOf(node, graph->opset, operands), catalog.environment).ok())
    return std::nullopt;
  return Case{.title = test.filename(),
              .graphs = {{"main", editor.Finish()}},
              .threads = {{RunGraphStep{.graph = "main"}}}};
}

}  // namespace

absl::Status AddFormatSeeds(std::string_view target, const CampaignFolder& folder) {
  for (const absl::StatusOr<std::string>& seed : FormatSeeds(target))
    ABSL_RETURN_IF_ERROR(seed.ok() ? folder.AddToCorpus(target, *seed) : seed.status());
  return absl::OkStatus();
}

absl::Status AddTestSeeds(std::span<const std::filesystem::path> tests,
                          const CampaignFolder& folder) {
  constexpr size_t kMaxSeedBytes = 16 << 10;
  const CaseMutator mutator(RegistryUnderTest());
  for (const std::filesystem::path& test : tests) {
    const std::optional<Case> seed = CaseOfTest(test, mutator.catalog());
    if (!seed) continue;
    if (const std::string text = WriteCase(*seed); text.size() <= kMaxSeedBytes)
      ABSL_RETURN_IF_ERROR(folder.AddToCorpus("graph", text));
  }
  return absl::OkStatus();
}

}  // namespace temper
