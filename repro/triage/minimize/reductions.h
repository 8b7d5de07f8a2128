#pragma once

#include <string>

#include "repro/triage/minimize/shrinker.h"

// The minimizer's reductions. Each makes one pass over one part of a case, and keeps every edit
// after which the case still fails with the same signature.
namespace temper {

// Drops the stated outputs and errors that the failure does not need, which allows more reductions.
void DropStatedOutcomes(Shrinker& shrinker);
// Removes threads, steps and the keys of steps.
void ShrinkSteps(Shrinker& shrinker);
// Simplifies the earlier cases, the faults, and the settings of the process and the runtimes.
void ShrinkSettings(Shrinker& shrinker);
// Writes out the data of every input, so that it stays the same when other inputs are removed.
void ListData(Shrinker& shrinker, const std::string& graph);
// Replaces an If by one of its branches, so that the other reductions reach the nodes inside.
void InlineBranches(Shrinker& shrinker, const std::string& graph);
// Removes nodes and outputs. What a removed node computed becomes an input, with its real values.
void CutNodes(Shrinker& shrinker, const std::string& graph);
// Lowers the sizes of inputs. This changes what the graph computes.
void ShrinkShapes(Shrinker& shrinker, const std::string& graph);
// Simplifies element types, attributes and optional inputs. This changes what the graph computes.
void SimplifyNodes(Shrinker& shrinker, const std::string& graph);
// Replaces stored values by generated ones.
void GenerateData(Shrinker& shrinker, const std::string& graph);
// Gives the values short generated names, and declares the types of the outputs.
void TidyNamesAndTypes(Shrinker& shrinker, const std::string& graph);
// Writes the schedule as a list of switches, and shortens it.
void ShrinkSwitches(Shrinker& shrinker);

// Whether a tensor of this type probably holds a shape, axes or indices.
inline bool IsSmallIndexType(const TensorType& type) {
  return kIndexTypes.contains(type.dtype()) && type.elements() <= 16;
}

// Drops the inputs and constants that nothing reads.
void DropUnusedInputs(CaseGraph& source);

}  // namespace temper
