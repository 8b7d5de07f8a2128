#include "repro/triage/python_exporter.h"

#include <algorithm>
#include <optional>
#include <set>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "repro/case/onnx/text_printer.h"
#include "repro/run/case_data.h"
#include "runtime/graph/structure.h"
#include "runtime/onnx/model.h"

namespace temper {
namespace {

// C's escapes mean the same in Python, where those above ASCII make bytes only in a bytes literal.
std::string PythonString(std::string_view text) {
  const std::string literal = absl::StrCat("\"", absl::CEscape(text), "\"");
  return std::ranges::all_of(text, absl::ascii_isascii) ? literal
                                                        : absl::StrCat("text(b", literal, ")");
}

std::string PythonValue(const Tensor& value) {
  std::vector<std::string> parts;
  for (const Tensor& item : value.items()) parts.push_back(PythonValue(item));
  for (const std::string_view text : value.strings()) parts.push_back(PythonString(text));
  const std::string list = absl::StrCat("[", absl::StrJoin(parts, ", "), "]");
  if (value.kind() != ValueKind::kTensor)
    return value.kind() == ValueKind::kSequence ? list : "None";
  return absl::StrCat("array(\"", Name(value.dtype()), "\", ", ToString(value.dims()), ", ",
                      value.dtype() == DType::kString
                          ? list
                          : PythonString(absl::BytesToHexString(AsText(value.bytes()))),
                      ")");
}

// Returns nothing for a subgraph.
std::optional<std::string> PythonAttribute(const Attribute& attribute) {
  return std::visit(
      [&]<typename T>(const T& value) -> std::optional<std::string> {
        if constexpr (std::is_same_v<T, Subgraph>) {
          return std::nullopt;
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return PythonValue(value);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return PythonString(value);
        } else if constexpr (std::is_same_v<T, float>) {
          return absl::StrFormat("float(\"%.9g\")", value);
        } else if constexpr (std::is_same_v<T, int64_t>) {
          return absl::StrCat(value);
        } else {
          std::string list;
          for (const auto& item : value) absl::StrAppend(&list, *PythonAttribute(item), ", ");
          return absl::StrCat("[", list, "]");
        }
      },
      attribute);
}

// Returns an expression for the model, as text if that can hold its numbers.
absl::StatusOr<std::string> PythonModel(Graph graph) {
  // A graph that cannot be sorted stays as it is, since that defect is what the case tests.
  if (Graph sorted = graph; SortNodes(sorted).ok()) graph = std::move(sorted);
  const ModelText printed = PrintModelText(graph);
  if (!printed.exact.empty() || !graph.optional_inputs.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, SerializeModel(graph));
    return absl::StrCat("bytes.fromhex(\"", absl::BytesToHexString(bytes), "\")");
  }
  std::string lines;
  for (const std::string_view line : absl::StrSplit(printed.text, '\n', absl::SkipEmpty()))
    absl::StrAppend(&lines, "    ", PythonString(line), ",\n");
  return absl::StrCat("model(\n", lines, ")");
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const Case& c) : case_(c) {}

  absl::StatusOr<PythonScript> Write() {
    std::string text = absl::StrCat(CaseStepDefinitions(), "\n\n# ---- The case\n\n");
    if (!case_.title.empty()) absl::StrAppend(&text, "TITLE = ", PythonString(case_.title), "\n");
    for (const auto& [name, source] : case_.graphs) {
      if (source.differentiated) return Invalid("Python has no gradients; use --format gtest");
      ABSL_ASSIGN_OR_RETURN(Graph graph, data_.WithWeights(source));
      ABSL_ASSIGN_OR_RETURN(const std::string model, PythonModel(std::move(graph)));
      absl::StrAppend(&text, "models[", PythonString(name), "] = ", model, "\n");
    }
    if (case_.IsWorkload()) text += "rules.accepts_interruptions = True\n";
    if (case_.expect == Expectation::kEither) text += "rules.accepts_refusals = True\n";
    const std::string signature = case_.found.value_or(Found()).signature;
    if (signature.starts_with("wrong-value") || signature.starts_with("wrong-output"))
      text += "rules.compares_with_reference = True\n";
    absl::StrAppend(&text, "step(", Creation(case_.runtime), ", name=", PythonString(kMainRuntime),
                    ")\nconcurrently(\n");
    for (const Steps& steps : case_.threads) {
      ABSL_ASSIGN_OR_RETURN(const std::string list, StepList(steps, "    "));
      absl::StrAppend(&text, "    ", list, ",\n");
    }
    LeaveOut("faults", !case_.faults.empty());
    LeaveOut("schedule", case_.schedule.has_value());
    LeaveOut("encoding", case_.encoding.has_value());
    LeaveOut("earlier", !case_.earlier.empty());
    LeaveOut("check_memory", case_.check_memory);
    return PythonScript{text + ")\n", {left_out_.begin(), left_out_.end()}};
  }

 private:
  using Call = absl::StatusOr<std::string>;

  void LeaveOut(const char* key, bool is_set) {
    if (is_set) left_out_.insert(key);
  }

  static std::string Use(std::string_view name) {
    return absl::StrCat("use(", PythonString(name), ")");
  }

  std::string Creation(const CaseRuntime& runtime) {
    LeaveOut("runtime.engine", case_.IsWorkload() && runtime.engine != Placement::kPooled);
    LeaveOut("runtime.tuning", runtime.tuning != Tuning());
    LeaveOut("runtime.device", runtime.device == Device::kSimGpu);
    LeaveOut("runtime.max_plans", runtime.max_plans != CaseRuntime().max_plans);
    return absl::StrCat("lambda: create(\"", runtime.device == Device::kCuda ? "cuda" : "cpu",
                        "\", ", runtime.threads, ", ", runtime.limit_bytes(), ", \"",
                        CaseRuntime::kKernelNames[runtime.kernels == KernelTier::kReference],
                        "\")");
  }

  // Returns a list with a function for each step.
  Call StepList(const Steps& steps, const std::string& indent) {
    std::string list = "[\n";
    for (const Step& step : steps) {
      ABSL_ASSIGN_OR_RETURN(const std::string call, CallFor(step, indent + "    "));
      absl::StrAppend(&list, indent, "    partial(step, ", call);
      if (!step.as().empty()) absl::StrAppend(&list, ", name=", PythonString(step.as()));
      // The error of a submitted run comes through its future.
      if (step.error() && !step.Is<SubmitStep>())
        absl::StrAppend(&list, ", error=", PythonString(*step.error()));
      list += "),\n";
    }
    return absl::StrCat(list, indent, "]");
  }

  // Returns a dict of `tensors`, and of those among `described` that come from earlier results.
  static std::string Dict(const TensorMap& tensors, const ByName<CaseTensor>& described) {
    std::vector<std::string> entries;
    for (const auto& [name, tensor] : tensors) {
      const auto source = described.find(name);
      const bool is_passed_on = source != described.end() && !source->second.from.empty();
      entries.push_back(absl::StrCat(PythonString(name), ": ",
                                     is_passed_on
                                         ? Use(source->second.from_result()) + "[" +
                                               PythonString(source->second.from_output()) + "]"
                                         : PythonValue(tensor)));
    }
    return absl::StrCat("{", absl::StrJoin(entries, ", "), "}");
  }

  // Returns the inputs and the expected outputs, as two arguments.
  Call Operands(const Step& step) {
    // Only the script has the results, so absent tensors stand in for them here.
    for (const ByName<CaseTensor>* const described : {&step.inputs(), &step.expect()}) {
      for (const auto& [name, tensor] : *described) {
        if (!tensor.from.empty()) results_[tensor.from_result()][tensor.from_output()];
      }
    }
    ABSL_ASSIGN_OR_RETURN(const TensorMap inputs,
                          data_.Inputs(step, case_.graphs.at(case_.GraphOf(step))));
    ABSL_ASSIGN_OR_RETURN(const TensorMap expected, data_.Expected(step));
    return absl::StrCat(Dict(inputs, step.inputs()), ", ", Dict(expected, step.expect()));
  }

  // Returns the arguments that describe the graph of an `eager` step, with its values by their ids.
  Call EagerOperands(const Step& step) {
    const CaseGraph& source = case_.graphs.at(step.graph());
    ABSL_ASSIGN_OR_RETURN(Graph graph, data_.WithWeights(source));
    ABSL_RETURN_IF_ERROR(SortNodes(graph));
    ABSL_ASSIGN_OR_RETURN(TensorMap inputs, data_.Inputs(step, source));
    std::string values;
    for (size_t id = 0; id < graph.values.size(); ++id) {
      if (graph.values[id].constant.present())
        absl::StrAppend(&values, id, ": ", PythonValue(graph.values[id].constant), ", ");
    }
    for (const Port& port : graph.inputs) {
      const auto argument = step.args().find(port.name);
      absl::StrAppend(
          &values, port.value, ": ",
          argument != step.args().end() ? Use(argument->second) : PythonValue(inputs[port.name]),
          ", ");
    }
    std::string nodes;
    for (const Node& node : graph.nodes) {
      absl::StrAppend(&nodes, "(", PythonString(node.op), ", [", absl::StrJoin(node.inputs, ", "),
                      "], [", absl::StrJoin(node.outputs, ", "), "], {");
      for (const auto& [name, attribute] : node.attributes) {
        const std::optional<std::string> value = PythonAttribute(attribute);
        if (!value) return Invalid("eager mode has no control flow; use --format gtest");
        absl::StrAppend(&nodes, PythonString(name), ": ", *value, ", ");
      }
      nodes += "}), ";
    }
    return absl::StrCat(graph.opset, ", {", values, "}, [", nodes, "], ",
                        graph.outputs.empty() ? kNoValue : graph.outputs[0].value);
  }

  // Returns "" for a step that is not one of eager mode.
  Call EagerBodyOf(const Step& step, const std::string& subject) {
    const auto use_if_named = [](const std::string& name) {
      return name.empty() ? "None" : Use(name);
    };
    if (const auto* const eager = step.If<EagerStep>()) {
      ABSL_ASSIGN_OR_RETURN(const std::string operands, EagerOperands(step));
      return absl::StrCat("issue(", subject, ", ", operands, ", ", use_if_named(eager->into), ")");
    }
    if (const auto* const upload = step.If<UploadStep>()) {
      ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(DType::kFloat32, {2, 5}));
      ABSL_ASSIGN_OR_RETURN(const Tensor elements,
                            upload->shape ? Tensor::From<int64_t>({2}, {2, 3})
                                          : MakeFilled(type, {FillRule::kUniform, upload->seed}));
      return absl::StrCat("temper.Eager(", subject, ".own).", upload->negate ? "Neg(" : "tensor(",
                          PythonValue(elements), ")");
    }
    if (const auto* const update = step.If<UpdateStep>())
      return absl::StrCat("update(", subject, ", ", Use(update->tensor), ", ",
                          use_if_named(update->from), ")");
    if (const auto* const fill = step.If<FillShapeStep>())
      return absl::StrCat("temper.Eager(", subject, ".own).ConstantOfShape(", Use(fill->tensor),
                          ")");
    if (step.Is<SnapshotStep>()) return subject + ".snapshot()";
    return step.Is<FetchStep>() ? absl::StrCat("fetch(", subject, ")") : "";
  }

  Call CallFor(const Step& step, const std::string& indent) {
    if (const auto* const create = step.If<CreateStep>()) return Creation(create->with);
    ABSL_ASSIGN_OR_RETURN(const std::string body, BodyOf(step, indent));
    return "lambda: " + body;
  }

  Call BodyOf(const Step& step, const std::string& indent) {
    const std::string name = step.subject().value_or(HandleRef()).name;
    const std::string subject = Use(name);
    std::string compilation =
        absl::StrCat("compile_graph(", subject, ", ", PythonString(step.graph()), ")");
    if (step.Is<CompileStep>()) return compilation;
    if (step.is_run()) {
      ABSL_ASSIGN_OR_RETURN(const std::string operands, Operands(step));
      if (const auto* const run = step.If<RunStep>(); run != nullptr && run->doubtful)
        return absl::StrCat("doubtful(lambda: run(", subject, ", ", operands, "))");
      if (!step.Is<SubmitStep>())
        return absl::StrCat("run(", step.Is<RunStep>() ? subject : compilation, ", ", operands,
                            ")");
      return absl::StrCat("submit(", subject, ", ", operands, ", ",
                          step.error() ? PythonString(*step.error()) : "None", ")");
    }
    if (const auto* const wait = step.If<WaitStep>())
      return absl::StrCat("wait(", subject, ", ",
                          wait->timeout_us ? absl::StrCat(*wait->timeout_us, "e-6") : "None", ")");
    if (step.Is<CancelStep>()) return subject + ".future.cancel()";
    if (const auto* const close = step.If<CloseStep>()) {
      LeaveOut("drain", close->drain);
      return subject + ".own.close()";
    }
    if (step.Is<DropStep>()) return absl::StrCat("drop(", PythonString(name), ")");
    if (step.Is<ReadStep>()) return absl::StrCat("read(", subject, ")");
    if (step.Is<OverwriteStep>()) return absl::StrCat("overwrite(", subject, ")");
    if (step.Is<ExitStep>()) return "exit_now()";
    if (step.Is<ThreadStep>() || step.Is<ForkStep>()) {
      ABSL_ASSIGN_OR_RETURN(const std::string list, StepList(step.nested(), indent));
      return absl::StrCat(step.Is<ForkStep>() ? "in_child(" : "concurrently([], ", list, ")");
    }
    ABSL_ASSIGN_OR_RETURN(std::string eager, EagerBodyOf(step, subject));
    if (!eager.empty()) return eager;
    return Invalid("the step '", step.kind().name, "' cannot be written in Python; use --format ",
                   "gtest");
  }

  const Case& case_;
  ByName<TensorMap> results_;
  const CaseData data_{case_, results_};
  std::set<std::string> left_out_;
};

}  // namespace

absl::StatusOr<PythonScript> PythonScriptFor(const Case& c) { return ScriptWriter(c).Write(); }

}  // namespace temper
