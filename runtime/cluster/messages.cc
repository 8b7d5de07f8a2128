#include "runtime/cluster/messages.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "runtime/formats/safetensors.h"

namespace temper {

absl::StatusOr<std::string> SerializeUpdate(const Update& update) {
  SafetensorsTensors tensors;
  for (const auto& [name, gradient] : update.gradients) {
    tensors["gradient/" + name] = gradient.values;
    if (gradient.rows.present()) tensors["rows/" + name] = gradient.rows;
  }
  for (const auto& [name, value] : update.assigned) tensors["assigned/" + name] = value;
  std::string header;
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> parts,
                        SerializeSafetensors({{"loss", absl::StrFormat("%.17g", update.loss)},
                                              {"overflowed", update.overflowed ? "1" : "0"}},
                                             tensors, header));
  return absl::StrJoin(parts, "");
}

absl::StatusOr<Update> ParseUpdate(std::string_view bytes) {
  Update update;
  const auto read_metadata = [&](const SafetensorsMetadata& metadata) {
    const bool is_whole = absl::SimpleAtod(HeaderOf(metadata, "loss"), &update.loss) &&
                          absl::SimpleAtob(HeaderOf(metadata, "overflowed"), &update.overflowed);
    return is_whole ? absl::OkStatus() : Invalid("the update has no loss");
  };
  ABSL_ASSIGN_OR_RETURN(SafetensorsTensors tensors, ParseSafetensors(bytes, read_metadata));
  for (auto& [key, tensor] : tensors) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(key, absl::MaxSplits('/', 1));
    const auto& [kind, name] = parts;
    if (kind == "gradient") {
      update.gradients[name].values = std::move(tensor);
    } else if (kind == "rows" && update.gradients.contains(name)) {
      update.gradients[name].rows = std::move(tensor);
    } else if (kind == "assigned") {
      update.assigned[name] = std::move(tensor);
    } else {
      return Invalid("the update has a stray tensor '", key, "'");
    }
  }
  return update;
}

absl::StatusOr<std::vector<int64_t>> ParseRows(std::string_view text, int64_t examples) {
  std::vector<int64_t> rows;
  for (const std::string_view number : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(number, &rows.emplace_back()) || rows.back() < 0 ||
        rows.back() >= examples)
      return Invalid("the server asks for row '", number, "' of ", examples, " examples");
  }
  return rows;
}

}  // namespace temper
