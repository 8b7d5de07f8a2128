#include "runtime/train/optimizer.h"

#include "runtime/base/enum_names.h"

namespace temper {

// Checkpoints store "rmsprop", which EnumName would spell as two words.
static_assert(OptimizerOptions::kKindNames.size() ==
              magic_enum::enum_count<OptimizerOptions::Kind>());

std::string_view OptimizerOptions::name() const {
  const auto index = static_cast<size_t>(kind);
  return index < kKindNames.size() ? kKindNames[index] : "?";
}

bool OptimizerOptions::Uses(std::string_view setting) const {
  const bool is_adam = kind == Kind::kAdam || kind == Kind::kLazyAdam;
  if (setting == "momentum") return kind == Kind::kSgd || kind == Kind::kRmsProp;
  if (setting == "nesterov") return kind == Kind::kSgd || is_adam;
  if (setting == "decay" || setting == "centered") return kind == Kind::kRmsProp;
  if (setting == "beta1" || setting == "beta2") return is_adam;
  if (setting == "epsilon") return kind == Kind::kRmsProp || is_adam;
  if (setting == "l1" || setting == "l2" || setting == "power" || setting == "initial_accumulator")
    return kind == Kind::kFtrl;
  return setting == "learning_rate";
}

}  // namespace temper
