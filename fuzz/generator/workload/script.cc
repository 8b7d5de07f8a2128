#include "fuzz/generator/workload/script.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"

namespace temper {

Script::Script(const Case& c, const OperatorCatalog& catalog, int max_nodes, Random& random)
    : case_(c),
      catalog_(catalog),
      max_nodes_(max_nodes),
      random_(random),
      threads_(c.threads.size() < 2 ? random.OneOf<size_t>({2, 2, 2, 3, 3, 4}) : c.threads.size()) {
  std::vector<size_t> next(c.threads.size());
  for (const size_t thread : TurnOrder(c.threads))
    lines_.push_back({thread, c.threads[thread][next[thread]++]});
}

std::vector<Steps> Script::Threads() const {
  std::vector<Steps> threads(threads_);
  for (const Line& line : lines_) threads[line.thread].push_back(line.step);
  std::erase_if(threads, [](const Steps& steps) { return steps.empty(); });
  return threads;
}

StepDrawer Script::DrawerAfter(size_t lines) const {
  int unused_number = 1;
  for (const Line& line : lines_) {
    ForEachStep({&line.step, 1}, [&](const Step& step) {
      const std::string& name = step.as();
      const size_t digits = name.find_last_not_of("0123456789") + 1;
      if (int number = 0; absl::SimpleAtoi(name.substr(digits), &number) && number < 1'000'000)
        unused_number = std::max(unused_number, number + 1);
    });
  }
  StepDrawer drawer(case_, catalog_, random_, unused_number);
  for (size_t i = 0; i < lines; ++i) drawer.Learn(lines_[i].step);
  return drawer;
}

// The first steps go to one thread each, so that no thread stays empty.
size_t Script::DrawThread() const {
  return lines_.size() < threads_ ? lines_.size() : random_.Index(threads_);
}

bool Script::CanAfford(const Step& step) const {
  const auto nodes_of = [&](const Step& whole) {
    size_t nodes = 0;
    ForEachStep({&whole, 1}, [&](const Step& part) {
      const bool compiles = !part.graph().empty() && !part.Is<QueueStep>() && !part.Is<StoreStep>();
      if (compiles) nodes += case_.graphs.at(part.graph()).graph.nodes.size();
    });
    return nodes;
  };
  const size_t cost = nodes_of(step);
  if (cost == 0) return true;
  size_t spent = 0;
  for (const Line& line : lines_) spent += nodes_of(line.step);
  return spent == 0 || spent + cost <= max_nodes_;
}

void Script::Append(const StepWeights& weights, int count) {
  StepDrawer drawer = DrawerAfter(lines_.size());
  for (; count > 0; --count) {
    Step step = drawer.DrawStep(weights).value_or(TaskStep());
    if (!CanAfford(step)) step = TaskStep();
    drawer.Learn(step);
    lines_.push_back({DrawThread(), std::move(step)});
  }
}

void Script::Insert(const StepWeights& weights) {
  const int position = std::max(random_.Index(lines_.size() + 1), random_.Index(lines_.size() + 1));
  if (std::optional<Step> step = DrawerAfter(position).DrawStep(weights); step && CanAfford(*step))
    lines_.insert(lines_.begin() + position, {DrawThread(), *std::move(step)});
}

void Script::RemoveOne() {
  const int victim = random_.Index(lines_.size());
  std::set<std::string> gone;
  for (int index = 0; Line& line : std::exchange(lines_, {})) {
    const bool is_victim = index++ == victim;
    const auto is_gone = [&](const std::string& name) { return gone.contains(name); };
    if (!is_victim && std::ranges::none_of(NamesUsed(line.step), is_gone)) {
      lines_.push_back(std::move(line));
      continue;
    }
    for (const HandleRef& defined : NamesDefined(line.step)) gone.insert(defined.name);
  }
}

void Script::MoveOne() { random_.Pick(lines_).thread = random_.Index(threads_); }

void Script::DropEverything() {
  for (Step& drop : DrawerAfter(lines_.size()).DrawDrops())
    lines_.push_back({DrawThread(), std::move(drop)});
}

}  // namespace temper
