#include "repro/case/toml_reader.h"

// toml++ tells the compiler to assume things that malformed input makes false, such as what may
// start a key. Its code handles those inputs well once the assumptions are gone.
// clang-format off
#define TOML_MAX_NESTED_VALUES 32
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/impl/preprocessor.h>
#undef TOML_ASSERT_ASSUME
#define TOML_ASSERT_ASSUME(condition) static_assert(true)
#include <toml++/toml.h>
// clang-format on

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"

namespace temper {

class TomlConverter {
 public:
  // Arrays and inline tables nest within TOML_MAX_NESTED_VALUES, and keys within kMaxKeyDots.
  static TomlValue Convert(const toml::node& node, std::string key,
                           std::shared_ptr<const std::string> parent_path) {
    TomlValue value;
    value.key_ = std::move(key);
    value.parent_path_ = std::move(parent_path);
    value.line_ = std::max(static_cast<int>(node.source().begin.line), 1);
    if (const auto* text = node.as_string()) value.scalar_ = text->get();
    if (const auto* integer = node.as_integer()) value.scalar_ = integer->get();
    if (const auto* real = node.as_floating_point()) value.scalar_ = real->get();
    if (const auto* flag = node.as_boolean()) value.scalar_ = flag->get();
    if (node.is_value()) return value;

    const auto path = std::make_shared<const std::string>(PathOf(value));
    if (const toml::table* table = node.as_table()) {
      value.scalar_ = TomlValue::Table();
      for (const auto& [name, child] : *table)
        value.children_.push_back(Convert(child, std::string(name.str()), path));
    } else {
      value.scalar_ = TomlValue::Array();
      for (const toml::node& child : *node.as_array())
        value.children_.push_back(
            Convert(child, absl::StrCat("[", value.children_.size(), "]"), path));
    }
    return value;
  }

  static std::string PathOf(const TomlValue& value) {
    constexpr size_t kMaxShownKey = 80;
    const std::string parent = value.parent_path_ == nullptr ? "" : *value.parent_path_;
    return absl::StrCat(parent, parent.empty() || value.key_.starts_with('[') ? "" : ".",
                        value.key_.substr(0, kMaxShownKey));
  }
};

namespace {

// toml++ recurses once per part of a dotted key, with no limit of its own.
constexpr int kMaxKeyDots = 16;

// The index of the last character of the string or comment that starts at `at`.
size_t SkipText(std::string_view text, size_t at) {
  if (text[at] == '#') return std::min(text.find('\n', at), text.size()) - 1;
  const std::string triple(3, text[at]);
  const std::string_view quote =
      std::string_view(triple).substr(0, text.substr(at).starts_with(triple) ? 3 : 1);
  for (at += quote.size(); at < text.size() && !text.substr(at).starts_with(quote); ++at)
    at += quote[0] == '"' && text[at] == '\\' ? 1 : 0;
  at += quote.size();
  while (quote.size() == 3 && at < text.size() && text[at] == quote[0]) ++at;
  return at - 1;
}

absl::Status CheckKeyDepth(std::string_view text) {
  int dots = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"' || text[at] == '\'' || text[at] == '#') {
      at = SkipText(text, at);
    } else if (text[at] == '\n' || text[at] == ',' || text[at] == '=') {
      dots = 0;
    } else if (text[at] == '.' && ++dots > kMaxKeyDots) {
      return Invalid("line ", std::ranges::count(text.substr(0, at), '\n') + 1,
                     ": a key is nested more than ", kMaxKeyDots, " deep");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TomlValue> TomlValue::Parse(std::string_view text) {
  ABSL_RETURN_IF_ERROR(CheckKeyDepth(text));
  try {
    return TomlConverter::Convert(toml::parse(text), "", nullptr);
  } catch (const toml::parse_error& error) {
    return Invalid("line ", error.source().begin.line, ": ", error.description());
  }
}

absl::Status TomlValue::Error(std::string_view message) const {
  const std::string path = TomlConverter::PathOf(*this);
  return Invalid("line ", line_, ": ", path, path.empty() ? "" : ": ", message);
}

absl::Status TomlValue::Mismatch(size_t expected_kind) const {
  constexpr std::array kKinds = {"a date",    "a string", "an integer", "a float",
                                 "a boolean", "a table",  "an array"};
  return Error(absl::StrCat("expected ", kKinds[expected_kind], ", got ", kKinds[scalar_.index()]));
}

absl::StatusOr<std::span<const TomlValue>> TomlValue::AsTable() const {
  if (If<Table>() == nullptr) return Mismatch(Scalar(Table()).index());
  return children_;
}

absl::StatusOr<std::span<const TomlValue>> TomlValue::AsArray() const {
  if (If<Array>() == nullptr) return Mismatch(Scalar(Array()).index());
  return children_;
}

absl::Status TomlValue::RequireTable(std::initializer_list<std::string_view> keys) const {
  ABSL_ASSIGN_OR_RETURN(const auto entries, AsTable());
  for (const TomlValue& entry : entries) {
    if (std::ranges::count(keys, entry.key_) == 0)
      return entry.Error(absl::StrCat("unknown key; expected one of ", absl::StrJoin(keys, ", ")));
  }
  return absl::OkStatus();
}

const TomlValue* TomlValue::Find(std::string_view key) const {
  if (If<Table>() == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(children_, key, {}, &TomlValue::key_);
  return found == children_.end() || found->key_ != key ? nullptr : &*found;
}

absl::StatusOr<size_t> TomlValue::AsChoice(std::span<const std::string_view> names) const {
  ABSL_ASSIGN_OR_RETURN(const std::string name, As<std::string>());
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    return Error(absl::StrCat("'", name, "' is not one of ", absl::StrJoin(names, ", ")));
  return found - names.begin();
}

}  // namespace temper
