#include "repro/launch/older_builds.h"

#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/launch/protocol.h"
#include "repro/launch/verdict.h"

namespace temper {
namespace {

std::optional<protocol::Message> MessageInOlderLine(std::string_view line) {
  if (line.starts_with("faults = ")) return protocol::FaultsStarted{std::string(line)};
  if (absl::ConsumePrefix(&line, "trace hash: ")) return protocol::TraceHash{std::string(line)};
  if (absl::ConsumePrefix(&line, "schedule ")) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    if (int64_t index = 0; absl::SimpleAtoi(parts.first, &index))
      return protocol::ScheduleStarted{index, parts.second};
  } else if (absl::ConsumePrefix(&line, "case ")) {
    if (size_t index = 0; absl::SimpleAtoi(line, &index)) return protocol::CaseStarted{index};
  } else if (absl::ConsumePrefix(&line, "steps without effect: ")) {
    if (int64_t count = 0; absl::SimpleAtoi(line, &count))
      return protocol::StepsWithoutEffect{count};
  } else if (absl::ConsumePrefix(&line, "result\t")) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    if (fields.size() == 3) return protocol::KernelResult{fields[0], fields[1], fields[2]};
  } else if (absl::ConsumePrefix(&line, "positions swept: ")) {
    protocol::SweepEnded sweep;
    std::istringstream numbers{std::string(line)};
    for (int64_t& count : sweep.positions) numbers >> count;
    return sweep;
  }
  return std::nullopt;
}

// Standard error holds "instruction set: NAME", and then "CASE: MESSAGE" or "CASE: skipped: WHY".
absl::Status ErrorOfOlderBuild(std::span<const std::string> arguments,
                               const ProcessResult& result) {
  std::string_view text = result.errors;
  if (text.starts_with("instruction set: ")) text.remove_prefix(text.find('\n') + 1);
  text = absl::StripAsciiWhitespace(text);
  for (const std::string& argument : arguments) {
    if (absl::ConsumePrefix(&text, argument + ": ")) break;
  }
  // Only the errors of the case's reader begin with the number of a line.
  if (result.status == kExitBadCase)
    return text.starts_with("line ") ? AsUnreadableCase(Invalid(text)) : Invalid(text);
  if (result.status == kExitBrokenSetUp) return absl::UnavailableError(text);
  if (result.status == kExitMissedCheck) return MissedCheckError(text);
  if (result.status == kExitSkipped) return Skipped(absl::StripPrefix(text, "skipped: "));
  return absl::OkStatus();
}

}  // namespace

std::string MessagesOfOlderBuild(std::span<const std::string> arguments,
                                 const ProcessResult& result) {
  std::string messages;
  for (const std::string_view line : absl::StrSplit(result.output, '\n')) {
    if (const std::optional<protocol::Message> message = MessageInOlderLine(line))
      messages += protocol::Encode(*message);
  }
  if (const absl::Status error = ErrorOfOlderBuild(arguments, result); !error.ok())
    messages += protocol::Encode(protocol::Error::From(error));
  return messages;
}

std::optional<int> StatusOfOlderServer(std::string_view output) {
  if (!absl::ConsumeSuffix(&output, "\n")) return std::nullopt;
  std::string_view last_line = output.substr(output.rfind('\n') + 1);
  if (int status = 0;
      absl::ConsumePrefix(&last_line, "exit status: ") && absl::SimpleAtoi(last_line, &status))
    return status;
  return std::nullopt;
}

std::string WriteCaseInFormat1(Case c) {
  const bool is_valid = c.is_valid();
  c.expect = Expectation::kUnstated;  // The steps of a refused case state its error.
  c.large = false;
  for (std::string& earlier : c.earlier) {
    if (absl::StatusOr<Case> parsed = ParseCase(earlier); parsed.ok())
      earlier = WriteCaseInFormat1(*std::move(parsed));
  }
  const std::string text = WriteCase(c);  // Its first line states the format.
  return absl::StrCat("format = 1", is_valid ? "\nvalid = true" : "", text.substr(text.find('\n')));
}

}  // namespace temper
