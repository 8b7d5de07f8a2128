#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "repro/case/case.h"
#include "repro/launch/process.h"

// Finds the harness's programs, and describes the running one. The builds stand side by side, as
// BUILDS/asan/bin, BUILDS/release/bin and so on, and any of them may be missing.
namespace temper {

inline constexpr std::array<std::string_view, 2> kSanitizers = {"asan", "tsan"};
// The fast build has the fuzzers and every oracle, but no sanitizer.
inline constexpr std::string_view kFastBuild = "fast";
inline constexpr std::array<std::string_view, 3> kFuzzingBuilds = {"asan", "tsan", kFastBuild};
inline constexpr std::array<std::string_view, 4> kBuildNames = {"asan", "tsan", kFastBuild,
                                                                "release"};
// The environment variable that limits oneDNN's instruction set.
inline constexpr const char* kIsaVariable = "ONEDNN_MAX_CPU_ISA";

// The folder of the running program.
std::filesystem::path ProgramFolder();
// The folder that holds the running program's build and the others: build/ in a checkout.
std::filesystem::path OwnBuilds();
// The repro/ folder, with the regression cases and the known bugs. It lies in the project that the
// file BUILDS/project names, or else in the checkout above the builds.
std::filesystem::path OwnRepro();
// The running program's build, as one of kBuildNames.
std::string_view OwnBuildName();
// What a user types, in the current folder, to start this build's command: "temper" if PATH leads
// to it, and otherwise a path such as "build/asan/bin/temper". It is not quoted for a shell.
std::string OwnCommand();

// A build, and the instruction set on which its programs are to run.
struct Build {
  auto operator<=>(const Build&) const = default;

  // Returns how to start one of its programs, or an Unavailable error that says how to build it.
  absl::StatusOr<Invocation> Invoke(std::string_view program) const;
  // Returns the `found` table of a finding in this build.
  Found Record(std::string signature) const;

  std::string sanitizer = "asan";  // One of kBuildNames.
  std::string isa;                 // Empty for the best that the CPU has.
  std::filesystem::path builds = OwnBuilds();
};

// The build of the running program. Work that needs no particular sanitizer runs there, since the
// other builds may be missing or out of date.
Build OwnBuild();

// Returns the build that `sanitizer` names, or else the one in which the case was found, or asan.
absl::StatusOr<Build> BuildFor(const Case& c, std::string_view sanitizer = "",
                               const std::filesystem::path& builds = OwnBuilds());

// Returns the CPU's best instruction set, and then the older ones for which oneDNN has separate
// kernels. If kIsaVariable is set, it returns only the set that is in use.
std::vector<std::string> InstructionSets();

// The names of the kernels, gradient rules and fusions that a project has added to this program.
const std::vector<std::string>& OwnCustomKernels();
// Returns those of `kernels` that this program lacks.
std::vector<std::string> MissingKernels(std::vector<std::string> kernels);

// Returns this program's text for `Found::libraries`: the versions of the libraries, and then a
// project's kernels, as in "oneDNN 3.9.1, ONNX 1.19.0; with Conv/pointwise". Either part may be
// absent from a stored text.
std::string LibraryVersions();
// These take such a text apart. For the example above they return "oneDNN 3.9.1, ONNX 1.19.0",
// "with Conv/pointwise" and {"Conv/pointwise"}.
std::string_view VersionsIn(std::string_view libraries);
std::string WithoutVersions(std::string_view libraries);
std::vector<std::string> KernelsIn(std::string_view libraries);

}  // namespace temper
