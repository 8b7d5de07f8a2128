#include "runtime/session/output_delivery.h"

#include "runtime/gpu/transfers.h"

namespace temper {

absl::Status OutputDelivery::Bind(std::string_view name, const Tensor& destination,
                                  Tensor& output) {
  if (destination.type() != output.type()) {
    return Invalid("output '", name, "' is ", output.type().ToString(), ", but is bound to ",
                   destination.type().ToString());
  }
  if (output.on_gpu() && !destination.on_gpu()) {
    downloads_.push_back({output.buffer(), destination.buffer().bytes()});
  } else if (destination.buffer().data != output.buffer().data) {
    ABSL_RETURN_IF_ERROR(CopyElements(output, destination));
  }
  output = destination;
  return absl::OkStatus();
}

absl::Status OutputDelivery::Place(Residence residence, bool is_own, Tensor& output) {
  const bool to_gpu = residence == Residence::kWhereComputed
                          ? output.on_gpu()
                          : residence == Residence::kGpu && CanLieOnGpu(output.type());
  if (is_own && to_gpu == output.on_gpu()) return absl::OkStatus();
  if (output.on_gpu() && !to_gpu) {
    ABSL_ASSIGN_OR_RETURN(const Tensor on_host,
                          Tensor::Allocate(output.type(), &environment_.allocator));
    return Bind("", on_host, output);
  }
  ABSL_ASSIGN_OR_RETURN(output, to_gpu ? CopyToGpu(output, *environment_.gpu)
                                       : output.Clone(&environment_.allocator));
  return absl::OkStatus();
}

absl::Status OutputDelivery::Finish() {
  return downloads_.empty() ? absl::OkStatus() : environment_.gpu->Download(downloads_);
}

}  // namespace temper
