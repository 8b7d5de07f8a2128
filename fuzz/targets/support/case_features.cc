#include "fuzz/targets/support/case_features.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

#include "runtime/base/mix.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

// Pairs grow with the square of a case's features, so only this many features are paired.
constexpr size_t kMaxPairedFeatures = 64;

uint64_t HashOfWord(std::string_view word) { return std::hash<std::string_view>()(word); }

// Generated names differ in the number at their end.
std::string_view WithoutNumber(std::string_view word) {
  return word.substr(0, word.find_last_not_of("0123456789") + 1);
}

// Finds the keys and values in a text that WriteCase wrote. It is many times faster than a TOML
// parser, and any other text only gives features that mean less.
class KeyScanner {
 public:
  explicit KeyScanner(std::string_view text) : rest_(text) {}

  std::vector<uint32_t> Scan() && {
    while (!rest_.empty()) {
      const char next = rest_[0];
      if (IsInWord(next)) {
        const std::string_view word = TakeWord();
        if (absl::ConsumePrefix(&rest_, " = ")) AddKey(word);
      } else if (next == '"' || next == '\'') {
        TakeString();
      } else if (next == '#') {
        TakeThrough("\n");
      } else if (next == '[' && tables_.size() == 1) {
        const std::string_view header = TakeThrough("\n");
        tables_[0] = {HashOfWord(header.substr(0, header.find('.')))};
      } else {
        if (next == '{' || next == '[') tables_.push_back(Table(tables_.back()));
        if ((next == '}' || next == ']') && tables_.size() > 1) tables_.pop_back();
        rest_.remove_prefix(1);
      }
    }
    return std::move(features_);
  }

 private:
  // An open table or array.
  struct Table {
    uint64_t path = 0;  // The hash of the keys that lead to it from a step, or from the top.
    uint64_t step = 0;  // The hash of the innermost step's kind.
  };

  static bool IsInWord(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  }

  std::string_view TakeWord() {
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, IsInWord));
    rest_.remove_prefix(word.size());
    return word;
  }

  // Returns the text before `end`.
  std::string_view TakeThrough(std::string_view end) {
    const std::string_view before = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(std::min(before.size() + end.size(), rest_.size()));
    return before;
  }

  std::string_view TakeString() {
    const bool is_long = rest_.starts_with("'''") || rest_.starts_with(R"(""")");
    const std::string_view quotes = rest_.substr(0, is_long ? 3 : 1);
    rest_.remove_prefix(quotes.size());
    return TakeThrough(quotes);
  }

  void AddKey(std::string_view key) {
    if (rest_.empty()) return;
    const uint64_t path = Mix(tables_.back().path, HashOfWord(WithoutNumber(key)));
    if (rest_[0] == '{' || rest_[0] == '[') {
      rest_.remove_prefix(1);
      tables_.push_back({path, tables_.back().step});
      features_.push_back(path);
      return;
    }
    const bool is_text = rest_[0] == '"' || rest_[0] == '\'';
    const std::string_view value = is_text ? TakeString() : TakeWord();
    if (key == "do") {
      const uint64_t kind = HashOfWord(value);
      features_.push_back(Mix(tables_.back().step, kind));
      tables_.back() = {kind, kind};
    } else if (key != "seed" && key != "title" && key != "format" && key != "as") {
      features_.push_back(Mix(path, HashOfWord(ClassOf(key, value, is_text))));
    }
  }

  // Returns what the value shares with those that the fuzzers need not tell apart from it.
  static std::string_view ClassOf(std::string_view key, std::string_view value, bool is_text) {
    if (!is_text)
      return value == "0" || value == "1" || value == "2" || value == "true" ? value : "";
    if (absl::StrContains(value, ' ') || key == "hex") return "";
    return key == "type" ? value : WithoutNumber(value);
  }

  std::string_view rest_;
  std::vector<Table> tables_ = {Table()};
  std::vector<uint32_t> features_;
};

void AddOperatorPairs(const Graph& graph, uint64_t outer, std::vector<uint32_t>& features) {
  std::vector<uint64_t> producers(graph.values.size());
  const auto is_value = [&](ValueId id) { return id >= 0 && id < std::ssize(producers); };
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (is_value(id)) producers[id] = HashOfWord(node.op);
    }
  }
  for (const Node& node : graph.nodes) {
    const uint64_t op = HashOfWord(node.op);
    if (outer != 0) features.push_back(Mix(~outer, op));
    for (const ValueId id : node.inputs) {
      if (is_value(id) && producers[id] != 0) features.push_back(Mix(producers[id], op));
    }
    for (const auto& [name, subgraph] : SubgraphsOf(node))
      AddOperatorPairs(*subgraph, op, features);
  }
}

void SortAndDropRepeats(std::vector<uint32_t>& features) {
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
}

}  // namespace

std::vector<uint32_t> FeaturesOf(const Case& c, std::string_view text,
                                 std::span<const uint32_t> situations) {
  std::vector<uint32_t> features = KeyScanner(text).Scan();
  for (const uint32_t situation : situations) features.push_back(Mix(situation, 0));
  SortAndDropRepeats(features);
  const size_t paired = std::min(features.size(), kMaxPairedFeatures);
  features.reserve(features.size() + paired * paired / 2);
  for (size_t second = 1; second < paired; ++second) {
    for (size_t first = 0; first < second; ++first)
      features.push_back(Mix(features[first], features[second]));
  }
  std::vector<uint32_t> operators;
  for (const auto& [name, source] : c.graphs) AddOperatorPairs(source.graph, 0, operators);
  SortAndDropRepeats(operators);
  features.insert(features.end(), operators.begin(), operators.end());
  return features;
}

void SeenFeatures::Add(std::span<const uint32_t> features) {
  for (const uint32_t feature : features) seen_[feature % seen_.size()] = 1;
}

double SeenFeatures::Novelty(std::span<const uint32_t> features) const {
  const auto unseen = std::ranges::count_if(
      features, [&](uint32_t feature) { return seen_[feature % seen_.size()] == 0; });
  return static_cast<double>(unseen) / static_cast<double>(std::max<size_t>(features.size(), 1));
}

}  // namespace temper
