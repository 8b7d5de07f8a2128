#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "runtime/session/session.h"
#include "sanitizers/crash/fault_locator.h"

namespace temper {

// The flags that `run`, `check` and `bench` share.
class RuntimeFlags {
 public:
  void Declare(Flags& flags);

  // If it crashes, the observer names the node.
  absl::StatusOr<std::shared_ptr<Runtime>> MakeRuntime(
      std::shared_ptr<FaultLocator> observer = std::make_shared<FaultLocator>()) const;
  SessionOptions session_options() const {
    return {.kernels = kernels_ == "tuned" ? KernelTier::kTuned : KernelTier::kReference};
  }
  // The errors of these two name the file `model`.
  static absl::StatusOr<Graph> Load(const std::string& model, const Runtime& runtime);
  absl::StatusOr<std::shared_ptr<Session>> Compile(const std::string& model, Graph graph,
                                                   std::shared_ptr<Runtime> runtime) const;

 private:
  int64_t threads_ = 0;
  std::string device_ = "cpu";
  int64_t streams_ = 1;
  bool tf32_ = false;
  std::string engine_ = "pooled";
  std::string kernels_ = "tuned";
  uint64_t memory_limit_ = 0;
  double memory_fraction_ = Budget().fraction;
};

// The flags that name input files.
class InputFlags {
 public:
  void Declare(Flags& flags);
  absl::StatusOr<TensorMap> Read(std::span<const Port> ports,
                                 std::span<const Port> optional_ports = {}) const;
  // Reads the graph's inputs, and settles its optional ones: those that are given become required.
  absl::StatusOr<TensorMap> ReadFor(Graph& graph) const;

  // Every file that the flags name for these inputs.
  absl::StatusOr<std::vector<std::filesystem::path>> Files(std::span<const Port> ports) const;
  // Empty if none is given.
  const std::string& folder() const { return folder_; }

 private:
  std::vector<std::string> named_;
  std::string folder_;
};

}  // namespace temper
