#pragma once

#include <memory>

// Memory that Python lends to the runtime. A loan may end on any thread, also after the interpreter
// has, but giving the memory back needs the GIL. So an ended loan waits in a list, until some
// thread that has the GIL passes through the module.
namespace temper::python {

// Returns the owner of a loan. After its last copy is gone, `give_back(lender)` is called once,
// with the GIL.
std::shared_ptr<void> BeginLoan(void (*give_back)(void* lender), void* lender);

// Needs the GIL, and may run any Python code.
void GiveBackEndedLoans();
// Does the same if the calling thread has the GIL, and else nothing. Any thread may call this, also
// after the interpreter has ended.
void GiveBackEndedLoansIfPossible();

// Calls that function when it is destroyed. Declare it before the tensors whose loans may end.
struct GiveBackOnReturn {
  ~GiveBackOnReturn() { GiveBackEndedLoans(); }
};

}  // namespace temper::python
