#include "repro/triage/build_examiner.h"

#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "repro/launch/child_process.h"
#include "repro/worker/graph_values.h"
#include "repro/worker/replay_program.h"

namespace temper {
namespace {

// Each needs a program of its own, which takes as long as dozens of forks.
constexpr size_t kMaxHostedVariants = 4;
// Each variant that shares a process holds a file open.
constexpr size_t kMaxVariantsTogether = 64;

void ReadProgress(std::string_view output, FailedCase& failure) {
  for (std::string_view line : absl::StrSplit(output, '\n')) {
    if (absl::ConsumePrefix(&line, kCaseLine) && absl::SimpleAtoi(line, &failure.variant))
      failure.handovers.clear();
    if (!absl::ConsumePrefix(&line, kHandoverLine)) continue;
    Handover handover = {};
    std::istringstream(std::string(line)) >> handover.point >> handover.thread >> handover.forced;
    // A forked child counts its points apart.
    if (failure.handovers.empty() || handover.point > failure.handovers.back().point)
      failure.handovers.push_back(handover);
  }
}

}  // namespace

absl::StatusOr<std::optional<FailedCase>> BuildExaminer::FirstToFail(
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

absl::StatusOr<std::optional<FailedCase>> BuildExaminer::RunTogether(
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
  ABSL_ASSIGN_OR_RETURN(const ProcessResult result, fresh_ ? server_.RunFresh(arguments, limits_)
                                                           : server_.Run(arguments, limits_));
  const Verdict verdict = VerdictOf(result);
  // A generated or shrunken case may rightly have every step refused.
  if (!verdict.ok() && result.status == kExitMissedCheck) return std::nullopt;
  if (!verdict.ok()) {
    // The file is ours, so its name means nothing to anyone.
    std::string_view message = verdict.status().message();
    for (const AnonymousFile& file : files) absl::ConsumePrefix(&message, file.path() + ": ");
    return absl::Status(verdict.status().code(), message);
  }
  if (!verdict->has_value()) return std::nullopt;
  FailedCase failure{.finding = **verdict};
  ReadProgress(result.output, failure);
  failure.c = variants[failure.variant];
  return failure;
}

absl::StatusOr<GraphValues> BuildExaminer::Evaluate(const Case& c, const std::string& graph,
                                                    bool keep_values) {
  const Case alone{
      .runtime = c.runtime, .graphs = {{"g", c.graphs.at(graph)}}, .threads = {{{.graph = "g"}}}};
  ABSL_RETURN_IF_ERROR(tensors_.status());
  ABSL_ASSIGN_OR_RETURN(const AnonymousFile text, AnonymousFile::Create(WriteCase(alone)));
  std::vector<std::string> arguments = {text.path(), "--evaluate", "g"};
  if (keep_values) arguments.insert(arguments.end(), {"--results", tensors_->path()});
  ABSL_ASSIGN_OR_RETURN(const ProcessResult result, evaluator_.Run(arguments, limits_));
  GraphValues computed{.onnx_accepts = absl::StrContains(result.output, kOnnxAcceptsLine)};
  if (result.status == 0) computed.outcome = GraphValues::Outcome::kComputed;
  if (result.status == 2) computed.outcome = GraphValues::Outcome::kRefused;
  const Graph& source = c.graphs.at(graph).graph;
  for (std::string_view line : absl::StrSplit(result.output, '\n')) {
    if (!absl::ConsumePrefix(&line, kValueLine)) continue;
    size_t node = 0;
    size_t output = 0;
    std::string file;
    std::istringstream(std::string(line)) >> node >> output >> file;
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
