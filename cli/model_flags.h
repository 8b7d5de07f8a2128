#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"
#include "repro/run/inputs/input_maker.h"
#include "runtime/session/session.h"
#include "sanitizers/crash/fault_locator.h"

// The flags that the commands which run a model in their own process share.
namespace temper {

// The flags that configure a runtime and its sessions.
class RuntimeFlags {
 public:
  void Declare(Flags& flags);

  // Unless --threads was given, takes this process's share of the cores.
  void ShareCores(int processes);

  // Refuses a flag that would have no effect. The default observer names the node if a kernel
  // crashes.
  absl::StatusOr<std::shared_ptr<Runtime>> MakeRuntime(
      std::shared_ptr<KernelObserver> observer = std::make_shared<FaultLocator>()) const;
  SessionOptions session_options() const;

  // Load puts the weights into the runtime's memory budget. The errors of both name the file
  // `model`.
  static absl::StatusOr<Graph> Load(const std::string& model, const Runtime& runtime);
  absl::StatusOr<std::shared_ptr<Session>> Compile(const std::string& model, Graph graph,
                                                   std::shared_ptr<Runtime> runtime) const;

 private:
  int64_t threads_ = 0;
  std::string device_ = "cpu";
  int64_t gpu_ = 0;
  bool is_gpu_given_ = false;
  int64_t streams_ = 1;
  bool tf32_ = false;
  std::string engine_ = "pooled";
  std::string kernels_ = "tuned";
  uint64_t memory_limit_ = 0;
  double memory_fraction_ = RuntimeOptions().memory_fraction;
};

// The flags that name input files.
class InputFlags {
 public:
  void Declare(Flags& flags);

  // Reads the files for the graph's inputs. Optional inputs that are given become required inputs
  // of the graph, and the others become constants.
  absl::StatusOr<TensorMap> ReadFor(Graph& graph) const;

  // Returns every file that the flags name for these inputs.
  absl::StatusOr<std::vector<std::filesystem::path>> Files(std::span<const Port> ports) const;
  // The value of --inputs, which may be empty.
  const std::string& folder() const { return folder_; }

 private:
  std::vector<std::string> named_;
  std::string folder_;
};

// The flags that choose the shapes of the inputs that a command makes up.
class ShapeFlags {
 public:
  void Declare(Flags& flags);

  // Returns one request for each run of the series, and at least one.
  absl::StatusOr<std::vector<ShapeRequest>> Requests() const {
    return ParseShapeRequests(shapes_, dims_);
  }

 private:
  std::vector<std::string> shapes_;
  std::vector<std::string> dims_;
};

// Returns the inputs for each of the requests.
absl::StatusOr<std::vector<MadeInputs>> MakeSeries(const InputMaker& maker,
                                                   std::span<const ShapeRequest> requests,
                                                   SizeScale scale);

// Returns the keys `shapes` and `dims`, which say what was chosen.
Json ShapesJson(const MadeInputs& inputs);

}  // namespace temper
