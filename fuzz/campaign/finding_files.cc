#include "fuzz/campaign/finding_files.h"

#include <utility>

#include "fuzz/campaign/campaign_folder.h"
#include "repro/launch/builds.h"

namespace temper {
namespace {

// Only a project's own harness can replay its findings, so they record where its builds are.
std::string ProjectBuilds() { return OwnCustomKernels().empty() ? "" : OwnBuilds().string(); }

}  // namespace

FindingFiles FindingFiles::Of(const Triaged& triaged, std::string target) {
  const Crash& crash = triaged.crash;
  const Found found = crash.build.Record(crash.finding.signature);
  return {.record = {.id = CampaignFolder::IdOf(found.signature),
                     .signature = found.signature,
                     .target = std::move(target),
                     .sanitizer = found.sanitizer,
                     .isa = found.isa,
                     .input = "case.toml",
                     .input_bytes = std::ssize(WriteCase(crash.c)),
                     .minimal = triaged.minimal,
                     .runs = triaged.runs,
                     .failures = triaged.failures,
                     .triggers = {TraitsOf(crash.c)},
                     .kernels = OwnCustomKernels(),
                     .builds = ProjectBuilds()},
          .c = crash.c,
          .details = crash.finding.details,
          .trace = triaged.trace};
}

FindingFiles FindingFiles::OfBytes(const FailingInput& failing) {
  return {.record = {.id = CampaignFolder::IdOf(failing.signature),
                     .signature = failing.signature,
                     .target = failing.target,
                     .sanitizer = failing.sanitizer,
                     .isa = failing.isa,
                     .input = "input.bin",
                     .input_bytes = std::ssize(failing.input),
                     .kernels = OwnCustomKernels(),
                     .builds = ProjectBuilds()},
          .bytes = failing.input,
          .details = failing.details};
}

}  // namespace temper
