#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "repro/case/case.h"
#include "repro/launch/builds.h"
#include "repro/launch/evaluator_process.h"
#include "repro/launch/verdict.h"

// What a case needs of its host and its build in order to fail: an instruction set, a GPU, a
// library or a project's kernels. Where one of these is missing, the case is skipped and never
// passes.
namespace temper {

// Whether this build has the kernels that call cuDNN and cuBLAS.
bool HasCudaBackEnd();

// What a build and its machine offer to a case.
struct CaseHost {
  std::vector<std::string> instruction_sets;
  bool has_real_gpu = false;
  bool has_cuda_back_end = HasCudaBackEnd();
  bool has_evaluator = !EvaluatorProgram().empty();
};

// What one input needs in order to fail again.
class CaseNeeds {
 public:
  CaseNeeds() = default;
  explicit CaseNeeds(const Case& c);

  // Adds what a campaign has recorded beside the input.
  void Add(const Found& found, std::span<const std::string> kernels);
  // Returns a `Skipped` error that names what `host` lacks. A project's kernels are looked for in
  // this program.
  absl::Status CheckMet(const CaseHost& host) const;

 private:
  std::vector<std::string> instruction_sets_;
  std::vector<std::string> kernels_;
  bool real_gpu_ = false;
  bool cuda_back_end_ = false;
  bool evaluator_ = false;
};

// The `found` table of a case that failed in `build`. If the case uses the simulated GPU and this
// build has the CUDA back end, `libraries` also names cuDNN.
Found FoundIn(const Build& build, const Case& c, std::string signature);
// Returns `found.libraries` without versions, as a regression test keeps it: "cuDNN; with
// Conv/pointwise".
std::string NeededLibraries(std::string_view libraries);
// Whether `found.libraries` gives versions, and they are not this build's.
bool NamesOtherVersions(std::string_view libraries);

// The file that names the instruction set of a byte-level input: NAME.isa for NAME.TARGET.bin.
std::filesystem::path IsaFileOf(const std::filesystem::path& input);

// The instruction set on which a case file or a byte-level input was found, or "".
std::string IsaOf(const std::filesystem::path& path);

// Makes this process run on `isa`, unless `isa` is empty or kIsaVariable is already set. It has no
// effect once oneDNN has been used.
void PreferIsa(const std::string& isa);

// The next three return a `Skipped` error that names what is missing.

// Checks that the case can run at all.
absl::Status CheckCanRun(const Case& c);
// Checks that this process runs on `isa`, which may be empty for any.
absl::Status CheckIsa(std::string_view isa);
// Checks that a clean run in this process shows that the case's bug is gone.
absl::Status CheckCanFail(const Case& c);

}  // namespace temper
