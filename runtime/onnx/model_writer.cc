// SerializeModel and SaveModel, which model.h declares.

#include <array>
#include <list>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"

#include "runtime/base/file.h"
#include "runtime/base/file_system.h"
#include "runtime/onnx/export_form.h"
#include "runtime/onnx/proto.h"
#include "runtime/tensor/compact.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Each tensor in the data file starts on a page boundary, so that readers can map it.
constexpr size_t kPageBytes = 4096;
constexpr std::array<char, kPageBytes> kPadding{};
// An upper bound on the protobuf tags and lengths that adding one tensor's elements brings with it.
constexpr size_t kFramingBytes = 256;

// Builds a model's message in two parts. Start writes all but the tensors' elements, so that the
// caller can decide by the size whether those go into the message or into a data file.
class ModelWriter {
 public:
  absl::Status Start(const Graph& graph) {
    ABSL_ASSIGN_OR_RETURN(const Graph named, ToExportForm(graph));
    GraphToProto(named, model_, [&](const Tensor& tensor, onnx::TensorProto& proto) {
      TensorTypeToProto(tensor.type(), proto);
      pending_.emplace_back(tensor, &proto);
    });
    for (const auto& [tensor, proto] : pending_) {
      if (tensor.kind() != ValueKind::kTensor)
        return Invalid("a constant is ", tensor.type().ToString(), "; expected a tensor");
    }
    return absl::OkStatus();
  }

  // Returns an upper bound on the size of what Finish would return.
  size_t EstimateBytes() const {
    size_t bytes = model_.ByteSizeLong();
    for (const auto& [tensor, proto] : pending_) {
      // The offset that a tensor keeps for each string is longer than the string's tag and length.
      const bool has_strings = tensor.dtype() == DType::kString;
      bytes += (has_strings ? tensor.bytes().size() : StoredSize(tensor.type())) + kFramingBytes;
    }
    return bytes;
  }

  // Makes the tensors of at least `min_bytes` refer to the data file `location`. Returns the parts
  // of that file, which point into the graph's tensors and into this writer.
  std::vector<std::string_view> MoveToDataFile(const std::string& location, size_t min_bytes) {
    std::vector<std::string_view> parts;
    size_t offset = 0;
    for (const auto& [tensor, proto] : std::exchange(pending_, {})) {
      const size_t length = StoredSize(tensor.type());
      if (length < min_bytes || tensor.dtype() == DType::kString) {
        pending_.emplace_back(tensor, proto);
        continue;
      }
      offset += parts.emplace_back(kPadding.data(), (kPageBytes - offset % kPageBytes) % kPageBytes)
                    .size();
      proto->set_data_location(onnx::TensorProto::EXTERNAL);
      AddEntry(*proto, "location", location);
      AddEntry(*proto, "offset", absl::StrCat(offset));
      AddEntry(*proto, "length", absl::StrCat(length));
      offset += parts.emplace_back(StoredBytes(tensor, packed_.emplace_back())).size();
    }
    return parts;
  }

  absl::StatusOr<std::string> Finish() {
    if (const size_t bytes = EstimateBytes(); bytes > kMaxWrittenProtobufBytes) {
      return Invalid("the model has about ", bytes, " bytes, and a protobuf holds ",
                     kMaxProtobufBytes, "; SaveModel puts large weights in a file of their own");
    }
    for (const auto& [tensor, proto] : pending_) ElementsToProto(tensor, *proto);
    return model_.SerializeAsString();
  }

 private:
  static void AddEntry(onnx::TensorProto& proto, std::string_view key, std::string_view value) {
    onnx::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }

  onnx::ModelProto model_;
  std::vector<std::pair<Tensor, onnx::TensorProto*>> pending_;  // Elements yet to be written.
  std::list<std::string> packed_;  // The parts of the data file that had to be packed.
};

// Returns an unused name for a data file, beside the file that `model` is or links to.
absl::StatusOr<fs::path> NewDataPath(const fs::path& model) {
  ABSL_ASSIGN_OR_RETURN(const fs::path resolved, InContext(SystemFiles()->Resolve(model),
                                                           model.string() + ": cannot write"));
  std::random_device random;
  fs::path data;
  do {
    data = absl::StrFormat("%s.%08x%08x.data", resolved.string(), random(), random());
  } while (Exists(data));
  return data;
}

// The data file gets the mode of the old model before its first byte is written, so the weights are
// never less private than they were.
absl::Status WriteDataFile(const fs::path& data, std::span<const std::string_view> parts,
                           const fs::path& model) {
  std::error_code error;
  if (const fs::file_status old = fs::status(model, error); fs::is_regular_file(old)) {
    ABSL_RETURN_IF_ERROR(WriteFile(data, ""));
    fs::permissions(data, old.permissions() | fs::perms::owner_write, error);
  }
  return ReplaceFile(*SystemFiles(), data, parts);
}

absl::Status SaveWithDataFile(ModelWriter& writer, const fs::path& path, size_t min_bytes) {
  ABSL_ASSIGN_OR_RETURN(const fs::path data, NewDataPath(path));
  const std::vector<std::string_view> parts = writer.MoveToDataFile(data.filename(), min_bytes);
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, InContext(writer.Finish(), path.string()));
  absl::Status status = parts.empty() ? absl::OkStatus() : WriteDataFile(data, parts, path);
  if (status.ok()) status = WriteFile(path, bytes);
  // A write can fail after the new model has taken the old one's place. Its data must then stay.
  if (!status.ok() && ReadFile(path, bytes.size()).value_or("") != bytes)
    SystemFiles()->Remove(data);
  return status;
}

}  // namespace

absl::StatusOr<std::string> SerializeModel(const Graph& graph) {
  ModelWriter writer;
  ABSL_RETURN_IF_ERROR(writer.Start(graph));
  return writer.Finish();
}

absl::Status SaveModel(const Graph& graph, const fs::path& path, const SaveOptions& options) {
  if (IsTextModelPath(path))
    return Invalid(path.string(), ": a model is saved as binary ONNX; name it *.onnx");
  ModelWriter writer;
  ABSL_RETURN_IF_ERROR(InContext(writer.Start(graph), path.string()));
  if (writer.EstimateBytes() > std::min(options.max_model_bytes, kMaxWrittenProtobufBytes))
    return SaveWithDataFile(writer, path, options.min_external_bytes);
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, writer.Finish());
  return WriteFile(path, bytes);
}

}  // namespace temper
