#include "runtime/base/status.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

// The payload holds the details, escaped and separated by tabs.
constexpr std::string_view kDetailsPayload = "temper/details";
constexpr std::array kDetailFields = {&ErrorDetails::reason, &ErrorDetails::node, &ErrorDetails::op,
                                      &ErrorDetails::outer_op};

}  // namespace

ErrorDetails DetailsOf(const absl::Status& status) {
  ErrorDetails details;
  const std::optional<absl::Cord> payload = status.GetPayload(kDetailsPayload);
  if (!payload) return details;
  const std::vector<std::string> fields = absl::StrSplit(std::string(*payload), '\t');
  for (size_t i = 0; i < std::min(fields.size(), kDetailFields.size()); ++i)
    absl::CUnescape(fields[i], &(details.*kDetailFields[i]));
  return details;
}

bool HasReason(const absl::Status& status, std::string_view reason) {
  return !status.ok() && DetailsOf(status).reason == reason;
}

absl::Status WithDetails(absl::Status status, const ErrorDetails& details) {
  if (status.ok()) return status;
  ErrorDetails merged = DetailsOf(status);
  if (merged.reason.empty()) merged.reason = details.reason;
  if (merged.op.empty()) {
    merged.node = details.node;
    merged.op = details.op;
  }
  if (!details.outer_op.empty()) merged.outer_op = details.outer_op;
  if (merged.reason.empty() && merged.op.empty()) return status;
  const std::string payload =
      absl::StrCat(absl::CEscape(merged.reason), "\t", absl::CEscape(merged.node), "\t",
                   absl::CEscape(merged.op), "\t", absl::CEscape(merged.outer_op));
  // Clang and GCC, which built Abseil, give Cord's constructor from a string different symbols.
  status.SetPayload(kDetailsPayload, absl::Cord(std::string_view(payload)));
  return status;
}

absl::Status WithReason(absl::Status status, std::string_view reason) {
  return WithDetails(std::move(status), {.reason = std::string(reason)});
}

absl::Status InContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return WithDetails({status.code(), absl::StrCat(context, ": ", status.message())},
                     DetailsOf(status));
}

}  // namespace temper
