#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "repro/case/case.h"
#include "repro/case/step_reader.h"
#include "runtime/onnx/text_printer.h"
#include "runtime/tensor/convert.h"

// toml++ would sort the keys and spread a case over many more lines, so we lay it out ourselves.
namespace temper {
namespace {

using Fields = std::vector<std::string>;
using PortTypes = ByName<std::optional<DeclaredType>>;

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += absl::ascii_iscntrl(c) ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
  }
  return quoted + "\"";
}

std::string Field(std::string_view key, const absl::AlphaNum& value) {
  const bool bare = !key.empty() && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  });
  return absl::StrCat(bare ? std::string(key) : Quoted(key), " = ", value);
}

std::string Section(std::string_view table, std::string_view key) {
  const std::string field = Field(key, "");
  return absl::StrCat("\n[", table, ".", field.substr(0, field.size() - 3), "]\n");
}

std::string Inline(const Fields& fields) {
  return absl::StrCat("{ ", absl::StrJoin(fields, ", "), " }");
}

template <typename Range>
std::string List(const Range& items) {
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

std::string MultiLine(std::string_view text) {
  const bool safe = !absl::StrContains(text, "'''") && std::ranges::all_of(text, [](char c) {
    return c == '\n' || !absl::ascii_iscntrl(c);
  });
  return safe ? absl::StrCat("'''\n", text, "'''") : Quoted(text);
}

// Numbers if they read back as the same bits. NaN payloads and the upper half of uint64 do not.
std::string LiteralField(const Tensor& tensor) {
  if (IsFloat(tensor.dtype())) {
    Fields numbers;
    std::vector<double> reread;
    for (const double x : ToDoubles(tensor)) {
      numbers.push_back(std::isnan(x) ? "nan" : ShortestDecimal(x, tensor.dtype()));
      TEMPER_CHECK(absl::SimpleAtod(numbers.back(), &reread.emplace_back()));
    }
    const bool subnormal_double =
        std::ranges::any_of(reread, [](double x) { return std::fpclassify(x) == FP_SUBNORMAL; });
    if (!subnormal_double && FromDoubles(tensor.type(), reread).value() == tensor)
      return Field("values", List(numbers));
  } else {
    const std::vector<int64_t> values = ToInt64s(tensor);
    if (tensor.dtype() != DType::kUint64 ||
        std::ranges::all_of(values, [](int64_t x) { return x >= 0; }))
      return Field("values", List(values));
  }
  return Field("hex", Quoted(absl::BytesToHexString(AsText(tensor.bytes()))));
}

std::string TensorText(const CaseTensor& tensor, const std::optional<DeclaredType>& declared) {
  if (!tensor.from.empty()) return Inline({Field("from", Quoted(tensor.from))});
  Fields fields;
  if (!declared || declared->dtype != tensor.type.dtype())
    fields.push_back(Field("type", Quoted(Name(tensor.type.dtype()))));
  if (!declared || declared->FixedDims() != tensor.type.dims())
    fields.push_back(Field("shape", List(tensor.type.dims())));
  if (tensor.literal.present()) {
    fields.push_back(LiteralField(tensor.literal));
  } else {
    fields.push_back(Field("fill", Quoted(kFillRuleNames[static_cast<size_t>(tensor.fill.rule)])));
    fields.push_back(Field("seed", tensor.fill.seed));
  }
  if (tensor.constant) fields.push_back(Field("constant", "true"));
  return Inline(fields);
}

Fields TensorFields(const ByName<CaseTensor>& tensors, const std::vector<Port>& ports) {
  Fields fields;
  PortTypes declared = tensors.empty() ? PortTypes() : DeclaredTypes(ports);
  for (const auto& [name, tensor] : tensors)
    fields.push_back(Field(name, TensorText(tensor, declared[name])));
  return fields;
}

std::string RuntimeText(const CaseRuntime& runtime) {
  const CaseRuntime defaults;
  Fields fields = {
      Field("threads", runtime.threads),
      Field("guard", Quoted(CaseRuntime::kGuardNames[static_cast<size_t>(runtime.guard)]))};
  if (runtime.kernels != defaults.kernels)
    fields.push_back(
        Field("kernels", Quoted(CaseRuntime::kKernelNames[static_cast<size_t>(runtime.kernels)])));
  if (runtime.memory_limit != defaults.memory_limit)
    fields.push_back(Field("memory_limit", runtime.memory_limit));
  return Inline(fields);
}

// `sessions` tells which graph each open session runs.
std::string StepText(const Step& step, const Case& c, ByName<std::string>& sessions) {
  Fields fields = {Field("do", Quoted(Step::kActionNames[static_cast<size_t>(step.action)]))};
  const bool names_graph = step.action == Step::Action::kCompile ||
                           (step.action == Step::Action::kRun && step.session.empty());
  if (names_graph) fields.push_back(Field("graph", Quoted(step.graph)));
  if (!step.session.empty()) fields.push_back(Field("session", Quoted(step.session)));
  if (!step.result.empty()) fields.push_back(Field("result", Quoted(step.result)));
  if (!step.as.empty()) fields.push_back(Field("as", Quoted(step.as)));
  if (step.action == Step::Action::kCompile && !step.error) sessions[step.as] = step.graph;
  if (step.action == Step::Action::kRun) {
    const Graph& graph = c.graphs.at(names_graph ? step.graph : sessions.at(step.session)).graph;
    Fields omitted;
    for (const std::string& name : step.omit) omitted.push_back(Quoted(name));
    if (step.seed != 0) fields.push_back(Field("seed", step.seed));
    if (!step.inputs.empty())
      fields.push_back(Field("inputs", Inline(TensorFields(step.inputs, graph.inputs))));
    if (!step.omit.empty()) fields.push_back(Field("omit", List(omitted)));
    if (!step.expect.empty())
      fields.push_back(Field("expect", Inline(TensorFields(step.expect, graph.outputs))));
  }
  if (step.error) fields.push_back(Field("error", Quoted(*step.error)));
  return Inline(fields);
}

}  // namespace

std::string WriteCase(const Case& c) {
  std::string text = Field("format", kCaseFormat) + "\n";
  if (!c.title.empty()) absl::StrAppend(&text, Field("title", Quoted(c.title)), "\n");
  if (c.valid) absl::StrAppend(&text, Field("valid", "true"), "\n");
  absl::StrAppend(&text, Field("runtime", RuntimeText(c.runtime)), "\n");
  if (c.found) {
    const Fields fields = {Field("signature", Quoted(c.found->signature)),
                           Field("sanitizer", Quoted(c.found->sanitizer)),
                           Field("isa", Quoted(c.found->isa)),
                           Field("libraries", Quoted(c.found->libraries))};
    absl::StrAppend(&text, "\n[found]\n", absl::StrJoin(fields, "\n"), "\n");
  }
  text += "\n[graphs]\n";
  std::string tables;
  for (const auto& [name, entry] : c.graphs) {
    const ModelText printed = PrintModelText(entry.graph);
    absl::StrAppend(&text, Field(name, MultiLine(printed.text)), "\n");
    if (!entry.data.empty())
      absl::StrAppend(&tables, Section("data", name),
                      absl::StrJoin(TensorFields(entry.data, entry.graph.inputs), "\n"), "\n");
    if (!printed.exact.empty()) tables += Section("exact", name);
    for (const auto& [key, tensor] : printed.exact)
      absl::StrAppend(&tables, Field(key, Inline({LiteralField(tensor)})), "\n");
  }
  absl::StrAppend(&text, tables, "\n[[threads]]\nsteps = [\n");
  ByName<std::string> sessions;
  for (const Step& step : c.steps) absl::StrAppend(&text, "  ", StepText(step, c, sessions), ",\n");
  return text + "]\n";
}

}  // namespace temper
