#include "runtime/data/column_match.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

#include "runtime/graph/structure.h"
#include "runtime/train/example_set.h"

namespace temper {
namespace {

constexpr auto kUsualLabelColumns =
    std::to_array<std::string_view>({"label", "labels", "target", "class", "y"});

// Finds columns by name.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const std::string> names) : names_(names) {
    for (int index = 0; const std::string& name : names) {
      exact_[name].push_back(index);
      folded_[absl::AsciiStrToLower(name)].push_back(index++);
    }
  }

  bool Has(std::string_view name) const { return folded_.contains(absl::AsciiStrToLower(name)); }

  absl::StatusOr<int> Find(const std::string& name) const {
    if (!Has(name))
      return WithReason(Invalid("it has no column '", name, "', only ", DescribeColumns(names_)),
                        reasons::kMissingColumn);
    const std::vector<int>& found =
        exact_.contains(name) ? exact_.at(name) : folded_.at(absl::AsciiStrToLower(name));
    if (found.size() > 1) return Invalid("it has ", found.size(), " columns '", name, "'");
    return found[0];
  }

 private:
  std::span<const std::string> names_;
  std::map<std::string, std::vector<int>> exact_, folded_;
};

std::vector<std::string> CandidatesFor(const TableInput& input) {
  if (input.name != kLabelsInput) return {input.name};
  return {kUsualLabelColumns.begin(), kUsualLabelColumns.end()};
}

// pandas writes its index without a name, or under one of these.
bool IsFrameIndex(std::string_view name) {
  return name.empty() || name.starts_with("__index_level_") || name.starts_with("Unnamed: ");
}

// Integers along an open axis come as one list, and never from columns side by side.
bool TakesTokens(const TableInput& input) {
  const auto& dims = input.type.dims;
  return !IsFloat(input.type.dtype) && dims && dims->size() > 1 && (*dims)[1].size < 0;
}

// Returns the value that `id` only reshapes, cuts or converts, or else `id`.
ValueId SourceOf(const Graph& model, const Uses& uses, ValueId id) {
  constexpr auto kPassOn =
      std::to_array<std::string_view>({"Cast", "Flatten", "Identity", "Reshape", "Slice"});
  for (size_t steps = 0;
       steps < model.nodes.size() && id != kNoValue && uses.producer(id) != Uses::kNoNode;
       ++steps) {
    const Node& node = model.nodes[uses.producer(id)];
    if (std::ranges::count(kPassOn, node.op) == 0) break;
    id = node.input(0);
  }
  return id;
}

}  // namespace

std::vector<TableInput> TableInputsOf(const Graph& model) {
  const Uses uses(model);
  std::vector<TableInput> inputs;
  for (const Port& port : model.inputs) {
    TableInput& input = inputs.emplace_back(port.name, port.declared.value());
    bool is_index = false;
    for (const Node& node : model.nodes) {
      const bool is_loss =
          node.op == "SoftmaxCrossEntropyLoss" || node.op == "NegativeLogLikelihoodLoss";
      if ((!is_loss && node.op != "Gather") || SourceOf(model, uses, node.input(1)) != port.value)
        continue;
      is_index = is_index || !is_loss;
      if (!is_loss) continue;
      const auto ignored = node.attributes.find("ignore_index");
      const auto* const index =
          ignored != node.attributes.end() ? std::get_if<int64_t>(&ignored->second) : nullptr;
      input.padding = index != nullptr ? std::optional(*index) : std::nullopt;
    }
    // A negative index into a table would be a real row of it.
    if (is_index && input.padding < 0) input.padding.reset();
  }
  return inputs;
}

TableInput LabelsInput(const std::string& column) {
  TableInput labels{kLabelsInput, {DType::kInt64, std::vector<DeclaredDim>(1)}};
  if (!column.empty()) labels.columns = {column};
  return labels;
}

std::vector<std::string> ExpectedColumns(std::span<const TableInput> inputs) {
  std::vector<std::string> names;
  for (const TableInput& input : inputs) {
    const std::vector<std::string> more =
        input.columns.empty() ? CandidatesFor(input) : std::vector{input.columns[0]};
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

absl::Status MatchColumns(std::span<const std::string> names, std::span<TableInput> inputs) {
  const ColumnIndex index(names);
  std::vector<TableInput*> unmatched;
  for (TableInput& input : inputs) {
    input.is_matched_by_default = input.is_matched_by_default || input.columns.empty();
    for (const std::string& name : CandidatesFor(input)) {
      if (input.columns.empty() && index.Has(name)) input.columns = {name};
    }
    if (!input.columns.empty()) continue;
    if (input.name == kLabelsInput)
      return Invalid("none of its columns ", DescribeColumns(names),
                     " has a usual name of labels; name one with --label-column");
    unmatched.push_back(&input);
  }
  if (unmatched.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> taken, FindColumns(names, inputs));
  std::vector<bool> is_taken(names.size());
  for (const int column : taken) is_taken[column] = true;
  for (size_t column = 0;
       column < names.size() && unmatched.size() == 1 && !TakesTokens(*unmatched[0]); ++column) {
    if (!is_taken[column] && !IsFrameIndex(names[column]))
      unmatched[0]->columns.push_back(names[column]);
  }
  if (!unmatched[0]->columns.empty()) return absl::OkStatus();
  return Invalid("none of its columns ", DescribeColumns(names), " is for the input '",
                 unmatched[0]->name, "'; name some with --columns");
}

absl::StatusOr<std::vector<int>> FindColumns(std::span<const std::string> names,
                                             std::span<const TableInput> inputs) {
  const ColumnIndex index(names);
  std::vector<int> columns;
  for (const TableInput& input : inputs) {
    for (const std::string& name : input.columns) {
      ABSL_ASSIGN_OR_RETURN(columns.emplace_back(), index.Find(name));
    }
  }
  return columns;
}

std::string DescribeColumns(std::span<const std::string> names) {
  constexpr size_t kShown = 8;  // Fixed: only the length of a message depends on it.
  if (names.size() <= kShown) return absl::StrCat("'", absl::StrJoin(names, "', '"), "'");
  return absl::StrCat(DescribeColumns(names.first(kShown / 2)), ", ... '", names.back(), "' (",
                      names.size(), " columns)");
}

}  // namespace temper
