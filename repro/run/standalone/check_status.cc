// Checks the details that an error carries.

#include "repro/run/standalone/value_checks.h"
#include "runtime/base/status.h"

namespace temper::value_checks {

// Wraps an error in several layers. The innermost reason and node stay, and the outermost
// operator.
void CheckStatus(CallChecker& checker) {
  const auto draw_text = [&] {
    return std::string(checker.random.OneOf<std::string_view>(
        {"a", "b\tc", "\\t", "\"\n", std::string_view("\0007", 2), "\xc3\xa9"}));
  };
  absl::Status status =
      checker.random.OneOf({Invalid("m", 1), Unsupported("m", 1),
                            absl::ResourceExhaustedError("m1"), absl::AbortedError("m1")});
  const absl::StatusCode code = status.code();
  checker.subject = status.ToString();
  checker.Expect(IsBadInput(status) == !absl::IsAborted(status), "IsBadInput");
  std::string message = "m1";
  ErrorDetails expected;
  for (int layers = checker.random.Index(5); layers > 0; --layers) {
    const ErrorDetails added = {
        .reason = draw_text(), .node = draw_text(), .op = draw_text(), .outer_op = draw_text()};
    const int way = checker.random.Index(4);
    if (way == 0) status = WithReason(status, added.reason);
    if (way == 1) status = WithDetails(status, added);
    if (way == 2) status = InContext(status, added.node);
    if (way == 3) status = InContext(absl::StatusOr<int>(status), added.node).status();
    if (way >= 2) message = absl::StrCat(added.node, ": ", message);
    if (way < 2 && expected.reason.empty()) expected.reason = added.reason;
    if (way == 1 && expected.op.empty()) expected = {expected.reason, added.node, added.op};
    if (way == 1) expected.outer_op = added.outer_op;
  }
  const ErrorDetails details = DetailsOf(status);
  checker.Expect(status.code() == code && status.message() == message, "InContext");
  checker.Expect(details.reason == expected.reason && details.node == expected.node &&
                     details.op == expected.op && details.outer_op == expected.outer_op &&
                     HasReason(status, "a") == (expected.reason == "a"),
                 "WithDetails");
  checker.Expect(
      InContext(WithReason(absl::OkStatus(), "a"), "a").ok() && !HasReason(absl::OkStatus(), ""),
      "WithReason");
}

}  // namespace temper::value_checks
