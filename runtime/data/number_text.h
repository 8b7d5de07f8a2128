#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/base/status.h"

// Reads numbers as people and spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or
// 1'234.5.
namespace temper {

// An integer is kept as such, since a double cannot hold every int64.
using CellNumber = std::variant<int64_t, double>;

// Returns the decimal mark that `text` must have if it is a number: ',' for "0,5", and also for
// "1.234.567". Returns nothing for "12", and for "1.234", which is a number with either mark.
std::optional<char> DecimalMarkOf(std::string_view text);

// Appends the numbers of a cell. That is one number, "true" or "false", or a list as Python prints
// it, such as "[1, 2.5]". `mark` is the file's decimal mark, or nothing if that is unknown; a
// number that depends on it is then refused. An error quotes the cell.
absl::Status ParseCell(std::string_view text, std::optional<char> mark,
                       std::vector<CellNumber>& numbers);

// Whether ParseCell accepts the cell with either decimal mark.
bool HoldsNumbers(std::string_view text);

// Returns an InvalidArgument that quotes the start of the cell, followed by `problem`.
absl::Status BadCell(std::string_view text, std::string_view problem);

}  // namespace temper
