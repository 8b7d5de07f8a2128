#pragma once

#include <cstdint>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <utility>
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
    size_t index;  // For kScratch, the offset in bytes.
    dnnl::memory::desc desc;
  };
  using Arguments = std::vector<std::pair<int, Slot>>;

  struct Stage {
    dnnl::primitive primitive;
    Arguments arguments;
    dnnl::memory::desc scratchpad;
  };
  struct Widening {
    size_t input;
    size_t scratch_offset;
  };

  ~Program() override;
  absl::Status Launch(const LaunchArgs& args) const override;

 private:
  friend class ProgramBuilder;

  absl::Status RunStages(const LaunchArgs& args) const;
  void* Locate(const Slot& slot, const LaunchArgs& args) const;

  dnnl::engine engine_;
  std::vector<Widening> widenings_;
  std::vector<Stage> stages_;
  std::optional<size_t> wide_output_offset_;
  size_t scratchpad_offset_ =
      0;  // Last in the scratch memory, next to a guard page if there is one.
  std::vector<Buffer> packed_;
};

// Runs one primitive on `pool`, inside a VendorScope. Throws dnnl::error.
void ExecutePrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine,
                      const std::unordered_map<int, dnnl::memory>& arguments, ThreadPool& pool);

}  // namespace temper
