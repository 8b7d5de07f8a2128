#include "repro/oracles/plan_check.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace temper {
namespace {

// A value, or a step's scratch memory.
struct Occupant {
  std::string Name(const Graph& graph) const {
    return id != kNoValue ? absl::StrCat("'", graph.NameOf(id), "'")
                          : "the scratch memory of " + graph.Describe(graph.nodes[users[0]]);
  }

  ValueId id;
  size_t bytes;
  std::vector<int> users;  // The step that makes it, then its readers.
  // What it holds: a view has its source's. Negative for what no step wrote.
  int contents;
  int storage;  // The occupant whose bytes it lies in; negative if they are the caller's or a
                // weight.
  std::optional<size_t> offset;
  bool overwrites = false;
};

struct Census {
  explicit Census(const Plan& plan) : of_value(plan.graph.values.size(), -1) {
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
      const Node& node = plan.graph.nodes[step];
      const KernelTraits& traits = plan.steps[step].prepared.kernel->traits;
      for (const ValueId id : node.inputs) {
        if (id != kNoValue && of_value[id] >= 0) all[of_value[id]].users.push_back(step);
      }
      if (traits.scratch_bytes > 0)
        Add(kNoValue, traits.scratch_bytes, step, plan.memory.scratch[step]);
      for (const ValueId id : node.outputs) {
        if (id == kNoValue) continue;
        of_value[id] = static_cast<int>(all.size());
        Occupant& occupant =
            Add(id, plan.graph.values[id].type->bytes(), step, plan.memory.values[id]);
        if (plan.memory.values[id].kind != Home::Kind::kInput) continue;
        const int source = of_value[node.inputs[traits.shared_input]];
        occupant.storage = source < 0 ? -1 : all[source].storage;
        if (source >= 0) occupant.offset = all[source].offset;
        occupant.overwrites = traits.sharing != KernelTraits::Sharing::kView;
        if (!occupant.overwrites) occupant.contents = source < 0 ? -1 : all[source].contents;
      }
    }
  }

  Occupant& Add(ValueId id, size_t bytes, int step, const Home& home) {
    const int index = static_cast<int>(all.size());
    all.push_back({id, bytes, {step}, index, index});
    if (home.kind == Home::Kind::kArena) all.back().offset = home.offset;
    return all.back();
  }

  std::vector<Occupant> all;
  std::vector<int> of_value;
};

// Which steps have ended before another begins, in every order that the strands allow.
class Precedence {
 public:
  explicit Precedence(const Plan& plan) : places_(plan.steps.size()) {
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
      for (size_t position = 0; const int step : strand.steps) {
        if (places_[step]) fault_ = "a step is in two strands";
        places_[step] = {index, position++};
      }
    }
    if (std::ranges::count(places_, false, &std::optional<Place>::has_value) > 0)
      fault_ = "a step is in no strand";
  }

  // What is wrong with the strands themselves. EndsBefore may be called only if this is empty.
  std::string_view fault() const { return fault_; }

  bool EndsBefore(int step, int other) const {
    const Place& first = *places_[step];
    const Place& second = *places_[other];
    if (first.strand == second.strand) return first.position < second.position;
    return first.strand < second.strand &&
           (ancestors_[second.strand][first.strand / kBits] >> first.strand % kBits & 1) != 0;
  }

 private:
  static constexpr size_t kBits = 64;

  struct Place {
    size_t strand;
    size_t position;
  };

  std::vector<std::optional<Place>> places_;      // By step.
  std::vector<std::vector<uint64_t>> ancestors_;  // By strand: a bit for each earlier one.
  std::string_view fault_;
};

// The contents that were last written to each byte. Only those need comparing with what is written
// there next: if A's users end before B is written, and B's before C is, then A's end before C is.
class LatestContents {
 public:
  // Notes that `occupant` is written, and returns the contents that lay under it.
  std::set<int> Replace(const Occupant& occupant) {
    std::set<int> replaced;
    if (occupant.bytes == 0 || occupant.storage < 0) return replaced;
    const auto entry = by_storage_.try_emplace(occupant.storage, occupant.contents).first;
    replaced.insert(std::exchange(entry->second, occupant.contents));
    if (!occupant.offset) return replaced;
    const auto begin = SplitAt(*occupant.offset), end = SplitAt(*occupant.offset + occupant.bytes);
    for (auto range = begin; range != end; ++range) replaced.insert(range->second);
    begin->second = occupant.contents;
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

bool ShareBytes(const Occupant& a, const Occupant& b) {
  if (a.bytes == 0 || b.bytes == 0) return false;
  if (a.storage >= 0 && a.storage == b.storage) return true;
  return a.offset && b.offset && *a.offset < *b.offset + b.bytes && *b.offset < *a.offset + a.bytes;
}

class Checker {
 public:
  explicit Checker(const Plan& plan) : plan_(plan), census_(plan), order_(plan) {}

  std::optional<Finding> Run() const {
    if (!order_.fault().empty()) return Finding{"bad-plan: order", std::string(order_.fault())};
    for (const Port& output : plan_.graph.outputs) {
      if (plan_.memory.values[output.value].kind != Home::Kind::kPool)
        return Finding{"bad-plan: home",
                       absl::StrCat("output '", output.name, "' has no block of its own")};
    }
    LatestContents latest;
    std::map<int, std::vector<const Occupant*>> holders;  // By contents: a value and its views.
    for (const Occupant& occupant : census_.all) {
      if (auto finding = CheckAlone(occupant)) return finding;
      for (const int contents : latest.Replace(occupant)) {
        if (contents == occupant.contents) continue;
        for (const Occupant* earlier : holders[contents]) {
          if (auto finding = CheckPair(*earlier, occupant)) return finding;
        }
      }
      holders[occupant.contents].push_back(&occupant);
    }
    return std::nullopt;
  }

 private:
  std::optional<Finding> CheckAlone(const Occupant& occupant) const {
    for (const int reader : std::span(occupant.users).subspan(1)) {
      if (!order_.EndsBefore(occupant.users[0], reader))
        return Finding{"bad-plan: order",
                       occupant.Name(plan_.graph) + " may be read before it is written"};
    }
    if (occupant.overwrites && occupant.storage < 0)
      return Finding{"bad-plan: home",
                     occupant.Name(plan_.graph) + " overwrites an input or a weight"};
    if (occupant.offset && (*occupant.offset % kVectorAlignment != 0 ||
                            *occupant.offset + occupant.bytes > plan_.memory.arena_bytes))
      return Finding{"bad-plan: home",
                     occupant.Name(plan_.graph) + " is misaligned or outside the arena"};
    return std::nullopt;
  }

  std::optional<Finding> CheckPair(const Occupant& earlier, const Occupant& later) const {
    if (!ShareBytes(earlier, later) || earlier.contents == later.contents) return std::nullopt;
    const int writer = census_.all[later.contents].users[0];
    const bool in_place =
        census_.all[later.contents].overwrites && earlier.storage == later.storage;
    // A view of older contents may be made after the newer ones only if it is wrong, so one
    // direction is all there is to check.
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

  // Each points at another part of the planner.
  std::string_view HowReused(const Occupant& earlier, const Occupant& later, int user) const {
    const int writer = census_.all[later.contents].users[0];
    if (earlier.contents >= 0 && &census_.all[earlier.contents] != &earlier) return " under a view";
    if (user < writer) return " across branches";
    return earlier.storage == later.storage ? " in place" : "";
  }

  ValueId SharedInputOf(int step) const {
    return plan_.graph.nodes[step].inputs[plan_.steps[step].prepared.kernel->traits.shared_input];
  }

  const Plan& plan_;
  const Census census_;
  const Precedence order_;
};

}  // namespace

std::optional<Finding> CheckPlan(const Plan& plan) { return Checker(plan).Run(); }

size_t LowerBoundBytes(const Plan& plan) {
  const Census census(plan);
  std::map<int, int> last_use;  // By storage.
  for (const Occupant& occupant : census.all) {
    if (occupant.storage >= 0)
      last_use[occupant.storage] = std::max(last_use[occupant.storage], occupant.users.back());
  }
  for (const Port& output : plan.graph.outputs) last_use.erase(census.of_value[output.value]);
  std::vector<size_t> live(plan.steps.size() + 1);
  for (const auto& [storage, last] : last_use) {
    for (int step = census.all[storage].users[0]; step <= last; ++step)
      live[step] += census.all[storage].bytes;
  }
  return std::ranges::max(live);
}

}  // namespace temper
