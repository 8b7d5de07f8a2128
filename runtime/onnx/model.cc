#include "runtime/onnx/model.h"

#include <onnx/defs/parser.h>

#include <fstream>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

// libonnx's parser recurses at each bracket, so deep nesting would overflow the stack. Brackets in
// strings and comments do not count.
absl::Status CheckNesting(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#') i = std::min(text.find('\n', i), text.size());
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    }
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') depth = std::max(depth - 1, 0);
    if (depth > kMaxTextNesting)
      return Invalid("brackets are nested more than ", kMaxTextNesting, " deep");
  }
  return absl::OkStatus();
}

absl::Status NotAModel() {
  return Invalid(
      "not an ONNX model: the protobuf is truncated or damaged (a text model needs the extension "
      ".onnxtxt)");
}

}  // namespace

bool IsTextModelPath(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  return extension == ".onnxtxt" || extension == ".onnxtext" || extension == ".txt";
}

absl::StatusOr<Graph> LoadModel(const std::filesystem::path& path, Allocator* allocator,
                                const Registry* registry) {
  std::error_code error;  // Ignored, since reading the file reports the same failure.
  const WeightOptions weights = {path.has_parent_path() ? path.parent_path() : ".", allocator,
                                 registry, std::filesystem::canonical(path, error).parent_path()};
  if (IsTextModelPath(path)) {
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxProtobufBytes));
    return InContext(ParseModelText(text, weights), path.string());
  }
  // The file is parsed as a stream, so that its bytes are not one more copy of the weights.
  ABSL_RETURN_IF_ERROR(FileSize(path, kMaxProtobufBytes).status());
  ABSL_ASSIGN_OR_RETURN(std::ifstream file, OpenFile(path));
  onnx::ModelProto model;
  return InContext(model.ParseFromIstream(&file) ? GraphFromProto(model, weights) : NotAModel(),
                   path.string());
}

absl::StatusOr<Graph> ParseModel(std::string_view bytes, const WeightOptions& weights) {
  onnx::ModelProto model;
  if (bytes.size() > kMaxProtobufBytes || !model.ParseFromString(bytes)) return NotAModel();
  return GraphFromProto(model, weights);
}

absl::StatusOr<Graph> ParseModelText(std::string_view text, const WeightOptions& weights) {
  const std::string source(absl::StripPrefix(text, "\xEF\xBB\xBF"));  // A byte order mark.
  if (absl::StripAsciiWhitespace(source).empty()) return Invalid("the model is empty");
  if (source.find('\0') != std::string::npos)
    return Invalid("the text has a NUL byte; expected UTF-8");
  ABSL_RETURN_IF_ERROR(CheckNesting(source));
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  onnx::OnnxParser parser(source.c_str());
  try {
    const onnx::Common::Status status = parser.Parse(model);
    if (!status.IsOK())
      return Invalid(absl::StrReplaceAll(status.ErrorMessage(), {{"\r", ""}, {"\n", " "}}));
  } catch (const std::exception&) {
    return Invalid("a number before ", parser.GetCurrentPos(), " is malformed or out of range");
  }
  return GraphFromProto(model, weights);
}

}  // namespace temper
