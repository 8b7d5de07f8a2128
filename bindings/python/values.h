#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "bindings/python/loans.h"

#include "runtime/tensor/tensor.h"

// Converts between the runtime's values and NumPy's arrays. All needs the GIL. temper/_values.py
// first brings anything else into one of the two forms that ToTensor takes, so no Python code runs
// during a conversion.
namespace temper::python {

// The class _native.Value: a tensor, a sequence or an optional.
struct Value {
  explicit Value(Tensor held, bool read_only = false)
      : tensor(std::move(held)), is_read_only(read_only) {}
  Value(Value&&) noexcept = default;
  Value& operator=(Value&&) = delete;
  ~Value();

  GiveBackOnReturn give_back;
  Tensor tensor;
  bool is_read_only;  // The lender of the elements does not let them be written.
};

// `dtypes` has pairs of an element type's name in ONNX and a dtype, the usual one first.
void SetDTypes(const nanobind::list& dtypes);

// `value` is a Value, or an array with one of those dtypes. See BorrowOrCopy.
absl::StatusOr<Tensor> ToTensor(nanobind::handle value);
// Converts the values of a dict by name. An error names the input.
TensorMap ToTensors(const nanobind::dict& feed);

// Returns an array, which shares the elements of numbers and keeps them alive. Strings become an
// array of objects, a sequence a list, and an empty optional or an absent tensor None. A tensor on
// a GPU becomes a Value.
nanobind::object ToPython(const Tensor& value, bool is_read_only = false);
nanobind::list ToPython(std::span<const Tensor> values);

// These make lists under NoCollection, which nanobind's own conversions would not.
nanobind::list NewList();
nanobind::list ToList(DimSpan dims);

}  // namespace temper::python
