#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "magic_enum/magic_enum.hpp"

// The names by which files, flags and messages refer to enumerators: kPerDevice is "per_device".
// Renaming an enumerator therefore changes every format that stores it.

namespace temper {

// All names of `Enum`, in the order of its values. The views stay valid until the process ends.
template <typename Enum, char kSeparator = '_'>
const std::array<std::string_view, magic_enum::enum_count<Enum>()>& EnumNames() {
  static constexpr auto kLetters = [] {
    std::array<std::array<char, 48>, magic_enum::enum_count<Enum>()> letters = {};
    for (size_t i = 0; i < letters.size(); ++i) {
      size_t length = 0;
      for (const char letter : magic_enum::enum_names<Enum>()[i].substr(1)) {
        const bool starts_word = letter >= 'A' && letter <= 'Z';
        if (starts_word && length > 0) letters[i][length++] = kSeparator;
        letters[i][length++] = starts_word ? static_cast<char>(letter - 'A' + 'a') : letter;
      }
    }
    return letters;
  }();
  static constexpr auto kNames = [] {
    std::array<std::string_view, kLetters.size()> names;
    for (size_t i = 0; i < names.size(); ++i) names[i] = kLetters[i].data();
    return names;
  }();
  return kNames;
}

// Returns "?" for a value that is no enumerator.
template <typename Enum, char kSeparator = '_'>
std::string_view EnumName(Enum value) {
  const std::optional<size_t> index = magic_enum::enum_index(value);
  return index ? EnumNames<Enum, kSeparator>()[*index] : "?";
}

template <typename Enum, char kSeparator = '_'>
std::optional<Enum> EnumNamed(std::string_view name) {
  for (const Enum value : magic_enum::enum_values<Enum>()) {
    if (EnumName<Enum, kSeparator>(value) == name) return value;
  }
  return std::nullopt;
}

}  // namespace temper
