#pragma once

#include <cstdint>
#include <span>

#include "kernels/ops/conv/conv.h"
#include "runtime/op/kernel.h"

// The vector code of a Winograd convolution, on channels-last activations.
namespace temper::winograd {

// The sizes of a node, and of the buffers between the stages. Tiles are numbered through the whole
// batch, and pass through the stages one block at a time.
struct Shape {
  WindowAxis height, width;
  int64_t inputs, outputs;  // The numbers of channels.
  bool has_bias;
  int addends;
  float low, high;  // The bounds to which the activation clamps.
  int64_t block_tiles;
  // The distance in floats between a block's 36 matrices, before and after the multiplication.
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
  int64_t panel;      // The output channels are padded to a multiple of this.
  int64_t row_group;  // A block's tiles are padded to a multiple of this.
  // Transforms the filters of the panels from `begin` to `end`. Returns whether all results are
  // finite.
  bool (*pack)(const Shape&, const float* filters, const Weights&, int64_t begin, int64_t end);
  // `gather` transforms the input patches, and `scatter` transforms the products into outputs. Both
  // take a range of the block's tiles. `multiply` takes a range of the 36 products.
  void (*gather)(const Shape&, const LaunchArgs&, const Block&, int64_t begin, int64_t end);
  void (*multiply)(const Shape&, const Weights&, const Block&, int64_t begin, int64_t end);
  void (*scatter)(const Shape&, const LaunchArgs&, const Weights&, const Block&, int64_t begin,
                  int64_t end);
};

}  // namespace temper::winograd
