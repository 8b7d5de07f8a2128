#pragma once

#include <iostream>
#include <memory>
#include <string>

#include "absl/strings/numbers.h"

#include "repro/launch/process.h"
#include "runtime/base/check.h"

namespace temper {

// A peer runtime in another process. The process prints one line when it is ready, and then answers
// each line of input with a number. If the process ends, the benchmark exits.
class PeerProcess {
 public:
  explicit PeerProcess(const Invocation& invocation)
      : process_(Process::Start(invocation).value()) {
    NextLine();
  }

  double Ask() {
    double answer = 0;
    TEMPER_CHECK(process_->Send("\n") && absl::SimpleAtod(NextLine(), &answer));
    return answer;
  }

 private:
  std::string NextLine() {
    while (!process_->output(read_).ends_with('\n')) {
      if (!process_->Wait(absl::Milliseconds(2))) continue;
      std::cerr << process_->errors();
      std::exit(1);
    }
    std::string line = process_->output(read_);
    read_ += line.size();
    return line;
  }

  const std::unique_ptr<Process> process_;
  size_t read_ = 0;
};

}  // namespace temper
