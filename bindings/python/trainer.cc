// The class Trainer.
#include "runtime/train/trainer.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "bindings/python/errors.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"

#include "runtime/train/output_files.h"

namespace temper::python {
namespace {

using TrainerHandle = DroppedWithoutGil<std::shared_ptr<Trainer>>;

// `settings` maps the names of hyperparameters to floats.
absl::StatusOr<OptimizerOptions> OptimizerOf(std::string_view kind, const nb::dict& settings) {
  const auto& kinds = OptimizerOptions::kKindNames;
  const auto* const found = std::ranges::find(kinds, kind);
  if (found == kinds.end())
    return Invalid("the optimizer is '", kind, "'; expected one of ", absl::StrJoin(kinds, ", "));
  OptimizerOptions options{.kind = static_cast<OptimizerOptions::Kind>(found - kinds.begin())};
  for (const auto [key, value] : settings) {
    const std::string name = FromStr(key);
    const auto number = nb::cast<double>(value);
    if (!options.Uses(name))
      return Invalid("the optimizer '", kind, "' has no hyperparameter '", name, "'");
    if (name == "nesterov") options.nesterov = number != 0;
    if (name == "centered") options.centered = number != 0;
    for (const auto& [known, member] : kOptimizerNumbers) {
      if (name == known) options.*member = number;
    }
  }
  return options;
}

TrainerHandle CreateTrainer(const RuntimeHandle& runtime, const ModelHandle& model,
                            std::string_view optimizer, const nb::dict& settings,
                            const nb::list& parameters, uint64_t seed) {
  TrainerOptions options{.optimizer = ValueOrRaise(OptimizerOf(optimizer, settings)), .seed = seed};
  for (const nb::handle name : parameters) options.parameters.push_back(FromStr(name));
  return TrainerHandle(ValueOrRaise(
      WithoutGil([&] { return Trainer::Create(runtime.get(), model.graph, options); })));
}

ModelHandle AddCrossEntropy(const ModelHandle& model, nb::handle labels) {
  const std::string name = FromStr(labels);
  return {ValueOrRaise(WithoutGil([&] { return WithCrossEntropy(model.graph, name); }))};
}

double TakeStep(const TrainerHandle& trainer, const nb::dict& feed) {
  const GiveBackOnReturn give_back;
  const Batch batch(ToTensors(feed));
  return ValueOrRaise(WithoutGil([&] { return trainer.get()->Step(batch); })).loss;
}

int64_t StepsTaken(const TrainerHandle& trainer) {
  return ValueOrRaise(WithoutGil([&] { return trainer.get()->Progress(); })).step;
}

void CopyWeights(const TrainerHandle& trainer, nb::dict& into) {
  const Checkpoint state = ValueOrRaise(WithoutGil([&] { return trainer.get()->State(); }));
  for (const auto& [name, tensor] : state.Weights()) into[ToStr(name)] = ToPython(tensor);
}

void SaveCheckpoint(const TrainerHandle& trainer, const nb::bytes& path) {
  const std::filesystem::path file = PathOf(path);
  RaiseIfError(WithoutGil([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckCheckpointOutput(file));
    return trainer.get()->Save(file).Wait();
  }));
}

void LoadCheckpoint(const TrainerHandle& trainer, const nb::bytes& path) {
  const std::filesystem::path file = PathOf(path);
  RaiseIfError(WithoutGil([&] { return trainer.get()->Load(file); }));
}

void ExportModel(const TrainerHandle& trainer, const ModelHandle& model, const nb::bytes& path) {
  const std::filesystem::path file = PathOf(path);
  RaiseIfError(WithoutGil([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckModelOutput(file));
    ABSL_ASSIGN_OR_RETURN(const Graph trained, trainer.get()->Export(model.graph));
    return SaveModel(trained, file);
  }));
}

}  // namespace

void DefineTrainer(nb::module_& module) {
  module.def("with_cross_entropy", AddCrossEntropy);
  nb::class_<TrainerHandle>(module, "Trainer")
      .def_static("create", CreateTrainer)
      .def("step", TakeStep)
      .def("steps", StepsTaken)
      .def("copy_weights", CopyWeights)
      .def("save", SaveCheckpoint)
      .def("load", LoadCheckpoint)
      .def("export", ExportModel);
}

}  // namespace temper::python
