#pragma once

#include <set>
#include <string>

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

// Checks that each name in a step stands for a graph, a graph's port or a handle of the right kind.
// It must be given the steps in an order in which they could run.
class NameChecker {
 public:
  explicit NameChecker(const ByName<CaseGraph>& graphs);

  // Checks the names in `step`, which was read from `table`, and records those that it defines.
  // Also reads the step's tensors, whose types default to those that the step's graph declares.
  absl::Status Complete(const TomlValue& table, size_t thread, Step& step);

 private:
  struct GraphPorts {
    PortTypes inputs;
    PortTypes outputs;
  };
  struct Definition {
    HandleKind kind;
    size_t thread;
    const GraphPorts* ports;  // Of the graph that the handle belongs to, or null.
  };

  // These two return the ports of the graph that the handle or the step belongs to, or null.
  absl::StatusOr<const GraphPorts*> Lookup(const TomlValue* at, const HandleRef& handle) const;
  absl::StatusOr<const GraphPorts*> PortsOf(const TomlValue& table, const Step& step) const;

  absl::Status CompleteField(const TomlValue& value, size_t thread, const GraphPorts& ports,
                             const StepField& declared) const;
  absl::Status ReadTensors(const TomlValue& table, size_t thread, const PortTypes& ports,
                           bool allow_unknown, ByName<CaseTensor>& tensors) const;
  absl::Status CompleteNested(const TomlValue& table, size_t thread, Step& step);
  absl::Status Define(const TomlValue& table, size_t thread, const GraphPorts* ports,
                      const Step& step);

  ByName<GraphPorts> graphs_;
  ByName<Definition> visible_;   // The handles that the next step may use.
  std::set<std::string> taken_;  // Every name so far, including those whose scope has ended.
};

}  // namespace temper
