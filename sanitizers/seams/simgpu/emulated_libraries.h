#pragma once

#include "sanitizers/seams/simgpu/sim_gpu.h"

namespace temper {

// The CUDA back end's own libraries object, on a table whose descriptor functions are the real
// cuDNN's and whose others queue emulated work on `gpu`. Null in a build without the toolkit.
absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenEmulatedLibraries(
    SimGpu& gpu, std::span<const GpuDriver::Stream> streams, Threading& threading);

}  // namespace temper
