#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/base/status.h"
#include "sanitizers/seams/fault_injector.h"

// The messages that temper_replay sends to the program that started it.
//
// The parent opens a file for appending, lets the child inherit it, and puts the descriptor's
// number in the environment variable TEMPER_MESSAGE_FD. Each message is one line of JSON, whose
// only key is the message's type:
//
//   {"schedule_started":{"index":0,"schedule":"{ strategy = \"stay\" }"}}
//   {"trace_hash":{"hash":"5f1d0c3a9b7e2d44"}}
//
// The two programs may come from different commits. A reader therefore ignores the types and fields
// that it does not know, and gives a missing field its default. Add types and fields freely, but do
// not rename them. Findings are not messages: they go to standard error, as sanitizers' reports do.
namespace temper::protocol {

inline constexpr const char* kDescriptorVariable = "TEMPER_MESSAGE_FD";

// The first message of every run. A program that sends none is older than this protocol.
struct Started {
  static constexpr std::string_view kType = "started";
  int version = 1;
};

// The messages that follow are about this case.
struct CaseStarted {
  static constexpr std::string_view kType = "case_started";
  size_t index = 0;  // Its position among the cases on the command line.
};

// A workload is about to run under this schedule.
struct ScheduleStarted {
  static constexpr std::string_view kType = "schedule_started";
  int64_t index = 0;     // The case's own schedule is 0.
  std::string schedule;  // As a case file states it.
};

// A sweep is about to run the case with other faults.
struct FaultsStarted {
  static constexpr std::string_view kType = "faults_started";
  std::string settings;  // The faults and the guard setting, as a case file states them.
};

// The scheduler let another thread run. It is sent only with --handovers; see `Handover`.
struct ThreadSwitched {
  static constexpr std::string_view kType = "thread_switched";
  int64_t point = 0;
  int64_t thread = 0;
  bool forced = false;
};

// The hash of the run that has just ended, or crashed.
struct TraceHash {
  static constexpr std::string_view kType = "trace_hash";
  std::string hash;
};

// How often a case that ran with --here called each seam.
struct SeamCalls {
  static constexpr std::string_view kType = "seam_calls";
  CallCounts calls = {};
};

// What happened to one step of a case that ran with --here; see `StepLog`.
struct StepOutcome {
  static constexpr std::string_view kType = "step_outcome";
  size_t index = 0;
  uint8_t events = 0;
  std::string refusal;
};

// How many positions a sweep has tried at each seam.
struct SweepEnded {
  static constexpr std::string_view kType = "sweep_ended";
  CallCounts positions = {};
};

// How many steps of a case were skipped or refused in all of its runs.
struct StepsWithoutEffect {
  static constexpr std::string_view kType = "steps_without_effect";
  int64_t count = 0;
};

// A kernel computed a value, which --results has saved.
struct KernelResult {
  static constexpr std::string_view kType = "kernel_result";
  std::string file;    // Relative to the folder that --results names.
  std::string value;   // The value's name, with C escapes.
  std::string kernel;  // The operator, the kernel and the vendor's implementation.
};

// Whether ONNX's checker accepts the graph. --evaluate sends this before it computes anything.
struct OnnxChecked {
  static constexpr std::string_view kType = "onnx_checked";
  bool accepted = false;
};

// --evaluate computed an output of a node. Both are counted in the order of the case's text.
struct NodeValue {
  static constexpr std::string_view kType = "node_value";
  size_t node = 0;
  size_t output = 0;
  std::string file;  // The name that `AppendTensor` gave the value.
};

// An error with its code and details: a bad case, a skip, a missed check or a broken set-up.
struct Error {
  static constexpr std::string_view kType = "error";
  static Error From(const absl::Status& status);
  absl::Status ToStatus() const;

  int code = 0;
  std::string text;  // Without the name of the case's file.
  std::string reason;
  std::string node;
  std::string op;
};

// The fork that served one request of --serve has ended.
struct RequestEnded {
  static constexpr std::string_view kType = "request_ended";
  int status = 0;  // The exit status, or 128 plus the signal.
};

using Message = std::variant<Started, CaseStarted, ScheduleStarted, FaultsStarted, ThreadSwitched,
                             TraceHash, SeamCalls, StepOutcome, SweepEnded, StepsWithoutEffect,
                             KernelResult, OnnxChecked, NodeValue, Error, RequestEnded>;

// Returns one line with its newline. Bytes that are not valid UTF-8 become U+FFFD.
std::string Encode(const Message& message);

// Returns the messages in `lines`, without the lines that cannot be read. If `only_type` is given,
// lines of other types are not even parsed.
std::vector<Message> Decode(std::string_view lines, std::string_view only_type = "");

template <typename Type>
std::vector<Type> FindAll(std::string_view lines) {
  std::vector<Type> found;
  for (Message& message : Decode(lines, Type::kType))
    found.push_back(std::get<Type>(std::move(message)));
  return found;
}

template <typename Type>
std::optional<Type> FindLast(std::string_view lines) {
  std::vector<Type> found = FindAll<Type>(lines);
  if (found.empty()) return std::nullopt;
  return std::move(found.back());
}

// Takes over the descriptor that the environment names, if any, and sends `Started`. Forks of this
// process keep the descriptor, and programs that it starts do not. Call this before any thread
// starts.
void ConnectToParent();

// Writes the message with one system call, so it survives a crash and does not mix with those of
// other threads or forks. It adds no scheduling point, and orders nothing in TSan's eyes. It does
// nothing unless the process is connected.
void Send(const Message& message);

// The connection as a stream, for `CrashMessage` to write an encoded message to. Null if there is
// none.
std::FILE* ParentStream();

}  // namespace temper::protocol
