#pragma once

#include <optional>

#include "repro/case/onnx/model_encoder.h"
#include "repro/launch/verdict.h"
#include "runtime/op/registry.h"

// The oracles for loading and saving models. An error in a verdict means that there was no room for
// the files or the weights.
namespace temper {

// Writes the model's files, loads them in the way that `choices` say, and destroys them. Sets
// `loaded`, which must mean what `model.graph` means. `allocator` is used only if `choices` say so,
// and no other thread may use it meanwhile.
Verdict CheckLoading(const EncodedModel& model, EncodingChoices& choices, Allocator& allocator,
                     const Registry& registry, Graph& loaded);

// Saves `loaded`, which came from `model`, in the way that `choices` say, and replaces it by what
// loading that gives.
Verdict CheckSaving(const EncodedModel& model, EncodingChoices& choices, Graph& loaded);

// Checks what the loader made of arbitrary bytes. It must not call a valid binary model invalid,
// and a graph must survive being saved and loaded again.
std::optional<Finding> CheckParsedModel(std::string_view bytes, const absl::StatusOr<Graph>& parsed,
                                        const Registry& registry);

}  // namespace temper
