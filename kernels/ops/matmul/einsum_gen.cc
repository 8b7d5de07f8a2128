#include <algorithm>

#include "kernels/ops/matmul/einsum.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawEinsum(NodeDraft& draft) {
  Random& random = draft.random;
  const Dims& dims = draft.subject.dims();
  const size_t hidden = random.OneIn(4) ? random.Index(dims.size()) : 0;
  const std::string ellipsis = hidden > 0 ? "..." : "";
  std::string letters = "ijklmnopqrst";
  random.Shuffle(letters);
  letters.resize(dims.size() - hidden);
  // The last two axes may share a letter, which takes their diagonal.
  if (letters.size() > 1 && dims.back() == dims[dims.size() - 2] && random.OneIn(2))
    letters.back() = letters[letters.size() - 2];
  std::string equation = ellipsis + letters;
  draft.AddSubject();
  // Each further operand has a letter of its own, and some of the earlier ones.
  Dims extents(dims.begin() + static_cast<int64_t>(hidden), dims.end());
  for (const char own : std::string_view("zy", random.OneOf({0, 0, 1, 1, 1, 2}))) {
    std::string shared(1, own);
    Dims partner = {random.Between(1, 4)};
    for (size_t i = 0; i < letters.size(); ++i) {
      if (random.OneIn(2) || std::ranges::count(shared, letters[i]) > 0) continue;
      shared += letters[i];
      partner.push_back(extents[i]);
    }
    draft.AddWeight(partner);
    absl::StrAppend(&equation, random.OneOf({",", ", "}), shared);
    letters += own;
    extents.push_back(partner[0]);
  }
  if (!random.OneIn(4)) {
    letters.erase(std::ranges::unique(letters).begin(), letters.end());
    random.Shuffle(letters);
    absl::StrAppend(&equation, "->", ellipsis,
                    letters.substr(random.Index(std::min<size_t>(letters.size() + 1, 3))));
  }
  draft.Set("equation", equation);
  return true;
}

ErrorBound BoundEinsum(const BoundRequest& request) {
  const auto& params = request.params<EinsumParams>();
  const bool is_empty = std::ranges::count(params.space, 0) > 0;
  const double summed = CountPositions(params, ~AxesWithStride(params.output_strides));
  const auto terms = is_empty ? 0 : static_cast<int64_t>(std::min<double>(summed, kMaxElements));
  // With a third operand, each product that underflows is multiplied again.
  return {
      .roundings = ProductSumRoundings(request, terms) + static_cast<double>(request.inputs.size()),
      .magnitudes = request.OnAbsoluteInputs(),
      .underflow_growth = request.inputs.size() > 2 ? static_cast<double>(terms) : 1};
}

}  // namespace

void RegisterEinsumGen(Generators& generators) {
  generators.push_back(
      {.op = "Einsum", .draw = DrawEinsum, .bound = BoundEinsum, .min_rank = 1, .frequency = 1});
}

}  // namespace temper
