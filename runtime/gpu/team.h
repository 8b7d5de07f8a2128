#pragma once

#include <cstring>

#include "runtime/gpu/element_body.h"

namespace temper {

// The threads that run a body together, for one index of a launch. All of them must make the same
// calls of its methods, in the same order.
//
// On the host, one thread stands for the whole team. It divides and merges a fold as the GPU does.
class Team {
 public:
  TEMPER_HOST_DEVICE explicit Team(const ElementOperands& operands) : lanes_(operands.lanes) {}

  // True for exactly one of the threads, which stores what the team has computed.
  TEMPER_HOST_DEVICE bool leads() const { return lane() == 0; }

  // Calls `visit` once for each index below `count`, in any order. What the calls write is visible
  // to the whole team afterwards.
  template <typename Visit>
  TEMPER_HOST_DEVICE void ForEach(int64_t count, Visit visit) const {
#ifdef __CUDA_ARCH__
    for (int64_t i = lane(); i < count; i += lanes_) visit(i);
    if (lanes_ > 1) __syncthreads();
#else
    // Going backwards spoils a body that relies on the order.
    for (int64_t i = count; i-- > 0;) visit(i);
#endif
  }

  // Merges `term(i)` for each index below `count`, and gives every thread the result. Merging with
  // `identity` must change nothing. The order is fixed, and for one thread it is ascending.
  template <typename T, typename Term, typename Merge>
  TEMPER_HOST_DEVICE T Fold(int64_t count, T identity, Term term, Merge merge) const {
    const auto share_of = [&](int own) {
      T total = identity;
      for (int64_t i = own; i < count; i += lanes_) total = merge(total, term(i));
      return total;
    };
    if (lanes_ == 1) return share_of(0);
#ifdef __CUDA_ARCH__
    constexpr int kWords = sizeof(T) / sizeof(uint32_t);
    static_assert(sizeof(T) % sizeof(uint32_t) == 0);
    __shared__ uint32_t of_warps[kMaxLanes / kWarpLanes][kWords];
    T total = share_of(lane()), other = identity;
    for (int distance = kWarpLanes / 2; distance > 0; distance /= 2) {
      uint32_t words[kWords];
      memcpy(words, &total, sizeof(T));
      for (uint32_t& word : words) word = __shfl_down_sync(~0U, word, distance);
      memcpy(&other, words, sizeof(T));
      total = merge(total, other);
    }
    if (lane() % kWarpLanes == 0) memcpy(of_warps[lane() / kWarpLanes], &total, sizeof(T));
    __syncthreads();
    total = identity;
    for (int warp = 0; warp < lanes_ / kWarpLanes; ++warp) {
      memcpy(&other, of_warps[warp], sizeof(T));
      total = merge(total, other);
    }
    __syncthreads();
#else
    T total = identity;
    for (int first = 0; first < lanes_; first += kWarpLanes) {
      T warp[kWarpLanes];
      for (int i = 0; i < kWarpLanes; ++i) warp[i] = share_of(first + i);
      for (int distance = kWarpLanes / 2; distance > 0; distance /= 2) {
        for (int i = 0; i < distance; ++i) warp[i] = merge(warp[i], warp[i + distance]);
      }
      total = merge(total, warp[0]);
    }
#endif
    return total;
  }

  // Adds the terms in double.
  template <typename Term>
  TEMPER_HOST_DEVICE double Sum(int64_t count, Term term) const {
    return Fold(count, 0.0, term, [](double a, double b) { return a + b; });
  }

 private:
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): on a GPU it reads `lanes_`.
  TEMPER_HOST_DEVICE int lane() const {
#ifdef __CUDA_ARCH__
    if (lanes_ > 1) return static_cast<int>(threadIdx.x);
#endif
    return 0;
  }

  int lanes_;
};

}  // namespace temper
