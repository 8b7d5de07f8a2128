#include "kernels/common/window.h"

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/common/block_sizes.h"
#include "runtime/base/check.h"

namespace temper {
namespace {

enum class AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

absl::Status CheckList(std::string_view name, DimSpan values, size_t count, int64_t min,
                       int64_t max = kMaxWindowParameter) {
  if (values.size() != count)
    return Invalid(name, " is ", ToString(values), "; expected ", count, " values");
  for (const int64_t value : values) {
    if (value < min || value > max)
      return Invalid(name, " is ", ToString(values), "; expected values from ", min, " to ", max);
  }
  return absl::OkStatus();
}

// Returns a list attribute of `count` values, each of which is `min` by default.
absl::StatusOr<Dims> ReadList(const NodeContext& context, std::string_view name, size_t count,
                              int64_t min) {
  Dims values = context.Get(name, Dims(count, min));
  ABSL_RETURN_IF_ERROR(CheckList(name, values, count, min));
  return values;
}

absl::StatusOr<AutoPad> ReadAutoPad(const NodeContext& context) {
  const auto mode = context.Get<std::string>("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode.empty()) return AutoPad::kExplicit;
  if (std::ranges::any_of(context.Get<Dims>("pads"), [](int64_t pad) { return pad != 0; })) {
    return Invalid("pads cannot be combined with auto_pad ", mode);
  }
  if (mode == "VALID") return AutoPad::kValid;
  if (mode == "SAME_UPPER") return AutoPad::kSameUpper;
  if (mode == "SAME_LOWER") return AutoPad::kSameLower;
  return Invalid("auto_pad is '", mode, "'; expected NOTSET, VALID, SAME_UPPER or SAME_LOWER");
}

// Reads the kernel's extents, the strides, the dilations and the explicit pads. The caller fills in
// the sizes and any automatic padding.
absl::StatusOr<Window> ReadWindow(const NodeContext& context, DimSpan kernel) {
  const TensorType& x = context.type(0);
  if (x.rank() < 3)
    return Invalid("the input is ", x.ToString(), "; expected batch, channel and spatial axes");
  const size_t rank = x.rank() - 2;
  if (rank > kMaxSpatialRank)
    return Unsupported(rank, " spatial axes are not supported; the limit is ", kMaxSpatialRank);
  ABSL_RETURN_IF_ERROR(CheckList("the kernel shape", kernel, rank, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims strides, ReadList(context, "strides", rank, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims dilations, ReadList(context, "dilations", rank, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims pads, ReadList(context, "pads", 2 * rank, 0));
  Window window(rank);
  for (size_t i = 0; i < rank; ++i) {
    window[i] = {.kernel = kernel[i],
                 .stride = strides[i],
                 .dilation = dilations[i],
                 .pad_begin = pads[i],
                 .pad_end = pads[rank + i]};
  }
  return window;
}

void SplitPadding(int64_t total, AutoPad mode, WindowAxis& axis) {
  total = std::max<int64_t>(total, 0);
  axis.pad_begin = mode == AutoPad::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

bool IsSame(AutoPad mode) { return mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower; }

}  // namespace

WindowAxis::Range WindowAxis::Taps(int64_t position, int64_t low, int64_t high) const {
  const auto first_at_or_after = [&](int64_t bound) {
    return std::min(CeilDiv(std::max<int64_t>(bound - Start(position), 0), dilation), kernel);
  };
  return {first_at_or_after(low), first_at_or_after(high)};
}

absl::StatusOr<Window> ResolveWindow(const NodeContext& context, DimSpan kernel) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(context, kernel));
  ABSL_ASSIGN_OR_RETURN(const AutoPad mode, ReadAutoPad(context));
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    axis.input = context.type(0).dims()[i + 2];
    if (IsSame(mode)) {
      axis.output = CeilDiv(axis.input, axis.stride);
      SplitPadding((axis.output - 1) * axis.stride + axis.span() - axis.input, mode, axis);
      continue;
    }
    const int64_t padded = axis.input + axis.pad_begin + axis.pad_end;
    const bool round_up = context.Flag("ceil_mode");
    const int64_t room = padded - axis.span() + (round_up ? axis.stride - 1 : 0);
    if (room < 0)
      return Invalid("the window spans ", axis.span(), " on axis ", i + 2,
                     ", but the padded input has only ", padded);
    axis.output = room / axis.stride + 1;
    // Rounding up never adds a window that starts beyond the input.
    if (round_up && axis.Start(axis.output - 1) >= axis.input) --axis.output;
  }
  return window;
}

absl::StatusOr<Window> ResolveTransposedWindow(const NodeContext& context, DimSpan kernel) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(context, kernel));
  ABSL_ASSIGN_OR_RETURN(const AutoPad mode, ReadAutoPad(context));
  ABSL_ASSIGN_OR_RETURN(const Dims extra, ReadList(context, "output_padding", window.size(), 0));
  Dims stated = context.Get<Dims>("output_shape");
  // Some exporters include the batch and channel sizes.
  if (stated.size() == window.size() + 2) stated.erase(stated.begin(), stated.begin() + 2);
  if (!stated.empty())
    ABSL_RETURN_IF_ERROR(CheckList("output_shape", stated, window.size(), 0, kMaxElements));

  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    axis.output = context.type(0).dims()[i + 2];
    const int64_t unpadded = (axis.output - 1) * axis.stride + extra[i] + axis.span();
    if (stated.empty() && !IsSame(mode)) {
      axis.input = unpadded - axis.pad_begin - axis.pad_end;
      if (axis.input < 0)
        return Invalid("the pads on axis ", i + 2, " exceed the output size of ", unpadded);
    } else {
      axis.input = stated.empty() ? axis.output * axis.stride : stated[i];
      SplitPadding(unpadded - axis.input, mode, axis);
    }
    axis.pad_end = axis.Start(axis.output - 1) + axis.span() - axis.input;  // This may be negative.
  }
  return window;
}

WindowVolume AsVolume(const Window& window) {
  WindowVolume volume;
  TEMPER_CHECK(window.size() <= volume.size());
  std::ranges::copy_backward(window, volume.end());
  return volume;
}

Dims Collect(const Window& window, int64_t WindowAxis::* field, Dims prefix) {
  for (const WindowAxis& axis : window) prefix.push_back(axis.*field);
  return prefix;
}

Dims Flattened(const Window& window) {
  Dims fields;
  for (const WindowAxis& a : window)
    fields.insert(fields.end(),
                  {a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_begin, a.pad_end});
  return fields;
}

Window Unflattened(DimSpan fields) {
  constexpr size_t kFields = sizeof(WindowAxis) / sizeof(int64_t);
  Window window;
  for (DimSpan a = fields; !a.empty(); a = a.subspan(kFields))
    window.push_back({a[0], a[1], a[2], a[3], a[4], a[5], a[6]});
  return window;
}

bool HasPadding(const Window& window) {
  return std::ranges::any_of(
      window, [](const WindowAxis& axis) { return axis.pad_begin + axis.pad_end > 0; });
}

bool HasEmptyWindow(const Window& window) {
  return std::ranges::any_of(window, [](const WindowAxis& axis) {
    // A window that starts inside the input has its first tap.
    for (int64_t position = 0; position < axis.output && axis.Start(position) < 0; ++position) {
      if (axis.Taps(position).empty()) return true;
    }
    return axis.output > 0 && axis.Taps(axis.output - 1).empty();
  });
}

void ForEachWindow(const Window& window, absl::FunctionRef<void(const WindowView&)> visit) {
  int64_t outputs = 1;
  for (const WindowAxis& axis : window) outputs *= axis.output;
  std::vector<Tap> taps;
  std::vector<Tap> outer_taps;
  std::vector<int64_t> positions(window.size());
  for (int64_t output = 0; output < outputs; ++output) {
    int64_t padded_size = 1;
    // Checked before any tap is listed, so that the list never outgrows one input channel.
    bool sees_input = true;
    int64_t rest = output;
    for (size_t i = window.size(); i-- > 0; rest /= window[i].output) {
      const WindowAxis& axis = window[i];
      positions[i] = rest % axis.output;
      padded_size *= axis.Taps(positions[i], -axis.pad_begin, axis.input + axis.pad_end).end;
      sees_input = sees_input && !axis.Taps(positions[i]).empty();
    }
    taps.assign(sees_input ? 1 : 0, {0, 0});
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const WindowAxis::Range range = axis.Taps(positions[i]);
      const int64_t start = axis.Start(positions[i]);
      outer_taps.swap(taps);
      taps.clear();
      for (const Tap& outer : outer_taps) {
        for (int64_t k = range.begin; k < range.end; ++k) {
          taps.push_back({outer.input * axis.input + start + k * axis.dilation,
                          outer.kernel * axis.kernel + k});
        }
      }
    }
    visit({output, taps, padded_size});
  }
}

}  // namespace temper
