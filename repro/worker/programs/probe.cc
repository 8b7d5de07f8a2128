// temper_probe runs one probe for `temper doctor`. Its exit statuses are those of temper_replay.
#include <algorithm>
#include <string>
#include <vector>

#include "repro/worker/flags.h"
#include "repro/worker/probes.h"

int main(int argc, char** argv) {
  const absl::StatusOr<temper::ProbeFlags> flags =
      temper::ParseProbeFlags(std::vector<std::string>(argv + 1, argv + argc));
  if (!flags.ok()) return temper::Conclude(flags.status());
  const auto probe = std::ranges::find(temper::Probes(), flags->name, &temper::Probe::name);
  return temper::Conclude(probe->run(flags->faulty));
}
