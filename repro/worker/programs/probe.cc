// Runs one probe for `temper doctor`. Exit status: 0 clean, 1 a finding, 2 anything else.
#include <algorithm>
#include <iostream>

#include "repro/worker/probes.h"

int main(int argc, char** argv) {
  const std::span probes = temper::Probes();
  const auto probe =
      argc == 3 ? std::ranges::find(probes, argv[1], &temper::Probe::name) : probes.end();
  if (probe == probes.end()) {
    std::cerr << "usage: temper_probe NAME clean|faulty\n";
    return 2;
  }
  const temper::Verdict verdict = probe->run(std::string_view(argv[2]) == "faulty");
  if (!verdict.ok()) {
    std::cerr << verdict.status().message() << "\n";
    return 2;
  }
  if (!verdict->has_value()) return 0;
  temper::Print(**verdict);
  return 1;
}
