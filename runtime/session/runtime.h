#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/base/file_system.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"
#include "runtime/base/tuning.h"
#include "runtime/engine/engine.h"
#include "runtime/memory/allocator.h"
#include "runtime/op/kernel_tier.h"
#include "runtime/tensor/tensor.h"

// A runtime has the threads, the memory and the kernels that sessions, eager mode and trainers
// share. Most programs create one:
//
//   ABSL_ASSIGN_OR_RETURN(auto runtime, Runtime::Create(BuiltinRegistry(), {.threads = 2}));
namespace temper {

// The kit for kernel authors defines these.
class GpuDriver;       // runtime/gpu/gpu_driver.h
class KernelObserver;  // runtime/op/kernel_observer.h
class Registry;        // runtime/op/registry.h
struct Environment;    // runtime/op/dispatch.h
// These are internal.
class Gpu;
struct SharedEnvironment;

struct RuntimeOptions {
  // The number of parts into which a kernel divides its work, up to kMaxThreads. 0 means one for
  // each available core. Results can differ in their last bits between counts, and on the CPU they
  // depend on no other option but `tuning`.
  int threads = 0;
  // Which threads run the work.
  Placement engine = Placement::kPooled;
  // How many threads may be busy at once, up to kMaxThreads. This counts parallel branches, loops
  // inside kernels, and callers that wait in Session::Run. 0 means `threads`.
  int workers = 0;
  // How many streams a GPU has for kernels, and how many threads Placement::kPerDevice uses. From 1
  // to kMaxThreads.
  int streams = 1;
  // The most bytes to take from the host, and again from the GPU, for tensors, weights, scratch
  // memory and cached blocks together. 0 means `memory_fraction` of what is free when the runtime
  // is created.
  size_t memory_limit = 0;
  // Above 0 and at most 1.
  double memory_fraction = Budget().fraction;

  // A GPU from OpenCuda(), or null for none. A node runs there if a GPU kernel accepts it, and
  // otherwise on the CPU.
  std::shared_ptr<GpuDriver> gpu;
  // Lets cuDNN and cuBLAS round fp32 operands to 11 significant bits.
  bool tf32 = false;
  // The most scratch memory that one of cuDNN's plans may ask for. 0 means a quarter of the budget.
  size_t workspace_limit = 0;

  // The seams, through which a program or a test can replace or watch what the runtime uses. Null
  // selects the system's threads, the heap, no observer and the system's files. The runtime shares
  // the ownership of each.
  std::shared_ptr<Threading> threading;
  std::shared_ptr<RawMemory> memory;
  std::shared_ptr<KernelObserver> observer;
  std::shared_ptr<FileSystem> files;

  // The sizes at which the runtime changes how it works.
  Tuning tuning;

  // The seed of the random operators that have none of their own. With it, every session draws the
  // same series of numbers over its runs. Without it, each session gets a seed from the system.
  std::optional<uint64_t> random_seed;
  // Makes a random node draw the same numbers in every launch, so that runs can be compared. They
  // then follow only from the node's own seed.
  bool freeze_random_numbers = false;
};

// Thread-safe. Sessions, futures and eager tensors keep a runtime's engine open. When the last of
// these and the runtime itself have been dropped, in any order and on any thread, the engine is
// closed and cancels what is unfinished.
class Runtime {
 public:
  // Starts the threads and the GPU. The runtime shares `registry`, which must not change
  // afterwards.
  //   InvalidArgument                        an option is out of range, the registry is null, or it
  //                                          was given an incomplete definition
  //   ResourceExhausted                      a thread could not be started
  //   Unavailable                            the free memory is unknown; set `memory_limit`
  //   FailedPrecondition, reasons::kClosed   the process is exiting
  // A GPU that cannot be started gives its driver's error.
  static absl::StatusOr<std::shared_ptr<Runtime>> Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Cancels or finishes the work in flight, waits for it, joins the threads and calls Trim. Inside
  // a task it does not wait. Later work fails with reasons::kClosed, and earlier results stay
  // valid. It may be called again.
  void Close(Unfinished unfinished = Unfinished::kCancel);
  // Gives cached memory back to the host and to the GPU. It first waits for the GPU's queued work.
  void Trim() const;

  // Returns a copy on the runtime's GPU, without waiting for it. Sessions, their states, eager mode
  // and trainers take such a tensor; models and files refuse it. A tensor without elements stays on
  // the host.
  //   InvalidArgument                            there is no GPU, or the tensor holds no numbers
  //   ResourceExhausted, reasons::kMemoryLimit   the GPU's budget has no room
  absl::StatusOr<Tensor> ToGpu(const Tensor& tensor) const;
  // Returns a tensor whose elements are `memory`, which lies on the runtime's GPU and counts in no
  // budget. The caller's own work on it must have ended. `memory` is dropped once the tensor, its
  // copies and the runtime's work on them have gone. Fails with InvalidArgument as ToGpu does, and
  // unless the memory has the type's size and the alignment of an element.
  absl::StatusOr<Tensor> BorrowGpuMemory(const TensorType& type, Buffer memory) const;

  // The value of RuntimeOptions::threads, with 0 replaced by the number of cores.
  int threads() const;
  // Returns the state of the host's pool. A GPU has a separate pool.
  MemoryStats memory_stats() const;

  // The engine, for tasks of the program's own. The reference is valid while the runtime exists.
  Engine& engine() const { return *engine_; }
  // The host's pool. Tensors that a program takes from it count in the budget.
  const std::shared_ptr<Allocator>& allocator() const;

  // The remaining methods are for Temper's own code, and may change in any release.

  Gpu* gpu() const;  // Null if there is none.
  const std::shared_ptr<const SharedEnvironment>& shared_environment() const {
    return shared_environment_;
  }
  Environment environment() const;

 private:
  Runtime() = default;

  std::shared_ptr<const SharedEnvironment> shared_environment_;
  std::shared_ptr<Engine> engine_;
};

}  // namespace temper
