#include "repro/case/step.h"

#include <set>

#include "repro/case/anonymous_file.h"
#include "runtime/base/status.h"

namespace temper {

absl::StatusOr<Tensor> CaseTensor::Stored() const {
  if (literal.present()) return literal;
  ABSL_ASSIGN_OR_RETURN(Tensor stored, ReadStoredTensor(file));
  if (stored.type() == type) return stored;
  return Invalid(file, " holds ", stored.type().ToString(), "; expected ", type.ToString());
}

HandleKind Step::defined_kind() const {
  switch (action) {
    case Action::kCreate:
      return HandleKind::kRuntime;
    case Action::kCompile:
      return HandleKind::kSession;
    case Action::kSubmit:
    case Action::kTask:
    case Action::kSave:
      return HandleKind::kFuture;
    case Action::kTrainer:
      return HandleKind::kTrainer;
    case Action::kQueue:
      return HandleKind::kQueue;
    case Action::kStore:
      return HandleKind::kStore;
    case Action::kEager:
      return HandleKind::kTensor;
    case Action::kAlloc:
      return HandleKind::kBuffer;
    default:
      return HandleKind::kResult;
  }
}

void ForEachStep(std::span<const Step> steps, absl::FunctionRef<void(const Step&)> visit) {
  for (const Step& step : steps) {
    visit(step);
    ForEachStep(step.steps, visit);
  }
}

void EditEachStep(std::span<Step> steps, absl::FunctionRef<void(Step&)> edit) {
  for (Step& step : steps) {
    edit(step);
    EditEachStep(step.steps, edit);
  }
}

std::vector<std::string> NamesUsed(const Step& step) {
  std::vector<std::string> used;
  std::set<std::string> known = {""};
  const auto use = [&](const std::string& name) {
    if (known.insert(name).second) used.push_back(name);
  };
  ForEachStep({&step, 1}, [&](const Step& part) {
    if (part.has_subject()) use(part.on.name);
    for (const auto& [input, name] : part.args) use(name);
    for (const auto& [input, tensor] : part.inputs) use(tensor.from_result());
    for (const auto& [output, tensor] : part.expect) use(tensor.from_result());
    use(part.into);
    use(part.training.from);
    known.insert(part.as);
  });
  return used;
}

std::vector<Subject> NamesDefined(const Step& step) {
  std::vector<Subject> defined;
  if (!step.as.empty()) defined.push_back({step.defined_kind(), step.as});
  for (size_t i = 0; i < step.steps.size() && !step.is_scope(); ++i)
    std::ranges::move(NamesDefined(step.steps[i]), std::back_inserter(defined));
  return defined;
}

std::vector<size_t> TurnOrder(std::span<const Steps> threads) {
  struct Cursor {
    size_t next = 0;
    std::optional<std::vector<std::string>> missing;
  };
  std::vector<Cursor> cursors(threads.size());
  std::set<std::string> defined = {std::string(kMainRuntime)};
  std::vector<size_t> order;
  for (size_t before = 1; std::exchange(before, order.size()) != order.size();) {
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      auto& [next, missing] = cursors[thread];
      if (next == threads[thread].size()) continue;
      if (!missing) missing = NamesUsed(threads[thread][next]);
      while (!missing->empty() && defined.contains(missing->back())) missing->pop_back();
      if (!missing->empty()) continue;
      for (Subject& handle : NamesDefined(threads[thread][next++]))
        defined.insert(std::move(handle.name));
      missing.reset();
      order.push_back(thread);
    }
  }
  for (size_t thread = 0; thread < threads.size(); ++thread)
    order.insert(order.end(), threads[thread].size() - cursors[thread].next, thread);
  return order;
}

}  // namespace temper
