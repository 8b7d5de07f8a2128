#include "runtime/graph/graph.h"

#include <utility>

#include "absl/strings/str_join.h"

namespace temper {

DeclaredType DeclaredType::Exactly(const TensorType& type) {
  std::vector<DeclaredDim> dims;
  for (const int64_t size : type.dims()) dims.push_back({size});
  return {type.dtype(), std::move(dims)};
}

std::optional<Dims> DeclaredType::FixedDims() const {
  if (!dims) return std::nullopt;
  Dims sizes;
  for (const DeclaredDim& dim : *dims) {
    if (dim.size < 0) return std::nullopt;
    sizes.push_back(dim.size);
  }
  return sizes;
}

std::string DeclaredType::ToString() const {
  if (!dims) return absl::StrCat(Name(dtype), "[*]");
  const auto append = [](std::string* text, const DeclaredDim& dim) {
    if (dim.size >= 0) {
      absl::StrAppend(text, dim.size);
    } else {
      *text += dim.symbol.empty() ? "?" : dim.symbol;
    }
  };
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(*dims, ",", append), "]");
}

ValueId Graph::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::AddConstant(std::string value_name, Tensor tensor) {
  return AddValue(
      {.name = std::move(value_name), .type = tensor.type(), .constant = std::move(tensor)});
}

std::string_view Graph::NameOf(const Node& node) const {
  return node.name.empty() ? NameOf(node.output(0)) : node.name;
}

std::string Graph::Describe(const Node& node) const {
  return absl::StrCat("node '", NameOf(node), "' (", node.op, ")");
}

}  // namespace temper
