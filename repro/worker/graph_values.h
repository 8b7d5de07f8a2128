#pragma once

#include <filesystem>
#include <string>

#include "repro/launch/verdict.h"

namespace temper {

// The body of `temper_replay --evaluate`. It computes the values of one graph of the case at `path`
// with the reference kernels, on the data that the case lists for that graph.
//
// It first sends `protocol::OnnxChecked`. If `file` names an anonymous file, it appends each value
// there and sends a `protocol::NodeValue`. After a node is refused, it goes on with the nodes that
// do not depend on that one, and returns the first error at the end.
Verdict SendGraphValues(const std::filesystem::path& path, const std::string& graph,
                        const std::string& file);

}  // namespace temper
