#include "runtime/base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Fixed: version 1 writes a number near 2^63 for "no limit".
constexpr uint64_t kNoLimit = uint64_t{1} << 62;

bool ListContains(std::string_view names, std::string_view name) {
  return absl::c_linear_search(absl::StrSplit(names, ','), name);
}

struct Group {
  fs::path path;
  bool is_v1;
};

// Finds the process's group for `controller`. Each line of /proc/self/cgroup is
// "ID:CONTROLLERS:PATH". The line of version 2 names no controllers, and applies to those that no
// line of version 1 names.
std::optional<Group> OwnGroup(const fs::path& root, std::string_view controller) {
  std::ifstream file(root / "proc/self/cgroup");
  std::optional<Group> unified;
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (ListContains(fields[1], controller)) return Group{fields[2], /*is_v1=*/true};
    if (fields[1].empty()) unified = Group{fields[2], /*is_v1=*/false};
  }
  return unified;
}

fs::path UnescapeMountPath(std::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

// Returns the folders of the process's group and of the groups above it, the outermost first. A
// line of mountinfo is "ID PARENT DEVICE GROUP FOLDER ... - TYPE SOURCE OPTIONS", and means that
// GROUP is mounted at FOLDER.
std::vector<fs::path> GroupFolders(const fs::path& root, std::string_view controller) {
  const std::optional<Group> own = OwnGroup(root, controller);
  if (!own) return {};
  std::vector<fs::path> deepest;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    if (own->is_v1 ? dash[1] != "cgroup" || !ListContains(dash[3], controller)
                   : dash[1] != "cgroup2")
      continue;
    std::vector<fs::path> folders = {root / UnescapeMountPath(fields[4]).relative_path()};
    // In some containers our group lies outside what is mounted. The mount's own limit is then all
    // that can be known.
    for (const fs::path& name : own->path.lexically_relative(UnescapeMountPath(fields[3]))) {
      if (name == "." || name == "..") break;
      folders.push_back(folders.back() / name);
    }
    if (folders.size() > deepest.size()) deepest = std::move(folders);
  }
  return deepest;
}

// Returns nothing for a missing file, and for "max" and -1, which mean that there is no limit.
std::optional<uint64_t> NumberIn(const fs::path& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number && number >= 0 ? std::optional<uint64_t>(number)
                                                      : std::nullopt;
}

// Returns the number on the line `name` of memory.stat.
std::optional<uint64_t> MemoryStatistic(const fs::path& folder, std::string_view name) {
  std::ifstream file(folder / "memory.stat");
  std::string key;
  for (uint64_t number = 0; file >> key >> number;) {
    if (key == name) return number;
  }
  return std::nullopt;
}

// Returns the memory that a group and its descendants use, without cached files.
uint64_t UsedBytes(const fs::path& folder) {
  const std::optional<uint64_t> v1 = NumberIn(folder / "memory.usage_in_bytes");
  const uint64_t used = v1 ? *v1 : NumberIn(folder / "memory.current").value_or(0);
  const uint64_t cached =
      MemoryStatistic(folder, v1 ? "total_active_file" : "active_file").value_or(0) +
      MemoryStatistic(folder, v1 ? "total_inactive_file" : "inactive_file").value_or(0);
  return used - std::min(used, cached);
}

}  // namespace

std::optional<int> CgroupCores(const fs::path& root) {
  std::optional<int> cores;
  for (const fs::path& folder : GroupFolders(root, "cpu")) {
    uint64_t quota = 0, period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      quota = NumberIn(folder / "cpu.cfs_quota_us").value_or(0);
      period = NumberIn(folder / "cpu.cfs_period_us").value_or(0);
    }
    if (quota == 0 || period == 0) continue;
    cores = static_cast<int>(std::min<uint64_t>((quota - 1) / period + 1,
                                                cores.value_or(std::numeric_limits<int>::max())));
  }
  return cores;
}

std::optional<CgroupMemory> CgroupMemoryLimit(const fs::path& root) {
  CgroupMemory tightest{kNoLimit, kNoLimit};
  const auto apply = [&](const fs::path& folder, std::optional<uint64_t> limit, bool is_soft) {
    if (limit.value_or(kNoLimit) >= kNoLimit) return;
    const uint64_t used = UsedBytes(folder);
    // A group that is above its soft limit is slowed down, but can still get memory.
    if (is_soft && used >= *limit) return;
    tightest = {std::min(tightest.limit_bytes, *limit),
                std::min(tightest.free_bytes, *limit - std::min(*limit, used))};
  };
  const std::vector<fs::path> folders = GroupFolders(root, "memory");
  for (const fs::path& folder : folders) {
    apply(folder, NumberIn(folder / "memory.max"), /*is_soft=*/false);
    apply(folder, NumberIn(folder / "memory.high"), /*is_soft=*/true);
    apply(folder, NumberIn(folder / "memory.limit_in_bytes"), /*is_soft=*/false);
  }
  // Version 1 also reports the limit of the groups above, whose folders a container cannot see.
  if (!folders.empty())
    apply(folders.back(), MemoryStatistic(folders.back(), "hierarchical_memory_limit"),
          /*is_soft=*/false);
  return tightest.limit_bytes < kNoLimit ? std::optional(tightest) : std::nullopt;
}

}  // namespace temper
