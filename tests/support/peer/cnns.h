#pragma once

#include <array>
#include <string_view>

#include "runtime/session/inputs.h"

namespace temper {

// The onnx package's `light` models.
inline constexpr std::array<std::string_view, 9> kLightCnns = {
    "bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50",
    "shufflenet",   "squeezenet",  "vgg19",        "zfnet512"};

// Loads one of kLightCnns, with seeded random weights in place of its constant weights.
Graph LoadLightCnn(std::string_view name);

// Removes a final Softmax, whose output for large logits is one-hot and hides errors in the rest.
Graph WithoutFinalSoftmax(Graph graph);

// MobileNet v1 at 224x224, with seeded random weights.
Graph MobileNet(int64_t batch);

// An untrained classifier of grey 28x28 images into ten classes.
Graph SmallCnn();

TensorMap RandomInputs(const Graph& graph);

}  // namespace temper
