#pragma once

#include <cstdint>
#include <span>

#include "kernels/ops/conv/conv.h"
#include "runtime/op/kernel.h"

// The vector code of a Winograd convolution, on channels-last activations.
namespace temper::winograd {

// The sizes of a node, and of the buffers between the stages. Tiles are numbered over the batch,
// and go through the stages a block at a time.
struct Shape {
  WindowAxis height, width;
  int64_t inputs, outputs;  // Channels.
  bool has_bias;
  int addends;
  float low, high;  // The activation.
  int64_t block_tiles;
  // The floats from one of a block's 36 matrices to the next, before and after the multiplication.
  int64_t patches_step, products_step;
};

struct Block {
  int64_t first_tile, tiles;
  float* patches;
  float* products;
};

struct Weights {
  float* transformed;  // [product][panel of outputs][input][output]
  float* direct;       // [output][tap][input]
};

struct Stages {
  int64_t lanes;
  int64_t panel;      // Output channels are padded to a multiple of this,
  int64_t row_group;  // and a block's tiles to a multiple of this.
  // Fills the given panels. Returns whether all that it wrote is finite.
  bool (*pack)(const Shape&, const float* filters, const Weights&, int64_t begin, int64_t end);
  // The first and the last take a range of the block's tiles, the second one of the 36 products.
  void (*gather)(const Shape&, const LaunchArgs&, const Block&, int64_t begin, int64_t end);
  void (*multiply)(const Shape&, const Weights&, const Block&, int64_t begin, int64_t end);
  void (*scatter)(const Shape&, const LaunchArgs&, const Weights&, const Block&, int64_t begin,
                  int64_t end);
};

}  // namespace temper::winograd
