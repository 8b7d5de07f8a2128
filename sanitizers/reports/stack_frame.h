#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace temper {

// One line of a sanitizer's stack trace.
struct StackFrame {
  enum class Owner : uint8_t {
    kProduct,
    kHarness,  // Also tests.
    kLibrary,  // Also helpers that many callers share: headers, and failed checks.
    kVendor    // oneDNN, or code that was generated at run time.
  };

  // Parses a line such as "#1 0x5 in temper::Session::Run(int) runtime/session/session.cc:3:9",
  // which may have any prefix. Returns nothing if the line is not a frame.
  static std::optional<StackFrame> Parse(std::string_view line);

  // "Run (session.cc)"
  std::string ToString() const;

  int number = 0;
  std::string function;  // Unqualified, since an inlined function's frame has no more.
  std::string file;      // Without its folder.
  Owner owner = Owner::kLibrary;
};

// Returns "Run" for "Status temper::Session::Run<float>(int) const", and "lambda" for a lambda.
std::string UnqualifiedName(std::string_view function);

}  // namespace temper
