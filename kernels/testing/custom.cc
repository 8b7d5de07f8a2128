#include "kernels/testing/custom.h"

#include <algorithm>

#include "kernels/builtin.h"

namespace temper {

std::shared_ptr<Registry> RegistryUnderTest() {
  std::shared_ptr<Registry> registry = BuiltinRegistry();
  RegisterCustomKernels(*registry);
  return registry;
}

Generators GeneratorsUnderTest() {
  Generators generators = BuiltinGenerators();
  RegisterCustomGenerators(generators);
  const std::shared_ptr<const Registry> builtin = BuiltinRegistry(), all = RegistryUnderTest();
  std::vector<Generator*> custom;
  int total = 0;
  for (Generator& generator : generators) {
    total += generator.frequency;
    if (generator.frequency > 0 &&
        all->KernelsFor(generator.op).size() > builtin->KernelsFor(generator.op).size())
      custom.push_back(&generator);
  }
  for (Generator* generator : custom) generator->frequency += total / 2 / std::ssize(custom);
  return generators;
}

}  // namespace temper
