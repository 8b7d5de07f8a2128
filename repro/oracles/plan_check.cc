#include "repro/oracles/plan_check.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "runtime/plan/plan.h"

namespace temper {
namespace {

// A value that a planned node computes, or a node's scratch memory. Nodes are identified by their
// position in the plan, and buffers by their index in PlannedBuffers::all.
struct PlannedBuffer {
  std::string Name(const Graph& graph) const {
    return id != kNoValue ? absl::StrCat("'", graph.NameOf(id), "'")
                          : "the scratch memory of " + graph.Describe(graph.nodes[users[0]]);
  }

  ValueId id;
  size_t bytes;
  std::vector<int> users;  // The node that writes it, and then its readers.
  // The buffer as which these bytes were written: for a view its source, and otherwise this one.
  // Negative if no node wrote them.
  int contents;
  // The buffer for which these bytes were allocated. Negative for an input or a weight.
  int storage;
  std::optional<size_t> offset;  // Set if it lies in the arena.
  bool overwrites = false;       // It is computed in place.
};

struct PlannedBuffers {
  explicit PlannedBuffers(const Plan& plan) : of_value(plan.graph.values.size(), -1) {
    for (int position = 0; position < std::ssize(plan.planned_nodes); ++position) {
      const Node& node = plan.graph.nodes[position];
      const KernelTraits& traits = plan.planned_nodes[position].prepared.kernel->traits;
      for (const ValueId id : node.inputs) {
        if (id != kNoValue && of_value[id] >= 0) all[of_value[id]].users.push_back(position);
      }
      if (traits.scratch_bytes > 0)
        Add(kNoValue, traits.scratch_bytes, position, plan.memory.scratch[position]);
      for (const ValueId id : node.outputs) {
        if (id == kNoValue) continue;
        of_value[id] = static_cast<int>(all.size());
        PlannedBuffer& buffer =
            Add(id, plan.graph.values[id].type->bytes(), position, plan.memory.values[id]);
        if (plan.memory.values[id].kind != MemoryLocation::Kind::kInput) continue;
        const int source = of_value[node.inputs[traits.shared_input]];
        buffer.storage = source < 0 ? -1 : all[source].storage;
        if (source >= 0) buffer.offset = all[source].offset;
        buffer.overwrites = traits.sharing != KernelTraits::Sharing::kView;
        if (!buffer.overwrites) buffer.contents = source < 0 ? -1 : all[source].contents;
      }
    }
  }

  PlannedBuffer& Add(ValueId id, size_t bytes, int position, const MemoryLocation& location) {
    const int index = static_cast<int>(all.size());
    all.push_back({id, bytes, {position}, index, index});
    if (location.kind == MemoryLocation::Kind::kArena) all.back().offset = location.offset;
    return all.back();
  }

  std::vector<PlannedBuffer> all;
  std::vector<int> of_value;
};

// Which nodes have ended before another begins, in every order that the strands allow.
class Precedence {
 public:
  explicit Precedence(const Plan& plan) : strand_positions_(plan.planned_nodes.size()) {
    for (const Strand& strand : plan.strands) {
      const size_t index = ancestors_.size();
      std::vector<uint64_t> done(index / kBits + 1);
      for (const size_t earlier : strand.after) {
        if (earlier >= index) {
          fault_ = "a strand waits for one that is not earlier";
          continue;
        }
        for (size_t word = 0; word < ancestors_[earlier].size(); ++word)
          done[word] |= ancestors_[earlier][word];
        done[earlier / kBits] |= uint64_t{1} << earlier % kBits;
      }
      ancestors_.push_back(std::move(done));
      for (size_t in_strand = 0; const int position : strand.nodes) {
        if (strand_positions_[position]) fault_ = "a node is in two strands";
        strand_positions_[position] = {index, in_strand++};
      }
    }
    if (std::ranges::count(strand_positions_, false, &std::optional<StrandPosition>::has_value) > 0)
      fault_ = "a node is in no strand";
  }

  // Returns what is wrong with the strands themselves. Call EndsBefore only if this is empty.
  std::string_view fault() const { return fault_; }

  bool EndsBefore(int position, int other) const {
    const StrandPosition& first = *strand_positions_[position];
    const StrandPosition& second = *strand_positions_[other];
    if (first.strand == second.strand) return first.in_strand < second.in_strand;
    return first.strand < second.strand &&
           (ancestors_[second.strand][first.strand / kBits] >> first.strand % kBits & 1) != 0;
  }

 private:
  static constexpr size_t kBits = 64;

  struct StrandPosition {
    size_t strand;
    size_t in_strand;
  };

  std::vector<std::optional<StrandPosition>> strand_positions_;  // By node.
  std::vector<std::vector<uint64_t>> ancestors_;  // By strand: a bit for each that precedes it.
  std::string_view fault_;
};

// Tracks the contents that were last written to each byte. A new write needs comparing only with
// those: if A's users end before B is written, and B's before C is, then A's end before C is.
class LatestContents {
 public:
  // Records that `buffer` is written, and returns the contents that it replaces.
  std::set<int> Replace(const PlannedBuffer& buffer) {
    std::set<int> replaced;
    if (buffer.bytes == 0 || buffer.storage < 0) return replaced;
    const auto entry = by_storage_.try_emplace(buffer.storage, buffer.contents).first;
    replaced.insert(std::exchange(entry->second, buffer.contents));
    if (!buffer.offset) return replaced;
    const auto begin = SplitAt(*buffer.offset), end = SplitAt(*buffer.offset + buffer.bytes);
    for (auto range = begin; range != end; ++range) replaced.insert(range->second);
    begin->second = buffer.contents;
    arena_.erase(std::next(begin), end);
    replaced.erase(kNothing);
    return replaced;
  }

 private:
  static constexpr int kNothing = -1;

  std::map<size_t, int>::iterator SplitAt(size_t offset) {
    return arena_.try_emplace(offset, std::prev(arena_.upper_bound(offset))->second).first;
  }

  std::map<int, int> by_storage_;
  std::map<size_t, int> arena_ = {{0, kNothing}};  // Each entry reaches to the next one's offset.
};

bool ShareBytes(const PlannedBuffer& a, const PlannedBuffer& b) {
  if (a.bytes == 0 || b.bytes == 0) return false;
  if (a.storage >= 0 && a.storage == b.storage) return true;
  return a.offset && b.offset && *a.offset < *b.offset + b.bytes && *b.offset < *a.offset + a.bytes;
}

class Checker {
 public:
  explicit Checker(const Plan& plan) : plan_(plan), buffers_(plan), order_(plan) {}

  std::optional<Finding> Run() const {
    if (!order_.fault().empty()) return Finding{"bad-plan: order", std::string(order_.fault())};
    for (const Port& output : plan_.graph.outputs) {
      if (plan_.memory.values[output.value].kind != MemoryLocation::Kind::kPool)
        return Finding{"bad-plan: home",
                       absl::StrCat("output '", output.name, "' has no block of its own")};
    }
    LatestContents latest;
    std::map<int, std::vector<const PlannedBuffer*>>
        holders;  // By contents: a value and its views.
    for (const PlannedBuffer& buffer : buffers_.all) {
      if (auto finding = CheckAlone(buffer)) return finding;
      for (const int contents : latest.Replace(buffer)) {
        if (contents == buffer.contents) continue;
        for (const PlannedBuffer* earlier : holders[contents]) {
          if (auto finding = CheckPair(*earlier, buffer)) return finding;
        }
      }
      holders[buffer.contents].push_back(&buffer);
    }
    return std::nullopt;
  }

 private:
  std::optional<Finding> CheckAlone(const PlannedBuffer& buffer) const {
    for (const int reader : std::span(buffer.users).subspan(1)) {
      if (!order_.EndsBefore(buffer.users[0], reader))
        return Finding{"bad-plan: order",
                       buffer.Name(plan_.graph) + " may be read before it is written"};
    }
    if (buffer.overwrites && buffer.storage < 0)
      return Finding{"bad-plan: home",
                     buffer.Name(plan_.graph) + " overwrites an input or a weight"};
    if (buffer.offset && (*buffer.offset % kVectorAlignment != 0 ||
                          *buffer.offset + buffer.bytes > plan_.memory.arena_bytes))
      return Finding{"bad-plan: home",
                     buffer.Name(plan_.graph) + " is misaligned or outside the arena"};
    return std::nullopt;
  }

  std::optional<Finding> CheckPair(const PlannedBuffer& earlier, const PlannedBuffer& later) const {
    if (!ShareBytes(earlier, later) || earlier.contents == later.contents) return std::nullopt;
    const int writer = buffers_.all[later.contents].users[0];
    const bool in_place =
        buffers_.all[later.contents].overwrites && earlier.storage == later.storage;
    // Buffers are checked in the order of the plan, so only this direction needs checking: every
    // user of the earlier contents must end before the later contents are written.
    for (const int user : earlier.users) {
      if (order_.EndsBefore(user, writer) ||
          (user == writer && in_place && std::ranges::count(earlier.users, user) == 1 &&
           earlier.id == SharedInputOf(writer)))
        continue;
      return Finding{
          absl::StrCat("bad-plan: live buffer reused", HowReused(earlier, later, user)),
          absl::StrCat(later.Name(plan_.graph), " is written over ", earlier.Name(plan_.graph),
                       ", which ", plan_.graph.Describe(plan_.graph.nodes[user]),
                       " may still need")};
    }
    return std::nullopt;
  }

  // Returns a suffix for the signature. Each suffix suggests a bug in another part of the planner.
  std::string_view HowReused(const PlannedBuffer& earlier, const PlannedBuffer& later,
                             int user) const {
    const int writer = buffers_.all[later.contents].users[0];
    if (earlier.contents >= 0 && &buffers_.all[earlier.contents] != &earlier)
      return " under a view";
    if (user < writer) return " across branches";
    return earlier.storage == later.storage ? " in place" : "";
  }

  ValueId SharedInputOf(int position) const {
    return plan_.graph.nodes[position]
        .inputs[plan_.planned_nodes[position].prepared.kernel->traits.shared_input];
  }

  const Plan& plan_;
  const PlannedBuffers buffers_;
  const Precedence order_;
};

}  // namespace

std::optional<Finding> CheckPlan(const Plan& plan) { return Checker(plan).Run(); }

size_t LowerBoundBytes(const Plan& plan) {
  const PlannedBuffers buffers(plan);
  std::map<int, int> last_use;  // By storage.
  for (const PlannedBuffer& buffer : buffers.all) {
    if (buffer.storage >= 0)
      last_use[buffer.storage] = std::max(last_use[buffer.storage], buffer.users.back());
  }
  for (const Port& output : plan.graph.outputs) last_use.erase(buffers.of_value[output.value]);
  std::vector<size_t> live(plan.planned_nodes.size() + 1);
  for (const auto& [storage, last] : last_use) {
    for (int position = buffers.all[storage].users[0]; position <= last; ++position)
      live[position] += buffers.all[storage].bytes;
  }
  return std::ranges::max(live);
}

}  // namespace temper
