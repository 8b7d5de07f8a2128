#pragma once

#include <memory>
#include <vector>

#include "repro/run/workload/handles.h"

namespace temper {

// The names that a workload's threads share. Each has a lock of its own, so passing one between
// threads orders no more than a real program must.
class HandleTable {
 public:
  HandleTable(const Case& c, Threading& threading);

  void Define(std::string_view name, std::shared_ptr<Handle> handle);
  // These two wait until the name is defined.
  std::shared_ptr<Handle> Get(std::string_view name);
  std::shared_ptr<Handle> Take(std::string_view name);

  // Those of that kind that have a name now.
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
  void Clear();
  // For a forked child, where no other thread is left to give up a lock.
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
