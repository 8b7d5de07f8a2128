#pragma once

#include <string>

#include "repro/triage/minimize/shrinker.h"

// Each makes one part of a case smaller, as far as one pass over it can.
namespace temper {

// Stated outputs and errors that the failure does not need, which frees the other reductions.
void DropStatedOutcomes(Shrinker& shrinker);
// Threads, steps and their keys.
void ShrinkSteps(Shrinker& shrinker);
// Earlier cases, faults, the process and the runtimes.
void ShrinkSettings(Shrinker& shrinker);
// Lists the data of every input, so that it stays the same when other inputs go.
void ListData(Shrinker& shrinker, const std::string& graph);
// Replaces an If by one of its branches, so that the other reductions reach the nodes inside.
void InlineBranches(Shrinker& shrinker, const std::string& graph);
// Nodes and outputs. What a removed node computed becomes an input, with its real values.
void CutNodes(Shrinker& shrinker, const std::string& graph);
// These two are for a graph whose meaning may change.
void ShrinkShapes(Shrinker& shrinker, const std::string& graph);
void SimplifyNodes(Shrinker& shrinker, const std::string& graph);
// Replaces stored values by generated ones.
void GenerateData(Shrinker& shrinker, const std::string& graph);
// Gives values short names, and outputs their types.
void Polish(Shrinker& shrinker, const std::string& graph);
// Writes the schedule as a list of switches, and shortens it.
void ShrinkSwitches(Shrinker& shrinker);

// Whether it is so small, and of such a type, that it holds a shape, axes or indices.
inline bool IsStructure(const TensorType& type) {
  return kIndexTypes.contains(type.dtype()) && type.elements() <= 16;
}

// Drops the inputs and constants that nothing reads.
void DropUnusedInputs(CaseGraph& source);

}  // namespace temper
