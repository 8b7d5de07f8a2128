#include "kernels/common/simple_kernel.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/mix.h"
#include "runtime/base/status.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

absl::Status Drop(int64_t salt, const LaunchArgs& args) {
  const double ratio = ToDoubles(args.inputs[1])[0];
  if (!(ratio >= 0) || ratio >= 1)
    return Invalid("the ratio is ", ratio, "; expected at least 0 and below 1");
  const uint64_t key = Mix(args.inputs[2].data<int64_t>()[0], salt);
  const bool has_mask = args.outputs.size() > 1 && args.outputs[1].present();
  std::vector<double> values = ToDoubles(args.inputs[0]);
  for (size_t i = 0; i < values.size(); ++i) {
    const bool kept = static_cast<double>(Mix(key, i) >> 11) * 0x1p-53 >= ratio;
    values[i] = kept ? values[i] / (1 - ratio) : 0;
    if (has_mask) args.outputs[1].mutable_data<bool>()[i] = kept;
  }
  Narrow<double>(values, args.outputs[0].dtype(), args.outputs[0].mutable_bytes().data());
  return absl::OkStatus();
}

}  // namespace

void RegisterTrainingRef(Registry& registry) {
  registry.AddReference(kDropoutOp, [](const KernelRequest& request) {
    return SimpleKernel(std::bind_front(Drop, request.Int("salt")));
  });
}

}  // namespace temper
