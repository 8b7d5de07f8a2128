#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"

#include "runtime/tensor/tensor.h"

// Runs models in temper_evaluator, which holds ONNX Runtime in a process of its own.
namespace temper {

// The start of the signature of a finding that only the evaluator can show.
inline constexpr std::string_view kDiffersFromEvaluator = "differs-from-evaluator";

// Returns the program that the variable TEMPER_EVALUATOR names, or else temper_evaluator beside
// this program. Returns an empty path if there is no such program.
std::filesystem::path EvaluatorProgram();

// The process starts with the first model, and again after it has ended. It is killed when this
// object is destroyed, or when the thread that started it ends. One thread may use an object.
class EvaluatorProcess {
 public:
  explicit EvaluatorProcess(std::filesystem::path program,
                            absl::Duration timeout = absl::Seconds(15))
      : program_(std::move(program)), timeout_(timeout) {}
  EvaluatorProcess(const EvaluatorProcess&) = delete;
  EvaluatorProcess& operator=(const EvaluatorProcess&) = delete;
  ~EvaluatorProcess() { Stop(); }

  // False if there is no program, or if it has ended several times and never replied.
  bool available() const;

  // Returns the outputs of a serialized, valid model that has no inputs.
  //   Unimplemented    ONNX Runtime has no kernel for a node's operator, opset and element types.
  //   InvalidArgument  It refuses the model for another reason, which the message gives.
  //   Aborted          The process did not start, crashed, or did not reply within the timeout.
  absl::StatusOr<std::vector<Tensor>> Run(std::string_view model);

  // Kills the process, if there is one.
  void Stop();

 private:
  bool Start();
  bool Exchange(std::string_view request, std::string& reply) const;

  const std::filesystem::path program_;
  const absl::Duration timeout_;
  pid_t id_ = -1;
  int socket_ = -1;
  int failures_ = 0;
  bool has_replied_ = false;
};

}  // namespace temper
