#include <cerrno>
#include <new>

#include "absl/cleanup/cleanup.h"

#include "kernels/backends/onednn/program_builder.h"
#include "kernels/builtin.h"
#include "kernels/common/vendor_scope.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// ONEDNN_DEFAULT_FPMATH_MODE sets the same default.
TEST(OneDnn, ComputesInFullPrecisionWhateverItsDefault) {
  const VendorScope vendor;
  const absl::Cleanup restore = [before = dnnl::get_default_fpmath_mode()] {
    dnnl::set_default_fpmath_mode(before);
  };
  dnnl::set_default_fpmath_mode(dnnl::fpmath_mode::bf16);
  ASSERT_EQ(dnnl::primitive_attr().get_fpmath_mode(), dnnl::fpmath_mode::bf16);
  EXPECT_EQ(ProgramBuilder::Attributes().get_fpmath_mode(), dnnl::fpmath_mode::strict);
}

template <ProgramBuilder::Build kBuild>
absl::Status RunWithKernel() {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  AddOneDnnKernel<kBuild>(*registry, "Neg");
  ABSL_ASSIGN_OR_RETURN(const auto session,
                        Session::Compile(Runtime::Create(registry, {.threads = 1}).value(),
                                         ParseGraph("g (float[1] x) => (y) { y = Neg (x) }")));
  return session->Run({{"x", Floats({1}, {1})}}).status();
}

template <dnnl_status_t kStatus, int kErrno = 0>
absl::Status Throw(const KernelRequest& /*request*/, ProgramBuilder& /*builder*/) {
  errno = kErrno;
  throw dnnl::error(kStatus, "could not create a primitive");
}

absl::Status ThrowBadAlloc(const KernelRequest& /*request*/, ProgramBuilder& /*builder*/) {
  throw std::bad_alloc();
}

TEST(OneDnn, LeavesANodeToAnotherKernelOnlyIfItHasNoImplementation) {
  const auto is_memory_error = StatusIs(absl::StatusCode::kResourceExhausted, "out of memory");
  EXPECT_THAT(RunWithKernel<Throw<dnnl_unimplemented>>(), IsOk());
  EXPECT_THAT(RunWithKernel<Throw<dnnl_out_of_memory>>(), is_memory_error);
  EXPECT_THAT((RunWithKernel<Throw<dnnl_unimplemented, ENOMEM>>()), is_memory_error);
  EXPECT_THAT(RunWithKernel<ThrowBadAlloc>(), is_memory_error);
  EXPECT_THAT(RunWithKernel<Throw<dnnl_runtime_error>>(),
              StatusIs(absl::StatusCode::kInternal, "oneDNN failed"));
}

}  // namespace
}  // namespace temper
