#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "repro/case/step.h"
#include "runtime/graph/graph.h"
#include "sanitizers/seams/fault_injector.h"
#include "sanitizers/seams/scheduler/schedule.h"

// A case: the fuzzer's input, the corpus entry and the regression test. docs/cases.md describes
// the file.
namespace temper {

inline constexpr int kCaseFormat = 1;

struct CaseGraph {
  Graph graph;
  ByName<CaseTensor> data;  // For the graph's inputs. Those not listed get uniform values.
  // A session also gives the gradient of the sum of all outputs by each of `GradientPorts`.
  bool differentiated = false;

  // One for each float input, named as its gradient.
  std::vector<Port> GradientPorts() const;
  std::vector<Port> SessionOutputs() const;
};

// For a case that runs in a process of its own, which ends with whatever work is in flight.
struct CaseProcess {
  // How the program gets the runtime: linked in, by dlopen, or by dlopen and then dlclose.
  enum class Library : uint8_t { kLinked, kLoaded, kUnloaded };
  static constexpr std::array<std::string_view, 3> kLibraryNames = {"linked", "loaded", "unloaded"};
  // Who holds the handles that no step has dropped.
  enum class Handles : uint8_t { kLocal, kStatic, kEarlyStatic, kLeaked };
  static constexpr std::array<std::string_view, 4> kHandlesNames = {"local", "static",
                                                                    "early_static", "leaked"};

  Library library = Library::kLinked;
  Handles handles = Handles::kLocal;
};

// Where a finding's case failed.
struct Found {
  std::string signature;
  std::string sanitizer;
  std::string isa;
  std::string libraries;
};

struct Case {
  // Whether it is more than one thread that runs graphs on the inline engine. Such a case is
  // checked against serial execution, and any other against the reference kernels.
  bool IsWorkload() const;
  void ForEachStep(absl::FunctionRef<void(const Step&)> visit) const;
  void EditEachStep(absl::FunctionRef<void(Step&)> edit);
  void EditEachTensor(absl::FunctionRef<void(CaseTensor&)> edit);
  // The name of the graph that a step compiles or runs, or "".
  std::string GraphOf(const Step& step) const;
  // These three are about every runtime that it makes.
  bool Uses(Device device) const;
  void EditEachRuntime(absl::FunctionRef<void(CaseRuntime&)> edit);
  void SetGuard(CaseRuntime::Guard guard);

  std::string title;
  // The author vouches for the graphs and their data, so an unexpected error is the runtime's
  // fault.
  bool valid = false;
  CaseRuntime runtime;
  std::vector<Fault> faults;
  std::optional<Schedule> schedule;
  std::optional<CaseProcess> process;
  std::optional<Found> found;
  // Cases, as text, that must have run in the same process for this one to fail.
  std::vector<std::string> earlier;
  ByName<CaseGraph> graphs;
  std::vector<Steps> threads;
};

// Errors give the line and the key.
absl::StatusOr<Case> ParseCase(std::string_view text);
absl::StatusOr<Case> LoadCase(const std::filesystem::path& path);

// ParseCase gives the same case back, bit for bit.
std::string WriteCase(const Case& c);
// Also copies the files of its tensors beside it. Each line of `comment` goes on top.
absl::Status SaveCase(const std::filesystem::path& path, Case c, std::string_view comment = "");
// The value of `faults`.
std::string FaultsText(std::span<const Fault> faults);

}  // namespace temper
