#include "repro/case/step_reader.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"

#include "repro/case/name_checker.h"
#include "repro/case/settings_reader.h"
#include "repro/case/training_reader.h"

namespace temper {
namespace {

using Action = Step::Action;

absl::Status CheckKeys(const TomlValue& table, Action action) {
  switch (action) {
    case Action::kCompile:
      return table.RequireTable({"do", "graph", "runtime", "as", "error"});
    case Action::kRun:
      if (table.Find("graph") != nullptr)
        return table.RequireTable(
            {"do", "graph", "runtime", "as", "seed", "inputs", "omit", "expect", "error"});
      [[fallthrough]];
    case Action::kSubmit:
      return table.RequireTable(
          {"do", "session", "as", "seed", "inputs", "omit", "expect", "error"});
    case Action::kOverwrite:
      return table.RequireTable({"do", "result"});
    case Action::kClose:
      return table.RequireTable({"do", "session", "runtime", "queue", "store", "drain"});
    case Action::kCreate:
      return table.RequireTable({"do", "with", "as"});
    case Action::kWait:
      return table.RequireTable({"do", "future", "timeout_us", "as", "error"});
    case Action::kCancel:
      return table.RequireTable({"do", "future"});
    case Action::kDrop:
      return table.RequireTable({"do", "runtime", "session", "result", "future", "tensor", "buffer",
                                 "trainer", "queue", "store"});
    case Action::kEager:
      return table.RequireTable({"do", "graph", "runtime", "args", "seed", "inputs", "error",
                                 table.Find("into") != nullptr ? "into" : "as"});
    case Action::kRead:
      return table.RequireTable({"do", "tensor", "result", "buffer", "runtime"});
    case Action::kTask:
      return table.RequireTable(
          {"do", "runtime", "reads", "writes", "fail", "stream", "steps", "as"});
    case Action::kAlloc:
      return table.RequireTable({"do", "runtime", "bytes", "alignment", "count", "growth",
                                 "max_reserved", "as", "error"});
    case Action::kTrim:
      return table.RequireTable({"do", "runtime"});
    case Action::kTrainer:
      return table.RequireTable(
          {"do", "graph", "runtime", "optimizer", "seed", "file", "as", "error"});
    case Action::kQueue:
      return table.RequireTable(
          {"do", "graph", "runtime", "seed", "examples", "epochs", "shuffle", "capacity", "workers",
           table.Find("from") != nullptr ? "from" : "position", "as", "error"});
    case Action::kStore:
      return table.RequireTable({"do", "graph", "runtime", "optimizer", "workers", "as", "error"});
    case Action::kTrain:
      return table.RequireTable({"do", "trainer", "from", "count", "expect", "error"});
    case Action::kSave:
      return table.RequireTable({"do", "trainer", "file", "as"});
    case Action::kPull:
      return table.Find("queue") != nullptr ? table.RequireTable({"do", "queue", "error"})
                                            : table.RequireTable({"do", "store", "round", "rows",
                                                                  "timeout_us", "expect", "error"});
    case Action::kReset:
      return table.RequireTable({"do", "queue", "position"});
    case Action::kPush:
      return table.RequireTable({"do", "store", "worker", "seed", "rows", "inputs", "error"});
    case Action::kThread:
    case Action::kFork:
      return table.RequireTable({"do", "steps"});
    case Action::kExit:
      break;
  }
  return table.RequireTable({"do"});
}

absl::Status ReadSubject(const TomlValue& table, Step& step) {
  std::vector<std::string_view> keys;
  for (size_t kind = 0; kind < kHandleKindNames.size(); ++kind) {
    if (table.Find(kHandleKindNames[kind]) == nullptr) continue;
    step.on.kind = static_cast<HandleKind>(kind);
    ABSL_RETURN_IF_ERROR(table.Read(keys.emplace_back(kHandleKindNames[kind]), step.on.name));
  }
  if (keys.size() > 1)
    return table.Error(absl::StrCat("expected one of '", absl::StrJoin(keys, "' and '"), "'"));
  const bool needs_graph = step.action == Action::kCompile || step.action == Action::kEager ||
                           (step.action >= Action::kTrainer && step.action <= Action::kStore);
  const bool has_graph = table.Find("graph") != nullptr;
  if (needs_graph && !has_graph) return table.Error("'graph' is missing");
  if (keys.empty() && step.has_subject() && !has_graph && !step.implies_runtime())
    return table.Error(absl::StrCat("it is missing the name of what to ",
                                    Step::kActionNames[static_cast<size_t>(step.action)]));
  return absl::OkStatus();
}

absl::Status ReadAllocation(const TomlValue& table, Step& step) {
  constexpr int64_t kMaxAllocationBytes = int64_t{1} << 40;
  constexpr int64_t kMaxCount = 100'000;
  if (table.Find("bytes") == nullptr) return table.Error("'bytes' is missing");
  ABSL_RETURN_IF_ERROR(table.ReadWithin("bytes", 0, kMaxAllocationBytes, step.bytes));
  ABSL_RETURN_IF_ERROR(table.ReadWithin("count", 1, kMaxCount, step.count));
  ABSL_RETURN_IF_ERROR(table.ReadWithin("growth", 0, kMaxAllocationBytes, step.growth));
  ABSL_RETURN_IF_ERROR(table.ReadWithin("alignment", 1, kVectorAlignment, step.alignment));
  if (!std::has_single_bit(static_cast<uint64_t>(step.alignment)))
    return table.Find("alignment")->Error("expected a power of two");
  if (table.Find("max_reserved") == nullptr) return absl::OkStatus();
  return table.ReadWithin("max_reserved", 0, kMaxAllocationBytes, step.max_reserved.emplace());
}

absl::StatusOr<Steps> ReadSteps(const TomlValue& owner);

// All but the tensors, whose types depend on what the names stand for.
absl::StatusOr<Step> ReadStep(const TomlValue& table) {
  Step step;
  ABSL_RETURN_IF_ERROR(table.AsTable().status());
  if (table.Find("do") == nullptr) return table.Error("'do' is missing");
  ABSL_RETURN_IF_ERROR(table.ReadChoice("do", Step::kActionNames, step.action));
  ABSL_RETURN_IF_ERROR(CheckKeys(table, step.action));
  ABSL_RETURN_IF_ERROR(ReadSubject(table, step));
  ABSL_RETURN_IF_ERROR(table.Read("graph", step.graph));
  ABSL_RETURN_IF_ERROR(table.Read("as", step.as));
  ABSL_RETURN_IF_ERROR(table.Read("into", step.into));
  ABSL_RETURN_IF_ERROR(table.Read("seed", step.seed));
  ABSL_RETURN_IF_ERROR(table.Read("drain", step.drain));
  ABSL_RETURN_IF_ERROR(table.Read("fail", step.fail));
  ABSL_RETURN_IF_ERROR(table.ReadWithin("stream", 0, kMaxThreads, step.stream));
  ABSL_RETURN_IF_ERROR(table.ReadList("omit", step.omit));
  ABSL_RETURN_IF_ERROR(table.ReadList("reads", step.reads));
  ABSL_RETURN_IF_ERROR(table.ReadList("writes", step.writes));
  if (table.Find("error") != nullptr)
    ABSL_RETURN_IF_ERROR(table.Read("error", step.error.emplace()));
  if (table.Find("timeout_us") != nullptr)
    ABSL_RETURN_IF_ERROR(table.ReadWithin("timeout_us", 0, std::numeric_limits<int32_t>::max(),
                                          step.timeout_us.emplace()));
  if (step.action == Action::kAlloc) ABSL_RETURN_IF_ERROR(ReadAllocation(table, step));
  if (step.is_training()) ABSL_RETURN_IF_ERROR(ReadTraining(table, step));
  if (const TomlValue* with = table.Find("with"))
    ABSL_RETURN_IF_ERROR(ReadRuntime(*with, step.with));
  if (const TomlValue* args = table.Find("args")) {
    ABSL_ASSIGN_OR_RETURN(const auto entries, args->AsTable());
    for (const TomlValue& entry : entries) {
      ABSL_ASSIGN_OR_RETURN(step.args[entry.key()], entry.As<std::string>());
    }
  }
  if (table.Find("steps") != nullptr) {
    ABSL_ASSIGN_OR_RETURN(step.steps, ReadSteps(table));
  }
  return step;
}

absl::StatusOr<Steps> ReadSteps(const TomlValue& owner) {
  if (owner.Find("steps") == nullptr) return owner.Error("'steps' is missing");
  ABSL_ASSIGN_OR_RETURN(const auto items, owner.Find("steps")->AsArray());
  Steps steps;
  for (const TomlValue& item : items) {
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), ReadStep(item));
  }
  return steps;
}

}  // namespace

ByName<std::optional<DeclaredType>> DeclaredTypes(const std::vector<Port>& ports) {
  ByName<std::optional<DeclaredType>> types;
  for (const Port& port : ports) types.emplace(port.name, port.declared);
  return types;
}

absl::StatusOr<std::vector<Steps>> ReadThreads(const TomlValue& threads,
                                               const ByName<CaseGraph>& graphs) {
  ABSL_ASSIGN_OR_RETURN(const auto tables, threads.AsArray());
  if (tables.empty() || tables.size() > kMaxCaseThreads)
    return threads.Error(
        absl::StrCat("expected 1 to ", kMaxCaseThreads, " threads, got ", tables.size()));
  std::vector<Steps> all;
  for (const TomlValue& table : tables) {
    ABSL_RETURN_IF_ERROR(table.RequireTable({"steps"}));
    ABSL_ASSIGN_OR_RETURN(all.emplace_back(), ReadSteps(table));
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
