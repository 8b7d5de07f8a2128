#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// What the process's control groups allow it, in cgroup v1 and v2. A container, a Slurm job or a
// systemd unit may set a limit on the process's own group or on any group above, and the tightest
// one counts. Each call reads the limits anew. `root` holds the folders proc/ and sys/.
namespace temper {

// The CPU quota, rounded up to whole cores. Nothing if there is no quota.
std::optional<int> CgroupCores(const std::filesystem::path& root = "/");

struct CgroupMemory {
  uint64_t limit_bytes;
  // What is left under every limit. Cached files count as free, since the kernel gives them up.
  uint64_t free_bytes;
};

// Nothing if there is no limit.
std::optional<CgroupMemory> CgroupMemoryLimit(const std::filesystem::path& root = "/");

}  // namespace temper
