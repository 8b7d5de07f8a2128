#include "repro/case/case_tensor.h"

#include "repro/case/anonymous_file.h"
#include "runtime/base/status.h"

namespace temper {

absl::StatusOr<Tensor> CaseTensor::Stored() const {
  if (literal.present()) return literal;
  ABSL_ASSIGN_OR_RETURN(Tensor stored, ReadStoredTensor(file));
  if (stored.type() == type) return stored;
  return Invalid(file, " holds ", stored.type().ToString(), "; expected ", type.ToString());
}

}  // namespace temper
