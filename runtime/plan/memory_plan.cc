#include "runtime/plan/memory_plan.h"

#include <algorithm>

#include "runtime/plan/packing.h"
#include "runtime/plan/plan.h"

namespace temper {
namespace {

using Sharing = KernelTraits::Sharing;

// The storage of an input, a constant or an output of the graph, which must not be reused.
constexpr int kExternalStorage = -1;

// Visits the planned nodes in order, and works out which values share storage and how long each
// storage is needed. A value shares the storage of an input if it is a view, or is computed in
// place.
class StorageFinder {
 public:
  StorageFinder(const Plan& plan, const NodeOrder& order)
      : plan_(plan),
        order_(order),
        memory_(Unplanned(plan)),
        storage_of_(plan.graph.values.size(), kExternalStorage),
        is_unplanned_(plan.graph.values.size()) {
    for (const Port& output : plan.graph.outputs) is_unplanned_[output.value] = true;
    // The size of strings is not known before their kernel runs, so no plan can place them.
    for (size_t id = 0; id < is_unplanned_.size(); ++id) {
      const std::optional<TensorType>& type = plan.graph.values[id].type;
      if (type && !type->is_numeric()) is_unplanned_[id] = true;
    }
  }

  MemoryPlan Run(const Tuning& tuning) && {
    const int nodes = static_cast<int>(plan_.planned_nodes.size());
    for (int index = 0; index < nodes; ++index) Visit(index);
    const Packing packing = Pack(lifetimes_, order_, nodes, tuning);
    for (size_t i = 0; i < storages_.size(); ++i) {
      if (packing.offsets[i])
        *storages_[i].location = {MemoryLocation::Kind::kArena, *packing.offsets[i]};
    }
    memory_.arena_bytes = packing.bytes;
    return std::move(memory_);
  }

 private:
  struct Storage {
    MemoryLocation* location;
    size_t pending_reads = 0;  // The reads still to come, of all values in this storage.
    std::vector<int> readers;  // The nodes that have read it since it was last written.
    // An upload passes on an input that is on the GPU already, which belongs to the caller.
    bool is_upload = false;
  };

  void Visit(int index) {
    const Node& node = plan_.graph.nodes[index];
    const KernelTraits& traits = plan_.planned_nodes[index].prepared.kernel->traits;
    const bool shares = CanShare(node, traits, index);
    for (const ValueId id : plan_.planned_nodes[index].reads) {
      if (storage_of_[id] != kExternalStorage) Read(storage_of_[id], index);
    }
    for (const ValueId id : node.outputs) {
      if (id == kNoValue || is_unplanned_[id]) continue;
      int& storage = storage_of_[id];
      if (shares && id == node.outputs[0]) {
        memory_.values[id].kind = MemoryLocation::Kind::kInput;
        storage = storage_of_[node.inputs[traits.shared_input]];
        if (traits.sharing == Sharing::kInPlace) storages_[storage].readers.clear();
      } else {
        storage = Add(memory_.values[id], plan_.graph.values[id].type->bytes(), index);
      }
      if (storage != kExternalStorage) storages_[storage].pending_reads += plan_.readers[id].size();
    }
    if (traits.scratch_bytes > 0) Add(memory_.scratch[index], traits.scratch_bytes, index);
  }

  bool CanShare(const Node& node, const KernelTraits& traits, int index) const {
    if (traits.sharing != Sharing::kInPlace) return traits.sharing == Sharing::kView;
    const int storage = storage_of_[node.inputs[traits.shared_input]];
    // Overwriting is safe if this is the only read left, and all others have certainly ended.
    return storage != kExternalStorage && !storages_[storage].is_upload &&
           storages_[storage].pending_reads == 1 &&
           std::ranges::all_of(storages_[storage].readers,
                               [&](int reader) { return order_.EndsBefore(reader, index); });
  }

  int Add(MemoryLocation& location, size_t bytes, int index) {
    const KernelDef& def = *plan_.planned_nodes[index].prepared.def;
    storages_.push_back({.location = &location, .is_upload = def.route == Route::kHostToGpu});
    lifetimes_.push_back({bytes, index, index});
    // A GPU's work goes on after its launch has returned, so only the GPU's pool can reuse safely.
    lifetimes_.back().in_arena = !def.writes_gpu();
    return static_cast<int>(storages_.size()) - 1;
  }

  void Read(int storage, int index) {
    --storages_[storage].pending_reads;
    storages_[storage].readers.push_back(index);
    Lifetime& lifetime = lifetimes_[storage];
    lifetime.last = index;
    lifetime.one_strand =
        lifetime.one_strand && order_.strand(index) == order_.strand(lifetime.first);
  }

  const Plan& plan_;
  const NodeOrder& order_;
  MemoryPlan memory_;
  std::vector<int> storage_of_;     // By value.
  std::vector<bool> is_unplanned_;  // By value: outputs of the graph, and what is not numeric.
  std::vector<Storage> storages_;
  std::vector<Lifetime> lifetimes_;  // One for each storage.
};

}  // namespace

MemoryPlan PlanMemory(const Plan& plan, const NodeOrder& order, const Tuning& tuning) {
  return StorageFinder(plan, order).Run(tuning);
}

MemoryPlan Unplanned(const Plan& plan) {
  return {std::vector<MemoryLocation>(plan.graph.values.size()),
          std::vector<MemoryLocation>(plan.planned_nodes.size())};
}

}  // namespace temper
