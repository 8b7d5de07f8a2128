#include "repro/run/standalone/plan_needs.h"

#include <algorithm>
#include <utility>

#include "runtime/memory/poison.h"

namespace temper {
namespace {

// An arena is at most this many times the most bytes that are live in it at once.
constexpr size_t kArenaFactor = 3;

size_t ArenaExtent(const PlanStorage& storage) {
  return AlignUp(std::max<size_t>(storage.bytes, 1)) + kRedZoneBytes;
}

}  // namespace

PlanNeeds::PlanNeeds(const Plan& plan) : plan_(plan), storage_of_(plan.graph.values.size(), -1) {
  const Graph& graph = plan.graph;
  const auto add = [&](size_t bytes, int node, bool on_gpu, const MemoryLocation& location) {
    storages_.push_back({on_gpu ? 0 : bytes, node, node, on_gpu});
    if (location.kind == MemoryLocation::Kind::kArena) storages_.back().offset = location.offset;
    return static_cast<int>(storages_.size()) - 1;
  };
  const auto use = [&](ValueId id, int node) {
    if (id != kNoValue && storage_of_[id] >= 0) storages_[storage_of_[id]].last = node;
  };
  for (const Port& input : graph.inputs)
    storage_of_[input.value] = add(graph.values[input.value].type->bytes(), -1, false, {});
  const int nodes = static_cast<int>(graph.nodes.size());
  for (int index = 0; index < nodes; ++index) {
    const Node& node = graph.nodes[index];
    const PreparedKernel& prepared = plan.planned_nodes[index].prepared;
    const KernelTraits& traits = prepared.kernel->traits;
    const bool on_gpu = prepared.def->writes_gpu();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (traits.input(i) != KernelTraits::Input::kAbsorbed) use(node.inputs[i], index);
    }
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      const MemoryLocation& location = plan.memory.values[id];
      storage_of_[id] = location.kind == MemoryLocation::Kind::kInput
                            ? storage_of_[node.inputs[traits.shared_input]]
                            : add(graph.values[id].type->bytes(), index, on_gpu, location);
    }
    if (traits.scratch_bytes > 0)
      add(traits.scratch_bytes, index, on_gpu, plan.memory.scratch[index]);
  }
  for (const Port& output : graph.outputs) use(output.value, nodes);
}

std::optional<Finding> PlanNeeds::CheckThrift(const Tuning& tuning) const {
  if (std::optional<Finding> finding = CheckSharing()) return finding;
  return CheckArena(tuning);
}

std::optional<Finding> PlanNeeds::CheckSharing() const {
  const Graph& graph = plan_.graph;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const KernelTraits& traits = plan_.planned_nodes[index].prepared.kernel->traits;
    if (traits.sharing == KernelTraits::Sharing::kNone ||
        plan_.memory.values[node.outputs[0]].kind == MemoryLocation::Kind::kInput ||
        std::ranges::count(graph.outputs, node.outputs[0], &Port::value) > 0)
      continue;
    const int source = storage_of_[node.inputs[traits.shared_input]];
    // An upload passes on the caller's own tensor if that lies on the GPU already.
    const auto may_be_the_callers = [&](const PlanStorage& storage) {
      return storage.first < 0 ||
             plan_.planned_nodes[storage.first].prepared.def->route == Route::kHostToGpu;
    };
    const auto reads = std::ranges::count_if(
        node.inputs, [&](ValueId id) { return id != kNoValue && storage_of_[id] == source; });
    if (traits.sharing == KernelTraits::Sharing::kView ||
        (source >= 0 && !may_be_the_callers(storages_[source]) && storages_[source].last == index &&
         reads == 1)) {
      return Finding{"footprint: needless copy",
                     graph.Describe(node) + " could share the bytes of its input, but does not"};
    }
  }
  return std::nullopt;
}

std::optional<Finding> PlanNeeds::CheckArena(const Tuning& tuning) const {
  const size_t nodes = plan_.graph.nodes.size();
  const size_t arena_bytes = plan_.memory.arena_bytes;
  const auto wasteful = [&](std::string_view cause) {
    return Finding{"footprint: arena", absl::StrCat("it has ", arena_bytes, " bytes, but ", cause)};
  };
  std::vector<size_t> live(nodes + 1);
  size_t top = 0;
  for (const PlanStorage& storage : storages_) {
    if (!storage.offset) {
      if (storage.first >= 0 && std::cmp_less(storage.last, nodes) && !storage.on_gpu &&
          storage.last - storage.first < tuning.arena_span_nodes &&
          std::ssize(storages_) <= tuning.arena_neighbors)
        return wasteful("an intermediate value lies outside it");
      continue;
    }
    for (int node = storage.first; node <= storage.last; ++node) live[node] += ArenaExtent(storage);
    const size_t end = *storage.offset + ArenaExtent(storage);
    top = std::max(top, end);
    if (end == arena_bytes && FitsLower(storage)) return wasteful("its last value fits into a gap");
  }
  if (arena_bytes != top) return wasteful(absl::StrCat("its values end at ", top));
  const size_t most_live = std::ranges::max(live);
  if (arena_bytes <= kArenaFactor * most_live) return std::nullopt;
  return wasteful(absl::StrCat("at most ", most_live, " are live at once"));
}

bool PlanNeeds::FitsLower(const PlanStorage& storage) const {
  std::map<size_t, size_t> ends;  // By offset.
  for (const PlanStorage& other : storages_) {
    if (&other != &storage && other.offset && other.first <= storage.last &&
        storage.first <= other.last)
      ends[*other.offset] = std::max(ends[*other.offset], *other.offset + ArenaExtent(other));
  }
  size_t free_from = 0;
  for (const auto& [begin, end] : ends) {
    if (begin >= free_from + ArenaExtent(storage)) break;
    free_from = std::max(free_from, end);
  }
  return free_from < *storage.offset;
}

}  // namespace temper
