#pragma once

#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "runtime/tensor/tensor.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// Lends tensors to a runtime as a program lends memory of its own: with a deleter. It must outlive
// the tensors that it has lent. They may be dropped on any thread, but not during a call to this.
class Lender {
 public:
  // If `misaligned`, each tensor is aligned to the size of its element and to nothing larger.
  explicit Lender(bool misaligned) : misaligned_(misaligned) {}

  // Returns a copy of `original` in a block of its own, which is freed with its last owner.
  Tensor Lend(std::string name, const Tensor& original);
  // Whether `address` lies in a tensor that is lent out.
  bool Holds(const std::byte* address) const;
  // Checks that no tensor was changed, and that all have come back but those that begin at one of
  // `excepted`. `when` ends the finding's sentence.
  std::optional<Finding> CheckReturned(std::string_view when,
                                       const std::set<const std::byte*>& excepted = {}) const;

 private:
  struct Loan {
    std::string name;
    Tensor original;
    Buffer block;  // Empty once the tensor has come back.
    std::span<const std::byte> bytes;
    bool was_changed = false;
  };

  const bool misaligned_;
  std::list<Loan> loans_;
};

}  // namespace temper
