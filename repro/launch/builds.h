#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "repro/case/case.h"
#include "repro/launch/process.h"

namespace temper {

inline constexpr std::array<std::string_view, 2> kSanitizers = {"asan", "tsan"};
inline constexpr std::array<std::string_view, 3> kBuildNames = {"asan", "tsan", "release"};
inline constexpr const char* kIsaVariable = "ONEDNN_MAX_CPU_ISA";

// Where the running program stands.
std::filesystem::path ProgramFolder();
// The folder that holds its build and the others, as build/ holds build/release/bin.
std::filesystem::path OwnBuilds();
// The folder with the regression cases and known bugs: repro/ of the project that a file "project"
// among the builds names, or else of the checkout above them.
std::filesystem::path OwnRepro();
// Which of kBuildNames it belongs to.
std::string_view OwnBuildName();

// Where a case runs.
struct Build {
  auto operator<=>(const Build&) const = default;

  // The error says how to build it.
  absl::StatusOr<Invocation> Invoke(std::string_view program) const;
  // As a finding records it.
  Found Record(std::string signature) const;

  std::string sanitizer = "asan";
  std::string isa;  // Empty for the best that the CPU has.
  std::filesystem::path builds = OwnBuilds();
};

// Where the case was found, or else asan; unless `sanitizer` names another.
absl::StatusOr<Build> BuildFor(const Case& c, std::string_view sanitizer = "",
                               const std::filesystem::path& builds = OwnBuilds());

// The CPU's best first, and then the older ones for which oneDNN has kernels of their own. Only the
// one that the environment asks for, if it does.
std::vector<std::string> InstructionSets();

// The names of the kernels, gradient rules and fusions that a project has added to this program.
const std::vector<std::string>& OwnCustomKernels();

// How a user starts the command of this build: "temper", or the path of a project's harness/temper.
std::string OwnCommand();

// What decides whether a finding reproduces: the versions of the libraries, and then a project's
// kernels, as in "oneDNN 3.9.1, ONNX 1.19.0; with Conv/pointwise".
std::string LibraryVersions();
// The two parts of such a text. A regression test keeps only the second, as "with Conv/pointwise".
std::string_view VersionsIn(std::string_view libraries);
std::string WithoutVersions(std::string_view libraries);
// The kernels that either form names.
std::vector<std::string> KernelsIn(std::string_view libraries);
// Those of `kernels` that this program lacks.
std::vector<std::string> MissingKernels(std::vector<std::string> kernels);

}  // namespace temper
