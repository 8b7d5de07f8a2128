#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

#include "runtime/tensor/tensor.h"

namespace temper {

// A file on TMPDIR's disk that has no name there. The system frees it when this process ends, even
// by SIGKILL, so it suits copies of someone's weights. Child processes can open it by `path`.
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

  // "/proc/PID/fd/NUMBER"
  const std::string& path() const { return path_; }

 private:
  AnonymousFile(int descriptor, std::string path)
      : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// One anonymous file holds any number of tensors, so that a model's thousands take one descriptor.
// This appends one to the file at `path`, which has one writer at a time. It returns a name for
// `CaseTensor::file`, "PATH/OFFSET+SIZE.pb".
absl::StatusOr<std::string> AppendTensor(const std::string& path, const Tensor& tensor);

// Each takes such a name, or the path of an ordinary tensor file.
absl::StatusOr<Tensor> ReadStoredTensor(const std::string& name);
absl::StatusOr<std::string> ReadStoredBytes(const std::string& name);

}  // namespace temper
