#include "runtime/graph/optional_inputs.h"

#include <algorithm>

namespace temper {

std::vector<Port> OptionalInputsOf(const Graph& graph) {
  std::vector<Port> ports = graph.optional_inputs;
  std::erase_if(ports, [&](const Port& port) {
    return port.value < 0 || port.value >= std::ssize(graph.values) || !port.declared ||
           !graph.values[port.value].constant.present() || graph.NameOf(port.value) != port.name;
  });
  return ports;
}

std::vector<Port> InModelOrder(std::span<const Port> required, std::span<const Port> optional) {
  std::vector<Port> ports(required.begin(), required.end());
  for (const Port& port : optional)
    ports.insert(ports.begin() + static_cast<int64_t>(std::min(port.position, ports.size())), port);
  return ports;
}

void SettleOptionalInputs(Graph& graph, absl::FunctionRef<bool(std::string_view name)> is_given) {
  for (const Port& port : OptionalInputsOf(graph)) {
    if (!is_given(port.name)) continue;
    graph.values[port.value] = {.name = port.name};
    graph.inputs.push_back(port);
  }
  graph.optional_inputs.clear();
}

}  // namespace temper
