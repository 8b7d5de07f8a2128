#include "repro/case_needs.h"

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

#include "kernels/onednn/version.h"
#include "kernels/testing/custom.h"
#include "repro/builds.h"
#include "runtime/base/file.h"
#include "runtime/session/runtime.h"

namespace temper {
namespace {

constexpr std::string_view kSkippedPayload = "temper/skipped";

// Without them, the simulated GPU leaves their operators to other kernels.
absl::Status CheckGpuLibraries() {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<GpuDriver> gpu, OpenDevice(Device::kSimGpu));
  ABSL_ASSIGN_OR_RETURN(
      const std::shared_ptr<Runtime> runtime,
      Runtime::Create(RegistryUnderTest(),
                      {.threads = 1, .engine = Placement::kInline, .gpu = std::move(gpu)}));
  if (runtime->gpu()->libraries() != nullptr) return absl::OkStatus();
  return Skipped("it needs cuDNN and cuBLAS, and this build has no CUDA back end");
}

}  // namespace

absl::Status Skipped(std::string_view reason) {
  absl::Status status = absl::UnavailableError(reason);
  status.SetPayload(kSkippedPayload, absl::Cord());
  return status;
}

bool IsSkipped(const absl::Status& status) {
  return status.GetPayload(kSkippedPayload).has_value();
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

absl::Status CheckCanRun(const Case& c) {
  if (!c.Uses(Device::kCuda)) return absl::OkStatus();
  absl::Status opened = OpenDevice(Device::kCuda).status();
  if (!absl::IsUnavailable(opened)) return opened;
  return Skipped(absl::StrCat("it needs a real GPU: ", opened.message()));
}

absl::Status CheckIsa(std::string_view isa) {
  if (isa.empty() || absl::EqualsIgnoreCase(isa, OneDnnIsa())) return absl::OkStatus();
  return Skipped(absl::StrCat("it needs the instruction set ", isa, ", and ran on ", OneDnnIsa()));
}

absl::Status CheckCanFail(const Case& c) {
  if (!c.found) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckIsa(c.found->isa));
  if (const auto missing = MissingKernels(KernelsIn(c.found->libraries)); !missing.empty())
    return Skipped(absl::StrCat("it needs a build with ", absl::StrJoin(missing, ", ")));
  const bool needs_libraries = c.found->libraries == kNeedsCudnn ||
                               absl::StrContainsIgnoreCase(c.found->signature, "cudnn") ||
                               absl::StrContainsIgnoreCase(c.found->signature, "cublas");
  return needs_libraries && c.Uses(Device::kSimGpu) ? CheckGpuLibraries() : absl::OkStatus();
}

}  // namespace temper
