#pragma once

#include "sanitizers/seams/simgpu/sim_gpu.h"

namespace temper {

// Returns the CUDA back end's own GpuLibraries, with emulated cuDNN and cuBLAS functions that queue
// their work on `gpu`. Only the functions for descriptors are the real cuDNN's. Returns null in a
// build without the CUDA toolkit.
absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenEmulatedLibraries(
    SimGpu& gpu, std::span<const GpuDriver::Stream> streams, Threading& threading);

}  // namespace temper
