#include "repro/case/step_fields.h"

#include <limits>

#include "runtime/base/enum_names.h"

namespace temper {

std::string_view HandleKindName(HandleKind kind) {
  return EnumNames<HandleKind>()[static_cast<size_t>(kind)];
}

std::span<const HandleKind> AllHandleKinds() {
  static constexpr auto kKinds = magic_enum::enum_values<HandleKind>();
  return kKinds;
}

StepField StepField::Required() const {
  StepField changed = *this;
  changed.required = true;
  return changed;
}

StepField StepField::Excluding(const char* other) const {
  StepField changed = *this;
  changed.excluded_key = other;
  return changed;
}

StepField StepField::PowerOfTwo() const {
  StepField changed = *this;
  changed.power_of_two = true;
  return changed;
}

StepField StepField::OfGraphInputs() const {
  StepField changed = *this;
  changed.of_graph_inputs = true;
  return changed;
}

StepField StepField::WithoutGraph() const {
  StepField changed = *this;
  changed.without_graph = true;
  return changed;
}

namespace field {

using Role = StepField::Role;

StepField Subject(HandleKind kind, std::string& name) {
  return {HandleKindName(kind), &name, Role::kSubject, kind, /*required=*/true};
}

StepField Subject(std::span<const HandleKind> kinds, HandleRef& handle) {
  StepField subject = Subject(handle.kind, handle.name);
  subject.allowed_kinds = kinds;
  subject.chosen_kind = &handle.kind;
  return subject;
}

StepField OnRuntime(std::string& name) { return {"runtime", &name, Role::kSubject}; }

StepField OtherHandle(std::string_view key, HandleKind kind, std::string& name) {
  return {key, &name, Role::kOtherHandle, kind};
}

StepField Defines(HandleKind kind, std::string& as) { return {"as", &as, Role::kDefined, kind}; }

StepField GraphName(std::string& graph) {
  return {.key = "graph", .member = &graph, .role = Role::kGraph, .required = true};
}

StepField Seed(int64_t& seed) {
  return {.key = "seed",
          .member = &seed,
          .role = Role::kSeed,
          .min = std::numeric_limits<int64_t>::min(),
          .max = std::numeric_limits<int64_t>::max()};
}

StepField Inputs(ByName<CaseTensor>& inputs) { return {"inputs", &inputs, Role::kInputs}; }

StepField Omit(std::vector<std::string>& omit) { return {"omit", &omit, Role::kOmitted}; }

StepField Arguments(ByName<std::string>& args) {
  return {"args", &args, Role::kArguments, HandleKind::kTensor};
}

StepField Expect(ByName<CaseTensor>& expect) { return {"expect", &expect, Role::kExpected}; }

StepField ExpectedNumber(std::string_view key, std::optional<int64_t>& value, int64_t max) {
  return {.key = key, .member = &value, .role = Role::kExpected, .max = max};
}

StepField ExpectedTexts(std::string_view key, std::vector<std::string>& values) {
  return {key, &values, Role::kExpected};
}

StepField Error(std::optional<std::string>& error) { return {"error", &error, Role::kError}; }

StepField Nested(Steps& steps) { return {"steps", &steps, Role::kNested}; }

StepField Flag(std::string_view key, bool& value) { return {key, &value}; }

StepField Integer(std::string_view key, int64_t& value, int64_t min, int64_t max) {
  return {.key = key, .member = &value, .min = min, .max = max};
}

StepField Text(std::string_view key, std::string& value) { return {key, &value}; }

StepField Texts(std::string_view key, std::vector<std::string>& values) { return {key, &values}; }

StepField Integers(std::string_view key, std::optional<Dims>& values) { return {key, &values}; }

StepField Timeout(std::optional<int64_t>& microseconds) {
  return {.key = "timeout_us", .member = &microseconds, .max = std::numeric_limits<int32_t>::max()};
}

StepField OptimizerSettings(OptimizerOptions& options) { return {"optimizer", &options}; }

StepField RuntimeSettings(CaseRuntime& settings) { return {"with", &settings}; }

}  // namespace field
}  // namespace temper
