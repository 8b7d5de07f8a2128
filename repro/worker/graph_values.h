#pragma once

#include <filesystem>
#include <string>

#include "repro/launch/verdict.h"

namespace temper {

// On standard output, before anything is computed.
inline constexpr std::string_view kOnnxAcceptsLine = "ONNX accepts the graph\n";

// After it, between tabs: a node and its output, both counted in the order of the case's text, and
// the name that `AppendTensor` gave the value.
inline constexpr std::string_view kValueLine = "value\t";

// The body of `temper_replay --evaluate`: computes the values of one graph of a case, on the data
// that the case lists for it. If `file` is given, it appends each to that anonymous file and prints
// a line. After a node that is refused, it goes on with those that do not depend on it.
Verdict PrintGraphValues(const std::filesystem::path& path, const std::string& graph,
                         const std::string& file);

}  // namespace temper
