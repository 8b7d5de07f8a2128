#include "kernels/backends/onednn/execute.h"

#include <xmmintrin.h>

#include <algorithm>
#include <limits>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"

#include "kernels/common/vendor_scope.h"

namespace temper {
namespace {

// Whether `work` raises this thread's "invalid operation" flag. A flag that was set stays set.
bool RaisesInvalid(absl::FunctionRef<void()> work) {
  const unsigned before = _mm_getcsr();
  const bool was_set = (before & _MM_EXCEPT_INVALID) != 0;
  if (was_set) _mm_setcsr(before & ~_MM_EXCEPT_INVALID);
  work();
  const bool raised = (_mm_getcsr() & _MM_EXCEPT_INVALID) != 0;
  if (was_set) _mm_setcsr(_mm_getcsr() | _MM_EXCEPT_INVALID);
  return raised;
}

// Valgrind and some other emulators never raise the flag.
bool MaximumRaisesInvalid() {
  static const bool raises = RaisesInvalid([] {
    float nan = std::numeric_limits<float>::quiet_NaN();
    asm volatile("maxss %0, %0" : "+x"(nan));
  });
  return raises;
}

// Lets one primitive run its parallel loops on a ThreadPool.
class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(ThreadPool& pool) : pool_(pool) {}

  int get_num_threads() const override { return pool_.threads(); }
  bool get_in_parallel() const override { return in_parallel_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    const bool outermost = !in_parallel_;
    if (outermost) in_parallel_ = true;
    absl::FixedArray<bool> raised(count);
    {
      const OwnCodeScope own_code;
      pool_.ParallelFor(count, [&](int index) {
        const VendorScope vendor;
        raised[index] = RaisesInvalid([&] { task(index, count); });
      });
    }
    // The flag is raised on the calling thread too, as if that had done all the work.
    if (std::ranges::count(raised, true) > 0) _mm_setcsr(_mm_getcsr() | _MM_EXCEPT_INVALID);
    if (outermost) in_parallel_ = false;
  }

 private:
  ThreadPool& pool_;
  bool in_parallel_ = false;  // This is written only while no worker runs a task.
};

}  // namespace

bool ExecutePrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine,
                      const PrimitiveMemory& arguments, ThreadPool& pool) {
  PoolAdapter adapter(pool);
  const dnnl::stream stream = dnnl::threadpool_interop::make_stream(engine, &adapter);
  return RaisesInvalid([&] { primitive.execute(stream, arguments); }) || !MaximumRaisesInvalid();
}

absl::Status FailureOf(const dnnl::error& error) {
  return error.status == dnnl_out_of_memory
             ? absl::ResourceExhaustedError(absl::StrCat("oneDNN is out of memory: ", error.what()))
             : absl::InternalError(absl::StrCat("oneDNN failed: ", error.what()));
}

}  // namespace temper
