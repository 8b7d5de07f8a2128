#include "runtime/train/digest.h"

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"

#include "runtime/base/mix.h"
#include "runtime/train/checkpoint.h"

namespace temper {
namespace {

std::string Hex(uint64_t hash) { return absl::StrFormat("%016x", hash); }

uint64_t Extend(uint64_t hash, uint64_t number) { return Mix(Mix(hash, 0), number); }

uint64_t Extend(uint64_t hash, std::string_view bytes) {
  return Extend(Extend(hash, bytes.size()), static_cast<uint32_t>(absl::ComputeCrc32c(bytes)));
}

// The tensor must lie on the host.
uint64_t HashOf(const Tensor& tensor) {
  return Extend(Extend(0, tensor.type().ToString()), AsText(tensor.bytes()));
}

uint64_t HashOfGraph(const Graph& graph, std::vector<uint64_t> hashes);

// Each capture of a subgraph gets the hash of its outer value, so their order does not matter.
uint64_t HashOfSubgraph(const Graph& subgraph, const Node& node, std::span<const uint64_t> outer) {
  std::vector<uint64_t> hashes(subgraph.values.size());
  for (size_t id = 0; id < hashes.size(); ++id) {
    if (subgraph.values[id].constant.present()) hashes[id] = HashOf(subgraph.values[id].constant);
  }
  const size_t own = subgraph.inputs.size() - node.captures;
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    hashes[subgraph.inputs[i].value] = i < own ? Extend(Extend(0, "argument"), i)
                                               : outer[node.inputs[node.own_inputs() + i - own]];
  }
  return HashOfGraph(subgraph, std::move(hashes));
}

uint64_t HashOfNode(const Node& node, std::span<const uint64_t> hashes) {
  uint64_t hash = Extend(0, node.op);
  for (size_t i = 0; i < node.own_inputs(); ++i)
    hash = Extend(hash, node.inputs[i] == kNoValue ? 0 : hashes[node.inputs[i]]);
  for (const auto& [name, attribute] : node.attributes) {
    const Subgraph* const subgraph = std::get_if<Subgraph>(&attribute);
    hash = subgraph != nullptr
               ? Extend(Extend(hash, name), HashOfSubgraph(**subgraph, node, hashes))
               : Extend(hash, Fingerprint({{name, attribute}}));
  }
  return hash;
}

// The hash of a node's result follows from the hashes of that node's inputs. On entry, `hashes` has
// those of the values that no node computes.
uint64_t HashOfGraph(const Graph& graph, std::vector<uint64_t> hashes) {
  // Every node adds to the sum, since an assignment matters even if nothing reads its result.
  uint64_t sum = 0;
  for (const Node& node : graph.nodes) {
    // A Constant node hashes as an initializer with its value would, since freezing a weight turns
    // one into the other.
    const auto value = node.attributes.find("value");
    if (node.op == "Constant" && value != node.attributes.end() &&
        std::holds_alternative<Tensor>(value->second) && node.output(0) != kNoValue) {
      hashes[node.outputs[0]] = HashOf(std::get<Tensor>(value->second));
      continue;
    }
    const uint64_t hash = HashOfNode(node, hashes);
    sum += hash;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) hashes[node.outputs[i]] = Extend(hash, i);
    }
  }
  for (const Port& output : graph.outputs) sum = Extend(sum, hashes[output.value]);
  return sum;
}

}  // namespace

absl::StatusOr<std::string> DigestOf(const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const Tensor on_host, tensor.ToHost());
  return absl::StrCat(tensor.type().ToString(), " ", Hex(HashOf(on_host)));
}

absl::StatusOr<std::string> DigestOf(const TensorMap& tensors) {
  uint64_t hash = 0;
  for (const auto& [name, tensor] : tensors) {
    ABSL_ASSIGN_OR_RETURN(const Tensor on_host, tensor.ToHost());
    hash = Extend(Extend(hash, name), HashOf(on_host));
  }
  return Hex(hash);
}

std::string DigestOf(const Graph& graph, const std::set<std::string>& weights) {
  std::vector<uint64_t> hashes(graph.values.size());
  for (size_t id = 0; id < hashes.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.constant.present())
      hashes[id] = weights.contains(value.name) ? Extend(0, value.name) : HashOf(value.constant);
  }
  for (const Port& input : graph.inputs) hashes[input.value] = Extend(0, input.name);
  return Hex(Extend(HashOfGraph(graph, std::move(hashes)), graph.opset));
}

}  // namespace temper
