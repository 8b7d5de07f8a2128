#include "runtime/base/tuning_fields.h"

namespace temper {

absl::Status CheckTuning(const Tuning& tuning) {
  for (const TuningField& field : kTuningFields) {
    if (const int64_t value = tuning.*field.member; value < field.min || value > field.max)
      return Invalid("tuning.", field.name, " is ", value, "; expected ", field.min, " to ",
                     field.max);
  }
  return absl::OkStatus();
}

}  // namespace temper
