#include "repro/run/standalone/lender.h"

#include <algorithm>
#include <utility>

namespace temper {

Tensor Lender::Lend(std::string name, const Tensor& original) {
  const size_t bytes = original.bytes().size();
  const size_t shift = misaligned_ ? SizeOf(original.dtype()) : 0;
  loans_.push_back({std::move(name), original, Buffer::OnHeap(shift + bytes).value()});
  Loan& loan = loans_.back();
  std::byte* const data = loan.block.data.get() + shift;
  std::ranges::copy(original.bytes(), data);
  loan.bytes = {data, bytes};
  const auto take_back = [&loan](std::byte* /*data*/) {
    loan.was_changed = AsText(loan.bytes) != AsText(loan.original.bytes());
    loan.block = {};
  };
  return {original.type(), Buffer{{data, take_back}, bytes}};
}

bool Lender::Holds(const std::byte* address) const {
  return std::ranges::any_of(loans_, [&](const Loan& loan) {
    return loan.block.data != nullptr && loan.bytes.data() <= address &&
           address < loan.bytes.data() + loan.bytes.size();
  });
}

std::optional<Finding> Lender::CheckReturned(std::string_view when,
                                             const std::set<const std::byte*>& excepted) const {
  for (const Loan& loan : loans_) {
    if (loan.was_changed)
      return Finding{"footprint: changed buffer", absl::StrCat("'", loan.name, "' was written to")};
    if (loan.block.data != nullptr && !excepted.contains(loan.bytes.data()))
      return Finding{"footprint: kept buffer",
                     absl::StrCat("'", loan.name, "' is still held ", when)};
  }
  return std::nullopt;
}

}  // namespace temper
