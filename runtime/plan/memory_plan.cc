#include "runtime/plan/memory_plan.h"

#include <algorithm>

#include "runtime/plan/packing.h"
#include "runtime/plan/plan.h"

namespace temper {
namespace {

using Sharing = KernelTraits::Sharing;

constexpr int kNotOurs = -1;  // The storage of an input, a constant or an output of the graph.

// Follows the steps in order, and works out which values share storage and how long each is needed.
class StorageFinder {
 public:
  StorageFinder(const Plan& plan, const StepOrder& order)
      : plan_(plan),
        order_(order),
        memory_(Unplanned(plan)),
        storage_of_(plan.graph.values.size(), kNotOurs),
        is_output_(plan.graph.values.size()) {
    for (const Port& output : plan.graph.outputs) is_output_[output.value] = true;
  }

  MemoryPlan Run() && {
    const int steps = static_cast<int>(plan_.steps.size());
    for (int step = 0; step < steps; ++step) Visit(step);
    const Packing packing = Pack(lifetimes_, order_, steps);
    for (size_t i = 0; i < storages_.size(); ++i) {
      if (packing.offsets[i]) *storages_[i].home = {Home::Kind::kArena, *packing.offsets[i]};
    }
    memory_.arena_bytes = packing.bytes;
    return std::move(memory_);
  }

 private:
  struct Storage {
    Home* home;
    size_t pending_reads = 0;  // Of all the values in it.
    std::vector<int> readers;  // Since it was last written.
  };

  void Visit(int step) {
    const Node& node = plan_.graph.nodes[step];
    const KernelTraits& traits = plan_.steps[step].prepared.kernel->traits;
    const bool shares = CanShare(node, traits, step);
    for (const ValueId id : plan_.steps[step].reads) {
      if (storage_of_[id] != kNotOurs) Read(storage_of_[id], step);
    }
    for (const ValueId id : node.outputs) {
      if (id == kNoValue || is_output_[id]) continue;
      int& storage = storage_of_[id];
      if (shares && id == node.outputs[0]) {
        memory_.values[id].kind = Home::Kind::kInput;
        storage = storage_of_[node.inputs[traits.shared_input]];
        if (traits.sharing == Sharing::kInPlace) storages_[storage].readers.clear();
      } else {
        storage = Add(memory_.values[id], plan_.graph.values[id].type->bytes(), step);
      }
      if (storage != kNotOurs) storages_[storage].pending_reads += plan_.readers[id].size();
    }
    if (traits.scratch_bytes > 0) Add(memory_.scratch[step], traits.scratch_bytes, step);
  }

  bool CanShare(const Node& node, const KernelTraits& traits, int step) const {
    if (traits.sharing != Sharing::kInPlace) return traits.sharing == Sharing::kView;
    const int storage = storage_of_[node.inputs[traits.shared_input]];
    // Overwriting is safe if this is the one read left, and all others have certainly ended.
    return storage != kNotOurs && storages_[storage].pending_reads == 1 &&
           std::ranges::all_of(storages_[storage].readers,
                               [&](int reader) { return order_.EndsBefore(reader, step); });
  }

  int Add(Home& home, size_t bytes, int step) {
    storages_.push_back({&home});
    lifetimes_.push_back({bytes, step, step});
    // A GPU's work outlasts its step, so there the pool decides what may be reused.
    lifetimes_.back().in_arena = !plan_.steps[step].prepared.def->writes_gpu();
    return static_cast<int>(storages_.size()) - 1;
  }

  void Read(int storage, int step) {
    --storages_[storage].pending_reads;
    storages_[storage].readers.push_back(step);
    Lifetime& lifetime = lifetimes_[storage];
    lifetime.last = step;
    lifetime.one_strand =
        lifetime.one_strand && order_.strand(step) == order_.strand(lifetime.first);
  }

  const Plan& plan_;
  const StepOrder& order_;
  MemoryPlan memory_;
  std::vector<int> storage_of_;  // By value.
  std::vector<bool> is_output_;
  std::vector<Storage> storages_;
  std::vector<Lifetime> lifetimes_;  // Of those.
};

}  // namespace

MemoryPlan PlanMemory(const Plan& plan, const StepOrder& order) {
  return StorageFinder(plan, order).Run();
}

MemoryPlan Unplanned(const Plan& plan) {
  return {std::vector<Home>(plan.graph.values.size()), std::vector<Home>(plan.steps.size())};
}

}  // namespace temper
