#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "repro/run/workload/handle.h"
#include "runtime/base/threading.h"

namespace temper {

// The names that a workload's threads share. Each name has a lock of its own, so passing a handle
// between threads synchronizes them no more than a real program would. Every call but
// TakeAllWithoutLocks has scheduling points.
class HandleTable {
 public:
  HandleTable(const Case& c, Threading& threading);

  void Define(std::string_view name, std::shared_ptr<Handle> handle);
  // These two wait until the name is defined. Take also leaves the name without a handle.
  std::shared_ptr<Handle> Get(std::string_view name);
  std::shared_ptr<Handle> Take(std::string_view name);

  // Returns the handles of type `Kind` that are in the table.
  template <typename Kind>
  std::vector<std::shared_ptr<Kind>> Named() {
    std::vector<std::shared_ptr<Kind>> handles;
    for (auto& [name, slot] : slots_) {
      const MonitorLock lock(*slot.monitor);
      if (auto handle = std::dynamic_pointer_cast<Kind>(slot.handle))
        handles.push_back(std::move(handle));
    }
    return handles;
  }
  // Releases every handle.
  void Clear();
  // For a forked child, in which a lock may be held by a thread that does not exist there.
  Handles TakeAllWithoutLocks();

 private:
  struct Slot {
    std::unique_ptr<Monitor> monitor;
    bool defined = false;
    bool awaited = false;
    std::shared_ptr<Handle> handle;
  };

  std::shared_ptr<Handle> Await(std::string_view name, bool take);

  ByName<Slot> slots_;
};

}  // namespace temper
