#pragma once

#include <memory>
#include <vector>

#include "repro/workload/handles.h"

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

  // The futures that have a name now.
  std::vector<std::shared_ptr<FutureHandle>> Futures();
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
