#pragma once

#include <dlfcn.h>

#include <string>

#include "runtime/base/status.h"

namespace temper {

// Loads a library and looks up its functions. The library is never unloaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) error_ = dlerror();
  }

  template <typename Function>
  void Find(const char* name, Function*& function) {
    if (handle_ == nullptr) return;
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (function == nullptr) error_ = dlerror();
  }

  absl::Status status() const {
    return error_.empty() ? absl::OkStatus()
                          : absl::UnavailableError("CUDA is not available: " + error_);
  }

 private:
  void* handle_;
  std::string error_;
};

}  // namespace temper

// For X-macro lists of functions: one declares a table's entry, and the other fills it from a
// SharedLibrary.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TEMPER_FUNCTION_ENTRY(name) decltype(&::name) name = nullptr;
#define TEMPER_FIND_FUNCTION(name) library.Find(#name, table.name);
