#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/gpu/gpu.h"
#include "runtime/op/dispatch.h"

namespace temper {

// Where a run's caller wants an output.
enum class Residence : uint8_t { kHost, kGpu, kWhereComputed };

// Brings the outputs of an ended run to where the caller wants them. Bind and Place replace
// `output`, whose elements may arrive only in Finish. So all downloads share one wait.
class OutputDelivery {
 public:
  explicit OutputDelivery(const Environment& environment) : environment_(environment) {}

  // Puts the output called `name` into a tensor of the caller's, which must have its type.
  absl::Status Bind(std::string_view name, const Tensor& destination, Tensor& output);
  // Puts it into memory of its own. `is_own` says that it shares its elements with nothing yet.
  absl::Status Place(Residence residence, bool is_own, Tensor& output);
  absl::Status Finish();

 private:
  const Environment& environment_;
  std::vector<Gpu::Transfer> downloads_;
};

}  // namespace temper
