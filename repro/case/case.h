#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/testing/fill.h"
#include "runtime/graph/graph.h"
#include "runtime/op/kernel.h"

// A case: the fuzzer's input, the corpus entry and the regression test. docs/cases.md describes
// the file.
namespace temper {

inline constexpr int kCaseFormat = 1;

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

// Where a tensor's elements come from: `literal` if present, else `from` if set, else `fill`.
struct CaseTensor {
  TensorType type;
  Fill fill;
  Tensor literal;
  std::string from;       // "<result>.<output>" of an earlier run.
  bool constant = false;  // The graph input becomes a weight.
};

struct CaseGraph {
  Graph graph;
  ByName<CaseTensor> data;  // For the graph's inputs. Those not listed get uniform values.
};

struct Step {
  enum class Action : uint8_t { kCompile, kRun, kOverwrite, kClose };
  static constexpr std::array<std::string_view, 4> kActionNames = {"compile", "run", "overwrite",
                                                                   "close"};

  Action action = Action::kRun;
  std::string graph;    // To compile; a run with no session compiles it for itself.
  std::string session;  // To run or close.
  std::string result;   // To overwrite.
  std::string as;       // Names the new session or result.
  int64_t seed = 0;     // Added to the seed of each filled input.
  ByName<CaseTensor> inputs;
  std::vector<std::string> omit;
  ByName<CaseTensor> expect;
  std::optional<std::string> error;  // The step must fail cleanly, with this in its message.
};

struct CaseRuntime {
  enum class Guard : uint8_t { kEnd, kStart, kOff };
  static constexpr std::array<std::string_view, 3> kGuardNames = {"end", "start", "off"};
  static constexpr std::array<std::string_view, 2> kKernelNames = {"tuned", "reference"};

  int64_t threads = 1;
  KernelTier kernels = KernelTier::kTuned;
  Guard guard = Guard::kEnd;
  int64_t memory_limit = int64_t{256} << 20;
};

// Where a finding's case failed.
struct Found {
  std::string signature;
  std::string sanitizer;
  std::string isa;
  std::string libraries;
};

struct Case {
  std::string title;
  // The author vouches for the graphs and their data, so an unexpected error is the runtime's
  // fault.
  bool valid = false;
  CaseRuntime runtime;
  std::optional<Found> found;
  ByName<CaseGraph> graphs;
  std::vector<Step> steps;
};

// Errors give the line and the key.
absl::StatusOr<Case> ParseCase(std::string_view text);
absl::StatusOr<Case> LoadCase(const std::filesystem::path& path);

// ParseCase gives the same case back, bit for bit.
std::string WriteCase(const Case& c);

}  // namespace temper
