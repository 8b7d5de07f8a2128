// Runs case files in this process. `temper replay` and CTest call it, and it suits a debugger.
// Exit status: 0 clean, 1 a finding, 2 a bad case.
#include <iostream>

#include "kernels/builtin.h"
#include "kernels/onednn/version.h"
#include "repro/case_runner.h"

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: temper_replay CASE...\n";
    return 2;
  }
  std::cerr << "instruction set: " << temper::OneDnnIsa() << "\n";
  temper::CaseRunner runner(temper::BuiltinRegistry());
  for (const char* path : std::span(argv + 1, argv + argc)) {
    const absl::StatusOr<temper::Case> c = temper::LoadCase(path);
    const temper::Verdict verdict = c.ok() ? temper::InContext(runner.Run(*c), path) : c.status();
    if (!verdict.ok()) {
      std::cerr << verdict.status().message() << "\n";
      return 2;
    }
    if (verdict->has_value()) {
      temper::Print(**verdict);
      return 1;
    }
  }
  return 0;
}
