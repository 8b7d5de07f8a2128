#pragma once

#include <vector>

#include "fuzz/generator/workload/step_drawer.h"

namespace temper {

// A workload's steps in one order in which they could run. Each uses only names from earlier ones,
// so however the steps are dealt to threads, none waits for ever.
class Script {
 public:
  // Starts with the steps of `c`, which must outlive it. It adds no step that would make the case
  // compile more than `max_nodes` nodes in all, but for the first. Compiling takes most of a case's
  // time, and feedback favours cases that do much of it.
  Script(const Case& c, const Grammar& grammar, int max_nodes, Random& random);

  size_t size() const { return lines_.size(); }
  // Leaves out threads that have no step.
  std::vector<Steps> Threads() const;

  void Append(const ActionWeights& weights, int count);
  void Insert(const ActionWeights& weights);
  // Also removes the steps that need it.
  void RemoveOne();
  // To another thread.
  void MoveOne();
  void DropEverything();

 private:
  struct Line {
    size_t thread;
    Step step;
  };

  // It knows the names of the first `lines`.
  StepDrawer DrawerAfter(size_t lines) const;
  size_t DrawThread() const;
  bool CanAfford(const Step& step) const;

  const Case& case_;
  const Grammar& grammar_;
  const size_t max_nodes_;
  Random& random_;
  const size_t threads_;
  std::vector<Line> lines_;
};

}  // namespace temper
