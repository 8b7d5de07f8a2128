#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "repro/launch/temporary_folder.h"
#include "repro/run/case_runner.h"
#include "runtime/session/session.h"

// Matchers and small builders that many tests share.
namespace temper {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matchers for a Status or StatusOr. The Abseil package is built without its own.
// NOLINTBEGIN: the macros make the members.
MATCHER_P2(StatusIs, code, text, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code && StatusOf(arg).message().find(text) != std::string::npos;
}
MATCHER_P(IsOkAndHolds, value, "") { return arg.ok() && *arg == value; }
// NOLINTEND
inline auto IsOk() { return StatusIs(absl::StatusCode::kOk, ""); }
inline auto IsInvalid(const std::string& text) {
  return StatusIs(absl::StatusCode::kInvalidArgument, text);
}
inline auto IsUnsupported(const std::string& text) {
  return StatusIs(absl::StatusCode::kUnimplemented, text);
}

// Returns a graph in ONNX text with a model's header in front.
std::string ModelSource(std::string_view graph, int opset = 21);
Graph ParseGraph(std::string_view graph, int opset = 21);

Tensor Floats(Dims dims, const std::vector<double>& values);
std::shared_ptr<Runtime> MakeRuntime(RuntimeOptions options = {.threads = 1});

// Fails the test unless the case is valid and runs without a finding.
void ExpectSilence(CaseRunner& runner, const Case& c);

// Counts the kernels that are prepared, and lists those that are launched as "Conv+2 onednn", where
// 2 is the number of fused additions and activations.
class KernelLog final : public KernelObserver {
 public:
  absl::Status BeforeLaunch(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;

  std::vector<std::string> launches;
  int prepared = 0;

 private:
  std::mutex mutex_;  // Parallel branches launch at the same time.
};

// A temporary folder, which is removed with its contents when the object is destroyed.
class ScratchFolder {
 public:
  std::string operator/(std::string_view name) const { return folder_ / name; }
  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  TemporaryFolder folder_ = TemporaryFolder::Create().value();
};

}  // namespace temper
