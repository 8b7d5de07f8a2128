// Implements GpuDriver with CUDA's runtime API.
#include <cuda_runtime_api.h>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/cuda/cuda.h"
#include "runtime/base/check.h"

namespace temper {
namespace {

// The module with Temper's own kernels. It links CUDA's runtime, whose functions are looked up
// through it.
constexpr const char* kModule = "libtemper_cuda.so";

#define TEMPER_RUNTIME_FUNCTIONS(X) \
  X(cudaGetLastError)               \
  X(cudaGetDeviceCount)             \
  X(cudaDriverGetVersion)           \
  X(cudaDeviceSynchronize)          \
  X(cudaMemGetInfo)                 \
  X(cudaMalloc)                     \
  X(cudaFree)                       \
  X(cudaHostAlloc)                  \
  X(cudaFreeHost)                   \
  X(cudaMemcpyAsync)                \
  X(cudaStreamCreateWithFlags)      \
  X(cudaStreamSynchronize)          \
  X(cudaStreamWaitEvent)            \
  X(cudaStreamDestroy)              \
  X(cudaEventCreateWithFlags)       \
  X(cudaEventRecord)                \
  X(cudaEventQuery)                 \
  X(cudaEventSynchronize)           \
  X(cudaEventDestroy)

struct RuntimeApi : DeviceApi {
  TEMPER_RUNTIME_FUNCTIONS(TEMPER_FUNCTION_ENTRY)  // NOLINT(readability-identifier-naming)
};

#define TEMPER_CUDA_CALL(function, ...) \
  OnDevice(#function, [&] { return api_.function(__VA_ARGS__); })

cudaStream_t AsStream(GpuDriver::Stream stream) { return static_cast<cudaStream_t>(stream); }
cudaEvent_t AsEvent(GpuDriver::Event event) { return static_cast<cudaEvent_t>(event); }

class CudaDriver final : public GpuDriver {
 public:
  CudaDriver(SharedLibrary module, const RuntimeApi& api) : module_(std::move(module)), api_(api) {}

  absl::StatusOr<MemoryInfo> Info() override {
    MemoryInfo info;
    ABSL_RETURN_IF_ERROR(TEMPER_CUDA_CALL(cudaMemGetInfo, &info.free_bytes, &info.total_bytes));
    return info;
  }
  bool blocks_are_reusable() const override { return true; }
  absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes) override {
    void* block = nullptr;
    ABSL_RETURN_IF_ERROR(memory == Memory::kDevice ? TEMPER_CUDA_CALL(cudaMalloc, &block, bytes)
                                                   : TEMPER_CUDA_CALL(cudaHostAlloc, &block, bytes,
                                                                      cudaHostAllocDefault));
    return static_cast<std::byte*>(block);
  }
  absl::Status Free(Memory memory, std::byte* block) override {
    return memory == Memory::kDevice ? TEMPER_CUDA_CALL(cudaFree, block)
                                     : TEMPER_CUDA_CALL(cudaFreeHost, block);
  }

  absl::StatusOr<Stream> CreateStream() override {
    cudaStream_t stream = nullptr;
    ABSL_RETURN_IF_ERROR(
        TEMPER_CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    return stream;
  }
  absl::Status SynchronizeStream(Stream stream) override {
    return TEMPER_CUDA_CALL(cudaStreamSynchronize, AsStream(stream));
  }
  absl::Status DestroyStream(Stream stream) override {
    return TEMPER_CUDA_CALL(cudaStreamDestroy, AsStream(stream));
  }

  absl::StatusOr<Event> CreateEvent() override {
    cudaEvent_t event = nullptr;
    ABSL_RETURN_IF_ERROR(
        TEMPER_CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming));
    return event;
  }
  absl::Status Record(Event event, Stream stream) override {
    return TEMPER_CUDA_CALL(cudaEventRecord, AsEvent(event), AsStream(stream));
  }
  absl::Status Follow(Stream stream, Event event) override {
    return TEMPER_CUDA_CALL(cudaStreamWaitEvent, AsStream(stream), AsEvent(event),
                            cudaEventWaitDefault);
  }
  absl::StatusOr<bool> IsReached(Event event) override {
    bool reached = false;
    ABSL_RETURN_IF_ERROR(OnDevice("cudaEventQuery", [&] {
      const cudaError_t answer = api_.cudaEventQuery(AsEvent(event));
      reached = answer == cudaSuccess;
      return answer == cudaErrorNotReady ? cudaSuccess : answer;
    }));
    return reached;
  }
  absl::Status SynchronizeEvent(Event event) override {
    return TEMPER_CUDA_CALL(cudaEventSynchronize, AsEvent(event));
  }
  absl::Status DestroyEvent(Event event) override {
    return TEMPER_CUDA_CALL(cudaEventDestroy, AsEvent(event));
  }

  absl::Status Copy(Memory to, std::byte* destination, const std::byte* source, size_t bytes,
                    Stream stream) override {
    return TEMPER_CUDA_CALL(cudaMemcpyAsync, destination, source, bytes,
                            to == Memory::kDevice ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                            AsStream(stream));
  }
  absl::Status CopyOnDevice(std::byte* destination, const std::byte* source, size_t bytes,
                            Stream stream) override {
    return TEMPER_CUDA_CALL(cudaMemcpyAsync, destination, source, bytes, cudaMemcpyDeviceToDevice,
                            AsStream(stream));
  }
  void Launch(const ElementKernel& kernel, const ElementOperands& operands, const void* params,
              Stream stream) override {
    const DeviceScope device(api_);
    if (!device.status().ok()) return;  // TakeLastError will report the failure.
    const VendorScope scope;
    void (*launch)(const ElementOperands*, const void*, Stream) = nullptr;
    module_.Find(absl::StrCat("temper_", kernel.name).c_str(), launch);
    TEMPER_CHECK(launch != nullptr);
    launch(&operands, params, stream);
  }
  absl::Status TakeLastError() override {
    return Check(api_, (VendorScope(), api_.cudaGetLastError()), "launching a kernel");
  }

  absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenLibraries(std::span<const Stream> streams,
                                                              Threading& threading) override {
    VendorApi api{.device = static_cast<const DeviceApi&>(api_)};
    ABSL_RETURN_IF_ERROR(LoadCudnn(api));
    ABSL_RETURN_IF_ERROR(LoadCublas(api));
    return CudaLibraries::Create(api, streams, threading);
  }

  absl::Status SynchronizeDevice() const { return TEMPER_CUDA_CALL(cudaDeviceSynchronize); }

 private:
  absl::Status OnDevice(const char* function, absl::FunctionRef<cudaError_t()> call) const {
    const DeviceScope device(api_);
    ABSL_RETURN_IF_ERROR(device.status());
    return Check(api_, (VendorScope(), call()), function);
  }

  SharedLibrary module_;
  const RuntimeApi api_;
};

bool IsGpuAbsent(const RuntimeApi& api, cudaError_t error) {
  int version = 0;
  api.cudaDriverGetVersion(&version);
  return version == 0 || error == cudaErrorStubLibrary || error == cudaErrorNoDevice;
}

std::string WhyNoDevice(const RuntimeApi& api, cudaError_t error) {
  int version = 0;
  api.cudaDriverGetVersion(&version);
  if (version == 0 || error == cudaErrorStubLibrary) return "no NVIDIA driver is installed";
  if (error == cudaErrorInsufficientDriver)
    return absl::StrCat("the NVIDIA driver is for CUDA ", version / 1000, "; expected ",
                        CUDART_VERSION / 1000, " or later");
  return error == cudaErrorNoDevice ? "the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES"
                                    : api.cudaGetErrorString(error);
}

}  // namespace

absl::StatusOr<std::shared_ptr<GpuDriver>> OpenCuda(int device) {
  const VendorScope scope;
  SharedLibrary library(kModule);
  RuntimeApi table;
  TEMPER_DEVICE_FUNCTIONS(TEMPER_FIND_FUNCTION)
  TEMPER_RUNTIME_FUNCTIONS(TEMPER_FIND_FUNCTION)
  ABSL_RETURN_IF_ERROR(library.status());
  int devices = 0;
  if (const cudaError_t error = table.cudaGetDeviceCount(&devices); error != cudaSuccess)
    return WithReason(absl::UnavailableError("CUDA is not available: " + WhyNoDevice(table, error)),
                      IsGpuAbsent(table, error) ? reasons::kNoGpu : "");
  if (device < 0 || device >= devices)
    return Invalid("there is no GPU ", device, "; expected 0 to ", devices - 1);
  table.device = device;
  return std::make_shared<CudaDriver>(std::move(library), table);
}

absl::Status WaitForCudaDevice(GpuDriver& driver) {
  const auto* const cuda = dynamic_cast<const CudaDriver*>(&driver);
  return cuda != nullptr ? cuda->SynchronizeDevice() : absl::OkStatus();
}

}  // namespace temper
