#include "kernels/onednn/program.h"

#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "kernels/common/vendor_scope.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Lends our pool to one primitive.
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
    {
      const OwnCodeScope own_code;
      pool_.ParallelFor(count, [&](int index) {
        const VendorScope vendor;
        task(index, count);
      });
    }
    if (outermost) in_parallel_ = false;
  }

 private:
  ThreadPool& pool_;
  bool in_parallel_ = false;  // Written only while no worker runs a task.
};

std::span<float> FloatsAt(const LaunchArgs& args, size_t offset, int64_t elements) {
  const std::span<std::byte> bytes = args.scratch.subspan(offset, elements * sizeof(float));
  return {reinterpret_cast<float*>(bytes.data()), static_cast<size_t>(elements)};
}

}  // namespace

void ExecutePrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine,
                      const std::unordered_map<int, dnnl::memory>& arguments, ThreadPool& pool) {
  PoolAdapter adapter(pool);
  primitive.execute(dnnl::threadpool_interop::make_stream(engine, &adapter), arguments);
}

Program::~Program() {
  const VendorScope vendor;
  stages_.clear();
  engine_ = {};
}

absl::Status Program::Launch(const LaunchArgs& args) const {
  for (const Widening& widening : widenings_) {
    const Tensor& input = args.inputs[widening.input];
    Widen(input.dtype(), input.bytes().data(),
          FloatsAt(args, widening.scratch_offset, input.elements()));
  }
  Tensor& output = args.outputs[0];
  for (const Tensor& input : args.inputs) DeclareVendorRead(input.bytes());
  for (const Buffer& packed : packed_) DeclareVendorRead(packed.bytes());
  for (Tensor& written : args.outputs) DeclareVendorWrite(written.mutable_bytes());
  DeclareVendorWrite(args.scratch);
  ABSL_RETURN_IF_ERROR(RunStages(args));
  if (wide_output_offset_) {
    Narrow<float>(FloatsAt(args, *wide_output_offset_, output.elements()), output.dtype(),
                  output.mutable_bytes().data());
  }
  return absl::OkStatus();
}

absl::Status Program::RunStages(const LaunchArgs& args) const {
  try {
    const VendorScope vendor;
    for (const Stage& stage : stages_) {
      std::unordered_map<int, dnnl::memory> arguments;
      for (const auto& [role, slot] : stage.arguments)
        arguments.try_emplace(role, slot.desc, engine_, Locate(slot, args));
      if (stage.scratchpad.get_size() > 0) {
        arguments.try_emplace(DNNL_ARG_SCRATCHPAD, stage.scratchpad, engine_,
                              &args.scratch[scratchpad_offset_]);
      }
      ExecutePrimitive(stage.primitive, engine_, arguments, args.pool);
    }
  } catch (const dnnl::error& error) {
    return absl::InternalError(absl::StrCat("oneDNN failed: ", error.what()));
  }
  return absl::OkStatus();
}

void* Program::Locate(const Slot& slot, const LaunchArgs& args) const {
  switch (slot.in) {
    case Slot::In::kInput:
      return const_cast<std::byte*>(args.inputs[slot.index].bytes().data());
    case Slot::In::kOutput:
      return args.outputs[slot.index].mutable_bytes().data();
    case Slot::In::kScratch:
      return &args.scratch[slot.index];
    case Slot::In::kPacked:
      break;
  }
  return packed_[slot.index].data.get();
}

}  // namespace temper
