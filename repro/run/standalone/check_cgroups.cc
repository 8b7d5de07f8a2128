#include <algorithm>
#include <fstream>
#include <limits>

#include "absl/strings/str_replace.h"

#include "kernels/testing/random.h"
#include "repro/launch/temporary_folder.h"
#include "repro/run/standalone/checks.h"
#include "runtime/base/cgroup.h"

namespace temper {
namespace {

constexpr int64_t kUnlimitedGroup = std::numeric_limits<int64_t>::max();

// Writes the files that Linux shows to a process in nested control groups, and works out the limits
// that they set.
class CgroupTree {
 public:
  CgroupTree(std::filesystem::path root, Random& random)
      : root_(std::move(root)), random_(random), is_v1_(random.OneIn(2)) {
    // In a container, the mount begins at a group below the root.
    const std::string mounted = random_.OneOf({"", "", "/pod", "/pod/a b"});
    std::string group = mounted;
    AddGroup("");
    for (int depth = random_.Index(4); depth > 0; --depth) {
      group += random_.OneOf({"/job", "/unit:1", "/a b"});
      AddGroup(group.substr(mounted.size()));
    }
    if (group.empty()) group = "/";
    const std::string unified = absl::StrCat("0::", is_v1_ ? "/elsewhere" : group, "\n");
    const std::string separate = is_v1_ ? absl::StrCat("5:cpuset:/elsewhere\n4:cpuacct,cpu:", group,
                                                       "\n3:memory:", group, "\n")
                                        : "1:name=systemd:/elsewhere\n";
    Write("proc/self/cgroup", random_.OneIn(2) ? unified + separate : separate + unified);
    std::string mounts = "20 1 8:1 / / rw - ext4 /dev/root rw\n";
    const auto mount = [&](std::string_view folder, std::string_view type_and_options) {
      absl::StrAppend(&mounts, "30 20 0:26 ",
                      mounted.empty() ? "/" : absl::StrReplaceAll(mounted, {{" ", "\\040"}}),
                      " /sys/", folder, " rw", random_.OneOf({"", " shared:4"}), " - ",
                      type_and_options, "\n");
    };
    mount("cpuset", "cgroup cgroup rw,cpuset");
    mount("unified", "cgroup2 cgroup2 rw");
    if (is_v1_) mount("cpu", "cgroup cgroup rw,cpuacct,cpu");
    if (is_v1_) mount("memory", "cgroup cgroup rw,memory");
    Write("proc/self/mountinfo", mounts);
  }

  std::optional<Finding> Check() const {
    const CgroupMemory memory =
        CgroupMemoryLimit(root_).value_or(CgroupMemory{kUnlimitedGroup, kUnlimitedGroup});
    const int64_t cores = CgroupCores(root_).value_or(0);
    if (std::cmp_equal(memory.limit_bytes, limit_bytes_) &&
        std::cmp_equal(memory.free_bytes, free_bytes_) &&
        cores == (cores_ == kUnlimitedGroup ? 0 : cores_))
      return std::nullopt;
    return Finding{"allocator: wrong free memory",
                   absl::StrCat("the groups leave ", free_bytes_, " of ", limit_bytes_,
                                " bytes and ", cores_, " cores, but it finds ", memory.free_bytes,
                                " of ", memory.limit_bytes, " and ", cores, " in\n", listing_)};
  }

 private:
  void Write(const std::string& file, std::string_view text) {
    std::error_code ignored;
    std::filesystem::create_directories((root_ / file).parent_path(), ignored);
    TEMPER_CHECK((std::ofstream(root_ / file) << text << std::flush).good());
    absl::StrAppend(&listing_, file, ":\n", text);
  }

  int64_t DrawBytes(int64_t most_units) { return random_.Between(0, most_units) << 29; }

  void AddGroup(const std::string& path) {
    const int64_t hard = random_.OneIn(2) ? kUnlimitedGroup : DrawBytes(20);
    const int64_t soft = is_v1_ || !random_.OneIn(3) ? kUnlimitedGroup : DrawBytes(20);
    const int64_t usage = DrawBytes(12), active = DrawBytes(2), inactive = DrawBytes(3);
    const int64_t used = std::max<int64_t>(usage - active - inactive, 0);
    for (const int64_t limit : {hard, used < soft ? soft : kUnlimitedGroup}) {
      if (limit == kUnlimitedGroup) continue;
      limit_bytes_ = std::min(limit_bytes_, limit);
      free_bytes_ = std::min(free_bytes_, std::max<int64_t>(limit - used, 0));
    }
    const int64_t quota = random_.OneOf({-1, -1, 1, 1000, 1001, 2500, 8000});  // For each 1,000.
    if (quota > 0) cores_ = std::min(cores_, (quota + 999) / 1000);

    const auto text = [&](int64_t limit) {
      if (limit != kUnlimitedGroup) return absl::StrCat(limit, "\n");
      return std::string(is_v1_ ? "9223372036854771712\n" : "max\n");
    };
    const std::string folder = absl::StrCat(is_v1_ ? "sys/memory" : "sys/unified", path, "/");
    Write(folder + (is_v1_ ? "memory.limit_in_bytes" : "memory.max"), text(hard));
    Write(folder + (is_v1_ ? "memory.usage_in_bytes" : "memory.current"), text(usage));
    // In version 1, the figures without "total" leave out the groups below.
    const std::string_view total = is_v1_ ? "total_" : "";
    Write(folder + "memory.stat",
          absl::StrCat(is_v1_ ? "inactive_file 1\nactive_file 2\n" : "file 3\n", total,
                       "inactive_file ", inactive, "\n", total, "active_file ", active, "\n"));
    if (is_v1_) {
      Write(absl::StrCat("sys/cpu", path, "/cpu.cfs_quota_us"), text(quota));
      Write(absl::StrCat("sys/cpu", path, "/cpu.cfs_period_us"), "1000\n");
    } else {
      Write(folder + "memory.high", text(soft));
      Write(folder + "cpu.max", (quota > 0 ? absl::StrCat(quota) : "max") + " 1000\n");
    }
  }

  const std::filesystem::path root_;
  Random& random_;
  const bool is_v1_;
  int64_t limit_bytes_ = kUnlimitedGroup;
  int64_t free_bytes_ = kUnlimitedGroup;
  int64_t cores_ = kUnlimitedGroup;
  std::string listing_;  // All the files, for a finding.
};

}  // namespace

Verdict CheckCgroups(uint64_t seed) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder root, TemporaryFolder::Create());
  Random random(seed);
  return CgroupTree(root.path(), random).Check();
}

}  // namespace temper
