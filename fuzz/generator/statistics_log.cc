#include "fuzz/generator/statistics_log.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "kernels/testing/custom.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

constexpr std::string_view kLinePrefix = "stat::";
constexpr std::string_view kSizePrefix = "tensors_from/";
constexpr int64_t kSizeStep = 16;
constexpr int64_t kLargestSize = 1024;

}  // namespace

std::string FormatCounter(std::string_view name, int64_t value) {
  return absl::StrCat(kLinePrefix, name, ": ", value, "\n");
}

std::string FormatStatistics(const RunStatistics& statistics, const Registry& registry) {
  std::string text;
  const auto line = [&](std::string_view name, int64_t value) {
    text += FormatCounter(name, value);
  };
  line("distinct_schedules", std::ssize(statistics.trace_hashes));
  line("scheduling_points", statistics.scheduling_points);
  line("child_processes", statistics.child_processes);
  if (statistics.graphs_compared == 0) return text;

  std::map<int64_t, int64_t> sizes;
  for (const auto& [elements, count] : statistics.tensor_sizes)
    sizes[std::min(elements, kLargestSize) / kSizeStep * kSizeStep] += count;
  for (const auto& [elements, count] : sizes) line(absl::StrCat(kSizePrefix, elements), count);
  const Generators generators = GeneratorsUnderTest();
  for (const std::string_view op : registry.OpNames()) {
    // Only trainers run the first kind, and only gradients the second.
    const Generator* const generator = FindGenerator(generators, op);
    if (IsForTraining(op) ||
        (generator != nullptr && generator->draw == nullptr && statistics.gradients_compared == 0))
      continue;
    if (registry.FindOp(op)->control != nullptr) {
      const auto found = statistics.launches.find({op, kSubgraphKernel, DType::kBool});
      line(absl::StrCat(kLaunchesPrefix, op, "/", kSubgraphKernel),
           found == statistics.launches.end() ? 0 : found->second);
    }
    for (const KernelDef& kernel : registry.KernelsFor(op)) {
      int64_t total = 0;
      for (const DType dtype : kAllDTypes) {
        const auto found = statistics.launches.find({op, kernel.name, dtype});
        if (found == statistics.launches.end()) continue;
        line(absl::StrCat(kTypedPrefix, op, "/", kernel.name, "/", Name(dtype)), found->second);
        total += found->second;
      }
      line(absl::StrCat(kLaunchesPrefix, op, "/", kernel.name), total);
    }
  }
  line("graphs_compared", statistics.graphs_compared);
  line("nodes_compared", statistics.nodes);
  line("clean_errors", statistics.clean_errors);
  line("gradients_compared", statistics.gradients_compared);
  line("gradients_confirmed", statistics.gradients_confirmed);
  return text;
}

void AddCounters(std::string_view log, Counters& counters) {
  for (std::string_view line : absl::StrSplit(log, '\n')) {
    if (!absl::ConsumePrefix(&line, kLinePrefix)) continue;
    const std::pair<std::string, std::string_view> field = absl::StrSplit(line, ':');
    if (int64_t value = 0; absl::SimpleAtoi(field.second, &value)) counters[field.first] += value;
  }
}

int64_t MedianTensorElements(const Counters& counters) {
  const auto count = [&](int64_t elements) {
    const auto found = counters.find(absl::StrCat(kSizePrefix, elements));
    return found == counters.end() ? 0 : found->second;
  };
  int64_t total = 0;
  for (int64_t elements = 0; elements <= kLargestSize; elements += kSizeStep)
    total += count(elements);
  int64_t median = 0;
  for (int64_t seen = count(0); 2 * seen < total; seen += count(median)) median += kSizeStep;
  return median;
}

}  // namespace temper
