#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "magic_enum/magic_enum.hpp"

// For an enum whose enumerators are named after operators: kLeakyRelu stands for LeakyRelu.
namespace temper {

// Returns the operator of each enumerator, in order. The names stay valid until the process ends.
template <typename Enum>
std::vector<std::string_view> OperatorsOf() {
  std::vector<std::string_view> names(magic_enum::enum_count<Enum>());
  std::ranges::transform(magic_enum::enum_names<Enum>(), names.begin(),
                         [](std::string_view name) { return name.substr(1); });
  return names;
}

// Returns the enumerator of `op`, which must be one of OperatorsOf<Enum>().
template <typename Enum>
Enum EnumeratorOf(std::string_view op) {
  return magic_enum::enum_cast<Enum>("k" + std::string(op)).value();
}

}  // namespace temper
