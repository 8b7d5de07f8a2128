#pragma once

#include "kernels/common/axis_rows.h"

namespace temper {

// The parameters of Softmax, LogSoftmax and Hardmax, each of which maps every row on its own.
struct SoftmaxParams : AxisRows {};

}  // namespace temper
