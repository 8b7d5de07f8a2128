#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace temper {

// A fuzzer's latest inputs, on disk before they run, for a failure that its own input cannot
// explain.
class InputHistory {
 public:
  static constexpr int kMinKept = 500;

  // The oldest first.
  static std::vector<std::string> Read(const std::filesystem::path& folder);

  explicit InputHistory(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void Add(std::string_view input);

 private:
  std::filesystem::path folder_;
  std::ofstream file_;
  int64_t count_ = 0;
};

}  // namespace temper
