#pragma once

#include "kernels/testing/random.h"
#include "runtime/session/runtime.h"

// The ways in which a program can hand tensors to a runtime's GPU, and read them from there. The
// program's own work on the GPU goes through the driver, on a stream that the runtime does not
// know.
namespace temper {

// Returns the tensor itself, or a copy on the GPU: in the runtime's memory, as a view that is not
// aligned, in memory that the program lends, or from eager mode. Without a GPU it draws nothing.
absl::StatusOr<Tensor> PlaceAnywhere(const std::shared_ptr<Runtime>& runtime, const Tensor& tensor,
                                     Random& random);

// Returns the elements on the host. The runtime or the program fetches those on the GPU.
absl::StatusOr<Tensor> ReadAnyhow(const Runtime& runtime, const Tensor& tensor, Random& random);

}  // namespace temper
