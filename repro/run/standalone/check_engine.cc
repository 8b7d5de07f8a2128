#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include "kernels/testing/random.h"
#include "repro/oracles/skips.h"
#include "repro/run/standalone/checks.h"
#include "runtime/base/limits.h"
#include "runtime/engine/engine.h"

namespace temper {
namespace {

bool RefusesBadEngineOption(EngineOptions options, Random& random) {
  const std::array counts = {&options.threads, &options.workers, &options.streams};
  if (random.OneIn(4)) {
    options.tuning.bytes_per_task = 0;
  } else {
    *random.Pick(counts) = random.OneOf<int>({-1, 0, kMaxThreads + 1});
  }
  return absl::IsInvalidArgument(Engine::Create(nullptr, options).status());
}

// An inline engine gains nothing from further tasks, and one with idle workers does.
bool SplitsWhereItHelps(Engine& engine, const EngineOptions& options) {
  bool splits = false;
  const absl::Status status = engine.Run([&](TaskContext& task) {
    splits = task.ShouldSplit(kMaxThreads);
    return absl::OkStatus();
  });
  if (options.placement == Placement::kInline) return status.ok() && !splits;
  return status.ok() && (splits || engine.parallel_tasks() == 1);
}

bool ClosedGroupRefusesByName(Engine& engine) {
  const auto group = std::make_shared<JobGroup>("the group of this check");
  engine.CloseGroup(*group);
  const absl::Status refusal = engine.Run([](TaskContext&) { return absl::OkStatus(); }, group);
  return HasReason(refusal, reasons::kClosed) && absl::StrContains(refusal.message(), group->name);
}

// The tasks all write one resource, so those that run are the first ones, in their order.
bool CloseEndsEveryTask(Engine& engine, Random& random) {
  const std::shared_ptr<Resource> guard = engine.NewResource();
  std::vector<size_t> ran;
  const auto submit = [&](size_t number) {
    const auto work = [&ran, number](TaskContext&) {
      ran.push_back(number);
      return absl::OkStatus();
    };
    return engine.Submit(
        {.writes = {guard}, .work = work, .stream = static_cast<uint32_t>(random.Index(4))});
  };
  std::vector<Completion> completions(random.Index(6));
  for (size_t i = 0; i < completions.size(); ++i) completions[i] = submit(i);
  const bool drains = random.OneIn(2);
  engine.Close(drains ? Unfinished::kDrain : Unfinished::kCancel);
  bool is_right = HasReason(submit(completions.size()).Wait(), reasons::kClosed);
  for (size_t i = 0; i < completions.size(); ++i) {
    const absl::Status status = completions[i].Wait(absl::ZeroDuration());
    is_right &= status.ok() ? i < ran.size() : !drains && absl::IsCancelled(status);
    is_right &= i >= ran.size() || ran[i] == i;
  }
  return is_right && ran.size() <= completions.size();
}

bool FailedFutureKeepsItsError() {
  const absl::Status error = WithReason(Invalid("refused"), reasons::kClosed);
  const Future<int> future(error);
  future.Cancel();
  return future.ready() && future.sequence() == 0 && future.Get().status() == error;
}

}  // namespace

Verdict CheckEngine(uint64_t seed) {
  Random random(seed);
  EngineOptions options;
  options.placement = random.OneOf({Placement::kInline, Placement::kPooled, Placement::kPerDevice});
  options.threads = random.OneOf({1, 2, 3});
  options.workers = random.OneOf({1, 2, 3});
  options.streams = random.OneOf({1, 2, 3});
  const auto wrong = [&](std::string_view call) {
    return Finding{
        absl::StrCat("wrong-call: ", call),
        absl::StrCat("an engine with the placement ",
                     kPlacementNames[static_cast<size_t>(options.placement)], ", ", options.threads,
                     " threads, ", options.workers, " workers and ", options.streams, " streams")};
  };
  if (!FailedFutureKeepsItsError()) return wrong("Future");
  if (!RefusesBadEngineOption(options, random)) return wrong("Engine::Create");
  const absl::StatusOr<std::shared_ptr<Engine>> engine = Engine::Create(nullptr, options);
  if (absl::IsResourceExhausted(engine.status())) {
    CountSkip("engine: the host could not start a thread");
    return std::nullopt;
  }
  if (!engine.ok()) return wrong("Engine::Create");
  if (!SplitsWhereItHelps(**engine, options)) return wrong("TaskContext::ShouldSplit");
  if (!ClosedGroupRefusesByName(**engine)) return wrong("Engine::CloseGroup");
  if (!CloseEndsEveryTask(**engine, random)) return wrong("Engine::Close");
  return std::nullopt;
}

}  // namespace temper
