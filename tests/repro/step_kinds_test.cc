// These tests hold for every kind of step, so they point at whatever a new kind still lacks.
#include <list>
#include <set>
#include <utility>

#include "absl/strings/str_split.h"

#include "fuzz/generator/cluster/cluster_cases.h"
#include "fuzz/generator/graph/case_mutator.h"
#include "fuzz/generator/memory/memory_mutator.h"
#include "fuzz/generator/training/scenario_cases.h"
#include "fuzz/generator/training/training_mutator.h"
#include "fuzz/generator/workload/workload_mutator.h"
#include "kernels/builtin.h"
#include "repro/launch/builds.h"
#include "runtime/base/file.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Initializes a member of any type.
struct AnyMember {
  template <typename T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    return T();
  }
};

template <typename Kind, typename... Members>
constexpr size_t CountMembers() {
  if constexpr (requires { Kind{Members()..., AnyMember()}; }) {
    return CountMembers<Kind, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

TEST(StepKinds, DeclareEachMemberOnceUnderAKeyOfItsOwn) {
  for (size_t index = 0; index < kStepKindCount; ++index) {
    const Step step = Step::OfKind(index);
    SCOPED_TRACE(step.kind().name);
    std::set<std::string_view> keys;
    std::set<StepField::Member> members;
    for (const StepField& declared : step.fields()) {
      EXPECT_TRUE(keys.insert(declared.key).second) << declared.key;
      EXPECT_TRUE(members.insert(declared.member).second) << declared.key;
    }
    EXPECT_EQ(members.size(), step.Visit([]<typename Kind>(const Kind&) {
      // A base counts as one member of its own.
      return CountMembers<Kind>() +
             (std::is_base_of_v<RunOperands, Kind> ? CountMembers<RunOperands>() - 1 : 0);
    })) << "fields() must list every member";
  }
}

TEST(StepKinds, CanBeToldApartByTheirKeys) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const StepKind& kind : AllStepKinds())
    EXPECT_TRUE(seen.emplace(kind.name, kind.chosen_by).second) << kind.name;
  for (const StepKind& kind : AllStepKinds())
    EXPECT_TRUE(seen.contains({kind.name, ""})) << kind.name << " needs a kind without chosen_by";
}

TEST(StepKinds, HaveARowWithAllTheirKeysInTheDocs) {
  const std::string page = ReadFile(OwnRepro().parent_path() / "docs/cases.md").value();
  for (size_t index = 0; index < kStepKindCount; ++index) {
    const Step step = Step::OfKind(index);
    std::string rows;
    for (const std::string_view line : absl::StrSplit(page, '\n')) {
      if (line.starts_with(absl::StrCat("| `", step.kind().name, "` |"))) rows += line;
    }
    EXPECT_FALSE(rows.empty()) << "docs/cases.md has no row for " << step.kind().name;
    for (const StepField& declared : step.fields())
      EXPECT_THAT(rows, HasSubstr(absl::StrCat("`", declared.key, "`"))) << step.kind().name;
  }
}

TEST(StepKinds, AreAllGeneratedAndReadBackAsTheSameKind) {
  const auto kinds_in = [](const Case& c) {
    std::vector<size_t> kinds;
    c.ForEachStep([&](const Step& step) { kinds.push_back(step.kind_index()); });
    return kinds;
  };
  std::set<size_t> generated;
  const auto add = [&](const Case& c) {
    const std::vector<size_t> kinds = kinds_in(c);
    const size_t before = generated.size();
    generated.insert(kinds.begin(), kinds.end());
    if (generated.size() > before) EXPECT_EQ(kinds_in(ParseCase(WriteCase(c)).value()), kinds);
  };
  const CaseMutator graphs(BuiltinRegistry());
  for (int seed = 0; seed < 40; ++seed) add(graphs.Generate(seed));
  const TrainingMutator training(BuiltinRegistry());
  for (int seed = 0; seed < 200; ++seed) add(training.GenerateScenario(seed));
  Random random(0);
  add(DrawForkScenarioCase(training.catalog(), random));
  for (int count = 0; count < 20; ++count) add(DrawClusterCase(training.catalog(), random));
  std::list<WorkloadMutator> workloads;
  for (const Focus focus : {Focus::kThreading, Focus::kTeardown, Focus::kMemory, Focus::kTraining})
    workloads.emplace_back(BuiltinRegistry(), focus);
  MemoryMutator memory(BuiltinRegistry(), workloads.front());
  for (int seed = 0; seed < 3000 && generated.size() < kStepKindCount; ++seed) {
    add(memory.Mutate({}, seed).value());
    for (const WorkloadMutator& mutator : workloads) add(mutator.Generate(seed));
  }
  for (size_t index = 0; index < kStepKindCount; ++index)
    EXPECT_TRUE(generated.contains(index))
        << AllStepKinds()[index].name << " needs a weight in workload_mutator.cc";
}

}  // namespace
}  // namespace temper
