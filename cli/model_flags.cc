#include "cli/model_flags.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/testing/custom.h"
#include "repro/oracles/test_data.h"
#include "runtime/base/enum_names.h"
#include "runtime/base/file.h"
#include "runtime/base/threading.h"
#include "runtime/graph/optional_inputs.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/op/dispatch.h"
#include "sanitizers/seams/device_choice.h"

namespace temper {
namespace {

constexpr int kMaxStreams = 64;

struct NamedFile {
  std::string name;
  std::filesystem::path file;
};

// Splits NAME=FILE. Both parts may hold an equals sign, so the split is the one in which NAME is an
// input of the model and FILE exists.
absl::StatusOr<NamedFile> SplitInput(const std::string& argument, std::span<const Port> ports) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos)
    return Invalid("--input is '", argument, "'; expected NAME=FILE");
  NamedFile chosen{argument.substr(0, equals), argument.substr(equals + 1)};
  bool exists = false;
  for (const Port& port : ports) {
    if (!argument.starts_with(port.name + "=")) continue;
    const NamedFile reading{port.name, argument.substr(port.name.size() + 1)};
    if (exists && Exists(reading.file))
      return Invalid("--input '", argument, "' may be for '", chosen.name, "' or for '", port.name,
                     "'; begin the file's path with ./ or /");
    if (exists) continue;
    chosen = reading;
    exists = Exists(reading.file);
  }
  return chosen;
}

}  // namespace

void RuntimeFlags::Declare(Flags& flags) {
  flags.Integer("--threads", threads_, 0, kMaxThreads,
                "Threads for kernels and branches; 0 means one per core");
  flags.Choice("--device", device_, kDeviceNames,
               "Where kernels run; simgpu is a slow GPU in software");
  flags.Integer("--gpu", gpu_, 0, std::numeric_limits<int>::max(), "Which GPU --device cuda uses");
  flags.NoteIfGiven("--gpu", is_gpu_given_);
  flags.Integer("--streams", streams_, 1, kMaxStreams,
                "A GPU's streams for kernels, and the per-device engine's threads");
  flags.Switch("--tf32", tf32_,
               "Let a GPU multiply fp32 with 11 significant bits, which is faster");
  flags.Choice("--engine", engine_, EnumNames<Placement, '-'>(), "How nodes are scheduled");
  flags.Choice("--kernels", kernels_, EnumNames<KernelTier>(),
               "The fastest kernels, or the plain reference ones");
  flags.Size("--memory-limit", memory_limit_,
             "Most memory for weights, tensors and scratch, such as 512M");
  flags.Real("--memory-fraction", memory_fraction_,
             "Without a limit: the share of free memory to use at most");
}

void RuntimeFlags::ShareCores(int processes) {
  if (threads_ == 0) threads_ = std::max(1, AvailableCores() / processes);
}

absl::StatusOr<std::shared_ptr<Runtime>> RuntimeFlags::MakeRuntime(
    std::shared_ptr<KernelObserver> observer) const {
  const Placement engine = EnumNamed<Placement, '-'>(engine_).value();
  const auto device =
      static_cast<Device>(std::ranges::find(kDeviceNames, device_) - kDeviceNames.begin());
  if (is_gpu_given_ && device_ != "cuda") return Invalid("--gpu needs --device cuda");
  if (tf32_ && device_ == "cpu") return Invalid("--tf32 needs a GPU; add --device cuda");
  if (streams_ > 1 && device_ == "cpu" && engine != Placement::kPerDevice)
    return Invalid("--streams needs a GPU as --device, or --engine per-device");
  if (memory_limit_ != 0 && memory_fraction_ != RuntimeOptions().memory_fraction)
    return Invalid("--memory-fraction has no effect with --memory-limit; give only one");
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<GpuDriver> gpu,
                        OpenDevice(device, nullptr, static_cast<int>(gpu_)));
  return Runtime::Create(RegistryUnderTest(), {.threads = static_cast<int>(threads_),
                                               .engine = engine,
                                               .streams = static_cast<int>(streams_),
                                               .memory_limit = memory_limit_,
                                               .memory_fraction = memory_fraction_,
                                               .gpu = std::move(gpu),
                                               .tf32 = tf32_,
                                               .observer = std::move(observer)});
}

SessionOptions RuntimeFlags::session_options() const {
  return {.kernels = EnumNamed<KernelTier>(kernels_).value()};
}

absl::StatusOr<Graph> RuntimeFlags::Load(const std::string& model, const Runtime& runtime) {
  return LoadModel(model, runtime.allocator().get(), &runtime.environment().registry);
}

absl::StatusOr<std::shared_ptr<Session>> RuntimeFlags::Compile(
    const std::string& model, Graph graph, std::shared_ptr<Runtime> runtime) const {
  return InContext(Session::Compile(std::move(runtime), std::move(graph), session_options()),
                   model);
}

void InputFlags::Declare(Flags& flags) {
  flags.Repeated("--input", named_, "NAME=FILE, with a .npy or .pb file");
  flags.Text("--inputs", folder_, "A folder with input_0.pb, input_1.pb, ...");
}

absl::StatusOr<TensorMap> InputFlags::ReadFor(Graph& graph) const {
  const std::vector<Port> optional_ports = OptionalInputsOf(graph);
  ABSL_ASSIGN_OR_RETURN(
      TensorMap from_folder,
      folder_.empty() ? TensorMap() : ReadInputFolder(folder_, graph.inputs, optional_ports));
  const std::vector<Port> all = InModelOrder(graph.inputs, optional_ports);
  TensorMap inputs;
  for (const std::string& argument : named_) {
    ABSL_ASSIGN_OR_RETURN(const NamedFile given, SplitInput(argument, all));
    const auto port = std::ranges::find(all, given.name, &Port::name);
    ABSL_ASSIGN_OR_RETURN(
        NamedTensor value,
        ReadValueFile(given.file, port != all.end() ? *port->declared : DeclaredType()));
    if (!inputs.emplace(given.name, std::move(value.tensor)).second)
      return Invalid("--input names '", given.name, "' twice");
  }
  inputs.merge(from_folder);
  SettleOptionalInputs(graph, [&](std::string_view name) { return inputs.contains(name); });
  return inputs;
}

absl::StatusOr<std::vector<std::filesystem::path>> InputFlags::Files(
    std::span<const Port> ports) const {
  std::vector<std::filesystem::path> files;
  for (const std::string& argument : named_) {
    ABSL_ASSIGN_OR_RETURN(const NamedFile given, SplitInput(argument, ports));
    files.push_back(given.file);
  }
  if (folder_.empty()) return files;
  ABSL_ASSIGN_OR_RETURN(const auto numbered, FindNumberedTensors(folder_, "input"));
  for (const auto& [number, file] : numbered) files.push_back(file);
  return files;
}

void ShapeFlags::Declare(Flags& flags) {
  flags.Repeated("--shape", shapes_, "NAME=1x3x224x224: the shape of an input that is made up");
  flags.Repeated("--dim", dims_,
                 "SYMBOL=N: the size of an open dimension. 8,16,32 or 8..64:4 is a series");
}

absl::StatusOr<std::vector<MadeInputs>> MakeSeries(const InputMaker& maker,
                                                   std::span<const ShapeRequest> requests,
                                                   SizeScale scale) {
  std::vector<MadeInputs> series;
  for (const ShapeRequest& request : requests) {
    // After inputs that are likely to be refused, more searching would only delay the error.
    const bool searches = series.empty() || series.back().refusal.ok();
    ABSL_ASSIGN_OR_RETURN(series.emplace_back(), maker.Make(request, scale, searches));
  }
  return series;
}

Json ShapesJson(const MadeInputs& inputs) {
  Json json = {{"shapes", Json::object()}, {"dims", Json::object()}};
  for (const auto& [name, tensor] : inputs.tensors) json["shapes"][name] = tensor.type.dims();
  for (const auto& [symbol, size] : inputs.dims) json["dims"][symbol] = size;
  return json;
}

}  // namespace temper
