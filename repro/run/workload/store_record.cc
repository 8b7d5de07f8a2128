#include "repro/run/workload/store_record.h"

#include "repro/oracles/reference_optimizer.h"
#include "repro/oracles/test_data.h"

namespace temper {

bool StoreRecord::HasEnded(int64_t round) const {
  const auto pushed = pushes.find(round);
  return round == 0 || (pushed != pushes.end() && std::ssize(pushed->second) == step.workers);
}

std::optional<Finding> StoreRecord::Check() const {
  ByName<ReferenceOptimizer> parameters;
  for (const auto& [name, value] : initial) parameters.try_emplace(name, step.optimizer, value);
  for (int64_t ended = 0; const auto& [round, pull] : pulls) {
    while (ended < round) {
      if (!HasEnded(++ended))
        return Finding{"store: early round",
                       absl::StrCat("round ", ended, " ended before every worker had pushed")};
      ByName<std::vector<Gradient>> parts;
      for (const auto& [worker, gradients] : pushes.at(ended)) {
        for (const auto& [name, gradient] : gradients) parts[name].push_back(gradient);
      }
      for (const auto& [name, list] : parts) parameters.at(name).Update(list, step.workers, ended);
    }
    // A wrong update moves a weight by about the learning rate. Rounding moves it far less, even
    // where a variance cancels.
    const Closeness closeness = {1e-5,
                                 2e-3 * step.optimizer.learning_rate * static_cast<double>(round)};
    for (const auto& [name, value] : pull.values) {
      if (const auto difference =
              FindDifference(parameters.at(name).Value(pull.rows), value, closeness))
        return Finding{absl::StrCat("wrong-update: ", step.optimizer.name()),
                       absl::StrCat("'", name, "' after round ", round, ": ", *difference)};
    }
  }
  return std::nullopt;
}

}  // namespace temper
