#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "repro/case/case_encoding.h"
#include "repro/case/step.h"
#include "runtime/graph/graph.h"
#include "sanitizers/seams/fault_injector.h"
#include "sanitizers/seams/scheduler/schedule.h"

// A case is the fuzzer's input, the corpus entry and the regression test. docs/cases.md describes
// its file.
namespace temper {

// The format that WriteCase writes. ParseCase reads every format from 1 up to this one.
inline constexpr int kCaseFormat = 2;

// The declared types of a graph's inputs or outputs.
using PortTypes = ByName<std::optional<DeclaredType>>;
PortTypes DeclaredTypes(const std::vector<Port>& ports);

struct CaseGraph {
  Graph graph;
  ByName<CaseTensor> data;  // By graph input. An input that is not listed gets uniform values.
  // Whether a session also computes the gradients of the sum of all outputs.
  bool differentiated = false;

  // Returns one port for each float input of a differentiated graph, named after its gradient.
  std::vector<Port> GradientPorts() const;
  // Returns the graph's outputs, followed by GradientPorts.
  std::vector<Port> SessionOutputs() const;
};

// The settings of a case that runs in a process of its own, which ends with work still in flight.
struct CaseProcess {
  // How the program gets the runtime: linked in, by dlopen, or by dlopen and later dlclose.
  enum class Library : uint8_t { kLinked, kLoaded, kUnloaded };
  static constexpr std::array<std::string_view, 3> kLibraryNames = {"linked", "loaded", "unloaded"};
  // What holds the handles that no step has dropped: a local variable, a static that is made after
  // or before the runtime, or nothing.
  enum class Handles : uint8_t { kLocal, kStatic, kEarlyStatic, kLeaked };

  Library library = Library::kLinked;
  Handles handles = Handles::kLocal;
};

// How, and in which build, the case of a finding failed.
struct Found {
  std::string signature;
  std::string sanitizer;
  std::string isa;
  std::string libraries;
};

// What a case's author says about its graphs and their data: the top-level key `expect`.
enum class Expectation : uint8_t {
  kValid,     // They are valid, so an error that no step states may be the runtime's fault.
  kRefused,   // They hold a mistake on purpose, and a step states the error that must come.
  kEither,    // They may be valid or not. A clean refusal passes, and a result is checked.
  kUnstated,  // The key is absent. An error that no step states is taken for a typo in the case.
};

struct Case {
  // A workload runs under the scheduler and is checked against serial execution. Any other case is
  // a graph case: one thread runs graphs on the inline engine, against the reference kernels.
  bool IsWorkload() const;
  bool is_valid() const { return expect == Expectation::kValid; }
  // Whether any step has an `error`.
  bool StatesAnError() const;
  // Whether any step is a scenario. See repro/case/steps/scenarios.h.
  bool HasScenario() const;

  // These include nested steps.
  void ForEachStep(absl::FunctionRef<void(const Step&)> visit) const;
  void EditEachStep(absl::FunctionRef<void(Step&)> edit);
  // Visits the tensors of the graphs' data and of the steps.
  void EditEachTensor(absl::FunctionRef<void(CaseTensor&)> edit);
  // Returns the graph that the step names, or that of the session which it runs, or "".
  std::string GraphOf(const Step& step) const;

  // These three cover the main runtime and every runtime that a step creates.
  bool Uses(Device device) const;
  void EditEachRuntime(absl::FunctionRef<void(CaseRuntime&)> edit);
  void SetGuard(CaseRuntime::Guard guard);

  std::string title;
  Expectation expect = Expectation::kUnstated;
  // Whether its tensors are far above the generators' usual size. A fuzzer runs such a case, but
  // neither keeps it in the corpus nor edits it.
  bool large = false;
  // Whether a graph case's steps are also repeated, to check that memory levels off.
  bool check_memory = false;
  CaseRuntime runtime;
  std::vector<Fault> faults;
  std::optional<Schedule> schedule;
  std::optional<CaseProcess> process;
  std::optional<CaseEncoding> encoding;  // Only a graph case uses it.
  std::optional<Found> found;
  // The texts of cases that must have run in the same process for this one to fail.
  std::vector<std::string> earlier;
  ByName<CaseGraph> graphs;
  std::vector<Steps> threads;
};

// An error gives the line and the key of the mistake.
absl::StatusOr<Case> ParseCase(std::string_view text);
// Also makes the paths of the case's tensor files absolute.
absl::StatusOr<Case> LoadCase(const std::filesystem::path& path);

// Returns a text from which ParseCase gives the same case back, bit for bit.
std::string WriteCase(const Case& c);
// Writes the case, with the lines of `comment` on top, and copies its tensor files beside it.
absl::Status SaveCase(const std::filesystem::path& path, Case c, std::string_view comment = "");
// Returns the value of the key `faults`, as TOML.
std::string FaultsText(std::span<const Fault> faults);

}  // namespace temper
