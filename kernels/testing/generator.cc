#include "kernels/testing/generator.h"

#include <algorithm>

namespace temper {

Generators BuiltinGenerators() {
  Generators generators;
  RegisterGenerators(generators);
  return generators;
}

const Generator* FindGenerator(const Generators& generators, std::string_view op) {
  const auto found = std::ranges::find(generators, op, &Generator::op);
  return found == generators.end() ? nullptr : &*found;
}

}  // namespace temper
