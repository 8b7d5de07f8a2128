#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/backends/highway/blocks.h"
#include "kernels/backends/highway/indices.h"
#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/layout.h"

namespace temper {

// The general loop of the Gather and Scatter operators. Each sees its data as an array of equal
// slices, of which its indices pick some. The offset of a pick is a part that its position decides,
// plus a part that one tuple of indices decides.
//
// For example, Gather on axis 1 of the shape [2, 5, 3] has 10 slices of 3 elements. With the
// indices [4, 0] it makes four picks, at the offsets 0 + 4, 0 + 0, 5 + 4 and 5 + 0.
class SlicePicker {
 public:
  using Visit = absl::FunctionRef<void(int64_t first_pick, std::span<const int64_t> offsets)>;

  static absl::StatusOr<SlicePicker> Create(const KernelRequest& request) {
    ABSL_RETURN_IF_ERROR(RequireCopyableElements(request));
    const TensorType &x = request.type(0), &indices = request.type(1);
    if (indices.empty()) return Unsupported("an operand is empty");
    const bool is_gather = request.node.op == "Gather";
    const int axis =
        is_gather ? request.params<GatherParams>().axis : request.params<IndexingParams>().axis;
    if (!is_gather && !request.params<IndexingParams>().tuples) {
      Dims strides = RowMajorStrides(x.dims());
      strides[axis] = 0;
      return SlicePicker(request, {indices.dims(), strides}, axis, axis + 1, x.rank());
    }
    const int end = axis + (is_gather ? 1 : static_cast<int>(indices.dims().back()));
    const int64_t tuples =
        is_gather ? indices.elements() : indices.Extent(axis, indices.rank() - 1);
    return SlicePicker(request, {Dims{x.Extent(0, axis), tuples}, Dims{x.Extent(axis, end), 0}},
                       axis, end, end);
  }

  int64_t picks() const { return positions_.positions(); }
  int64_t slice_elements() const { return slice_elements_; }

  // Returns InvalidArgument if an index is out of range.
  absl::Status Check(const Tensor& indices) const {
    const auto length = static_cast<int>(strides_.size());
    for (int part = 0; part < length; ++part) {
      if (AreInRange({indices, part, length, indices.elements() / length}, data_.dim(axis_ + part)))
        continue;
      for (int64_t i = 0; const int64_t index : ToInt64s(indices))
        ABSL_RETURN_IF_ERROR(
            NormalizeIndex(index, data_, axis_ + static_cast<int>(i++ % length)).status());
    }
    return absl::OkStatus();
  }

  // Visits the picks from `begin` to `end` in blocks. The indices must have passed Check.
  void ForEachBlock(const Tensor& indices, int64_t begin, int64_t end, Visit visit) const {
    Block room;
    for (int64_t first = begin; first < end; first += block_elements_) {
      const std::span offsets(room.as<int64_t>(), std::min(block_elements_, end - first));
      positions_.ListOffsets(first, offsets);
      AddIndices(indices, first, offsets);
      visit(first, offsets);
    }
  }

 private:
  // A tuple indexes the axes from `axis` up to `end`. Those from `slice_axis` on form a slice.
  SlicePicker(const KernelRequest& request, OffsetWalk positions, int axis, int end, int slice_axis)
      : data_(request.type(0)),
        positions_(std::move(positions)),
        axis_(axis),
        slice_elements_(data_.Extent(slice_axis, data_.rank())),
        block_elements_(BlockElements(request.tuning)) {
    for (int i = axis; i < end; ++i) strides_.push_back(data_.Extent(i + 1, slice_axis));
  }

  // Gather uses all its indices again for each outer position.
  void AddIndices(const Tensor& indices, int64_t first, std::span<int64_t> offsets) const {
    const auto length = static_cast<int>(strides_.size());
    const int64_t tuples = indices.elements() / length;
    for (int64_t tuple = first % tuples; !offsets.empty(); tuple = 0) {
      const int64_t count = std::min(std::ssize(offsets), tuples - tuple);
      for (int part = 0; part < length; ++part) {
        AddPositions({indices, tuple * length + part, length, count}, data_.dim(axis_ + part),
                     strides_[part], offsets.data());
      }
      offsets = offsets.subspan(count);
    }
  }

  TensorType data_;
  OffsetWalk positions_;
  int axis_;
  Dims strides_;  // For each index of a tuple, in slices.
  int64_t slice_elements_;
  int64_t block_elements_;
};

}  // namespace temper
