#include "repro/case/anonymous_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "runtime/base/file.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(std::error_code error = {errno, std::generic_category()}) {
  return absl::UnavailableError(
      absl::StrCat("cannot write a file under TMPDIR: ", error.message()));
}

absl::Status Append(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << bytes;
  file.close();
  return file ? absl::OkStatus() : CannotWrite();
}

// Each job of a campaign holds dozens of these files at once, and the soft limit is often 1,024.
void AllowManyOpenFiles() {
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

struct Range {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Returns nothing unless `name` comes from AppendTensor.
std::optional<Range> RangeIn(const std::string& name) {
  if (!name.starts_with("/proc/")) return std::nullopt;
  const std::pair<std::string, std::string> numbers =
      absl::StrSplit(fs::path(name).stem().string(), '+');
  Range range;
  if (absl::SimpleAtoi(numbers.first, &range.offset) &&
      absl::SimpleAtoi(numbers.second, &range.size))
    return range;
  return std::nullopt;
}

}  // namespace

absl::StatusOr<AnonymousFile> AnonymousFile::Create(std::string_view contents) {
  AllowManyOpenFiles();
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "temper-XXXXXX";
  if (error) return CannotWrite(error);
  // In a container, /proc may know this process by another number than getpid returns.
  const std::string process = fs::read_symlink("/proc/self", error);
  if (error) return CannotWrite(error);
  // Some file systems lack O_TMPFILE, so the file gets a name and is unlinked while still empty.
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return CannotWrite();
  AnonymousFile file(descriptor, absl::StrCat("/proc/", process, "/fd/", descriptor));
  if (unlink(name.c_str()) != 0) return CannotWrite();
  ABSL_RETURN_IF_ERROR(Append(file.path(), contents));
  return file;
}

AnonymousFile::~AnonymousFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<std::string> AppendTensor(const std::string& path, const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, SerializeTensorProto(tensor));
  ABSL_ASSIGN_OR_RETURN(const uint64_t offset, FileSize(path));
  ABSL_RETURN_IF_ERROR(Append(path, bytes));
  return absl::StrCat(path, "/", offset, "+", bytes.size(), ".pb");
}

absl::StatusOr<std::string> ReadStoredBytes(const std::string& name) {
  const std::optional<Range> range = RangeIn(name);
  if (!range) return ReadFile(name);
  const fs::path whole = fs::path(name).parent_path();
  ABSL_ASSIGN_OR_RETURN(const uint64_t size, FileSize(whole));
  if (range->size > size) return Invalid(name, ": the file has only ", size, " bytes");
  std::string bytes(range->size, '\0');
  ABSL_RETURN_IF_ERROR(
      ReadFileRange(whole, range->offset, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

absl::StatusOr<Tensor> ReadStoredTensor(const std::string& name) {
  if (!RangeIn(name)) return ReadTensorFile(name);
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadStoredBytes(name));
  return ParseTensorProto(bytes);
}

}  // namespace temper
