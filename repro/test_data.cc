#include "repro/test_data.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "repro/oracles/tolerance.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// A file for an input or output that the model lacks means that the folder is another model's.
absl::Status RefuseSurplus(const fs::path& folder, std::string_view role, size_t count) {
  const fs::path surplus = folder / absl::StrCat(role, "_", count, ".pb");
  return Exists(surplus) ? Invalid(surplus.string(), ": the model has only ", count, " ", role, "s")
                         : absl::OkStatus();
}

absl::StatusOr<std::vector<fs::path>> FindDataSets(const fs::path& folder) {
  std::vector<fs::path> sets;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with("test_data_set_"))
      sets.push_back(entry->path());
  }
  if (error || sets.empty())
    return Invalid(folder.string(), ": ", error ? error.message() : "there is no test_data_set_0");
  std::ranges::sort(sets);
  return sets;
}

absl::StatusOr<std::optional<std::string>> CheckDataSet(const fs::path& folder,
                                                        const Session& session,
                                                        Closeness closeness) {
  ABSL_RETURN_IF_ERROR(RefuseSurplus(folder, "output", session.outputs().size()));
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, ReadInputFolder(folder, session.inputs()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                        InContext(session.Run(inputs), folder.string()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const fs::path file = folder / absl::StrCat("output_", i, ".pb");
    ABSL_ASSIGN_OR_RETURN(const Tensor expected, ReadTensorFile(file));
    if (const std::optional<std::string> difference =
            FindDifference(expected, outputs[i], closeness))
      return absl::StrCat(file.string(), ": ", *difference);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::vector<fs::path>> FindTestFolders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, fs::directory_options::follow_directory_symlink,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().filename() == "model.onnx") folders.push_back(entry->path().parent_path());
  }
  if (error) return Invalid(root.string(), ": ", error.message());
  if (folders.empty())
    return Invalid(root.string(), ": there is no model.onnx in or below this folder");
  std::ranges::sort(folders);
  return folders;
}

absl::StatusOr<TensorMap> ReadInputFolder(const fs::path& folder, std::span<const Port> ports) {
  if (!Exists(folder)) return Invalid(folder.string(), ": no such folder");
  ABSL_RETURN_IF_ERROR(RefuseSurplus(folder, "input", ports.size()));
  TensorMap inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    for (const char* extension : {".pb", ".npy"}) {
      const fs::path file = folder / absl::StrCat("input_", i, extension);
      if (!Exists(file) || inputs.contains(ports[i].name)) continue;
      ABSL_ASSIGN_OR_RETURN(inputs[ports[i].name], ReadTensorFile(file));
    }
  }
  return inputs;
}

std::optional<std::string> FindDifference(const Tensor& expected, const Tensor& actual,
                                          Closeness closeness) {
  Tolerance tolerance;
  if (IsFloat(expected.dtype())) {
    const double relative =
        std::max(closeness.relative,
                 SizeOf(expected.dtype()) == 2 ? 2 * FormatOf(expected.dtype()).epsilon : 0);
    tolerance.absolute = FiniteMagnitudes(expected);
    for (double& absolute : tolerance.absolute) absolute = absolute * relative + closeness.absolute;
  }
  const std::optional<Mismatch> mismatch = FindMismatch(expected, actual, tolerance);
  return mismatch ? std::optional(mismatch->description) : std::nullopt;
}

absl::StatusOr<std::optional<std::string>> CheckTestFolder(const fs::path& folder,
                                                           const std::shared_ptr<Runtime>& runtime,
                                                           SessionOptions options,
                                                           Closeness closeness) {
  const fs::path model = folder / "model.onnx";
  ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel(model, nullptr, &runtime->environment().registry));
  ABSL_ASSIGN_OR_RETURN(
      const std::shared_ptr<Session> session,
      InContext(Session::Compile(runtime, std::move(graph), options), model.string()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> sets, FindDataSets(folder));
  for (const fs::path& data : sets) {
    ABSL_ASSIGN_OR_RETURN(std::optional<std::string> difference,
                          CheckDataSet(data, *session, closeness));
    if (difference) return difference;
  }
  return std::nullopt;
}

}  // namespace temper
