#include "bindings/python/values.h"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <vector>

#include "absl/base/no_destructor.h"
#include "bindings/common/borrowed_tensor.h"
#include "bindings/python/dlpack.h"
#include "bindings/python/errors.h"
#include "bindings/python/gil.h"
#include "bindings/python/module.h"

#include "runtime/onnx/tensor_file.h"
#include "runtime/tensor/compact.h"

namespace temper::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

struct NumpyType {
  DType dtype;
  PyArray_Descr* descriptor;  // Its reference is never given up.
};

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it is set once.
absl::NoDestructor<std::vector<NumpyType>> numpy_types;

DType DTypeNamed(std::string_view name) {
  const std::optional<DType> dtype = DTypeFromName(name);
  if (!dtype) RaiseIfError(Unsupported("Temper has no element type '", name, "'"));
  return *dtype;
}

PyArrayObject* AsArray(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

absl::StatusOr<Tensor> BorrowArray(nb::handle object) {
  PyArrayObject* const array = AsArray(object);
  const auto known = std::ranges::find_if(*numpy_types, [&](const NumpyType& type) {
    return type.descriptor->type_num == PyArray_TYPE(array);
  });
  if (known == numpy_types->end() || PyArray_ISBYTESWAPPED(array))
    return Invalid("the array's dtype is none of Temper's element types");
  const size_t rank = PyArray_NDIM(array);
  const int64_t* const dims = PyArray_DIMS(array);
  ABSL_ASSIGN_OR_RETURN(const TensorType type,
                        TensorType::Make(known->dtype, Dims(dims, dims + rank)));
  const auto give_back = [](void* lender) { Py_DECREF(static_cast<PyObject*>(lender)); };
  return BorrowOrCopy(type, PyArray_DATA(array), {PyArray_STRIDES(array), rank},
                      BeginLoan(give_back, object.inc_ref().ptr()));
}

// With null `data`, NumPy allocates the elements.
nb::object NewArray(const Tensor& like, const std::byte* data, int flags) {
  const auto known = std::ranges::find(*numpy_types, like.dtype(), &NumpyType::dtype);
  if (known == numpy_types->end())
    RaiseIfError(Unsupported("NumPy and ml_dtypes have no type for ", Name(like.dtype())));
  Py_INCREF(known->descriptor);
  return Checked(PyArray_NewFromDescr(&PyArray_Type, known->descriptor, like.type().rank(),
                                      like.dims().data(), /*strides=*/nullptr,
                                      const_cast<std::byte*>(data), flags, /*obj=*/nullptr));
}

nb::object SharingArray(const Tensor& tensor, bool is_read_only) {
  nb::object array = NewArray(tensor, tensor.bytes().data(),
                              is_read_only ? NPY_ARRAY_CARRAY_RO : NPY_ARRAY_CARRAY);
  nb::object owner = nb::cast(Value(tensor));
  if (PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) != 0) throw nb::python_error();
  return array;
}

// Temper extends the sign of a small integer through its byte, and ml_dtypes leaves zeros there.
nb::object MaskedArray(const Tensor& tensor) {
  const auto mask = static_cast<std::byte>((1 << FindCompactFormat(tensor.dtype())->bits) - 1);
  Tensor copy = ValueOrRaise(tensor.Clone());
  for (std::byte& element : copy.mutable_bytes()) element &= mask;
  return SharingArray(copy, /*is_read_only=*/false);
}

nb::object StringArray(const Tensor& tensor) {
  nb::object array = NewArray(tensor, nullptr, 0);
  auto** slot = static_cast<PyObject**>(PyArray_DATA(AsArray(array)));
  for (const std::string_view text : tensor.strings()) *slot++ = ToStr(text).release().ptr();
  return array;
}

Value FromArray(nb::handle array) {
  const GiveBackOnReturn give_back;
  if (!PyArray_Check(array.ptr())) throw nb::type_error("expected a NumPy array");
  return Value(ValueOrRaise(BorrowArray(array)), !PyArray_ISWRITEABLE(AsArray(array)));
}

Value FromStrings(Dims dims, const std::vector<nb::bytes>& strings) {
  std::vector<std::string_view> views;
  views.reserve(strings.size());
  for (const nb::bytes& text : strings) views.emplace_back(text.c_str(), text.size());
  return Value(ValueOrRaise(Tensor::FromStrings(std::move(dims), views)));
}

Value FromItems(std::string_view dtype, const nb::list& items) {
  const GiveBackOnReturn give_back;
  std::vector<Tensor> tensors;
  for (const nb::handle item : items) tensors.push_back(ValueOrRaise(ToTensor(item)));
  return Value(ValueOrRaise(Tensor::FromItems(DTypeNamed(dtype), tensors)));
}

Value EmptyOptional(std::string_view dtype, bool of_sequence) {
  return Value(ValueOrRaise(Tensor::EmptyOptional(
      DTypeNamed(dtype), of_sequence ? ValueKind::kOptionalSequence : ValueKind::kOptionalTensor)));
}

nb::object ToHostObject(const Value& value) {
  if (!value.tensor.on_gpu()) return ToPython(value.tensor, value.is_read_only);
  RaiseIfError(WithoutGil([&] { return WaitForAllUsers(value.tensor); }));
  return ToPython(ValueOrRaise(WithoutGil([&] { return value.tensor.ToHost(); })));
}

void WriteInputFile(const nb::bytes& path, const Port& port, nb::handle value) {
  const GiveBackOnReturn give_back;
  const Tensor tensor = ValueOrRaise(ToTensor(value));
  const std::filesystem::path file = PathOf(path);
  const ValueKind kind = port.declared ? port.declared->kind : tensor.kind();
  RaiseIfError(WithoutGil([&] { return WriteValueFile(file, tensor, kind, port.name); }));
}

}  // namespace

Value::~Value() {
  // Dropping borrowed memory waits for the GPU's work on it.
  if (tensor.on_gpu()) WithoutGil([&] { tensor = Tensor(); });
}

void SetDTypes(const nb::list& dtypes) {
  for (const nb::handle pair : dtypes) {
    nb::object descriptor = pair[1];
    if (!PyArray_DescrCheck(descriptor.ptr())) throw nb::type_error("expected a dtype");
    numpy_types->push_back({DTypeNamed(FromStr(pair[0])),
                            reinterpret_cast<PyArray_Descr*>(descriptor.release().ptr())});
  }
}

absl::StatusOr<Tensor> ToTensor(nb::handle value) {
  if (PyArray_Check(value.ptr())) return BorrowArray(value);
  return nb::cast<const Value&>(value).tensor;
}

TensorMap ToTensors(const nb::dict& feed) {
  TensorMap tensors;
  for (const auto [key, value] : feed) {
    std::string name = FromStr(key);
    absl::StatusOr<Tensor> tensor = ToTensor(value);
    if (!tensor.ok()) RaiseIfError(InContext(tensor.status(), absl::StrCat("input '", name, "'")));
    tensors.emplace(std::move(name), *std::move(tensor));
  }
  return tensors;
}

nb::object ToPython(const Tensor& value, bool is_read_only) {
  if (value.kind() == ValueKind::kSequence) return ToPython(value.items());
  if (!value.present() || value.kind() != ValueKind::kTensor) return nb::none();
  if (value.on_gpu()) return nb::cast(Value(value));
  if (value.dtype() == DType::kString) return StringArray(value);
  if (value.dtype() == DType::kInt4 || value.dtype() == DType::kInt2) return MaskedArray(value);
  return SharingArray(value, is_read_only);
}

nb::list ToPython(std::span<const Tensor> values) {
  nb::list list = NewList();
  for (const Tensor& value : values) list.append(ToPython(value));
  return list;
}

nb::list NewList() {
  const NoCollection no_collection;
  return {};
}

nb::list ToList(DimSpan dims) {
  nb::list list = NewList();
  for (const int64_t dim : dims) list.append(dim);
  return list;
}

void DefineValues(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  nb::class_<Value>(module, "Value")
      .def_static("from_array", FromArray)
      .def_static("from_dlpack", FromDLPack, nb::arg(), nb::arg().none())
      .def_static("from_strings", FromStrings)
      .def_static("from_items", FromItems)
      .def_static("empty_optional", EmptyOptional)
      .def("dtype", [](const Value& self) { return Name(self.tensor.dtype()); })
      .def("shape", [](const Value& self) { return ToList(self.tensor.dims()); })
      .def("to_python", ToHostObject)
      .def("to_dlpack", ToDLPack);
  module.def("write_input_file", WriteInputFile);
}

}  // namespace temper::python
