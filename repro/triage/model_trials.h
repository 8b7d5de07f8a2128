#pragma once

#include <string>
#include <vector>

#include "repro/case/anonymous_file.h"
#include "repro/launch/builds.h"
#include "repro/run/case_data.h"

// The ways in which `temper reproduce` runs a whole model.
namespace temper {

// One way to run a model.
struct Trial {
  std::string name;
  Case c;
  Build build;
};

// Returns a case that runs the whole model once. Its weights, at any depth, and `inputs` become the
// case's data, large ones in `tensors`. Other inputs are generated, with open dimensions as 1.
absl::StatusOr<Case> CaseOfModel(Graph model, const TensorMap& inputs,
                                 const AnonymousFile& tensors);

// Returns variants of that case: under each instruction set, sanitizer and engine, from several
// threads, under memory limits and in several orders of teardown. Values are checked in the release
// build, where the reference kernels are quick enough for a whole model.
std::vector<Trial> TrialsOf(const Case& model);

}  // namespace temper
