#pragma once

#include <span>
#include <string_view>

namespace temper {

// A known way in which a vendor's kernel departs from ONNX. Only output elements that depend on an
// input element for which `applies` holds are exempt from the reference check. docs/fuzzing.md
// lists the same rows.
struct Departure {
  std::string_view kernel;
  std::string_view op;
  bool (*applies)(double input);
};

std::span<const Departure> Departures();

}  // namespace temper
