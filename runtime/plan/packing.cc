#include "runtime/plan/packing.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/base/tuning_fields.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/poison.h"

namespace temper {
namespace {

// Keeps sums of sizes far from overflow. No machine has a pool that large.
constexpr size_t kMaxPlacedBytes = size_t{1} << 46;  // Fixed: by the width of size_t.

size_t Footprint(const Lifetime& lifetime) {
  return AlignUp(std::max<size_t>(lifetime.bytes, 1)) + kRedZoneBytes;
}

// Returns the most placed bytes that are live at one node. No packing of them can be smaller.
size_t PeakLiveBytes(std::span<const Lifetime> lifetimes, const Packing& packing, int nodes) {
  std::vector<size_t> live(nodes + 1);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (!packing.offsets[i]) continue;
    live[lifetimes[i].first] += Footprint(lifetimes[i]);
    live[lifetimes[i].last + 1] -= Footprint(lifetimes[i]);
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return std::ranges::max(live);
}

// Places each lifetime in the tightest gap between the lifetimes placed before it that may be live
// at the same time. The span of a lifetime is the range of nodes that may run while it is live.
class Packer {
 public:
  Packer(std::span<const Lifetime> lifetimes, const NodeOrder& order, int nodes,
         const Tuning& tuning)
      : lifetimes_(lifetimes),
        order_(order),
        tuning_(tuning),
        beginning_at_(nodes),
        alive_at_(nodes) {
    packing_.offsets.resize(lifetimes.size());
  }

  Packing Run(std::span<const int> sequence) && {
    for (const int index : sequence) Place(index);
    return std::move(packing_);
  }

 private:
  // Returns whether `a` certainly ends before `b` begins, although their spans overlap.
  bool EndsBefore(const Lifetime& a, const Lifetime& b) const {
    return a.one_strand && order_.EndsBefore(a.last, b.first);
  }

  void Place(int index) {
    const Lifetime& lifetime = lifetimes_[index];
    const int begin = order_.earliest(lifetime.first);
    const int end = order_.latest(lifetime.last) + 1;
    if (!lifetime.in_arena || end - begin > tuning_.arena_span_nodes ||
        lifetime.bytes > kMaxPlacedBytes)
      return;
    taken_.clear();
    size_t neighbors = 0;
    for (int node = begin; node < end; ++node) {
      const std::vector<int>& others = node == begin ? alive_at_[node] : beginning_at_[node];
      neighbors += others.size();
      if (std::cmp_greater(neighbors, tuning_.arena_neighbors)) return;
      for (const int other : others) {
        const size_t offset = *packing_.offsets[other];
        if (!EndsBefore(lifetime, lifetimes_[other]) && !EndsBefore(lifetimes_[other], lifetime))
          taken_.emplace_back(offset, offset + Footprint(lifetimes_[other]));
      }
    }
    const size_t offset = TightestGap(Footprint(lifetime));
    packing_.offsets[index] = offset;
    packing_.bytes = std::max(packing_.bytes, offset + Footprint(lifetime));
    beginning_at_[begin].push_back(index);
    for (int node = begin; node < end; ++node) alive_at_[node].push_back(index);
  }

  size_t TightestGap(size_t bytes) {
    std::ranges::sort(taken_);
    std::optional<size_t> best;
    size_t best_gap = std::numeric_limits<size_t>::max();
    size_t top = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin >= top + bytes && begin - top < best_gap) {
        best = top;
        best_gap = begin - top;
      }
      top = std::max(top, end);
    }
    return best.value_or(top);
  }

  const std::span<const Lifetime> lifetimes_;
  const NodeOrder& order_;
  const Tuning& tuning_;
  Packing packing_;
  // For each node, the placed lifetimes whose spans begin there, and those whose spans cover it.
  std::vector<std::vector<int>> beginning_at_;
  std::vector<std::vector<int>> alive_at_;
  std::vector<std::pair<size_t, size_t>> taken_;
};

}  // namespace

Packing Pack(std::span<const Lifetime> lifetimes, const NodeOrder& order, int nodes,
             const Tuning& tuning) {
  std::vector<int> sequence(lifetimes.size());
  std::iota(sequence.begin(), sequence.end(), 0);
  std::ranges::stable_sort(sequence, std::greater(),
                           [&](int index) { return lifetimes[index].bytes; });
  Packing best = Packer(lifetimes, order, nodes, tuning).Run(sequence);
  const size_t bound = PeakLiveBytes(lifetimes, best, nodes);
  if (best.bytes <= bound + PercentOf(bound, tuning.repack_percent)) return best;
  // Placing the largest first mostly meets the bound. It can miss when many have similar sizes, so
  // this also tries the order of size times span.
  std::ranges::stable_sort(sequence, std::greater(), [&](int index) {
    const Lifetime& lifetime = lifetimes[index];
    return static_cast<double>(lifetime.bytes) *
           (order.latest(lifetime.last) - order.earliest(lifetime.first) + 1);
  });
  Packing other = Packer(lifetimes, order, nodes, tuning).Run(sequence);
  return other.bytes < best.bytes ? other : best;
}

}  // namespace temper
