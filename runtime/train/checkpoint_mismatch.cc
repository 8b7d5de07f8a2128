#include "runtime/train/checkpoint_mismatch.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include "runtime/base/enum_names.h"

namespace temper {

std::optional<std::string> FindCheckpointMismatch(const Checkpoint& ours, const Checkpoint& given) {
  if (given.optimizer != ours.optimizer)
    return absl::StrCat("it is for the optimizer '", given.optimizer, "', not '", ours.optimizer,
                        "'");
  if (given.precision != ours.precision)
    return absl::StrCat("it is for the precision ", EnumName(given.precision), ", not ",
                        EnumName(ours.precision));
  for (const auto& [name, tensor] : ours.tensors) {
    const auto found = given.tensors.find(name);
    if (found == given.tensors.end() || !found->second.present())
      return absl::StrCat("it does not fit: it has no tensor '", name, "'");
    if (found->second.type() != tensor.type())
      return absl::StrCat("it does not fit: '", name, "' is ", found->second.type().ToString(),
                          "; expected ", tensor.type().ToString());
  }
  for (const auto& [name, tensor] : given.tensors) {
    if (!ours.tensors.contains(name))
      return absl::StrCat("it does not fit: there is no use for its tensor '", name, "'");
  }
  std::vector<std::string> differences;
  for (const auto& [name, text] : ours.origin) {
    const auto found = given.origin.find(name);
    if (found != given.origin.end() && found->second != text)
      differences.push_back(absl::StrCat(name, " (", text, ", not ", found->second, ")"));
  }
  if (differences.empty()) return std::nullopt;
  return "it does not fit: this run differs in its " + absl::StrJoin(differences, " and its ");
}

}  // namespace temper
