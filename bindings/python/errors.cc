#include "bindings/python/errors.h"

#include <span>

#include "bindings/python/gil.h"

namespace temper::python {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): set once, and never freed.
PyObject* error_classes = nullptr;

// `errors` names the handler for bytes that are not UTF-8.
nb::object Decoded(std::span<const char> bytes, const char* errors) {
  return Checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), errors));
}

}  // namespace

void SetErrorClasses(const nb::dict& classes) { error_classes = classes.inc_ref().ptr(); }

void RaiseIfError(const absl::Status& status) {
  if (status.ok()) return;
  const NoCollection no_collection;
  const std::string code = absl::StatusCodeToString(status.code());
  const auto classes = nb::borrow<nb::dict>(error_classes);
  const nb::object type = classes[classes.contains(code.c_str()) ? code.c_str() : "UNKNOWN"];
  // A message is printed, so it must not hold surrogates.
  const nb::object error = type(Decoded(status.message(), "backslashreplace"));
  const ErrorDetails details = DetailsOf(status);
  nb::setattr(error, "reason", ToStr(details.reason));
  nb::setattr(error, "node", ToStr(details.node));
  nb::setattr(error, "op", ToStr(details.op));
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

nb::object ToStr(std::string_view bytes) {
  const NoCollection no_collection;  // The error handler makes an exception and a tuple.
  return Decoded(bytes, "surrogateescape");
}

std::string FromStr(nb::handle text) {
  if (!PyUnicode_Check(text.ptr()))
    throw nb::type_error(
        absl::StrCat("expected a str, got ", Py_TYPE(text.ptr())->tp_name).c_str());
  const nb::object bytes =
      Checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

nb::object Checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

}  // namespace temper::python
