#include "sanitizers/seams/situations.h"

#include <array>
#include <atomic>
#include <bit>
#include <functional>

#include "runtime/base/mix.h"
#include "runtime/op/kernel_observer.h"

namespace temper {
namespace {

// A set of hashes, of which only the low bits are kept.
class NotedHashes {
 public:
  void Add(uint64_t hash) {
    words_[hash / 64 % words_.size()].fetch_or(uint64_t{1} << hash % 64, std::memory_order_relaxed);
  }

  std::vector<uint32_t> Take() {
    std::vector<uint32_t> hashes;
    for (uint32_t index = 0; index < words_.size(); ++index) {
      if (words_[index].load(std::memory_order_relaxed) == 0) continue;
      for (uint64_t bits = words_[index].exchange(0, std::memory_order_relaxed); bits != 0;
           bits &= bits - 1)
        hashes.push_back(64 * index + std::countr_zero(bits));
    }
    return hashes;
  }

 private:
  std::array<std::atomic<uint64_t>, 256> words_ = {};
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): any step may add to them.
constinit NotedHashes noted_situations;
constinit NotedHashes noted_launches;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

uint64_t HashOfNote(std::string_view first, std::string_view second) {
  const std::hash<std::string_view> hash;
  return Mix(hash(first), hash(second));
}

}  // namespace

void NoteSituation(std::string_view what, std::string_view detail) {
  noted_situations.Add(HashOfNote(what, detail));
}

void NoteLaunch(const KernelCall& call) {
  const uint64_t kernel = HashOfNote(call.def.op, call.def.name);
  const std::span<const Tensor> operands = call.inputs.empty() ? call.outputs : call.inputs;
  if (!operands.empty() && operands[0].present())
    noted_launches.Add(Mix(kernel, static_cast<uint64_t>(operands[0].dtype())));
  if (!call.detail.empty()) noted_launches.Add(HashOfNote(call.def.op, call.detail));
}

std::vector<uint32_t> TakeSituations() { return noted_situations.Take(); }
std::vector<uint32_t> TakeLaunches() { return noted_launches.Take(); }

}  // namespace temper
