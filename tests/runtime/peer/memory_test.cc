#include <iostream>

#include "kernels/builtin.h"
#include "runtime/memory/system_memory.h"
#include "runtime/onnx/model.h"
#include "sanitizers/seams/watched_seams.h"
#include "tests/support/helpers.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/plan_sizes.h"

namespace temper {
namespace {

class CnnMemory : public ::testing::TestWithParam<std::string_view> {};

TEST_P(CnnMemory, IsPlannedNearTheBoundAndAWarmRunAsksTheSystemForNone) {
  const Graph graph = LoadLightCnn(GetParam());
  const TensorMap inputs = RandomInputs(graph);
  for (const int threads : {1, 2}) {
    const auto sizes = std::make_shared<PlanSizes>();
    const auto runtime = MakeRuntime({.threads = threads, .observer = sizes});
    const auto session = Session::Compile(runtime, graph).value();
    ASSERT_THAT(session->Run(inputs), IsOk());
    const int64_t cold = runtime->memory_stats().device_allocations;
    ASSERT_THAT(session->Run(inputs), IsOk());
    EXPECT_EQ(runtime->memory_stats().device_allocations, cold);
    EXPECT_EQ(sizes->finding, std::nullopt);
    EXPECT_GE(sizes->ratio(), 1);
    EXPECT_LE(sizes->ratio(), 1.1) << threads << " threads";
  }
}

INSTANTIATE_TEST_SUITE_P(, CnnMemory, ::testing::ValuesIn(kLightCnns),
                         [](const auto& test) { return std::string(test.param); });

class SqueezeNetSweep : public ::testing::TestWithParam<bool> {
 protected:
  // Returns how many allocations were asked for.
  int64_t LoadCompileAndRun(std::vector<Fault> faults) {
    const auto injector = std::make_shared<FaultInjector>(std::move(faults));
    const auto memory =
        std::make_shared<WatchedMemory>(SystemMemory(/*pooled=*/GetParam()), injector);
    {
      const auto runtime = MakeRuntime({.threads = 2, .memory = memory});
      std::shared_ptr<Session> session;
      const auto attempt = [&]() -> absl::Status {
        if (session == nullptr) {
          ABSL_ASSIGN_OR_RETURN(Graph graph,
                                ParseModel(model_, {.allocator = runtime->allocator().get()}));
          ABSL_ASSIGN_OR_RETURN(session, Session::Compile(runtime, std::move(graph)));
        }
        ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session->Run(inputs_));
        if (!expected_.present()) expected_ = outputs[0].Clone().value();
        EXPECT_EQ(outputs[0], expected_);
        return absl::OkStatus();
      };
      EXPECT_THAT(attempt(), ::testing::AnyOf(IsOk(), StatusIs(absl::StatusCode::kResourceExhausted,
                                                               "injected fault")));
      injector->Disarm();
      EXPECT_THAT(attempt(), IsOk());
    }
    EXPECT_EQ(memory->held_blocks(), 0);
    return injector->calls()[static_cast<size_t>(Fault::At::kAlloc)];
  }

  const Graph graph_ = LoadLightCnn("squeezenet");
  const std::string model_ = SerializeModel(graph_).value();
  const TensorMap inputs_ = RandomInputs(graph_);
  Tensor expected_;
};

TEST_P(SqueezeNetSweep, GivesTheAnswerOrACleanErrorAtEveryAllocation) {
  const int64_t positions = LoadCompileAndRun({});
  EXPECT_GT(positions, 3);
  for (int64_t nth = 1; nth <= positions && !HasFailure(); ++nth) {
    SCOPED_TRACE(nth);
    for (const bool onwards : {false, true}) LoadCompileAndRun({{Fault::At::kAlloc, nth, onwards}});
  }
  std::cout << positions << " positions\n";
}

INSTANTIATE_TEST_SUITE_P(, SqueezeNetSweep, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Pooled" : "EveryTensor"; });

}  // namespace
}  // namespace temper
