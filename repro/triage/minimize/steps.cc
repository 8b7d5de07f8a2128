#include <algorithm>
#include <set>

#include "repro/triage/minimize/minimizer.h"
#include "repro/triage/minimize/reductions.h"

namespace temper {
namespace {

using Action = Step::Action;

size_t CountSteps(const Shrinker& shrinker) { return CaseSize(shrinker.best()).steps; }

// Steps are numbered as ForEachStep visits them.
Step& StepAt(Case& c, size_t index) {
  Step* found = nullptr;
  c.EditEachStep([&](Step& step) {
    if (index-- == 0) found = &step;
  });
  return *found;
}

// Replaces each step by what `replace` gives for it and its number, the nested ones first.
void Rewrite(Steps& steps, size_t& number, absl::FunctionRef<Steps(Step, size_t)> replace) {
  for (Step& step : std::exchange(steps, {})) {
    const size_t own = number++;
    Rewrite(step.steps, number, replace);
    std::ranges::move(replace(std::move(step), own), std::back_inserter(steps));
  }
}

void Rewrite(Case& c, absl::FunctionRef<Steps(Step, size_t)> replace) {
  size_t number = 0;
  for (Steps& steps : c.threads) Rewrite(steps, number, replace);
}

// Whether it may be why another step's stated error or bound is right.
bool MayCauseAnOutcome(const Step& step, const Case& c) {
  bool causes = false;
  ForEachStep({&step, 1}, [&](const Step& part) {
    const bool takes_memory = part.action == Action::kAlloc || part.action == Action::kDrop ||
                              part.action == Action::kTrim;
    const bool counts = !c.faults.empty() || (c.runtime.is_tight() && takes_memory);
    causes = causes || counts || part.fail || part.is_training() || part.action == Action::kClose ||
             part.action == Action::kCancel;
  });
  return causes && !step.error && step.expect.empty();
}

void RemoveSteps(Shrinker& shrinker) {
  shrinker.RemoveRanges([&] { return CountSteps(shrinker); },
                        [&](size_t begin, size_t end) {
                          return shrinker.Try([&](Case& c) {
                            Rewrite(c, [&](Step step, size_t number) {
                              const bool kept = number < begin || number >= end ||
                                                (shrinker.must_keep_meaning() &&
                                                 MayCauseAnOutcome(step, shrinker.best()));
                              return kept ? Steps{std::move(step)} : Steps();
                            });
                          });
                        });
}

// Thread `from` hands its steps to thread `into`, in an order in which they can run.
void MergeThreads(Case& c, size_t from, size_t into) {
  std::vector<size_t> next(c.threads.size());
  Steps merged;
  for (const size_t thread : TurnOrder(c.threads)) {
    if (thread == from || thread == into) merged.push_back(c.threads[thread][next[thread]++]);
  }
  c.threads[into] = std::move(merged);
  c.threads[from].clear();
}

// Of a step that waits for, or runs on, what one other step made: both in one.
void JoinWithItsSource(Case& c, size_t index) {
  Step& step = StepAt(c, index);
  std::optional<Step> source;
  c.ForEachStep([&](const Step& other) {
    if (step.has_subject() && other.as == step.on.name) source = other;
  });
  if (!source) return;
  if (step.action == Action::kRun && source->action == Action::kCompile) {
    step.graph = source->graph;
    step.on = source->on;
  } else if (step.action == Action::kWait && source->action == Action::kSubmit) {
    source->action = Action::kRun;
    source->as = step.as;
    step = *source;
  }
}

// The runtime that the step creates becomes the main one.
void UseAsMainRuntime(Case& c, size_t index) {
  const Step create = StepAt(c, index);
  if (create.action != Action::kCreate) return;
  c.runtime = create.with;
  Rewrite(c, [&](Step step, size_t number) {
    if (step.on.name == create.as) step.on.name = kMainRuntime;
    return number == index ? Steps() : Steps{std::move(step)};
  });
}

void Restructure(Shrinker& shrinker) {
  for (size_t from = shrinker.best().threads.size(); from-- > 1;) {
    for (size_t into = 0;
         into < from && !shrinker.Try([&](Case& c) { MergeThreads(c, from, into); }); ++into) {
    }
  }
  for (size_t index = 0; index < CountSteps(shrinker); ++index) {
    const auto lift_nested = [&](Case& c) {
      Rewrite(c, [&](Step step, size_t number) {
        return number == index && !step.steps.empty() ? std::move(step.steps)
                                                      : Steps{std::move(step)};
      });
    };
    if (!shrinker.Try(lift_nested) && !shrinker.Try([&](Case& c) { UseAsMainRuntime(c, index); }))
      shrinker.Try([&](Case& c) { JoinWithItsSource(c, index); });
  }
}

void SimplifyKeys(Shrinker& shrinker, size_t index) {
  constexpr auto kEdits = std::to_array<void (*)(Step&)>({
      [](Step& step) { step.seed = 0; },
      [](Step& step) { step.inputs.clear(); },
      [](Step& step) { step.omit.clear(); },
      [](Step& step) { step.args.clear(); },
      [](Step& step) { step.into.clear(); },
      [](Step& step) { step.timeout_us.reset(); },
      [](Step& step) { step.drain = false; },
      [](Step& step) { step.reads.clear(); },
      [](Step& step) { step.writes.clear(); },
      [](Step& step) { step.fail = false; },
      [](Step& step) { step.stream = 0; },
      [](Step& step) { step.alignment = 1; },
      [](Step& step) { step.growth = 0; },
      [](Step& step) { step.count = 1; },
      [](Step& step) { step.count = (step.count + 1) / 2; },
      [](Step& step) { step.bytes = std::min<int64_t>(step.bytes, 1); },
      [](Step& step) { step.bytes = (step.bytes + 1) / 2; },
      [](Step& step) { step.training.optimizer = {}; },
      [](Step& step) { step.training.optimizer = {.kind = step.training.optimizer.kind}; },
      [](Step& step) { step.training.from.clear(); },
      [](Step& step) { step.training.file.clear(); },
      [](Step& step) { step.training.shuffle = false; },
      [](Step& step) { step.training.rows.reset(); },
  });
  for (const TrainingCount& count : kTrainingCounts) {
    shrinker.Try(
        [&](Case& c) { StepAt(c, index).training.*count.member = StepTraining().*count.member; });
  }
  for (const auto edit : kEdits) {
    while (shrinker.Try([&](Case& c) { edit(StepAt(c, index)); })) {
    }
  }
}

void DropUnusedNames(Case& c) {
  std::set<std::string> used;
  c.ForEachStep([&](Step alone) {
    alone.steps.clear();
    for (std::string& name : NamesUsed(alone)) used.insert(std::move(name));
  });
  c.EditEachStep([&](Step& step) {
    if (!used.contains(step.as)) step.as.clear();
  });
}

}  // namespace

void DropStatedOutcomes(Shrinker& shrinker) {
  // Without `valid`, a crash that needs bad input would leave a case that is merely wrong.
  const auto is_sound = [&](const auto& entry) {
    const GraphValues check =
        shrinker.Evaluate(shrinker.best(), entry.first, /*keep_values=*/false);
    return check.onnx_accepts && check.outcome == GraphValues::Outcome::kComputed;
  };
  shrinker.Try([](Case& c) {
    c.EditEachStep([](Step& step) {
      step.expect.clear();
      step.max_reserved.reset();
    });
  });
  // In a valid workload, the oracles themselves know which errors must come.
  if (!shrinker.best().valid && shrinker.best().IsWorkload() &&
      std::ranges::all_of(shrinker.best().graphs, is_sound)) {
    shrinker.Try([](Case& c) {
      c.valid = true;
      c.schedule = c.schedule.value_or(Schedule());
      c.EditEachStep([](Step& step) {
        if (step.inputs.empty() && step.omit.empty()) step.error.reset();
      });
    });
  }
}

void ShrinkSteps(Shrinker& shrinker) {
  RemoveSteps(shrinker);
  if (shrinker.must_keep_meaning()) return;
  Restructure(shrinker);
  for (size_t index = 0; index < CountSteps(shrinker); ++index) SimplifyKeys(shrinker, index);
  shrinker.Try(DropUnusedNames);
}

}  // namespace temper
