#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "repro/launch/replay_client.h"

// Finds what changes between two builds, for `temper compare`.
namespace temper {

// How one case fares differently in a second build.
struct CaseChanges {
  struct Kernel {
    std::string value;
    std::string before;  // Operator, kernel and oneDNN's implementation; "none" if fused away.
    std::string after;
  };

  // Each is a signature, "refused: ...", "missed a check" or "clean".
  std::string outcome_before;
  std::string outcome_after;
  // The first value whose bits differ, and how, or "". Later differences may all follow from it.
  std::string value;
  std::vector<Kernel> kernels;
};

// Replays cases in two builds. Workloads are compared by their outcomes alone.
class Comparison {
 public:
  Comparison(Build before, Build after) : before_(std::move(before)), after_(std::move(after)) {}

  // Runs the case on the instruction set that it names. The error is `Skipped` if this host lacks
  // something that the case needs, or if a build cannot read the case.
  absl::StatusOr<CaseChanges> Run(const std::filesystem::path& path);

 private:
  ReplayClient& ClientFor(Build build, const Case& c);

  const Build before_;
  const Build after_;
  std::map<Build, ReplayClient> clients_;
};

}  // namespace temper
