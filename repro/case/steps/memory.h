#pragma once

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// The steps that use a runtime's memory pool directly.
namespace temper {

// Allocates `count` blocks in turn, each `growth` bytes larger than the one before. Each block is
// freed before the next, and the last becomes the buffer `as`.
struct AllocStep {
  static constexpr StepKind kKind = {
      .name = "alloc", .work = "alloc", .affects_free_memory = true, .contends = true};
  static constexpr int64_t kMaxBytes = int64_t{1} << 40;
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::Integer("bytes", bytes, 0, kMaxBytes).Required(),
            field::Integer("alignment", alignment, 1, kVectorAlignment).PowerOfTwo(),
            field::Integer("count", count, 1, 100'000),
            field::Integer("growth", growth, 0, kMaxBytes),
            field::ExpectedNumber("max_reserved", max_reserved, kMaxBytes),
            field::Defines(HandleKind::kBuffer, as),
            field::Error(error)};
  }

  std::string runtime = std::string(kMainRuntime);
  int64_t bytes = 0;
  int64_t alignment = 1;
  int64_t count = 1;
  int64_t growth = 0;
  std::optional<int64_t> max_reserved;  // The most bytes that the pool may hold after each block.
  std::string as;
  std::optional<std::string> error;
};

// Makes the pools give back their idle memory.
struct TrimStep {
  static constexpr StepKind kKind = {.name = "trim", .affects_free_memory = true};
  StepFields fields() { return {field::OnRuntime(runtime)}; }

  std::string runtime = std::string(kMainRuntime);
};

using MemorySteps = StepList<AllocStep, TrimStep>;

}  // namespace temper
