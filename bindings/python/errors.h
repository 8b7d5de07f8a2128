#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/status.h"

// Turns statuses into the exceptions of temper/_errors.py, and converts texts. All needs the GIL.
namespace temper::python {

// `classes` maps the names of status codes, such as "CANCELLED", to exception classes. Any other
// code gets the class of "UNKNOWN".
void SetErrorClasses(const nanobind::dict& classes);

// Throws if `status` is an error.
void RaiseIfError(const absl::Status& status);

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

// A model's names and strings may hold any bytes. As with file names, those that are not UTF-8
// stand in a str as surrogates.
nanobind::object ToStr(std::string_view bytes);
std::string FromStr(nanobind::handle text);

// Takes over a new reference from the C API, or throws the exception that null stands for.
nanobind::object Checked(PyObject* made);

}  // namespace temper::python
