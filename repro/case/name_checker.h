#pragma once

#include <memory>
#include <set>

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

// Follows the names of a case through its steps, in an order in which they could run.
class NameChecker {
 public:
  explicit NameChecker(const ByName<CaseGraph>& graphs);

  // Checks the names in `step`, and reads its tensors from `table`.
  absl::Status Complete(const TomlValue& table, size_t thread, Step& step);

 private:
  using PortTypes = ByName<std::optional<DeclaredType>>;
  struct Interface {
    PortTypes inputs;
    PortTypes outputs;
  };
  struct Definition {
    HandleKind kind;
    size_t thread;
    const Interface* interface;  // Of the graph that it comes from, if any.
  };

  absl::StatusOr<const Interface*> Lookup(const TomlValue* at, const Subject& subject) const;
  absl::Status CompleteUse(const TomlValue& table, size_t thread, const Interface& interface,
                           Step& step) const;
  absl::Status ReadTensors(const TomlValue* table, size_t thread, const PortTypes& ports,
                           bool allow_unknown, ByName<CaseTensor>& tensors) const;
  absl::Status CompleteNested(const TomlValue& table, size_t thread, Step& step);

  ByName<Interface> graphs_;
  ByName<Definition> visible_;
  std::set<std::string> taken_;
};

}  // namespace temper
