#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// How often each action is drawn.
using ActionWeights = std::array<int, Step::kActionNames.size()>;

CaseRuntime DrawWorkloadRuntime(Random& random);

// One thread's steps that train, save, drop everything, and go on in a new runtime like `runtime`.
Steps DrawResumedTraining(const CaseRuntime& runtime, Random& random);

// Draws steps that use only the names that it has been told of.
class StepDrawer {
 public:
  // `c` supplies the graphs. New names are numbered from `first_number`.
  StepDrawer(const Case& c, const Grammar& grammar, Random& random, int first_number)
      : case_(c), grammar_(grammar), random_(random), next_number_(first_number) {}

  // Makes what `step` defines known.
  void Learn(const Step& step);
  // Nothing if no action with a weight is possible.
  std::optional<Step> Draw(const ActionWeights& weights) { return Draw(weights, 0); }
  // One for each known name, in random order.
  Steps DrawDrops();

 private:
  struct Known {
    Subject subject;
    std::string runtime;
    const CaseGraph* graph = nullptr;  // That it comes from.
    int64_t workers = 1;               // Of a store.
  };

  std::optional<Step> Draw(const ActionWeights& weights, int depth);
  bool Fill(Step& step, const ActionWeights& weights, int depth);
  // Points the step at a name of one of these kinds, mostly a recent one.
  const Known* DrawSubject(Step& step, std::initializer_list<HandleKind> kinds);
  bool DrawGraph(Step& step);
  bool FillRun(Step& step);
  bool FillEager(Step& step);
  bool FillTraining(Step& step);  // In training_steps.cc.
  void FillNested(Step& step, ActionWeights weights, int depth);
  // An eager tensor of this runtime and type, or "".
  std::string DrawTensor(const std::string& runtime, const std::optional<DeclaredType>& type);
  void Name(Step& step);

  const Case& case_;
  const Grammar& grammar_;
  Random& random_;
  int next_number_;
  std::vector<Known> known_ = {{{}, std::string(kMainRuntime)}};
};

}  // namespace temper
