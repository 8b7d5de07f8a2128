#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "repro/launch/case_server.h"
#include "repro/launch/temporary_folder.h"

namespace temper {

// How one case fares differently in a second build.
struct CaseChanges {
  struct Kernel {
    std::string value;
    std::string before;  // Operator, kernel and oneDNN's implementation; "none" if fused away.
    std::string after;
  };

  // The signature, "refused: ...", "missed a check" or "clean".
  std::string outcome_before;
  std::string outcome_after;
  std::string value;  // The first whose bits differ, and how. All later ones may follow from it.
  std::vector<Kernel> kernels;
};

// Replays cases in two builds. Workloads are compared by their outcomes alone.
class Comparison {
 public:
  Comparison(Build before, Build after) : before_(std::move(before)), after_(std::move(after)) {}

  // On the instruction set that the case names. The error is `Skipped` if this host lacks a need.
  absl::StatusOr<CaseChanges> Run(const std::filesystem::path& path);

 private:
  CaseServer& ServerFor(Build build, const Case& c);

  const Build before_;
  const Build after_;
  std::map<Build, CaseServer> servers_;
};

}  // namespace temper
