#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/time/civil_time.h"

#include "runtime/base/status.h"

namespace temper {

// A TOML value that knows its line and its key, so that every error can give both. The class also
// confines toml++, which is slow to compile, to one source file.
class TomlValue {
 public:
  static absl::StatusOr<TomlValue> Parse(std::string_view text);

  // Returns an error that reads "line 3: runtime.threads: `message`".
  absl::Status Error(std::string_view message) const;
  // Puts the same prefix before the message of a failure.
  absl::Status Locate(const absl::Status& status) const {
    return status.ok() ? status : Error(status.message());
  }

  const std::string& key() const { return key_; }
  int line() const { return line_; }
  const std::optional<absl::CivilDay>& date() const { return date_; }

  absl::StatusOr<std::span<const TomlValue>> AsTable() const;
  // These two fail unless this is a table whose keys are all among `keys`.
  absl::Status RequireKeysAmong(std::span<const std::string_view> keys) const;
  absl::Status RequireTable(std::initializer_list<std::string_view> keys) const {
    return RequireKeysAmong(keys);
  }
  absl::StatusOr<std::span<const TomlValue>> AsArray() const;
  // Returns null if this is not a table, or has no such key.
  const TomlValue* Find(std::string_view key) const;

  // `T` is std::string, int64_t, double or bool. For another type of value, `If` returns null and
  // `As` fails.
  template <typename T>
  const T* If() const {
    return std::get_if<T>(&scalar_);
  }
  template <typename T>
  absl::StatusOr<T> As() const {
    if (const T* value = If<T>()) return *value;
    return Mismatch(Scalar(T()).index());
  }
  // Accepts a float or an integer.
  absl::StatusOr<double> AsNumber() const;
  // Returns the index of this string among `names`.
  absl::StatusOr<size_t> AsChoice(std::span<const std::string_view> names) const;

  // These read one key of this table, and leave `value` as it is if the key is absent.
  template <typename T>
  absl::Status Read(std::string_view key, T& value) const {
    if (const TomlValue* entry = Find(key)) {
      ABSL_ASSIGN_OR_RETURN(value, entry->As<T>());
    }
    return absl::OkStatus();
  }
  absl::Status ReadWithin(std::string_view key, int64_t min, int64_t max, int64_t& value) const;
  template <typename T>
  absl::Status ReadList(std::string_view key, std::vector<T>& values) const {
    const TomlValue* entry = Find(key);
    if (entry == nullptr) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const auto items, entry->AsArray());
    values.clear();
    for (const TomlValue& item : items) {
      ABSL_ASSIGN_OR_RETURN(values.emplace_back(), item.As<T>());
    }
    return absl::OkStatus();
  }
  template <typename Enum>
  absl::Status ReadChoice(std::string_view key, std::span<const std::string_view> names,
                          Enum& value) const {
    if (const TomlValue* entry = Find(key)) {
      ABSL_ASSIGN_OR_RETURN(const size_t index, entry->AsChoice(names));
      value = static_cast<Enum>(index);
    }
    return absl::OkStatus();
  }

 private:
  friend class TomlConverter;
  struct Table {};
  struct Array {};
  using Scalar = std::variant<std::monostate, std::string, int64_t, double, bool, Table, Array>;

  absl::Status Mismatch(size_t expected_kind) const;

  std::string key_;
  std::shared_ptr<const std::string> parent_path_;
  int line_ = 1;
  Scalar scalar_;
  std::optional<absl::CivilDay> date_;
  std::vector<TomlValue> children_;
};

}  // namespace temper
