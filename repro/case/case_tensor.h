#pragma once

#include <functional>
#include <map>
#include <string>

#include "kernels/testing/fill.h"

// How a case describes a tensor.
namespace temper {

// A map that iterates in the order of the names, so that runs and written text repeat.
template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

// The elements come from `literal`, `file` or `from` if one of these is set, and else from `fill`.
struct CaseTensor {
  // The two parts of `from`.
  std::string from_result() const { return from.substr(0, from.find('.')); }
  std::string from_output() const { return from.substr(from.find('.') + 1); }

  // Returns the literal, or else reads the file, whose tensor must have the type `type`.
  absl::StatusOr<Tensor> Stored() const;
  bool is_filled() const { return !literal.present() && file.empty() && from.empty(); }

  TensorType type;
  Fill fill;
  Tensor literal;
  std::string file;       // A .pb or .npy file. LoadCase makes its path absolute.
  std::string from;       // "<result>.<output>" of an earlier run.
  bool constant = false;  // Turns the graph's input into a weight.
};

}  // namespace temper
