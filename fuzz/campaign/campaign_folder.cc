#include "fuzz/campaign/campaign_folder.h"

#include <unistd.h>

#include <system_error>

#include "absl/crc/crc32c.h"

#include "kernels/onednn/version.h"
#include "repro/builds.h"
#include "repro/case/case.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

std::string ShortHash(std::string_view text) {
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(absl::ComputeCrc32c(text)), absl::kZeroPad8));
}

}  // namespace

bool RunsCases(std::string_view target) {
  return target == "graph" || target == "threading" || target == "teardown" || target == "memory";
}

absl::Status CampaignFolder::CreateCorpus(std::string_view target) const {
  std::error_code error;
  std::filesystem::create_directories(Corpus(target), error);
  return error ? Invalid(Corpus(target).string(), ": ", error.message()) : absl::OkStatus();
}

absl::Status CampaignFolder::AddToCorpus(std::string_view target, std::string_view contents) const {
  return WriteFile(Corpus(target) / ("seed-" + ShortHash(contents)), contents);
}

std::filesystem::path CampaignFolder::Artifact(uint32_t serial) const {
  return root_ / absl::StrCat("failing-input-", getpid(), "-", serial);
}

absl::StatusOr<StoredFinding> CampaignFolder::Store(const Finding& finding, std::string_view target,
                                                    std::string_view sanitizer,
                                                    const std::filesystem::path& artifact) const {
  const std::string id = ShortHash(finding.signature);
  const std::filesystem::path folder = root_ / "findings" / id;
  // A report at exit, such as a leak, comes with no input.
  std::string input = ReadFile(artifact).value_or("");
  absl::StatusOr<Case> c = RunsCases(target) ? ParseCase(input) : absl::UnknownError("raw bytes");
  if (c.ok()) {
    c->found = {finding.signature, std::string(sanitizer), OneDnnIsa(), LibraryVersions()};
    input = WriteCase(*c);
  }
  StoredFinding stored{id,
                       finding.signature,
                       std::string(target),
                       std::string(sanitizer),
                       folder / (c.ok() ? "case.toml" : "input.bin"),
                       folder / "report.txt"};
  const uint64_t kept_bytes = FileSize(stored.input).value_or(0);
  if (kept_bytes == 0 || (!input.empty() && input.size() < kept_bytes)) {
    ABSL_RETURN_IF_ERROR(WriteFile(stored.input, input));
    ABSL_RETURN_IF_ERROR(
        WriteFile(stored.report, absl::StrCat(finding.signature, "\nfuzz_", target, " under ",
                                              sanitizer, "\n\n", finding.details, "\n")));
  }
  unlink(artifact.c_str());
  return stored;
}

}  // namespace temper
