// The classes Runtime, Model and Port.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/common/setup.h"
#include "bindings/python/errors.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"

#include "runtime/onnx/model.h"
#include "runtime/tensor/value_kind.h"

namespace temper::python {
namespace {

RuntimeHandle CreateRuntime(const std::string& device, int threads, size_t memory_limit,
                            std::optional<uint64_t> seed) {
  RuntimeHandle runtime(ValueOrRaise(WithoutGil([&] {
    return OpenRuntime(device,
                       {.threads = threads, .memory_limit = memory_limit, .random_seed = seed});
  })));
  CloseAtExit(runtime.get()->engine());
  return runtime;
}

// With a runtime, the weights count in its budget.
WeightOptions WeightsIn(const RuntimeHandle* runtime) {
  return {.allocator = runtime != nullptr ? runtime->get()->allocator().get() : nullptr,
          .registry = SharedRegistry().get()};
}

ModelHandle Load(const nb::bytes& path, const RuntimeHandle* runtime) {
  const std::filesystem::path file = PathOf(path);
  const WeightOptions weights = WeightsIn(runtime);
  return {ValueOrRaise(
      WithoutGil([&] { return LoadModel(file, weights.allocator, weights.registry); }))};
}

ModelHandle Parse(const nb::bytes& data, bool is_text, const RuntimeHandle* runtime) {
  const std::string_view contents(data.c_str(), data.size());
  return {ValueOrRaise(WithoutGil(
      [&] { return (is_text ? ParseModelText : ParseModel)(contents, WeightsIn(runtime)); }))};
}

// Returns None for an open rank. An open dimension is its name, or None.
nb::object DeclaredShape(const Port& port) {
  if (!port.declared || !port.declared->dims) return nb::none();
  nb::list shape = NewList();
  for (const DeclaredDim& dim : *port.declared->dims) {
    if (dim.size >= 0) {
      shape.append(dim.size);
    } else {
      shape.append(dim.symbol.empty() ? nb::none() : ToStr(dim.symbol));
    }
  }
  return std::move(shape);
}

ValueKind DeclaredKind(const Port& port) { return port.declared.value_or(DeclaredType()).kind; }

}  // namespace

nb::list PortList(std::span<const Port> ports) {
  nb::list list = NewList();
  for (const Port& port : ports) list.append(nb::cast(port, nb::rv_policy::copy));
  return list;
}

std::filesystem::path PathOf(const nb::bytes& path) {
  const std::string_view text(path.c_str(), path.size());
  if (text.find('\0') != std::string_view::npos) RaiseIfError(Invalid("the path holds a NUL"));
  return text;
}

void DefineRuntime(nb::module_& module) {
  nb::class_<RuntimeHandle>(module, "Runtime")
      .def_static("create", CreateRuntime, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("threads", [](const RuntimeHandle& self) { return self.get()->threads(); })
      .def("live_bytes",
           [](const RuntimeHandle& self) { return self.get()->memory_stats().live_bytes; })
      .def("reserved_bytes",
           [](const RuntimeHandle& self) { return self.get()->memory_stats().reserved_bytes; })
      .def("trim", [](const RuntimeHandle& self) { WithoutGil([&] { self.get()->Trim(); }); })
      .def("close", [](const RuntimeHandle& self) { WithoutGil([&] { self.get()->Close(); }); });
  nb::class_<Port>(module, "Port")
      .def("name", [](const Port& self) { return ToStr(self.name); })
      .def("dtype",
           [](const Port& self) { return self.declared ? Name(self.declared->dtype) : ""; })
      .def("shape", DeclaredShape)
      .def("is_optional", [](const Port& self) { return IsOptional(DeclaredKind(self)); })
      .def("is_sequence", [](const Port& self) {
        return WithoutOptional(DeclaredKind(self)) == ValueKind::kSequence;
      });
  nb::class_<ModelHandle>(module, "Model")
      .def_static("load", Load, nb::arg(), nb::arg().none())
      .def_static("parse", Parse, nb::arg(), nb::arg(), nb::arg().none())
      .def("inputs", [](const ModelHandle& self) { return PortList(self.graph.inputs); })
      .def("optional_inputs",
           [](const ModelHandle& self) { return PortList(self.graph.optional_inputs); });
}

}  // namespace temper::python
