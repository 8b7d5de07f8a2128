#include "repro/launch/protocol.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "sanitizers/config/ignored_by_tsan.h"

namespace temper::protocol {

#define TEMPER_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
TEMPER_FIELDS(Started, version)
TEMPER_FIELDS(CaseStarted, index)
TEMPER_FIELDS(ScheduleStarted, index, schedule)
TEMPER_FIELDS(FaultsStarted, settings)
TEMPER_FIELDS(ThreadSwitched, point, thread, forced)
TEMPER_FIELDS(TraceHash, hash)
TEMPER_FIELDS(SeamCalls, calls)
TEMPER_FIELDS(StepOutcome, index, events, refusal)
TEMPER_FIELDS(SweepEnded, positions)
TEMPER_FIELDS(StepsWithoutEffect, count)
TEMPER_FIELDS(KernelResult, file, value, kernel)
TEMPER_FIELDS(OnnxChecked, accepted)
TEMPER_FIELDS(NodeValue, node, output, file)
TEMPER_FIELDS(Error, code, text, reason, node, op)
TEMPER_FIELDS(RequestEnded, status)
#undef TEMPER_FIELDS

namespace {

// It is never closed, since the destructors of statics send messages too.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a process has one parent.
std::FILE* parent_stream = nullptr;

// Appends the message that `line` holds, if its type is one of `Types`.
template <typename... Types>
void AppendMessage(const nlohmann::json& line, std::vector<std::variant<Types...>>& messages) {
  const auto try_type = [&]<typename Type>(std::type_identity<Type>) {
    if (const auto fields = line.find(Type::kType); fields != line.end())
      messages.emplace_back(fields->template get<Type>());
  };
  (try_type(std::type_identity<Types>()), ...);
}

}  // namespace

Error Error::From(const absl::Status& status) {
  ErrorDetails details = DetailsOf(status);
  return {status.raw_code(), std::string(status.message()), std::move(details.reason),
          std::move(details.node), std::move(details.op)};
}

absl::Status Error::ToStatus() const {
  return WithDetails({static_cast<absl::StatusCode>(code), text},
                     {.reason = reason, .node = node, .op = op});
}

std::string Encode(const Message& message) {
  nlohmann::json line;
  std::visit([&]<typename Type>(const Type& fields) { line[Type::kType] = fields; }, message);
  return line.dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) +
         '\n';
}

std::vector<Message> Decode(std::string_view lines, std::string_view only_type) {
  const std::string start = absl::StrCat("{\"", only_type, only_type.empty() ? "" : "\"");
  std::vector<Message> messages;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    if (!line.starts_with(start)) continue;
    try {
      if (const nlohmann::json json = nlohmann::json::parse(line); json.size() == 1)
        AppendMessage(json, messages);
    } catch (const nlohmann::json::exception&) {
      continue;  // A process that is killed may leave half a line.
    }
  }
  return messages;
}

void ConnectToParent() {
  const char* const number = std::getenv(kDescriptorVariable);
  if (int descriptor = -1; number != nullptr && absl::SimpleAtoi(number, &descriptor) &&
                           fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0)
    parent_stream = fdopen(descriptor, "a");
  unsetenv(kDescriptorVariable);
  Send(Started());
}

void Send(const Message& message) {
  const IgnoredByTsan ignored_by_tsan;
  if (parent_stream == nullptr) return;
  // The stream's own lock could be held at a fork, so this writes to its descriptor.
  const std::string line = Encode(message);
  while (write(fileno(parent_stream), line.data(), line.size()) < 0 && errno == EINTR) {
  }
}

std::FILE* ParentStream() { return parent_stream; }

}  // namespace temper::protocol
