// pad_case CASE BUILDS SANITIZER OUTPUT grows a case with the fuzzers' generators, to give the
// minimizer something to remove. The result fails in the builds under BUILDS as the case does, and
// passes in this checkout's builds.
#include <iostream>

#include "fuzz/generator/graph/case_mutator.h"
#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/workload/script.h"
#include "fuzz/generator/workload/workload_graphs.h"
#include "kernels/builtin.h"
#include "repro/triage/minimize/minimizer.h"
#include "repro/triage/triage.h"

namespace temper {
namespace {

constexpr int64_t kPaddedNodes = 30;
constexpr int64_t kPaddedSteps = 40;
constexpr int kAttemptsToMix = 60;
constexpr int kMaxAttempts = 300;

// Adds `extra` as an unconnected part. This works for a graph that cannot be edited, such as one
// with a cycle.
void PutBeside(CaseGraph& source, const CaseGraph& extra) {
  Graph& graph = source.graph;
  const auto first = static_cast<ValueId>(graph.values.size());
  const auto renamed = [&](std::string_view name) { return absl::StrCat(name, "_", first); };
  for (Value value : extra.graph.values) {
    value.name = renamed(value.name);
    graph.AddValue(std::move(value));
  }
  for (Node node : extra.graph.nodes) {
    for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) id += id == kNoValue ? 0 : first;
    }
    graph.nodes.push_back(std::move(node));
  }
  for (const auto ports : {&Graph::inputs, &Graph::outputs}) {
    for (const Port& port : extra.graph.*ports)
      (graph.*ports).push_back({renamed(port.name), port.value + first, port.declared});
  }
  for (const auto& [name, tensor] : extra.data) source.data[renamed(name)] = tensor;
}

void AddNodes(Case& c, const OperatorCatalog& catalog, Random& random) {
  CaseGraph& source = c.graphs.begin()->second;
  GraphEditor editor(source, catalog, random);
  const bool is_editable = editor.Analyze() && !random.OneIn(4);
  if (!is_editable) editor = {{{.name = "g", .opset = source.graph.opset}}, catalog, random};
  if (!TryEdit(editor, AddNode)) return;
  TryEdit(editor, random.OneOf({AddNode, AddChain, AddDuplicateNode}));
  if (is_editable) {
    source = editor.Finish();
  } else {
    PutBeside(source, editor.Finish());
  }
}

StepWeights HarmlessActions() {
  return {Weight<CompileStep>(1), Weight<RunStep>(1),   Weight<SubmitStep>(1),
          Weight<WaitStep>(1),    Weight<ReadStep>(1),  Weight<TaskStep>(1),
          Weight<AllocStep>(1),   Weight<CreateStep>(1)};
}

void MixInSteps(Case& c, const OperatorCatalog& catalog, Random& random) {
  if (!c.graphs.contains("padding")) c.graphs["padding"] = DrawWorkloadGraph(catalog, 6, random);
  Script script(c, catalog, kPaddedNodes, random);
  script.Insert(HarmlessActions());
  script.Insert(HarmlessActions());
  c.threads = script.Threads();
}

// Puts new steps in front of the case's own, for a bug that shows only if its steps come last.
void PutStepsFirst(Case& c, const OperatorCatalog& catalog, Random& random) {
  const Case blank{.runtime = c.runtime,
                   .graphs = {{"padding", DrawWorkloadGraph(catalog, 6, random)}}};
  Script script(blank, catalog, kPaddedNodes, random);
  script.Append(HarmlessActions(), kPaddedSteps);
  const std::vector<Steps> threads = script.Threads();
  c.graphs.insert(*blank.graphs.begin());
  std::vector<size_t> next(threads.size());
  for (int64_t place = 0; const size_t thread : TurnOrder(threads))
    c.threads[0].insert(c.threads[0].begin() + place++, threads[thread][next[thread]++]);
}

bool IsPadded(const Case& c) {
  return c.IsWorkload() ? CaseSize(c).steps >= kPaddedSteps : CaseSize(c).nodes >= kPaddedNodes;
}

absl::Status Pad(const std::string& path, const Build& faulty, const std::string& output) {
  ABSL_ASSIGN_OR_RETURN(const Case original, LoadCase(path));
  ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
  Triage triage(std::move(folder), {});
  ABSL_ASSIGN_OR_RETURN(std::optional<Crash> crash, triage.Reproduce(original, faulty));
  if (!crash) return Invalid(path, " does not fail");

  const CaseMutator mutator(BuiltinRegistry());
  Random random(1);
  for (int attempt = 0; !IsPadded(crash->c); ++attempt) {
    if (attempt == kMaxAttempts) return Invalid("stuck at ", CaseSize(crash->c).ToString());
    const bool mixes = attempt < kAttemptsToMix || !original.IsWorkload();
    Case grown = mixes ? crash->c : original;
    const auto add_steps = mixes ? MixInSteps : PutStepsFirst;
    (grown.IsWorkload() ? add_steps : AddNodes)(grown, mutator.catalog(), random);
    grown.found = {crash->finding.signature};
    const auto failure = triage.Reproduce(grown, faulty, /*effort=*/8);
    if (!failure.ok() || !failure->has_value() ||
        (*failure)->finding.signature != crash->finding.signature)
      continue;
    grown = (*failure)->c;
    grown.found = {crash->finding.signature};
    const auto without = triage.Reproduce(grown, {faulty.sanitizer}, /*effort=*/4);
    if (without.ok() && !without->has_value()) crash = *failure;
  }
  crash->c.found = faulty.Record(crash->finding.signature);
  std::cout << CaseSize(crash->c).ToString() << "\n";
  return SaveCase(output, crash->c);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  const absl::Status status = argc == 5
                                  ? temper::Pad(argv[1], {argv[3], "", argv[2]}, argv[4])
                                  : temper::Invalid("usage: pad_case CASE BUILDS SANITIZER OUTPUT");
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
