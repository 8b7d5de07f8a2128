#include "repro/launch/builds.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "kernels/backends/onednn/version.h"
#include "kernels/testing/custom.h"
#include "kernels/testing/custom_inventory.h"
#include "repro/case/onnx/schema.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

constexpr std::string_view kBeforeKernels = "with ";

// Returns the file that a shell would run for `name`, or an empty path.
std::filesystem::path FindOnPath(std::string_view name) {
  const char* const folders = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(folders != nullptr ? folders : "", ':')) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    if (!folder.empty() && access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

}  // namespace

std::filesystem::path ProgramFolder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

std::filesystem::path OwnBuilds() { return ProgramFolder().parent_path().parent_path(); }

std::filesystem::path OwnRepro() {
  const std::filesystem::path project =
      ReadFile(OwnBuilds() / "project").value_or(OwnBuilds().parent_path());
  return (project / "repro").lexically_normal();
}

std::string_view OwnBuildName() {
#if __has_feature(address_sanitizer)
  return "asan";
#elif __has_feature(thread_sanitizer)
  return "tsan";
#elif defined(TEMPER_FAST_BUILD)
  return kFastBuild;
#else
  return "release";
#endif
}

absl::StatusOr<Invocation> Build::Invoke(std::string_view program) const {
  std::error_code error;
  const std::filesystem::path path = builds / sanitizer / "bin" / program;
  if (!std::filesystem::exists(path, error))
    return absl::UnavailableError(
        absl::StrCat(path.string(), " is missing; in a checkout, run `make ", sanitizer, "`"));
  Invocation invocation{{path}};
  if (!isa.empty()) invocation.environment[kIsaVariable] = isa;
  return invocation;
}

Found Build::Record(std::string signature) const {
  return {std::move(signature), sanitizer, isa.empty() ? OneDnnIsa() : isa, LibraryVersions()};
}

Build OwnBuild() { return {std::string(OwnBuildName())}; }

absl::StatusOr<Build> BuildFor(const Case& c, std::string_view sanitizer,
                               const std::filesystem::path& builds) {
  const Found found = c.found.value_or(Found());
  if (sanitizer.empty()) sanitizer = found.sanitizer;
  if (sanitizer.empty()) sanitizer = "asan";
  if (std::ranges::count(kBuildNames, sanitizer) == 0)
    return Invalid("found.sanitizer is '", sanitizer, "'; expected asan, tsan, fast or release");
  return Build{std::string(sanitizer), found.isa, builds};
}

std::vector<std::string> InstructionSets() {
  const std::string best = OneDnnIsa();
  std::vector<std::string> sets = {best};
  if (std::getenv(kIsaVariable) != nullptr) return sets;
  if (best.starts_with("AVX512") || best.starts_with("AVX10")) sets.emplace_back("AVX2");
  if (best.starts_with("AVX")) sets.emplace_back("SSE41");
  return sets;
}

const std::vector<std::string>& OwnCustomKernels() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> custom = CustomNames(*RegistryUnderTest());
    // A case file separates these names by commas.
    for (std::string& name : custom) std::ranges::replace(name, ',', '_');
    return custom;
  }();
  return names;
}

std::string OwnCommand() {
  std::error_code error;
  // A project's harness has a link beside its builds.
  const std::filesystem::path link = OwnBuilds() / "temper";
  if (Exists(link)) return link;
  std::filesystem::path command = ProgramFolder() / "temper";
  if (!Exists(command)) command = OwnBuilds() / "release" / "bin" / "temper";
  if (std::filesystem::equivalent(FindOnPath("temper"), command, error)) return "temper";
  const std::filesystem::path relative =
      command.lexically_relative(std::filesystem::current_path(error));
  if (relative.empty() || *relative.begin() == "..") return command;
  return relative.has_parent_path() ? relative : "." / relative;
}

std::string LibraryVersions() {
  return absl::StrCat("oneDNN ", OneDnnVersion(), ", ONNX ", OnnxVersion(),
                      OwnCustomKernels().empty() ? "" : absl::StrCat("; ", kBeforeKernels),
                      absl::StrJoin(OwnCustomKernels(), ", "));
}

std::string_view VersionsIn(std::string_view libraries) {
  return absl::StripSuffix(libraries.substr(0, libraries.find(kBeforeKernels)), "; ");
}

std::string WithoutVersions(std::string_view libraries) {
  return std::string(libraries.substr(std::min(libraries.find(kBeforeKernels), libraries.size())));
}

std::vector<std::string> KernelsIn(std::string_view libraries) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(libraries, absl::MaxSplits(kBeforeKernels, 1));
  return absl::StrSplit(parts.second, ", ", absl::SkipEmpty());
}

std::vector<std::string> MissingKernels(std::vector<std::string> kernels) {
  std::erase_if(kernels, [](const std::string& name) {
    return std::ranges::count(OwnCustomKernels(), name) > 0;
  });
  return kernels;
}

}  // namespace temper
