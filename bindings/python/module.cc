#include "bindings/python/module.h"

#include "bindings/common/fork_gate.h"
#include "bindings/common/setup.h"
#include "bindings/python/callbacks.h"
#include "bindings/python/errors.h"
#include "bindings/python/values.h"

#include "runtime/base/log.h"

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): nanobind's definition.
NB_MODULE(_native, module) {
  namespace python = temper::python;
  // A daemon thread may rightly hold objects at exit.
  nanobind::set_leak_warnings(false);
  // If a thread without the GIL made these, a fork could leave them half made.
  temper::SharedRegistry();
  const temper::ForkGate first_gate;
  python::InstallProcessHooks();
  module.attr("version") = TEMPER_VERSION;
  module.def("set_error_classes", python::SetErrorClasses);
  module.def("set_dtypes", python::SetDTypes);
  module.def("set_verbose_logging", temper::SetVerboseLogging);
  module.def("stop_callbacks", python::StopCallbacks);
  python::DefineValues(module);
  python::DefineRuntime(module);
  python::DefineFuture(module);
  python::DefineSession(module);
  python::DefineEager(module);
  python::DefineTrainer(module);
}
