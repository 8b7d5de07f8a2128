#include "repro/launch/case_needs.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

#include "kernels/backends/onednn/version.h"
#include "kernels/testing/custom.h"
#include "runtime/base/file.h"
#include "runtime/session/runtime.h"

namespace temper {
namespace {

// This word in `found.libraries` says that the case needs the kernels that call cuDNN and cuBLAS.
constexpr std::string_view kCudnn = "cuDNN";

bool NamesCudnn(std::string_view libraries) { return VersionsIn(libraries).ends_with(kCudnn); }

// A real GPU is assumed, since `CheckCanRun` has already skipped a case that lacks one.
CaseHost ThisProcess() { return {.instruction_sets = {OneDnnIsa()}, .has_real_gpu = true}; }

}  // namespace

bool HasCudaBackEnd() {
  static const bool has = [] {
    const std::shared_ptr<const Registry> registry = RegistryUnderTest();
    return std::ranges::count(registry->KernelsFor("Conv"), "cudnn", &KernelDef::name) > 0;
  }();
  return has;
}

CaseNeeds::CaseNeeds(const Case& c) : real_gpu_(c.Uses(Device::kCuda)) {
  if (!c.found) return;
  Add(*c.found, KernelsIn(c.found->libraries));
  if (NamesCudnn(c.found->libraries) && c.Uses(Device::kSimGpu)) cuda_back_end_ = true;
}

void CaseNeeds::Add(const Found& found, std::span<const std::string> kernels) {
  if (!found.isa.empty()) instruction_sets_.push_back(found.isa);
  for (const std::string& kernel : kernels) {
    if (std::ranges::count(kernels_, kernel) == 0) kernels_.push_back(kernel);
  }
  evaluator_ = evaluator_ || found.signature.starts_with(kDiffersFromEvaluator);
  cuda_back_end_ = cuda_back_end_ || absl::StrContainsIgnoreCase(found.signature, "cudnn") ||
                   absl::StrContainsIgnoreCase(found.signature, "cublas");
}

absl::Status CaseNeeds::CheckMet(const CaseHost& host) const {
  if (const std::vector<std::string> missing = MissingKernels(kernels_); !missing.empty())
    return Skipped(absl::StrCat("it needs a build with ", absl::StrJoin(missing, ", ")));
  if (real_gpu_ && !host.has_real_gpu)
    return Skipped("it needs a real GPU; use --device cuda where there is one");
  if (cuda_back_end_ && !host.has_cuda_back_end)
    return Skipped("it needs cuDNN and cuBLAS, and this build has no CUDA back end");
  if (evaluator_ && !host.has_evaluator)
    return Skipped(
        "it needs temper_evaluator, which is built only where ONNX Runtime is installed");
  for (const std::string& isa : instruction_sets_) {
    const auto same = [&](const std::string& own) { return absl::EqualsIgnoreCase(own, isa); };
    if (std::ranges::none_of(host.instruction_sets, same))
      return Skipped(absl::StrCat("it needs the instruction set ", isa, ", and runs here on ",
                                  absl::StrJoin(host.instruction_sets, ", ")));
  }
  return absl::OkStatus();
}

Found FoundIn(const Build& build, const Case& c, std::string signature) {
  Found found = build.Record(std::move(signature));
  if (c.Uses(Device::kSimGpu) && HasCudaBackEnd())
    found.libraries.insert(VersionsIn(found.libraries).size(), absl::StrCat(", ", kCudnn));
  return found;
}

std::string NeededLibraries(std::string_view libraries) {
  std::string kernels = WithoutVersions(libraries);
  if (!NamesCudnn(libraries)) return kernels;
  return absl::StrCat(kCudnn, kernels.empty() ? "" : "; ", kernels);
}

bool NamesOtherVersions(std::string_view libraries) {
  const std::string_view versions =
      absl::StripSuffix(absl::StripSuffix(VersionsIn(libraries), kCudnn), ", ");
  return !versions.empty() && versions != VersionsIn(LibraryVersions());
}

std::filesystem::path IsaFileOf(const std::filesystem::path& input) {
  return std::filesystem::path(input).replace_extension().replace_extension(".isa");
}

std::string IsaOf(const std::filesystem::path& path) {
  if (path.extension() == ".bin")
    return std::string(absl::StripAsciiWhitespace(ReadFile(IsaFileOf(path)).value_or("")));
  const absl::StatusOr<Case> c = LoadCase(path);
  return c.ok() && c->found ? c->found->isa : "";
}

void PreferIsa(const std::string& isa) {
  if (!isa.empty()) setenv(kIsaVariable, isa.c_str(), /*replace=*/0);
}

absl::Status CheckCanRun(const Case& c) {
  if (!c.Uses(Device::kCuda)) return absl::OkStatus();
  absl::Status opened = OpenDevice(Device::kCuda).status();
  if (!absl::IsUnavailable(opened)) return opened;
  return Skipped(absl::StrCat("it needs a real GPU: ", opened.message()));
}

absl::Status CheckIsa(std::string_view isa) {
  CaseNeeds needs;
  needs.Add({.isa = std::string(isa)}, {});
  return needs.CheckMet(ThisProcess());
}

absl::Status CheckCanFail(const Case& c) { return CaseNeeds(c).CheckMet(ThisProcess()); }

}  // namespace temper
