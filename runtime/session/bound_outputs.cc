#include "runtime/session/bound_outputs.h"

#include <algorithm>
#include <functional>

namespace temper {
namespace {

bool Overlap(const Tensor& a, const Tensor& b) {
  if (b.kind() == ValueKind::kSequence)
    return std::ranges::any_of(b.items(), [&](const Tensor& item) { return Overlap(a, item); });
  const std::span<const std::byte> x = a.buffer().bytes(), y = b.buffer().bytes();
  return !x.empty() && !y.empty() && std::less()(x.data(), y.data() + y.size()) &&
         std::less()(y.data(), x.data() + x.size());
}

}  // namespace

absl::StatusOr<std::vector<Destination>> BindOutputs(std::span<const Port> ports,
                                                     const TensorMap& given,
                                                     std::span<const Tensor> inputs) {
  std::vector<Destination> destinations(given.empty() ? 0 : ports.size());
  for (const auto& [name, tensor] : given) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end()) return Invalid("there is no output '", name, "' to bind");
    if (!tensor.present()) return Invalid("output '", name, "' is bound to no tensor");
    if (!tensor.type().is_numeric())
      return Invalid("output '", name, "' is bound to ", tensor.type().ToString(),
                     "; only numbers can be written in place");
    const auto overlaps = [&](const Tensor& other) { return Overlap(tensor, other); };
    if (std::ranges::any_of(inputs, overlaps) ||
        std::ranges::any_of(destinations, overlaps, &Destination::tensor))
      return Invalid("output '", name, "' is bound to the memory of an input or another output");
    destinations[port - ports.begin()].tensor = tensor;
  }
  return destinations;
}

}  // namespace temper
