#pragma once

#include <vector>

#include "fuzz/generator/workload/step_drawer.h"

namespace temper {

// Edits a workload's steps, which it holds in one order in which they could run. Each step uses
// only the names of earlier ones, so no thread waits forever, however the steps are dealt to
// threads.
class Script {
 public:
  // Starts with the steps of `c`, which must outlive the script. Once a step compiles a graph, no
  // step is added that would bring the compiled nodes above `max_nodes`. Compiling takes most of a
  // case's time, and coverage feedback favors cases that do much of it.
  Script(const Case& c, const OperatorCatalog& catalog, int max_nodes, Random& random);

  size_t size() const { return lines_.size(); }
  // Returns the steps by thread, without the threads that have none.
  std::vector<Steps> Threads() const;

  // Adds `count` steps at the end. An empty task stands in for each that cannot be drawn.
  void Append(const StepWeights& weights, int count);
  // Tries to add one step at a random position, more often a late one.
  void Insert(const StepWeights& weights);
  // Removes a random step, and the steps that depend on it.
  void RemoveOne();
  // Gives a random step to a random thread.
  void MoveOne();
  // Appends a `drop` for every name, in random order.
  void DropEverything();

 private:
  struct Line {
    size_t thread;
    Step step;
  };

  // Returns a drawer that knows the names of the first `lines` steps.
  StepDrawer DrawerAfter(size_t lines) const;
  size_t DrawThread() const;
  bool CanAfford(const Step& step) const;

  const Case& case_;
  const OperatorCatalog& catalog_;
  const size_t max_nodes_;
  Random& random_;
  const size_t threads_;
  std::vector<Line> lines_;
};

}  // namespace temper
