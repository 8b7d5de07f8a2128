#include "fuzz/targets/support/statistics_log.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "kernels/testing/custom.h"
#include "kernels/testing/generator.h"
#include "repro/oracles/skips.h"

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

std::string FormatSkips() {
  std::string text;
  for (const auto& [reason, count] : CountedSkips())
    text += FormatCounter(absl::StrCat(kSkippedPrefix, reason), count);
  return text;
}

std::string FormatStatistics(const RunStatistics& statistics, const Registry& registry) {
  std::string text = FormatSkips();
  const auto line = [&](std::string_view name, int64_t value) {
    text += FormatCounter(name, value);
  };
  line("distinct_schedules", std::ssize(statistics.trace_hashes));
  line("scheduling_points", statistics.scheduling_points);
  line("child_processes", statistics.child_processes);
  for (const auto& [kernel, use] : statistics.custom_kernels) {
    line(absl::StrCat(kCustomPrefix, kernel), use.launches);
    for (const auto& [reason, count] : use.declines)
      line(absl::StrCat(kDeclinedPrefix, kernel, ": ", reason), count);
  }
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
  std::map<std::string_view, int64_t> totals;
  for (std::string_view line : absl::StrSplit(log, '\n')) {
    if (!absl::ConsumePrefix(&line, kLinePrefix)) continue;
    const size_t colon = line.rfind(':');
    if (int64_t value = 0;
        colon != std::string_view::npos && absl::SimpleAtoi(line.substr(colon + 1), &value))
      totals[line.substr(0, colon)] = value;
  }
  for (const auto& [name, value] : totals) counters[std::string(name)] += value;
}

Counters CountersUnder(std::string_view prefix, const Counters& counters) {
  Counters selected;
  for (const auto& [name, count] : counters) {
    if (name.starts_with(prefix)) selected[name.substr(prefix.size())] = count;
  }
  return selected;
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
