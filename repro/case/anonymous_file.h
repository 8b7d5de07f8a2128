#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

#include "runtime/tensor/tensor.h"

namespace temper {

// A file on TMPDIR's disk that no folder lists. The system frees the file when this process ends,
// even by SIGKILL, so no copy of a user's weights is left behind. Child processes can open `path`.
class AnonymousFile {
 public:
  static absl::StatusOr<AnonymousFile> Create(std::string_view contents = "");
  AnonymousFile(AnonymousFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  AnonymousFile& operator=(AnonymousFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    path_.swap(other.path_);
    return *this;
  }
  ~AnonymousFile();

  // Has the form "/proc/PID/fd/NUMBER".
  const std::string& path() const { return path_; }

 private:
  AnonymousFile(int descriptor, std::string path)
      : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// Appends `tensor` to the anonymous file at `path`, and returns a name for CaseTensor::file of the
// form "PATH/OFFSET+SIZE.pb". Thousands of weights can thus share one descriptor. Only one writer
// may use a file at a time.
absl::StatusOr<std::string> AppendTensor(const std::string& path, const Tensor& tensor);

// `name` comes from AppendTensor, or is the path of an ordinary tensor file.
absl::StatusOr<Tensor> ReadStoredTensor(const std::string& name);
absl::StatusOr<std::string> ReadStoredBytes(const std::string& name);

}  // namespace temper
