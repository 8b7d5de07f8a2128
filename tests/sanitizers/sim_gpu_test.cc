#include "sanitizers/seams/simgpu/sim_gpu.h"

#include "sanitizers/seams/current_call.h"
#include "sanitizers/seams/watched_seams.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using enum GpuDriver::Memory;

// A simulated GPU with two streams, one block of device memory and two pinned blocks.
class SimulatedGpu : public ::testing::Test {
 protected:
  explicit SimulatedGpu(SimGpuOptions options = {}) : gpu_(std::move(options)) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    *source_ = std::byte{7};
  }

  absl::Status Upload() { return gpu_.Copy(kDevice, device_, source_, 1, first_); }
  absl::Status Download() { return gpu_.Copy(kPinned, result_, device_, 1, second_); }
  GpuDriver::Event EventAfter(GpuDriver::Stream stream) {
    const GpuDriver::Event event = gpu_.CreateEvent().value();
    EXPECT_THAT(gpu_.Record(event, stream), IsOk());
    return event;
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes,cppcoreguidelines-non-private-member-variables-in-classes)
  SimGpu gpu_;
  const GpuDriver::Stream first_ = gpu_.CreateStream().value();
  const GpuDriver::Stream second_ = gpu_.CreateStream().value();
  std::byte* const device_ = gpu_.Allocate(kDevice, 8).value();
  std::byte* const source_ = gpu_.Allocate(kPinned, 8).value();
  std::byte* const result_ = gpu_.Allocate(kPinned, 8).value();
  // NOLINTEND(misc-non-private-member-variables-in-classes,cppcoreguidelines-non-private-member-variables-in-classes)
};

TEST_F(SimulatedGpu, DelaysWorkUntilTheHostWaits) {
  ASSERT_THAT(Upload(), IsOk());
  ASSERT_THAT(gpu_.Follow(second_, EventAfter(first_)), IsOk());
  ASSERT_THAT(Download(), IsOk());
  const GpuDriver::Event done = EventAfter(second_);
  EXPECT_THAT(gpu_.IsReached(done), IsOkAndHolds(false));
  EXPECT_NE(*result_, std::byte{7});
  ASSERT_THAT(gpu_.SynchronizeEvent(done), IsOk());
  EXPECT_EQ(*result_, std::byte{7});
}

TEST_F(SimulatedGpu, TakesAWaitOfTheHostAsAnOrdering) {
  ASSERT_THAT(Upload(), IsOk());
  ASSERT_THAT(gpu_.SynchronizeStream(first_), IsOk());
  EXPECT_THAT(Download(), IsOk());
}

TEST_F(SimulatedGpu, ReportsAnAccessThatNothingOrders) {
  const GpuDriver::Event too_early = EventAfter(first_);
  ASSERT_THAT(Upload(), IsOk());
  ASSERT_THAT(gpu_.Follow(second_, too_early), IsOk());
  EXPECT_DEATH(Download().IgnoreError(), "gpu-race: read after write");
}

TEST_F(SimulatedGpu, AFindingGivesItsCauseThenTheNodeKernelAndShapes) {
  const Graph graph = ParseGraph("g (float[2] x) => (y) { y = Relu (x) }");
  const KernelDef kernel{"Relu", "gpu"};
  std::array operands = {Floats({2}, {1, 2})};
  const KernelCall call{graph, graph.nodes[0], kernel, operands, operands};
  ASSERT_THAT(Upload(), IsOk());
  const auto download_in_call = [&] {
    SetCurrentCall(call);
    Download().IgnoreError();
  };
  EXPECT_DEATH(download_in_call(),
               "\na race between GPU streams at node 'y' \\(Relu\\), kernel gpu, "
               "from float\\[2\\] to float\\[2\\]: a download on stream 1 may read");
}

TEST_F(SimulatedGpu, ReportsAFreeUnderQueuedWork) {
  ASSERT_THAT(Upload(), IsOk());
  EXPECT_DEATH(gpu_.Free(kPinned, source_).IgnoreError(), "gpu-use-after-free");
}

TEST_F(SimulatedGpu, ReportsACopyOutsideItsBlock) {
  EXPECT_DEATH(gpu_.Copy(kDevice, device_ + 4, source_, 8, first_).IgnoreError(),
               "gpu-bad-address");
  std::byte pageable{};
  EXPECT_DEATH(gpu_.Copy(kDevice, device_, &pageable, 1, first_).IgnoreError(), "pinned memory");
}

TEST_F(SimulatedGpu, HasMemoryThatTheHostCannotTouch) {
  EXPECT_DEATH(*static_cast<volatile std::byte*>(device_) = std::byte{1}, "");
}

TEST_F(SimulatedGpu, CountsWhatWasNeverReleased) {
  EXPECT_THAT(gpu_.FindLeftovers().value_or(Finding()).details, HasSubstr("3 blocks, 2 streams"));
}

class FaultyGpu : public SimulatedGpu {
 protected:
  FaultyGpu()
      : FaultyGpu(std::make_shared<FaultInjector>(std::vector<Fault>{{Fault::At::kDevice}})) {}
  explicit FaultyGpu(const std::shared_ptr<FaultInjector>& faults)
      : SimulatedGpu(
            {.memory = std::make_shared<WatchedMemory>(SystemMemory(), faults, MemoryInfo{64, 64}),
             .faults = faults}) {}
};

TEST_F(FaultyGpu, GivesAFailedAllocationOnceAsTheLastError) {
  const auto is_shortage = StatusIs(absl::StatusCode::kResourceExhausted, "refused");
  EXPECT_THAT(gpu_.Allocate(kDevice, 100), is_shortage);
  EXPECT_THAT(gpu_.Allocate(kDevice, 10), IsOk());
  EXPECT_THAT(gpu_.TakeLastError(), is_shortage);
  EXPECT_THAT(gpu_.TakeLastError(), IsOk());
}

TEST_F(FaultyGpu, StaysBrokenOnceWorkHasFailed) {
  const auto is_the_fault = StatusIs(absl::StatusCode::kInternal, "at device 1");
  EXPECT_THAT(Upload(), IsOk());
  EXPECT_THAT(gpu_.SynchronizeStream(first_), is_the_fault);
  EXPECT_THAT(gpu_.TakeLastError(), is_the_fault);
  EXPECT_THAT(gpu_.Allocate(kDevice, 10), is_the_fault);
}

}  // namespace
}  // namespace temper
