#include "fuzz/generator/graph/settings.h"

#include "fuzz/generator/devices.h"
#include "fuzz/generator/graph/tuning_drawer.h"
#include "repro/case/onnx/schema.h"

namespace temper {

const Generator& DrawAnyGenerator(const OperatorCatalog& catalog, Random& random) {
  for (;;) {
    if (const Generator& generator = random.Pick(catalog.generators); generator.frequency > 0)
      return generator;
  }
}

int DrawOpset(Random& random, std::string_view op, int min) {
  constexpr int kAttempts = 20;
  int opset = 0;
  for (int attempt = 0; attempt < kAttempts && OnnxOutputDTypes(op, opset).empty(); ++attempt) {
    opset = random.OneIn(3) ? static_cast<int>(random.Between(min, kMaxOpset))
                            : random.OneOf({9, 13, 18, 22, 22, 25});
  }
  return opset;
}

CaseRuntime DrawRuntime(Random& random) {
  using enum CaseRuntime::Guard;
  const Device device = DrawDevice(random);
  // Guard pages find overruns, but only without them do values share an arena.
  const CaseRuntime runtime = {
      .threads = random.OneIn(4) ? random.OneOf({2, 3}) : 1,
      .device = device,
      .streams = device == Device::kCpu ? 1 : random.OneOf({1, 2}),
      .kernels = random.OneIn(16) ? KernelTier::kReference : KernelTier::kTuned,
      .guard = random.OneOf({kEnd, kEnd, kEnd, kStart, kStart, kOff, kOff, kOff, kOff, kOff})};
  return WithDrawnTuning(runtime, random);
}

}  // namespace temper
