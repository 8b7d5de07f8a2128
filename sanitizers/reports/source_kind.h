#pragma once

#include <cstdint>
#include <string_view>

// Tells the code under test from the code that tests it, so that signatures can name the former.
namespace temper {

enum class SourceKind : uint8_t {
  kProduct,  // runtime/, kernels/, cli/, and any file outside Temper, such as a user's kernel.
  kHarness,  // sanitizers/, repro/ and fuzz/.
  kTest,     // tests/, kernels/testing/, and any file whose name ends in _test.cc.
};

// `path` may be absolute, or relative to the checkout. Only the top-level folders and
// kernels/testing/ matter, so paths in the logs of other versions are classified correctly too.
SourceKind SourceKindOf(std::string_view path);

}  // namespace temper
