#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"

// Decides which columns of a table feed which input of a model.
namespace temper {

namespace reasons {
// A table lacks a column that the model needs.
inline constexpr std::string_view kMissingColumn = "missing_column";
}  // namespace reasons

// An input of the model, or the labels of a classifier, and where its numbers come from.
struct TableInput {
  std::string name;
  DeclaredType type;  // Its first axis counts the examples.
  // The columns, whose numbers follow each other in an example. Empty until they are known.
  std::vector<std::string> columns;
  // What fills up the shorter examples of a batch. Nothing means that all must have one length.
  std::optional<int64_t> padding = 0;
  bool is_matched_by_default = false;  // Whether MatchColumns has chosen the columns.
};

// Returns the model's inputs, without columns. One that gives the classes to a loss is padded with
// the index that this loss ignores, or else not at all.
std::vector<TableInput> TableInputsOf(const Graph& model);

// Returns the input for a classifier's labels. `column` may be empty, for one of the usual names.
TableInput LabelsInput(const std::string& column);

// Returns the names of which a header is expected to have at least one.
std::vector<std::string> ExpectedColumns(std::span<const TableInput> inputs);

// Gives each input that has no columns the column of its own name. If one input remains, it gets
// all the columns that remain, except for a data frame's unnamed index. An input of tokens does
// not.
absl::Status MatchColumns(std::span<const std::string> names, std::span<TableInput> inputs);

// Returns the index in `names` of each column of each input, in that order. A name that differs
// only in case is taken if no other fits. Fails if a column is missing, or has a namesake.
absl::StatusOr<std::vector<int>> FindColumns(std::span<const std::string> names,
                                             std::span<const TableInput> inputs);

// Returns a text such as "'a', 'b', ... 'z' (26 columns)".
std::string DescribeColumns(std::span<const std::string> names);

}  // namespace temper
