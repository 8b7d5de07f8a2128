#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// The limits that the process's control groups set, in cgroup v1 and v2. A container, a Slurm job
// or a systemd unit may limit the process's own group or any group above it, and the tightest limit
// counts. Each call reads the limits anew. `root` holds the folders proc/ and sys/.
namespace temper {

// Returns the CPU quota, rounded up to whole cores, or nothing if there is no quota.
std::optional<int> CgroupCores(const std::filesystem::path& root = "/");

struct CgroupMemory {
  uint64_t limit_bytes;
  // What is left under every limit. Cached files count as free, since the kernel gives them up.
  uint64_t free_bytes;
};

// Returns nothing if there is no limit.
std::optional<CgroupMemory> CgroupMemoryLimit(const std::filesystem::path& root = "/");

}  // namespace temper
