#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/op/kernel.h"

namespace temper {

// A kernel made of oneDNN primitives, which compute in fp32. Half-precision operands are widened
// into scratch memory first, and the result is narrowed last.
class Program final : public Kernel {
 public:
  // An fp32 operand of a primitive.
  struct Slot {
    enum class In : uint8_t { kInput, kOutput, kScratch, kPacked };

    In in;
    size_t index;  // The operand's number, or for kScratch its offset in bytes.
    dnnl::memory::desc desc;
    size_t first = 0;  // The element at which `desc` starts.
  };
  using Arguments = std::vector<std::pair<int, Slot>>;

  // A stage that runs Temper's own code. `run` gets the address of each operand.
  struct OwnStage {
    std::vector<Slot> operands;
    std::function<void(std::span<void* const>, ThreadPool&)> run;
  };
  // The fallback for a primitive whose fused activation may have lost a NaN: the same primitive
  // without the activation, and then Temper's activation. Few launches need it, so its code is
  // generated only then.
  struct Unfused {
    dnnl::primitive_desc descriptor;
    OwnStage activation;
  };
  struct PrimitiveStage {
    dnnl::primitive primitive;
    Arguments arguments;
    dnnl::memory::desc scratchpad;
    std::optional<Unfused> unfused;
  };
  using Stage = std::variant<PrimitiveStage, OwnStage>;

  struct Widening {
    size_t input;
    size_t scratch_offset;
  };

  ~Program() override;
  absl::Status Launch(const LaunchArgs& args) const override;

 private:
  friend class ProgramBuilder;

  absl::Status RunStages(const LaunchArgs& args) const;
  void Run(const PrimitiveStage& stage, const LaunchArgs& args) const;
  void Run(const OwnStage& stage, const LaunchArgs& args) const;
  void* Locate(const Slot& slot, const LaunchArgs& args) const;

  dnnl::engine engine_;
  std::vector<Widening> widenings_;
  std::vector<Stage> stages_;
  std::optional<size_t> wide_output_offset_;
  // oneDNN's scratchpad comes last in the scratch memory, so that an overrun hits the guard page if
  // there is one.
  size_t scratchpad_offset_ = 0;
  std::vector<Buffer> packed_;
};

}  // namespace temper
