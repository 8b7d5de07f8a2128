#include "repro/case/step_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_join.h"

#include "repro/case/name_checker.h"
#include "repro/case/settings_reader.h"

namespace temper {
namespace {

absl::StatusOr<Steps> ReadSteps(const TomlValue& list);

// Reads the value of one key into a member of any type.
struct MemberReader {
  template <typename Scalar>
  absl::Status operator()(Scalar* member) const {
    ABSL_ASSIGN_OR_RETURN(*member, value.As<Scalar>());
    return absl::OkStatus();
  }
  template <typename T>
  absl::Status operator()(std::optional<T>* member) const {
    return (*this)(&member->emplace());
  }
  template <typename T>
  absl::Status operator()(std::vector<T>* member) const {
    return table.ReadList(declared.key, *member);
  }
  absl::Status operator()(int64_t* member) const {
    ABSL_RETURN_IF_ERROR(table.ReadWithin(declared.key, declared.min, declared.max, *member));
    if (declared.power_of_two && !std::has_single_bit(static_cast<uint64_t>(*member)))
      return value.Error("expected a power of two");
    return absl::OkStatus();
  }
  absl::Status operator()(ByName<std::string>* member) const {
    ABSL_ASSIGN_OR_RETURN(const auto entries, value.AsTable());
    for (const TomlValue& entry : entries) {
      ABSL_ASSIGN_OR_RETURN((*member)[entry.key()], entry.As<std::string>());
    }
    return absl::OkStatus();
  }
  // The name checker reads tensors, since their types depend on what the step's names stand for.
  absl::Status operator()(ByName<CaseTensor>* /*member*/) const { return absl::OkStatus(); }
  absl::Status operator()(CaseRuntime* member) const { return ReadRuntime(value, *member); }
  absl::Status operator()(OptimizerOptions* member) const { return ReadOptimizer(value, *member); }
  absl::Status operator()(Steps* member) const {
    ABSL_ASSIGN_OR_RETURN(*member, ReadSteps(value));
    return absl::OkStatus();
  }

  const StepField& declared;
  const TomlValue& table;  // The whole step.
  const TomlValue& value;
};

// Returns the number of the kind that the table's `do` key names.
absl::StatusOr<size_t> ReadKind(const TomlValue& table) {
  ABSL_RETURN_IF_ERROR(table.AsTable().status());
  if (table.Find("do") == nullptr) return table.Error("'do' is missing");
  std::vector<std::string_view> names;
  for (const StepKind& kind : AllStepKinds()) {
    if (kind.chosen_by.empty()) names.push_back(kind.name);
  }
  ABSL_ASSIGN_OR_RETURN(const size_t choice, table.Find("do")->AsChoice(names));
  size_t usual = 0;
  for (size_t index = 0; index < kStepKindCount; ++index) {
    const StepKind& kind = AllStepKinds()[index];
    if (kind.name != names[choice]) continue;
    if (kind.chosen_by.empty()) {
      usual = index;
    } else if (table.Find(kind.chosen_by) != nullptr) {
      return index;
    }
  }
  return usual;
}

absl::Status RefuseUnknownKeys(const TomlValue& table, const StepFields& fields) {
  std::vector<std::string_view> keys = {"do"};
  for (const StepField& declared : fields) {
    if (declared.chosen_kind == nullptr) keys.push_back(declared.key);
    for (const HandleKind kind : declared.allowed_kinds) keys.push_back(HandleKindName(kind));
  }
  return table.RequireKeysAmong(keys);
}

// Gives a subject that may be of several kinds the kind and the key that the table uses.
absl::Status ChooseSubjectKind(const TomlValue& table, StepField& subject) {
  std::vector<std::string_view> keys;
  for (const HandleKind kind : subject.allowed_kinds) {
    if (table.Find(HandleKindName(kind)) == nullptr) continue;
    *subject.chosen_kind = kind;
    subject.key = keys.emplace_back(HandleKindName(kind));
  }
  if (keys.size() <= 1) return absl::OkStatus();
  return table.Error(absl::StrCat("expected one of '", absl::StrJoin(keys, "' and '"), "'"));
}

absl::Status ReadField(const TomlValue& table, const StepKind& kind, StepField declared) {
  ABSL_RETURN_IF_ERROR(ChooseSubjectKind(table, declared));
  const TomlValue* const value = table.Find(declared.key);
  const bool is_subject = declared.role == StepField::Role::kSubject;
  if (value != nullptr) {
    if (declared.excluded_key != nullptr && table.Find(declared.excluded_key) != nullptr)
      return table.Error(
          absl::StrCat("expected one of '", declared.key, "' and '", declared.excluded_key, "'"));
    ABSL_RETURN_IF_ERROR(std::visit(MemberReader{declared, table, *value}, declared.member));
  }
  const std::string* const text = declared.If<std::string>();
  const bool is_missing = value == nullptr || (text != nullptr && text->empty());
  if (!declared.required || !is_missing) return absl::OkStatus();
  return table.Error(is_subject ? absl::StrCat("it is missing the name of what to ", kind.name)
                                : absl::StrCat("'", declared.key, "' is missing"));
}

// Reads all of a step but its tensors.
absl::StatusOr<Step> ReadOneStep(const TomlValue& table) {
  ABSL_ASSIGN_OR_RETURN(const size_t kind, ReadKind(table));
  Step step = Step::OfKind(kind);
  const StepFields fields = step.fields();
  ABSL_RETURN_IF_ERROR(RefuseUnknownKeys(table, fields));
  for (const StepField& declared : fields)
    ABSL_RETURN_IF_ERROR(ReadField(table, step.kind(), declared));
  return step;
}

absl::StatusOr<Steps> ReadSteps(const TomlValue& list) {
  ABSL_ASSIGN_OR_RETURN(const auto items, list.AsArray());
  Steps steps;
  for (const TomlValue& item : items) {
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), ReadOneStep(item));
  }
  return steps;
}

}  // namespace

absl::StatusOr<std::vector<Steps>> ReadThreads(const TomlValue& threads,
                                               const ByName<CaseGraph>& graphs) {
  ABSL_ASSIGN_OR_RETURN(const auto tables, threads.AsArray());
  if (tables.empty() || tables.size() > kMaxCaseThreads)
    return threads.Error(
        absl::StrCat("expected 1 to ", kMaxCaseThreads, " threads, got ", tables.size()));
  std::vector<Steps> all;
  for (const TomlValue& table : tables) {
    ABSL_RETURN_IF_ERROR(table.RequireTable({"steps"}));
    if (table.Find("steps") == nullptr) return table.Error("'steps' is missing");
    ABSL_ASSIGN_OR_RETURN(all.emplace_back(), ReadSteps(*table.Find("steps")));
    if (all.back().empty()) return table.Error("'steps' is empty, so it would test nothing");
  }
  NameChecker names(graphs);
  std::vector<size_t> next(all.size());
  for (const size_t thread : TurnOrder(all)) {
    const size_t index = next[thread]++;
    ABSL_RETURN_IF_ERROR(names.Complete((*tables[thread].Find("steps")->AsArray())[index], thread,
                                        all[thread][index]));
  }
  return all;
}

}  // namespace temper
