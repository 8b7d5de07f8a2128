// The classes Eager and EagerTensor.
#include "runtime/session/eager.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/python/errors.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"

#include "runtime/onnx/input_types.h"

namespace temper::python {
namespace {

using EagerHandle = DroppedWithoutGil<std::shared_ptr<Eager>>;
using EagerTensorHandle = DroppedWithoutGil<EagerTensor>;

template <typename T>
T ScalarOf(nb::handle value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return FromStr(value);
  } else {
    T number{};
    if (!nb::try_cast(value, number)) RaiseIfError(Invalid("an attribute's number is too large"));
    return number;
  }
}

template <typename T>
Attribute ScalarOrList(nb::handle value) {
  if (!nb::isinstance<nb::list>(value)) return ScalarOf<T>(value);
  std::vector<T> items;
  for (const nb::handle item : nb::borrow<nb::list>(value)) items.push_back(ScalarOf<T>(item));
  return items;
}

// `value` is an int, a float, a str, a list of one of those, or what ToTensor takes.
Attribute AttributeOf(nb::handle value) {
  const bool is_list = nb::isinstance<nb::list>(value);
  if (is_list && nb::len(value) == 0) return Dims();
  const nb::handle first = is_list ? PyList_GET_ITEM(value.ptr(), 0) : value;
  if (nb::isinstance<nb::int_>(first)) return ScalarOrList<int64_t>(value);
  if (nb::isinstance<nb::float_>(first)) return ScalarOrList<float>(value);
  if (nb::isinstance<nb::str>(first)) return ScalarOrList<std::string>(value);
  // A prepared operator keeps its attributes, so it must not share the caller's array.
  return ValueOrRaise(ValueOrRaise(ToTensor(value)).Clone());
}

// None stands for an absent tensor.
std::vector<EagerTensor> EagerTensorsIn(const nb::list& handles) {
  std::vector<EagerTensor> tensors;
  for (const nb::handle handle : handles)
    tensors.push_back(handle.is_none() ? EagerTensor()
                                       : nb::cast<const EagerTensorHandle&>(handle).get());
  return tensors;
}

EagerHandle CreateEager(const RuntimeHandle& runtime, std::optional<int> opset) {
  return EagerHandle(ValueOrRaise(Eager::Create(runtime.get(), {opset.value_or(kMaxOpset)})));
}

EagerTensorHandle Upload(const EagerHandle& eager, nb::handle value) {
  const GiveBackOnReturn give_back;
  const Tensor tensor = ValueOrRaise(ToTensor(value));
  return EagerTensorHandle(ValueOrRaise(WithoutGil([&] { return eager.get()->Upload(tensor); })));
}

nb::list Issue(const EagerHandle& eager, nb::handle op, const nb::list& inputs,
               const nb::dict& attributes, const nb::list& outputs) {
  const GiveBackOnReturn give_back;
  EagerCall call{FromStr(op), EagerTensorsIn(inputs), {}, EagerTensorsIn(outputs)};
  for (const auto [name, value] : attributes) call.attributes[FromStr(name)] = AttributeOf(value);
  Issued issued = ValueOrRaise(WithoutGil([&] { return eager.get()->Issue(std::move(call)); }));
  nb::list results = NewList();
  for (EagerTensor& output : issued.outputs) results.append(EagerTensorHandle(std::move(output)));
  return results;
}

nb::list TypeNamesOfInputs(const EagerHandle& eager, nb::handle op, size_t count) {
  nb::list names = NewList();
  for (const std::string& name : InputTypeNames(FromStr(op), eager.get()->opset(), count))
    names.append(ToStr(name));
  return names;
}

}  // namespace

void DefineEager(nb::module_& module) {
  using Self = const EagerTensorHandle&;
  nb::class_<EagerTensorHandle>(module, "EagerTensor")
      .def("dtype", [](Self self) { return Name(self.get().type().dtype()); })
      .def("shape", [](Self self) { return ToList(self.get().type().dims()); })
      .def("fetch", [](Self self) { return FutureHandle(self.get().Fetch()); })
      .def("fetch_where_it_lies",
           [](Self self) { return FutureHandle(self.get().FetchWhereItLies()); })
      .def("snapshot",
           [](Self self) { return EagerTensorHandle(ValueOrRaise(self.get().Snapshot())); });
  nb::class_<EagerHandle>(module, "Eager")
      .def_static("create", CreateEager, nb::arg(), nb::arg().none())
      .def("upload", Upload)
      .def("input_type_names", TypeNamesOfInputs)
      .def("issue", Issue);
}

}  // namespace temper::python
