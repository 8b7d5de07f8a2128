#include "fuzz/campaign/seeds.h"

#include <utility>
#include <vector>

#include "fuzz/generator/case_mutator.h"
#include "fuzz/generator/model_pieces.h"
#include "kernels/builtin.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/onnx/text_printer.h"

namespace temper {
namespace {

constexpr int kGeneratedSeeds = 40;

std::vector<absl::StatusOr<std::string>> FormatSeeds(std::string_view target) {
  std::vector<absl::StatusOr<std::string>> seeds;
  if (target == "tensor_file") {
    for (const DType dtype : kAllDTypes) {
      const Tensor tensor = MakeFilled(SmallType(dtype, {2, 3}), {}).value();
      seeds.push_back(SerializeTensorProto(tensor));
      if (dtype != DType::kBFloat16) seeds.push_back(SerializeNpy(tensor));
    }
  }
  const CaseMutator mutator(BuiltinRegistry());
  for (int seed = 0; seed < kGeneratedSeeds && (target == "case" || target == "model"); ++seed) {
    const Case c = mutator.Generate(seed);
    const Graph& graph = c.graphs.begin()->second.graph;
    if (target == "case") {
      seeds.emplace_back(WriteCase(c));
    } else {
      seeds.push_back(seed % 2 == 0 ? SerializeModel(graph) : PrintModelText(graph).text);
    }
  }
  return seeds;
}

}  // namespace

absl::Status AddFormatSeeds(std::string_view target, const CampaignFolder& folder) {
  for (const absl::StatusOr<std::string>& seed : FormatSeeds(target))
    ABSL_RETURN_IF_ERROR(seed.ok() ? folder.AddToCorpus(target, *seed) : seed.status());
  return absl::OkStatus();
}

absl::Status AddModelSeeds(const std::filesystem::path& model, const CampaignFolder& folder) {
  ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel(model));
  const CaseMutator mutator(BuiltinRegistry());
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<Case> pieces,
      InContext(CutIntoPieces(std::move(graph), mutator.grammar()), model.string()));
  for (const Case& piece : pieces)
    ABSL_RETURN_IF_ERROR(folder.AddToCorpus("graph", WriteCase(piece)));
  return absl::OkStatus();
}

}  // namespace temper
