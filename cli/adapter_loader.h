#pragma once

#include <string_view>

#include "adapters/adapters.h"

namespace temper {

// Loads a module from the folder `adapters` beside this program, and returns its entry point. It
// stays loaded. If it is missing, the error says that `feature` needs it.
absl::StatusOr<void*> LoadAdapterEntry(std::string_view module, std::string_view feature);

// `Adapter` is an interface of adapters/adapters.h.
template <typename Adapter>
absl::StatusOr<const Adapter*> LoadAdapter(std::string_view feature) {
  const absl::StatusOr<void*> entry = LoadAdapterEntry(Adapter::kModule, feature);
  if (!entry.ok()) return entry.status();
  return reinterpret_cast<const Adapter* (*)()>(*entry)();
}

}  // namespace temper
