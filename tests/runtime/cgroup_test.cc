#include "runtime/base/cgroup.h"

#include "runtime/memory/system_memory.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// A folder stands in for /proc and /sys.
class Cgroup : public ::testing::Test {
 protected:
  static constexpr std::string_view kOtherMount = "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n";
  static constexpr std::string_view kUnifiedMount =
      "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

  void Describe(std::string_view groups, std::string_view mounts) const {
    root_.Write("proc/self/cgroup", groups);
    root_.Write("proc/self/mountinfo", absl::StrCat(kOtherMount, mounts));
  }
  void Set(std::string_view file, std::string_view text) const {
    root_.Write(absl::StrCat("sys/fs/cgroup/", file), absl::StrCat(text, "\n"));
  }
  std::optional<int> Cores() const { return CgroupCores(root_ / "."); }
  // The limit and what is free, or nothing.
  std::vector<uint64_t> Memory() const {
    const std::optional<CgroupMemory> memory = CgroupMemoryLimit(root_ / ".");
    return memory ? std::vector{memory->limit_bytes, memory->free_bytes} : std::vector<uint64_t>();
  }

  const ScratchFolder root_;
};

TEST_F(Cgroup, HasNoLimitWhereNoneIsSetOrNothingCanBeRead) {
  EXPECT_EQ(Cores(), std::nullopt);
  EXPECT_THAT(Memory(), ElementsAre());
  Describe("junk\n0::/\n", absl::StrCat("junk - cgroup2\n", kUnifiedMount));
  Set("cpu.max", "max 100000");
  Set("memory.max", "max");
  Set("memory.high", "");
  EXPECT_EQ(Cores(), std::nullopt);
  EXPECT_THAT(Memory(), ElementsAre());
}

TEST_F(Cgroup, RoundsAContainersQuotaUp) {
  Describe("0::/\n", kUnifiedMount);
  for (const auto& [quota, cores] : {std::pair(1000, 1), {200000, 2}, {250000, 3}}) {
    Set("cpu.max", absl::StrCat(quota, " 100000"));
    EXPECT_EQ(Cores(), cores);
  }
}

TEST_F(Cgroup, TakesTheTightestOfNestedGroups) {
  Describe("0::/slurm/job:7/task\n", kUnifiedMount);
  Set("slurm/cpu.max", "800000 100000");
  Set("slurm/job:7/cpu.max", "150000 50000");
  Set("slurm/job:7/task/cpu.max", "max 100000");
  Set("slurm/other/cpu.max", "1000 100000");
  EXPECT_EQ(Cores(), 3);
  Set("slurm/job:7/memory.max", "1000");
  Set("slurm/job:7/memory.current", "700");
  Set("slurm/job:7/memory.stat",
      "anon 150\nfile 550\nshmem 50\ninactive_file 300\nactive_file 200");
  EXPECT_THAT(Memory(), ElementsAre(1000, 800));
  // Other jobs have used up most of the outer group's larger limit.
  Set("slurm/memory.max", "5000");
  Set("slurm/memory.current", "4700");
  EXPECT_THAT(Memory(), ElementsAre(1000, 300));
}

TEST_F(Cgroup, StaysBelowASoftLimitUnlessThatIsPassedAlready) {
  Describe("0::/unit\n", kUnifiedMount);
  Set("unit/memory.max", "1000");
  Set("unit/memory.high", "600");
  Set("unit/memory.current", "100");
  EXPECT_THAT(Memory(), ElementsAre(600, 500));
  Set("unit/memory.current", "650");
  EXPECT_THAT(Memory(), ElementsAre(1000, 350));
}

TEST_F(Cgroup, ReadsVersionOneBesideVersionTwo) {
  Describe("5:cpuset:/x\n4:memory:/job/step\n3:cpu,cpuacct:/job\n0::/job\n",
           "31 22 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
           "32 22 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
           "33 22 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
           "34 22 0:30 / /sys/fs/cgroup/the\\040memory rw - cgroup cgroup rw,memory\n");
  Set("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  Set("cpu,cpuacct/cpu.cfs_period_us", "100000");
  Set("the memory/job/step/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(Cores(), std::nullopt);
  EXPECT_THAT(Memory(), ElementsAre());
  Set("cpu,cpuacct/job/cpu.cfs_quota_us", "400000");
  Set("cpu,cpuacct/job/cpu.cfs_period_us", "100000");
  Set("the memory/job/memory.limit_in_bytes", "1000");
  Set("the memory/job/memory.usage_in_bytes", "500");
  Set("the memory/job/memory.stat",
      "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 100");
  EXPECT_EQ(Cores(), 4);
  EXPECT_THAT(Memory(), ElementsAre(1000, 900));
}

TEST_F(Cgroup, FindsItsGroupWhereAContainerMountsOnlyThat) {
  Describe("4:memory:/docker/abc/inner\n3:cpu:/elsewhere\n",
           "33 22 0:29 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
           "34 22 0:30 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  Set("cpu/cpu.cfs_quota_us", "200000");
  Set("cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Cores(), 2);
  Set("memory/inner/memory.stat", "hierarchical_memory_limit 3000");
  EXPECT_THAT(Memory(), ElementsAre(3000, 3000));
  Set("memory/inner/memory.limit_in_bytes", "2000");
  EXPECT_THAT(Memory(), ElementsAre(2000, 2000));
}

TEST_F(Cgroup, BoundsTheCoresAndMemoryOfThisProcess) {
  EXPECT_GE(AvailableCores(), 1);
  EXPECT_LE(AvailableCores(), CgroupCores().value_or(kMaxThreads));
  const MemoryInfo info = SystemMemory()->Info().value();
  EXPECT_LE(info.free_bytes, info.total_bytes);
  EXPECT_LE(info.total_bytes, CgroupMemoryLimit().value_or(CgroupMemory{UINT64_MAX}).limit_bytes);
}

}  // namespace
}  // namespace temper
