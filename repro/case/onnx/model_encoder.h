#pragma once

#include <map>
#include <string>
#include <vector>

#include "repro/case/encoding_choices.h"
#include "runtime/graph/graph.h"

// Writes a graph as one of its many equivalent ONNX files. It shares no code with the runtime's
// exporter, so a mistake there cannot cancel one in the loader.
namespace temper {

struct EncodedModel {
  // What the file means: the result of EquivalentGraph, whose ports have their names in the file.
  Graph graph;
  std::string bytes;
  bool is_text = false;
  // The contents of the files of external data, by their paths from the model's folder.
  std::map<std::string, std::string> data_files;
  // The doc strings, properties and denotations that saving the loaded model must keep.
  std::vector<std::string> descriptions;
};

// `graph` must be valid. The result is text only if ONNX's syntax can hold all its numbers.
EncodedModel EncodeModel(const Graph& graph, EncodingChoices& choices);

// Returns the contents of a .pb file.
std::string EncodeTensor(const Tensor& tensor, const std::string& name, EncodingChoices& choices);

}  // namespace temper
