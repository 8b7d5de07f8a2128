#include "runtime/base/failure.h"
#include "runtime/memory/system_memory.h"
#include "sanitizers/seams/fault_injector.h"
#include "sanitizers/seams/watched_seams.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(InjectedFaults, AreKnownByTheirReasonAndNotByTheirText) {
  FaultInjector faults({{Fault::At::kDevice}});
  const absl::Status injected = Failure(InContext(faults.Pass(Fault::At::kDevice), "run")).status();
  EXPECT_TRUE(FaultInjector::Caused(injected));
  EXPECT_TRUE(FaultInjector::Caused(injected, Fault::At::kDevice));
  EXPECT_FALSE(FaultInjector::Caused(injected, Fault::At::kLaunch));
  EXPECT_FALSE(FaultInjector::Caused(absl::InternalError(injected.message())));
}

TEST(InjectedFaults, KeepTheirReasonInThePoolsOwnError) {
  const auto faults =
      std::make_shared<FaultInjector>(std::vector<Fault>{{Fault::At::kAlloc, 1, /*onwards=*/true}});
  const auto runtime =
      MakeRuntime({.memory = std::make_shared<WatchedMemory>(SystemMemory(), faults)});
  EXPECT_TRUE(
      FaultInjector::Caused(runtime->allocator()->Allocate(64, 1).status(), Fault::At::kAlloc));
}

}  // namespace
}  // namespace temper
