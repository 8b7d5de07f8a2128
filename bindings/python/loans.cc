#include "bindings/python/loans.h"

#include <atomic>

#include "bindings/python/gil.h"

namespace temper::python {
namespace {

struct Loan {
  void (*give_back)(void*);
  void* lender;
  Loan* next = nullptr;
};

// The list has no lock, which a fork could leave held.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): there is one interpreter.
std::atomic<Loan*> ended_loans = nullptr;

void EndLoan(Loan* loan) {
  loan->next = ended_loans.load();
  while (!ended_loans.compare_exchange_weak(loan->next, loan)) {
  }
}

}  // namespace

std::shared_ptr<void> BeginLoan(void (*give_back)(void* lender), void* lender) {
  return std::shared_ptr<Loan>(new Loan{give_back, lender}, EndLoan);
}

void GiveBackEndedLoans() {
  if (ended_loans.load() == nullptr) return;
  const nb::error_scope pending_exception;
  for (Loan* next = ended_loans.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Loan> loan(next);
    next = loan->next;
    CallOrBlockForever([&] { loan->give_back(loan->lender); });
  }
}

void GiveBackEndedLoansIfPossible() {
  // PyGILState_Check would not do: it is always true once the process has had a subinterpreter.
  const PyThreadState* const own = PyGILState_GetThisThreadState();
  if (own != nullptr && own == _PyThreadState_UncheckedGet()) GiveBackEndedLoans();
}

}  // namespace temper::python
