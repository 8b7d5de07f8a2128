#include "sanitizers/reports/describe.h"

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace temper {
namespace {

std::string ListTypes(const Graph& graph, std::span<const ValueId> ids,
                      std::span<const Tensor> tensors) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == kNoValue) continue;
    const std::optional<TensorType> type =
        i < tensors.size() && tensors[i].present() ? tensors[i].type() : graph.values[ids[i]].type;
    texts.push_back(type ? type->ToString() : "?");
  }
  return texts.empty() ? "nothing" : absl::StrJoin(texts, ", ");
}

std::vector<Tensor> TensorsAt(std::span<const ValueId> ids, std::span<const Tensor> values) {
  std::vector<Tensor> tensors;
  tensors.reserve(ids.size());
  for (const ValueId id : ids)
    tensors.push_back(id != kNoValue && id < std::ssize(values) ? values[id] : Tensor());
  return tensors;
}

}  // namespace

std::string FindingDetails(std::string_view cause, std::string_view place,
                           std::string_view explanation) {
  return absl::StrCat(cause, place.empty() ? "" : " at ", place, explanation.empty() ? "" : ": ",
                      explanation);
}

std::string DescribeNode(const Graph& graph, const Node& node, std::string_view kernel,
                         std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  return absl::StrCat(graph.Describe(node), kernel.empty() ? "" : ", kernel ", kernel, ", from ",
                      ListTypes(graph, node.inputs, inputs), " to ",
                      ListTypes(graph, node.outputs, outputs));
}

std::string DescribeNode(const Graph& graph, const Node& node, std::string_view kernel,
                         std::span<const Tensor> values) {
  return DescribeNode(graph, node, kernel, TensorsAt(node.inputs, values),
                      TensorsAt(node.outputs, values));
}

}  // namespace temper
