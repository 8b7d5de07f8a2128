#include "runtime/session/eager.h"

#include <algorithm>
#include <utility>

#include "runtime/base/limits.h"
#include "runtime/gpu/transfers.h"
#include "runtime/graph/builder.h"
#include "runtime/session/run.h"

namespace temper {
namespace {

// What compiling knows of an input. `elements` is present if they decide a shape.
struct Argument {
  const TensorType* type = nullptr;
  Tensor elements;
};

// The name of an eager operator's node, in errors.
constexpr std::string_view kEagerNode = "eager";

absl::Status ErrorOfCall(const EagerCall& call, const absl::Status& status) {
  return WithDetails(InContext(status, call.op), {.node = std::string(kEagerNode), .op = call.op});
}

bool KnowsOutputTypes(const Executable& executable) {
  return std::ranges::all_of(executable.outputs(), [](const Executable::Output& output) {
    return output.type.has_value();
  });
}

bool CouldBeAShape(const TensorType& type) {
  return kIndexTypes.contains(type.dtype()) && type.rank() <= 1 && type.elements() <= kMaxRank;
}

}  // namespace

// The value that all copies of an EagerTensor share. Tasks own cells rather than EagerTensors, so
// that they do not keep the runtime alive.
struct EagerTensor::Cell {
  const TensorType type;
  const std::shared_ptr<Resource> resource;
  Tensor value;  // Guarded by `resource`.
};

// Compiles each operator as a graph of one node, and keeps the recent ones. An eager call never
// waits for other work, and so not for another thread's compilation.
class Eager::Operators {
 public:
  Operators(const Runtime& runtime, EagerOptions options)
      : runtime_(runtime),
        opset_(options.opset),
        compilation_(
            std::make_shared<Compilation>(runtime.shared_environment(), options.kernels, 0)),
        cache_(runtime.shared_environment()->caches,
               options.max_operators.value_or(runtime.shared_environment()->tuning.eager_operators),
               WhileBuilding::kBuildToo) {}

  const Compilation& compilation() const { return *compilation_; }

  absl::StatusOr<std::shared_ptr<const Executable>> Get(const EagerCall& call,
                                                        std::span<const Argument> arguments) {
    std::string key = absl::StrCat(call.op, "/", call.outputs.size(), "(");
    for (const Argument& argument : arguments) {
      absl::StrAppend(&key, argument.type != nullptr ? argument.type->ToString() : "",
                      AsText(argument.elements.bytes()), ",");
    }
    absl::StrAppend(&key, ")", Fingerprint(call.attributes));
    if (std::shared_ptr<const Executable> known = cache_.Find(key)) return known;
    std::shared_ptr<const Executable> executable;
    ABSL_RETURN_IF_ERROR(runtime_.engine().Run([&](TaskContext&) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(executable, cache_.FindOrBuild(key, [&](const auto& /*others*/) {
        return Executable::Compile(compilation_, GraphOf(call, arguments));
      }));
      return absl::OkStatus();
    }));
    return executable;
  }

 private:
  Graph GraphOf(const EagerCall& call, std::span<const Argument> arguments) const {
    GraphBuilder builder(opset_);
    std::vector<std::string> inputs(arguments.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (arguments[i].type == nullptr) continue;
      inputs[i] = absl::StrCat("input ", i);
      if (arguments[i].elements.present()) {
        builder.AddConstant(inputs[i], arguments[i].elements);
      } else {
        builder.AddInput(inputs[i], DeclaredType::Exactly(*arguments[i].type));
      }
    }
    std::vector<std::string> outputs;
    while (outputs.size() < call.outputs.size())
      builder.AddOutput(outputs.emplace_back(absl::StrCat("output ", outputs.size())));
    return builder.AddNode(call.op, inputs, outputs, call.attributes, std::string(kEagerNode))
        .Build();
  }

  const Runtime& runtime_;
  const int opset_;
  const std::shared_ptr<const Compilation> compilation_;
  RecentCache<Executable> cache_;
};

EagerTensor::EagerTensor(std::shared_ptr<Runtime> runtime, TensorType type)
    : runtime_(std::move(runtime)),
      cell_(std::make_shared<Cell>(std::move(type), runtime_->engine().NewResource())) {}

const TensorType& EagerTensor::type() const {
  static const TensorType absent;
  return present() ? cell_->type : absent;
}

Future<Tensor> EagerTensor::Fetch() const {
  return Copied([](const Tensor& value) { return value.Clone(); });
}

Future<Tensor> EagerTensor::FetchWhereItLies() const {
  return Copied([](const Tensor& value) {
    return value.on_gpu() ? CopyToGpu(value, *Gpu::Of(value.buffer())) : value.Clone();
  });
}

Future<Tensor> EagerTensor::Copied(absl::StatusOr<Tensor> (*copy_of)(const Tensor&)) const {
  if (!present()) return Future<Tensor>(Invalid("the tensor is absent"));
  const auto copy = std::make_shared<Tensor>();
  const auto work = [cell = cell_, copy, copy_of](TaskContext&) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(*copy, copy_of(cell->value));
    return absl::OkStatus();
  };
  return {runtime_->engine().Submit({.reads = {cell_->resource}, .work = work}), copy};
}

absl::StatusOr<EagerTensor> EagerTensor::Snapshot() const {
  if (!present()) return EagerTensor();
  EagerTensor snapshot(runtime_, type());
  // Sharing is safe, because an update replaces a cell's tensor and never changes its elements.
  const auto share = [from = cell_, to = snapshot.cell_](TaskContext&) {
    to->value = from->value;
    return absl::OkStatus();
  };
  const Completion completion =
      runtime_->engine().Submit({{cell_->resource}, {snapshot.cell_->resource}, share});
  if (completion.sequence() == 0) return completion.Wait();
  return snapshot;
}

Eager::Eager(std::shared_ptr<Runtime> runtime, EagerOptions options)
    : runtime_(std::move(runtime)),
      opset_(options.opset),
      operators_(std::make_unique<Operators>(*runtime_, options)) {}

Eager::~Eager() = default;

const Registry& Eager::registry() const { return *runtime_->shared_environment()->registry; }

absl::StatusOr<std::shared_ptr<Eager>> Eager::Create(std::shared_ptr<Runtime> runtime,
                                                     EagerOptions options) {
  if (runtime == nullptr) return Invalid("eager mode needs a runtime");
  return std::shared_ptr<Eager>(new Eager(std::move(runtime), options));
}

absl::StatusOr<EagerTensor> Eager::Upload(const Tensor& tensor) const {
  if (!tensor.present()) return EagerTensor();
  if (tensor.kind() != ValueKind::kTensor)
    return Unsupported(tensor.type().ToString(), " is no tensor, so it needs a session");
  EagerTensor uploaded(runtime_, tensor.type());
  // Integers on the host are mostly shapes and indices, whose readers run there too.
  const bool prefers_gpu =
      tensor.on_gpu() || (IsFloat(tensor.dtype()) && tensor.dtype() != DType::kFloat64);
  ABSL_ASSIGN_OR_RETURN(uploaded.cell_->value,
                        operators_->compilation().CopyForKernels(tensor, prefers_gpu));
  return uploaded;
}

absl::StatusOr<Issued> Eager::Issue(EagerCall call) const {
  using Cells = std::vector<std::shared_ptr<EagerTensor::Cell>>;
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  const OpDef* const def = registry().FindOp(call.op);
  if (def != nullptr && def->control != nullptr)
    return ErrorOfCall(
        call,
        Unsupported(
            "control flow needs a session, as does any operator whose result only a run can type"));
  std::vector<Argument> arguments(call.inputs.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!call.inputs[i].present()) continue;
    arguments[i].type = &call.inputs[i].type();
    if (def != nullptr && def->RoleOf(i) == Role::kShape) {
      ABSL_ASSIGN_OR_RETURN(arguments[i].elements, call.inputs[i].Read());
    }
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable,
                        operators_->Get(call, arguments));
  // A function does not say which of its inputs decide a shape, so any that could is read.
  if (!KnowsOutputTypes(*executable)) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!call.inputs[i].present() || !CouldBeAShape(call.inputs[i].type())) continue;
      ABSL_ASSIGN_OR_RETURN(arguments[i].elements, call.inputs[i].Read());
    }
    ABSL_ASSIGN_OR_RETURN(executable, operators_->Get(call, arguments));
  }
  if (!KnowsOutputTypes(*executable)) {
    return ErrorOfCall(
        call, Unsupported("a function whose shapes depend on its inputs' data needs a session"));
  }

  Task task;
  Cells sources;
  std::vector<std::pair<std::shared_ptr<EagerTensor::Cell>, Tensor>> shapes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const EagerTensor& input = call.inputs[i];
    if (!input.present()) continue;
    task.reads.push_back(input.cell_->resource);
    if (arguments[i].elements.present()) {
      shapes.emplace_back(input.cell_, arguments[i].elements);
    } else {
      sources.push_back(input.cell_);
    }
  }
  Cells targets;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const TensorType& type = *executable->outputs()[i].type;
    EagerTensor& output = call.outputs[i];
    if (!output.present()) output = EagerTensor(runtime_, type);
    if (output.type() != type) {
      return ErrorOfCall(call,
                         Invalid("output ", i, " is ", type.ToString(), ", so it cannot update ",
                                 output.type().ToString(), " in place"));
    }
    task.writes.push_back(targets.emplace_back(output.cell_)->resource);
  }
  task.work = [executable, sources, shapes, targets](TaskContext& context) -> absl::Status {
    for (const auto& [cell, elements] : shapes) {
      ABSL_ASSIGN_OR_RETURN(const Tensor now, cell->value.ToHost());
      if (now != elements)
        return absl::AbortedError(
            "another thread updated an input that decides a shape while the operator was issued");
    }
    std::vector<Tensor> inputs;
    inputs.reserve(sources.size());
    for (const auto& cell : sources) inputs.push_back(cell->value);
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                          RunInTask(*executable, std::move(inputs), context));
    for (size_t i = 0; i < targets.size(); ++i) targets[i]->value = std::move(results[i]);
    return absl::OkStatus();
  };
  const Completion completion = runtime_->engine().Submit(std::move(task));
  if (completion.sequence() == 0) return completion.Wait();
  return Issued{std::move(call.outputs), completion};
}

absl::StatusOr<EagerTensor> Eager::Apply(std::string op, std::vector<EagerTensor> inputs,
                                         Attributes attributes) const {
  ABSL_ASSIGN_OR_RETURN(Issued issued,
                        Issue({std::move(op), std::move(inputs), std::move(attributes)}));
  return std::move(issued.outputs[0]);
}

}  // namespace temper
