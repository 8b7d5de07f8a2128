#pragma once

#include <optional>
#include <string>

#include "fuzz/campaign/records.h"
#include "repro/triage/triage.h"

namespace temper {

// The contents of one finding's folder, before they are stored.
struct FindingFiles {
  // `target` is the fuzz target or the command that found the case.
  static FindingFiles Of(const Triaged& triaged, std::string target);
  // Keeps the input as raw bytes. The record has no replays yet.
  static FindingFiles OfBytes(const FailingInput& failing);

  FindingRecord record;
  std::optional<Case> c;
  std::string bytes;    // The input, if it is not a case.
  std::string details;  // The report of the oracle or the sanitizer.
  std::string trace;    // The scheduler's trace, if the case is a workload.
};

}  // namespace temper
