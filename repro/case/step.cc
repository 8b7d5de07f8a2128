#include "repro/case/step.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "absl/base/no_destructor.h"

#include "runtime/base/check.h"

namespace temper {
namespace {

template <typename... Kinds>
constexpr auto KindsIn(StepList<Kinds...> /*list*/) {
  return std::array{Kinds::kKind...};
}

template <typename... Kinds>
constexpr auto MakersOf(StepList<Kinds...> /*list*/) {
  return std::array{+[] { return Step(Kinds()); }...};
}

}  // namespace

std::span<const StepKind> AllStepKinds() {
  static constexpr auto kKinds = KindsIn(AllSteps());
  return kKinds;
}

Step Step::OfKind(size_t index) {
  static constexpr auto kMakers = MakersOf(AllSteps());
  return kMakers.at(index)();
}

Step::Step() = default;
Step::Step(const Step& other) = default;
Step::Step(Step&& other) noexcept = default;
Step& Step::operator=(const Step& other) = default;
Step& Step::operator=(Step&& other) noexcept = default;
Step::~Step() = default;

StepFields Step::fields() const {
  // One list of pointers serves those who read a step and those who change it.
  return const_cast<Step*>(this)->Visit([](auto& step) { return step.fields(); });
}

int64_t Step::DefaultOf(std::string_view key) const {
  const Step initial = OfKind(kind_index());
  const StepFields all = initial.fields();
  const auto* const found = std::ranges::find(all, key, &StepField::key);
  TEMPER_CHECK(found != all.end() && found->If<int64_t>() != nullptr);
  return *found->If<int64_t>();
}

template <typename T>
const T& Step::ValueOrEmpty(StepField::Role role) const {
  // Never destroyed, since steps are still taken while a case's process exits.
  static const absl::NoDestructor<T> empty{T()};
  const T* const member = const_cast<Step*>(this)->Find<T>(role);
  return member != nullptr ? *member : *empty;
}

std::optional<HandleRef> Step::subject() const {
  for (const StepField& entry : fields()) {
    if (entry.role == StepField::Role::kSubject)
      return HandleRef{entry.handle_kind, *entry.If<std::string>()};
  }
  return std::nullopt;
}

const std::string& Step::as() const { return ValueOrEmpty<std::string>(StepField::Role::kDefined); }

const std::string& Step::graph() const {
  return ValueOrEmpty<std::string>(StepField::Role::kGraph);
}

int64_t Step::seed() const { return ValueOrEmpty<int64_t>(StepField::Role::kSeed); }

const ByName<CaseTensor>& Step::inputs() const {
  return ValueOrEmpty<ByName<CaseTensor>>(StepField::Role::kInputs);
}

const std::vector<std::string>& Step::omit() const {
  return ValueOrEmpty<std::vector<std::string>>(StepField::Role::kOmitted);
}

const ByName<std::string>& Step::args() const {
  return ValueOrEmpty<ByName<std::string>>(StepField::Role::kArguments);
}

const ByName<CaseTensor>& Step::expect() const {
  return ValueOrEmpty<ByName<CaseTensor>>(StepField::Role::kExpected);
}

const std::optional<std::string>& Step::error() const {
  return ValueOrEmpty<std::optional<std::string>>(StepField::Role::kError);
}

const Steps& Step::nested() const { return ValueOrEmpty<Steps>(StepField::Role::kNested); }

void Step::set_seed(int64_t seed) {
  if (auto* const member = Find<int64_t>(StepField::Role::kSeed)) *member = seed;
}

void Step::clear_inputs() {
  if (auto* const member = Find<ByName<CaseTensor>>(StepField::Role::kInputs)) member->clear();
}

void Step::clear_error() {
  if (auto* const member = Find<std::optional<std::string>>(StepField::Role::kError))
    member->reset();
}

void Step::ForgetInput(const std::string& name) {
  if (auto* const given = Find<ByName<CaseTensor>>(StepField::Role::kInputs)) given->erase(name);
  if (auto* const fed = Find<ByName<std::string>>(StepField::Role::kArguments)) fed->erase(name);
  if (auto* const omitted = Find<std::vector<std::string>>(StepField::Role::kOmitted))
    std::erase(*omitted, name);
}

bool Step::states_outputs() const {
  return !expect().empty() || ValueOrEmpty<std::optional<int64_t>>(StepField::Role::kExpected) ||
         !ValueOrEmpty<std::vector<std::string>>(StepField::Role::kExpected).empty();
}

void ForEachStep(std::span<const Step> steps, absl::FunctionRef<void(const Step&)> visit) {
  for (const Step& step : steps) {
    visit(step);
    ForEachStep(step.nested(), visit);
  }
}

void EditEachStep(std::span<Step> steps, absl::FunctionRef<void(Step&)> edit) {
  for (Step& step : steps) {
    edit(step);
    if (Steps* const nested = step.Find<Steps>(StepField::Role::kNested))
      EditEachStep(*nested, edit);
  }
}

std::vector<std::string> NamesUsedDirectly(const Step& step) {
  std::vector<std::string> used;
  for (const StepField& entry : step.fields()) {
    if (entry.role == StepField::Role::kSubject || entry.role == StepField::Role::kOtherHandle) {
      used.push_back(*entry.If<std::string>());
    } else if (const auto* const args = entry.If<ByName<std::string>>()) {
      for (const auto& [input, name] : *args) used.push_back(name);
    } else if (const auto* const tensors = entry.If<ByName<CaseTensor>>()) {
      for (const auto& [port, tensor] : *tensors) used.push_back(tensor.from_result());
    }
  }
  std::erase(used, "");
  return used;
}

std::vector<std::string> NamesUsed(std::span<const Step> steps) {
  std::vector<std::string> used;
  std::set<std::string> known;
  ForEachStep(steps, [&](const Step& step) {
    for (std::string& name : NamesUsedDirectly(step)) {
      if (known.insert(name).second) used.push_back(std::move(name));
    }
    known.insert(step.as());
  });
  return used;
}

std::optional<DefinedHandle> HandleDefinedBy(const Step& step) {
  for (const StepField& entry : step.fields()) {
    if (entry.role != StepField::Role::kDefined || entry.If<std::string>()->empty()) continue;
    return DefinedHandle{.handle = {entry.handle_kind, *entry.If<std::string>()},
                         .is_usable = entry.handle_kind == HandleKind::kFuture || !step.error(),
                         .inherits_graph = !entry.without_graph};
  }
  return std::nullopt;
}

std::vector<HandleRef> NamesDefined(const Step& step) {
  std::vector<HandleRef> defined;
  if (std::optional<DefinedHandle> own = HandleDefinedBy(step))
    defined.push_back(std::move(own->handle));
  if (step.kind().is_scope) return defined;
  for (const Step& nested : step.nested())
    std::ranges::move(NamesDefined(nested), std::back_inserter(defined));
  return defined;
}

std::vector<size_t> TurnOrder(std::span<const Steps> threads) {
  struct Cursor {
    size_t next = 0;                                  // The thread's first step that has no turn.
    std::optional<std::vector<std::string>> missing;  // The names that this step still waits for.
  };
  std::vector<Cursor> cursors(threads.size());
  std::set<std::string> defined = {std::string(kMainRuntime)};
  std::vector<size_t> order;
  // Each round gives one turn to every thread that can go on, until a round gives none.
  for (size_t before = 1; std::exchange(before, order.size()) != order.size();) {
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      auto& [next, missing] = cursors[thread];
      if (next == threads[thread].size()) continue;
      if (!missing) missing = NamesUsed(threads[thread][next]);
      while (!missing->empty() && defined.contains(missing->back())) missing->pop_back();
      if (!missing->empty()) continue;
      for (HandleRef& handle : NamesDefined(threads[thread][next++]))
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
