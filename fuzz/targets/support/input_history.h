#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace temper {

// A fuzzer's latest inputs, each written to disk before it runs. A campaign replays them in order
// when the last input alone does not reproduce a failure.
class InputHistory {
 public:
  // Two files take turns, so up to twice this many inputs are kept.
  static constexpr int kMinKept = 500;

  // Returns the inputs that were recorded in `folder`, the oldest first.
  static std::vector<std::string> Read(const std::filesystem::path& folder);

  explicit InputHistory(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void Add(std::string_view input);

 private:
  std::filesystem::path folder_;
  std::ofstream file_;
  int64_t count_ = 0;
};

}  // namespace temper
