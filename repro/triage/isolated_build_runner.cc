#include "repro/triage/isolated_build_runner.h"

#include <algorithm>
#include <variant>

#include "repro/launch/protocol.h"
#include "repro/launch/replay_process.h"

namespace temper {
namespace {

// A variant that runs in temper_host needs a new process, which takes as long as dozens of forks.
constexpr size_t kMaxHostedVariants = 4;
// Each variant that shares a process holds a file open.
constexpr size_t kMaxVariantsTogether = 64;

// Notes which variant was running when the process failed, and that variant's handovers.
void ReadProgress(std::string_view messages, FailedCase& failure) {
  for (const protocol::Message& message : protocol::Decode(messages)) {
    if (const auto* const started = std::get_if<protocol::CaseStarted>(&message)) {
      failure.variant = started->index;
      failure.handovers.clear();
    } else if (const auto* const change = std::get_if<protocol::ThreadSwitched>(&message)) {
      // A forked child counts its own scheduling points, so points that go back are left out.
      if (failure.handovers.empty() || change->point > failure.handovers.back().point)
        failure.handovers.push_back({change->point, change->thread, change->forced});
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<FailedCase>> IsolatedBuildRunner::FirstToFail(
    std::span<const Case> variants) {
  if (variants.empty()) return std::nullopt;
  const Case& first = variants[0];
  if (first.process && first.process->library != CaseProcess::Library::kLinked)
    variants = variants.first(std::min(variants.size(), kMaxHostedVariants));
  const size_t together =
      fresh_ || first.process || !first.earlier.empty() ? 1 : kMaxVariantsTogether;
  for (size_t start = 0; start < variants.size(); start += together) {
    ABSL_ASSIGN_OR_RETURN(
        std::optional<FailedCase> failure,
        RunTogether(variants.subspan(start, std::min(together, variants.size() - start))));
    if (!failure) continue;
    failure->variant += start;
    return failure;
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<FailedCase>> IsolatedBuildRunner::RunTogether(
    std::span<const Case> variants) {
  std::vector<std::string> arguments = {"--schedules", "0", "--handovers"};
  const std::optional<CaseProcess>& process = variants[0].process;
  if (!fresh_ && process && process->library == CaseProcess::Library::kLinked)
    arguments.emplace_back("--here");
  std::vector<AnonymousFile> files;
  for (const Case& variant : variants) {
    ABSL_ASSIGN_OR_RETURN(AnonymousFile file, AnonymousFile::Create(WriteCase(variant)));
    arguments.push_back(files.emplace_back(std::move(file)).path());
  }
  ABSL_ASSIGN_OR_RETURN(const ProcessResult result, fresh_ ? client_.RunFresh(arguments, limits_)
                                                           : client_.Run(arguments, limits_));
  const Verdict verdict = VerdictOf(result);
  // A generated or minimized case may rightly have every step refused.
  if (IsMissedCheck(verdict.status())) return std::nullopt;
  ABSL_RETURN_IF_ERROR(verdict.status());
  if (!verdict->has_value()) return std::nullopt;
  FailedCase failure{.finding = **verdict};
  ReadProgress(result.messages, failure);
  failure.c = variants[failure.variant];
  return failure;
}

absl::StatusOr<GraphValues> IsolatedBuildRunner::Evaluate(const Case& c, const std::string& graph,
                                                          bool keep_values) {
  const Case alone{.runtime = c.runtime,
                   .graphs = {{"g", c.graphs.at(graph)}},
                   .threads = {{RunGraphStep{.graph = "g"}}}};
  ABSL_RETURN_IF_ERROR(tensors_.status());
  ABSL_ASSIGN_OR_RETURN(const AnonymousFile text, AnonymousFile::Create(WriteCase(alone)));
  std::vector<std::string> arguments = {text.path(), "--evaluate", "g"};
  if (keep_values) arguments.insert(arguments.end(), {"--results", tensors_->path()});
  ABSL_ASSIGN_OR_RETURN(const ProcessResult result, evaluator_.Run(arguments, limits_));
  GraphValues computed;
  if (const auto onnx = protocol::FindLast<protocol::OnnxChecked>(result.messages))
    computed.onnx_accepts = onnx->accepted;
  if (result.status == 0) computed.outcome = GraphValues::Outcome::kComputed;
  if (result.status == kExitBadCase) computed.outcome = GraphValues::Outcome::kRefused;
  const Graph& source = c.graphs.at(graph).graph;
  for (const auto& [node, output, file] : protocol::FindAll<protocol::NodeValue>(result.messages)) {
    const absl::StatusOr<Tensor> value = ReadStoredTensor(file);
    if (!value.ok()) continue;
    computed.values[std::string(source.NameOf(source.nodes.at(node).output(output)))] =
        value->elements() <= kMaxLiteralElements
            ? CaseTensor{.type = value->type(), .literal = *value}
            : CaseTensor{.type = value->type(), .file = file};
  }
  return computed;
}

}  // namespace temper
