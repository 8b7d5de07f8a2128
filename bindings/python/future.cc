// The class Future.
#include <nanobind/stl/optional.h>

#include "bindings/python/callbacks.h"
#include "bindings/python/errors.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"

namespace temper::python {
namespace {

const Completion& CompletionOf(const FutureHandle& future) {
  return *std::visit([](const Completion& any) { return &any; }, future.get());
}

nb::object ResultOf(const FutureHandle& future) {
  WaitFor(CompletionOf(future));
  return std::visit([](const auto& any) -> nb::object { return ToPython(ValueOrRaise(any.Get())); },
                    future.get());
}

}  // namespace

bool WaitFor(const Completion& completion, absl::Duration timeout) {
  return WaitInterruptibly(
      [&](absl::Duration slice) {
        completion.Wait(slice).IgnoreError();
        return completion.ready();
      },
      timeout);
}

void DefineFuture(nb::module_& module) {
  nb::class_<FutureHandle>(module, "Future")
      .def("ready", [](const FutureHandle& self) { return CompletionOf(self).ready(); })
      .def(
          "wait",
          [](const FutureHandle& self, std::optional<double> timeout) {
            return WaitFor(CompletionOf(self), TimeoutOf(timeout));
          },
          nb::arg().none())
      .def("result", ResultOf)
      .def("cancel", [](const FutureHandle& self) { CompletionOf(self).Cancel(); })
      .def("call_when_ready", [](const FutureHandle& self, nb::object callback) {
        CallWhenReady(CompletionOf(self), std::move(callback));
      });
}

}  // namespace temper::python
