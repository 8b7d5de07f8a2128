#include "repro/run/workload/handle_table.h"

#include <utility>

namespace temper {

HandleTable::HandleTable(const Case& c, Threading& threading) {
  slots_.emplace(kMainRuntime, Slot{threading.NewMonitor()});
  for (const Steps& steps : c.threads) {
    for (const Step& step : steps) {
      for (const HandleRef& defined : NamesDefined(step))
        slots_.emplace(defined.name, Slot{threading.NewMonitor()});
    }
  }
}

void HandleTable::Define(std::string_view name, std::shared_ptr<Handle> handle) {
  Slot& slot = slots_.find(name)->second;
  const MonitorLock lock(*slot.monitor);
  slot.defined = true;
  slot.handle = std::move(handle);
  if (slot.awaited) slot.monitor->NotifyAll();
}

std::shared_ptr<Handle> HandleTable::Get(std::string_view name) { return Await(name, false); }

std::shared_ptr<Handle> HandleTable::Take(std::string_view name) { return Await(name, true); }

std::shared_ptr<Handle> HandleTable::Await(std::string_view name, bool take) {
  Slot& slot = slots_.find(name)->second;
  const MonitorLock lock(*slot.monitor);
  while (!slot.defined) {
    slot.awaited = true;
    slot.monitor->Wait();
  }
  return take ? std::move(slot.handle) : slot.handle;
}

void HandleTable::Clear() {
  for (auto& [name, slot] : slots_) {
    std::shared_ptr<Handle> dropped;  // Destroyed after the lock is released.
    const MonitorLock lock(*slot.monitor);
    dropped = std::move(slot.handle);
  }
}

Handles HandleTable::TakeAllWithoutLocks() {
  Handles handles;
  for (auto& [name, slot] : slots_) handles[name] = std::move(slot.handle);
  return handles;
}

}  // namespace temper
