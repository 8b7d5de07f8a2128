#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "bindings/python/gil.h"

#include "runtime/graph/graph.h"
#include "runtime/session/runtime.h"

// The parts of the extension module temper._native, and the classes that several of them use. Only
// the package calls this module, and temper/_native.pyi declares it.
namespace temper::python {

void DefineValues(nb::module_& module);
void DefineRuntime(nb::module_& module);
void DefineFuture(nb::module_& module);
void DefineSession(nb::module_& module);
void DefineEager(nb::module_& module);
void DefineTrainer(nb::module_& module);

using RuntimeHandle = DroppedWithoutGil<std::shared_ptr<Runtime>>;
using FutureHandle = DroppedWithoutGil<std::variant<Future<std::vector<Tensor>>, Future<Tensor>>>;

// The class _native.Model.
struct ModelHandle {
  Graph graph;
};

// Waits as WaitInterruptibly does, and returns whether the work has ended.
bool WaitFor(const Completion& completion, absl::Duration timeout = absl::InfiniteDuration());

nb::list PortList(std::span<const Port> ports);

// Raises an error for a path with a NUL, which would name another file.
std::filesystem::path PathOf(const nb::bytes& path);

inline absl::Duration TimeoutOf(std::optional<double> seconds) {
  return seconds ? absl::Seconds(*seconds) : absl::InfiniteDuration();
}

}  // namespace temper::python
