#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name.
class App;
}

namespace temper {

// Declares a command's arguments, and keeps CLI11, which is slow to compile, out of the commands.
// A name without dashes is positional. Parsing writes to `value`, whose initial contents are the
// default, so `value` must live until the command line has been parsed.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void Required(const std::string& name, std::string& value, const std::string& help);
  void Required(const std::string& name, std::vector<std::string>& values, const std::string& help);
  // Another program's arguments. Those after `--` are taken as they are.
  void CommandLine(const std::string& name, std::vector<std::string>& words,
                   const std::string& help);
  void Text(const std::string& name, std::string& value, const std::string& help);
  void Switch(const std::string& name, bool& value, const std::string& help);
  // An option that may be repeated, with one value each time.
  void Repeated(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void Choice(const std::string& name, std::string& value,
              std::span<const std::string_view> choices, const std::string& help);
  void Choices(const std::string& name, std::vector<std::string>& values,
               std::span<const std::string_view> choices, const std::string& help);
  void Integer(const std::string& name, int64_t& value, int64_t min, int64_t max,
               const std::string& help);
  // A real number that is not negative.
  void Real(const std::string& name, double& value, const std::string& help);
  // A real number of either sign.
  void Number(const std::string& name, double& value, const std::string& help);
  // A time from a second to a year, such as 90, 90s or 1h30m.
  void Time(const std::string& name, absl::Duration& value, const std::string& help);
  // A number of bytes, such as 512M or 2GiB.
  void Size(const std::string& name, uint64_t& bytes, const std::string& help);

  // Makes parsing set `is_given` if the command line has `name`, which is already declared.
  void NoteIfGiven(const std::string& name, bool& is_given);

  // What CommandLine was given, or null.
  std::vector<std::string>* command_line() const { return command_line_; }

 private:
  CLI::App& app_;
  std::vector<std::string>* command_line_ = nullptr;
};

}  // namespace temper
