#pragma once

#include "repro/case/step_fields.h"

// The steps of eager mode.
namespace temper {

// Issues each node of a graph as an eager operator. The graph's first output becomes the new tensor
// `as`, or updates the tensor `into` in place.
struct EagerStep {
  static constexpr StepKind kKind = {.name = "eager", .work = "eager"};
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::Arguments(args),
            field::Seed(seed),
            field::Inputs(inputs),
            field::OtherHandle("into", HandleKind::kTensor, into).Excluding("as"),
            field::Defines(HandleKind::kTensor, as),
            field::Error(error)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  ByName<std::string> args;
  int64_t seed = 0;
  ByName<CaseTensor> inputs;
  std::string into;
  std::string as;
  std::optional<std::string> error;
};

// Uploads a small float tensor, or with `shape` the int64 elements [2, 3].
struct UploadStep {
  static constexpr StepKind kKind = {.name = "upload"};
  StepFields fields() {
    return {field::OnRuntime(runtime), field::Seed(seed), field::Flag("shape", shape),
            field::Flag("negate", negate), field::Defines(HandleKind::kTensor, as)};
  }

  std::string runtime = std::string(kMainRuntime);
  int64_t seed = 0;
  bool shape = false;
  bool negate = false;  // The new tensor is the result of Eager::Apply with Neg.
  std::string as;
};

// Updates `tensor` in place to 5 minus itself, which turns the shape [2, 3] into [3, 2]. A float
// tensor `from` of the same type stands in for the 5. Types but float and int64 are only copied.
struct UpdateStep {
  static constexpr StepKind kKind = {.name = "update"};
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::OtherHandle("tensor", HandleKind::kTensor, tensor).Required(),
            field::OtherHandle("from", HandleKind::kTensor, from),
            field::Defines(HandleKind::kFuture, as)};
  }

  std::string runtime = std::string(kMainRuntime);
  std::string tensor;
  std::string from;
  std::string as;
};

// Issues ConstantOfShape, whose shape the elements of `tensor` decide.
struct FillShapeStep {
  static constexpr StepKind kKind = {.name = "fill_shape"};
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::OtherHandle("tensor", HandleKind::kTensor, tensor).Required(),
            field::Defines(HandleKind::kTensor, as)};
  }

  std::string runtime = std::string(kMainRuntime);
  std::string tensor;
  std::string as;
};

struct SnapshotStep {
  static constexpr StepKind kKind = {.name = "snapshot"};
  StepFields fields() {
    return {field::Subject(HandleKind::kTensor, tensor), field::Defines(HandleKind::kTensor, as)};
  }

  std::string tensor;
  std::string as;
};

// Starts to read a tensor. The elements are checked when a step waits for them.
struct FetchStep {
  static constexpr StepKind kKind = {.name = "fetch"};
  StepFields fields() {
    return {field::Subject(HandleKind::kTensor, tensor),
            field::Defines(HandleKind::kFuture, as).WithoutGraph()};
  }

  std::string tensor;
  std::string as;
};

using EagerSteps =
    StepList<EagerStep, UploadStep, UpdateStep, FillShapeStep, SnapshotStep, FetchStep>;

}  // namespace temper
