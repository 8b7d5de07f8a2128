#include "repro/triage/minimize/minimizer.h"

#include "absl/strings/str_cat.h"

#include "repro/triage/minimize/reductions.h"

namespace temper {
namespace {

using GraphReduction = void (*)(Shrinker&, const std::string&);

void OnEachGraph(Shrinker& shrinker, GraphReduction reduce) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : shrinker.best().graphs) names.push_back(name);
  for (const std::string& name : names) {
    if (!shrinker.stopped()) reduce(shrinker, name);
  }
}

// Sets the effort from how many of five other schedules also fail. An edit shifts every later
// scheduling point, so each candidate needs a new search for a failing schedule. The fewer
// schedules fail, the longer that search must be.
void MeasureEffort(Shrinker& shrinker) {
  constexpr int kSamples = 5;
  constexpr std::array<int, kSamples + 1> kEffortByFailures = {32, 16, 8, 6, 4, 2};
  if (!shrinker.best().IsWorkload()) return;
  int failures = 0;
  Case sample = shrinker.best();
  for (int index = 1; index <= kSamples; ++index) {
    sample.schedule = shrinker.best().schedule.value_or(Schedule()).Other(index);
    failures += shrinker.Search({&sample, 1}) ? 1 : 0;
  }
  shrinker.set_effort(kEffortByFailures[failures]);
}

void ShrinkStructure(Shrinker& shrinker) {
  DropStatedOutcomes(shrinker);
  ShrinkSteps(shrinker);
  OnEachGraph(shrinker, ListData);
  OnEachGraph(shrinker, CutNodes);
  OnEachGraph(shrinker, InlineBranches);
  ShrinkSettings(shrinker);
}

void ShrinkValues(Shrinker& shrinker) {
  // A refusal is a bug only if the graph is valid, and only the original is known to be: ONNX's
  // checker accepts many invalid graphs.
  if (shrinker.must_keep_meaning() || shrinker.failure().finding.kind() == "valid-graph-refused")
    return;
  for (const GraphReduction reduce : {GenerateData, ShrinkShapes, SimplifyNodes})
    OnEachGraph(shrinker, reduce);
}

std::string Counted(int64_t count, std::string_view thing, std::string_view ending) {
  return absl::StrCat(count, " ", thing, count == 1 ? "" : ending);
}

}  // namespace

CaseSize::CaseSize(const Case& c) {
  for (const auto& [name, entry] : c.graphs) nodes += std::ssize(entry.graph.nodes);
  c.ForEachStep([&](const Step&) { ++steps; });
  if (c.schedule) switches = std::ssize(c.schedule->switches);
}

std::string CaseSize::ToString() const {
  return absl::StrCat(Counted(nodes, "node", "s"), ", ", Counted(steps, "step", "s"), ", ",
                      Counted(switches, "switch", "es"));
}

absl::StatusOr<Minimized> Minimize(FailedCase start, IsolatedRunner& isolated_runner,
                                   std::function<bool(const Case&)> go_on,
                                   const std::function<bool()>& interrupted) {
  Shrinker shrinker(std::move(start), isolated_runner, std::move(go_on));
  MeasureEffort(shrinker);
  for (int before = -1;
       std::exchange(before, shrinker.improvements()) != shrinker.improvements();) {
    ShrinkStructure(shrinker);
    shrinker.WithLittleEffort([&] { ShrinkValues(shrinker); });
  }
  OnEachGraph(shrinker, TidyNamesAndTypes);
  ShrinkSwitches(shrinker);
  if (!shrinker.status().ok() && !(interrupted && interrupted())) return shrinker.status();
  return Minimized{shrinker.failure(), !shrinker.stopped(), shrinker.others()};
}

}  // namespace temper
