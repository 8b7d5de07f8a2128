#pragma once

#include <cstddef>
#include <span>

// TSan cannot see into prebuilt vendor libraries: it reports races in their internals that are not
// there, and takes their locks as orderings that hide ours. So every call into one stands in a
// VendorScope, and each launch declares what its JIT code reads and writes. Without TSan all this
// is empty.
namespace temper {

class VendorScope {
 public:
  VendorScope();
  VendorScope(const VendorScope&) = delete;
  VendorScope& operator=(const VendorScope&) = delete;
  ~VendorScope();
};

// Inside a VendorScope, marks our own code that oneDNN calls back.
class OwnCodeScope {
 public:
  OwnCodeScope();
  OwnCodeScope(const OwnCodeScope&) = delete;
  OwnCodeScope& operator=(const OwnCodeScope&) = delete;
  ~OwnCodeScope();
};

// Whether TSan is on, and ignores this thread for a VendorScope.
bool IsHiddenFromTsan();

void DeclareVendorRead(std::span<const std::byte> bytes);
void DeclareVendorWrite(std::span<std::byte> bytes);

}  // namespace temper
