#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fuzz/generator/graph/graph_editor.h"
#include "fuzz/generator/workload/step_weights.h"

namespace temper {

// Draws random steps that use only the names of the steps that it has learned.
//
// It picks a kind by weight, and passes a step of that kind with its initial values to that kind's
// `bool Draw(StepDrawer&, Kind&)` in fuzz/generator/workload/steps/. That function fills the step
// in, or returns false if the step is not possible yet, as a `wait` is not without a future.
class StepDrawer {
 public:
  // A name that a later step may use.
  struct Known {
    HandleRef handle;
    std::string runtime;               // The name of the runtime that it belongs to.
    const CaseGraph* graph = nullptr;  // The graph that it belongs to, if any.
    Step defined_by;
  };

  // `c` supplies the graphs, and must outlive this. New names are numbered from `first_number`.
  StepDrawer(const Case& c, const OperatorCatalog& catalog, Random& random, int first_number);

  // Makes the names that `step` defines available to later draws.
  void Learn(const Step& step);
  // Returns nothing if several attempts found no possible step.
  std::optional<Step> DrawStep(const StepWeights& weights);
  // Returns one `drop` for each known name, in random order.
  Steps DrawDrops();

  // The rest is for the `Draw` functions.

  const Case& test_case() const { return case_; }
  const OperatorCatalog& catalog() const { return catalog_; }
  Random& random() const { return random_; }
  const std::vector<Known>& known() const { return known_; }
  // The weights of the draw in progress, and the number of steps that it is nested in.
  const StepWeights& weights() const { return weights_; }
  int depth() const { return depth_; }

  // These pick a known handle, with a bias to the newest, and store it in their last argument. They
  // return null and store nothing if there is none. The main runtime is always known.
  const Known* PickHandle(HandleKind kind, std::string& name);
  const Known* PickHandle(std::span<const HandleKind> kinds, HandleRef& handle);
  const Known* PickHandle(std::initializer_list<HandleKind> kinds, HandleRef& handle) {
    return PickHandle(std::span(kinds), handle);
  }
  // Picks one of the case's graphs and a runtime for it. Returns false if the case has no graph.
  bool PickGraph(std::string& graph, std::string& runtime);
  // Returns an unused name for `as`.
  std::string NewName(HandleKind kind);
  // Returns up to three nested steps. Their names become known only when their parent is learned.
  Steps DrawNested(const StepWeights& weights);
  // Returns the steps of a forked child: one of each possible kind that has a weight, in random
  // order, and sometimes a further fork that does the same.
  Steps DrawEachKind(const StepWeights& weights);

 private:
  const Case& case_;
  const OperatorCatalog& catalog_;
  Random& random_;
  int next_number_;
  std::vector<Known> known_;
  StepWeights weights_ = {};
  int depth_ = 0;
};

}  // namespace temper
