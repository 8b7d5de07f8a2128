#pragma once

#include <cstddef>
#include <cstdint>

// Every limit on input. docs/runtime.md repeats them for users.
namespace temper {

inline constexpr int kMinOpset = 1;
inline constexpr int kMaxOpset = 27;

inline constexpr int kMaxRank = 12;
// Bounds the product of a shape's non-zero dimensions, so that any partial product, in bytes,
// fits 64 bits with room to spare.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

inline constexpr int kMaxSpatialRank = 3;
// Kernel extents, strides, dilations and pads.
inline constexpr int64_t kMaxWindowParameter = int64_t{1} << 20;
// Of DepthToSpace and SpaceToDepth.
inline constexpr int64_t kMaxBlockSize = 1024;

// Protobuf's own limit. Larger models keep their weights in external data.
inline constexpr size_t kMaxProtobufBytes = (size_t{1} << 31) - 1;
inline constexpr size_t kMaxCaseBytes = size_t{16} << 20;
// Brackets in ONNX text, whose parser recurses.
inline constexpr int kMaxTextNesting = 64;

// Control-flow nodes, and shapes that depend on values which only the run yields, one after
// another. Each plans the rest of the graph anew.
inline constexpr int kMaxLateShapes = 100;

inline constexpr int kMaxSubgraphDepth = 16;
// Of a model's own functions, which are inlined as it is loaded.
inline constexpr int kMaxCallDepth = 64;
// How much inlining may add to twice the size of the model.
inline constexpr size_t kMaxInlinedBytes = size_t{64} << 20;

inline constexpr int kMaxThreads = 1024;

// Before it, broadcasting has other rules.
inline constexpr int kMinGradientOpset = 7;
inline constexpr size_t kMaxCheckpointHeaderBytes = size_t{16} << 20;
// Of a data queue.
inline constexpr int kMaxPrefetchedBatches = 1024;
// Counts of steps and of examples, so that neither can overflow.
inline constexpr int64_t kMaxTrainingCount = int64_t{1} << 62;
// Of a data file once it is unzipped.
inline constexpr size_t kMaxUnzippedBytes = size_t{4} << 30;

}  // namespace temper
