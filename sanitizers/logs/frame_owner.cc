// Tells a program's own frames from those that many bugs share.
#include "absl/strings/ascii.h"

#include "sanitizers/logs/frame.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

using Owner = Frame::Owner;

std::string_view LastPartOf(std::string_view function) {
  return function.substr(function.rfind(':') + 1);
}

bool IsRuntimeModule(std::string_view name) {
  return StartsWithAny(name, {"libc.",   "libc-",       "libpthread",  "libm.",        "libm-",
                              "libdl.",  "libdl-",      "ld-",         "libgcc_s",     "libstdc++",
                              "libc++",  "libunwind",   "libasan",     "libtsan",      "libubsan",
                              "liblsan", "libhwasan",   "libclang_rt", "vgpreload",    "libsystem_",
                              "libdyld", "dyld",        "linux-vdso",  "libcuda.",     "libcudart",
                              "libglog", "libtcmalloc", "libjemalloc", "libsanitizer", "libucs.",
                              "ntdll",   "libSegFault", "ucrtbase",    "KERNEL"});
}

bool IsRuntimePath(std::string_view path) {
  return HasAny(path, {"libsanitizer/", "compiler-rt", "sanitizer_common", "sysdeps/", "glibc-",
                       "nptl/", "csu/", "libsupc++", "libgcc/", "vg_replace_", "_intercepts.c",
                       "stdio-common/", "libio/"}) ||
         StartsWithAny(BaseName(path), {"asan_", "tsan_", "msan_", "lsan_", "hwasan_", "ubsan_"});
}

bool IsLibcFunction(std::string_view name) {
  const bool is_cuda_call =
      name.starts_with("cuda") && name.size() > 4 && absl::ascii_isupper(name[4]);
  return is_cuda_call ||
         StartsWithAny(name, {"_int_", "_IO_", "_dl_", "_Unwind_", "pthread_", "operator new",
                              "operator delete", "wrap_", "_itoa", "unlink_chunk", "tcache_"}) ||
         IsAny(name, {"abort",
                      "raise",
                      "gsignal",
                      "killpg",
                      "malloc",
                      "calloc",
                      "realloc",
                      "free",
                      "cfree",
                      "memalign",
                      "posix_memalign",
                      "aligned_alloc",
                      "malloc_printerr",
                      "malloc_consolidate",
                      "munmap_chunk",
                      "sysmalloc",
                      "memcpy",
                      "memmove",
                      "memset",
                      "memcmp",
                      "memchr",
                      "bcmp",
                      "strlen",
                      "strnlen",
                      "strcpy",
                      "strncpy",
                      "strcat",
                      "strncat",
                      "strcmp",
                      "strncmp",
                      "strchr",
                      "strstr",
                      "strdup",
                      "strndup",
                      "printf",
                      "fprintf",
                      "sprintf",
                      "snprintf",
                      "vfprintf",
                      "vsprintf",
                      "vsnprintf",
                      "printf_common",
                      "puts",
                      "fwrite",
                      "fread",
                      "exit",
                      "_exit",
                      "_start",
                      "start",
                      "start_thread",
                      "clone",
                      "clone3",
                      "thread_start",
                      "_pthread_start",
                      "syscall",
                      "backtrace",
                      "execute_native_thread_routine"});
}

// Whether the function belongs to a logging library, builds an error or handles a signal.
bool IsReportingFunction(std::string_view name) {
  return HasAny(name, {"LogMessage",
                       "LogFatal",
                       "log_internal",
                       "logging_fail",
                       "EnforceNotMet",
                       "SignalHandle",
                       "signal_handler",
                       "sighandler",
                       "StackTrace",
                       "stack_trace",
                       "Backtrace",
                       "_backtrace",
                       "TraceBack",
                       "GetBacktrace",
                       "faulthandler_",
                       "torchCheckFail",
                       "torchInternalAssertFail",
                       "c10::Error::",
                       "OnnxRuntimeException",
                       "ThrowEnforce"});
}

bool IsLibraryFrame(const Frame& frame) {
  return StartsWithAny(frame.function,
                       {"std::", "__gnu_cxx::", "absl::", "testing::", "Catch::", "doctest::",
                        "boost::", "pybind11::", "thrust::", "cub::", "cuda::std::", "_Py",
                        "PyEval_", "PyObject_", "ffi_", "GOMP_", "gomp_", "RUN_ALL_TESTS"}) ||
         HasAny(frame.path, {"/usr/include/", "include/c++/", "libstdc++", "libcxx/", "/lib/gcc/",
                             "/lib/clang/", "googletest/", "/absl/"}) ||
         StartsWithAny(BaseName(frame.module),
                       {"libpython", "libffi", "libgomp", "libomp", "libgtest", "libabsl_"}) ||
         // Valgrind prints no folders, and an inlined function has no namespace.
         StartsWithAny(BaseName(frame.path),
                       {"stl_", "new_allocator.h", "alloc_traits.h", "shared_ptr_base.h",
                        "unique_ptr.h", "basic_string.", "char_traits.h", "std_function.h",
                        "std_thread.h", "vector.tcc", "string_fortified.h"});
}

bool IsHelperFunction(std::string_view function) {
  const std::string name = absl::AsciiStrToLower(LastPartOf(function));
  return (HasAny(name, {"check", "assert", "enforce", "throw", "fatal", "fail", "abort", "panic",
                        "error", "verify", "alloc"}) &&
          !HasAny(name, {"checkpoint", "checksum"})) ||
         EndsWithAny(name, {"free", "strdup"}) ||
         IsAny(name, {"at", "operator[]", "operator*", "operator->", "data", "mutable_data", "get",
                      "die", "release", "unref"});
}

Owner OwnerOfPythonFrame(const Frame& frame) {
  const bool is_standard = Has(frame.path, "/lib/python") && !Has(frame.path, "-packages/");
  const bool is_runner = HasAny(frame.path, {"/_pytest/", "/pluggy/", "/xdist/", "/execnet/"}) ||
                         frame.path.ends_with("/pytest") || frame.path.empty();
  if (is_standard || is_runner) return Owner::kLibrary;
  return IsAny(frame.function, {"__call__", "_call_impl", "_wrapped_call_impl", "wrapper"})
             ? Owner::kHelper
             : Owner::kProgram;
}

}  // namespace

Frame::Owner OwnerOf(const Frame& frame) {
  if (frame.form == Frame::Form::kPython) return OwnerOfPythonFrame(frame);
  const std::string& name = frame.function;
  if (IsRuntimeModule(BaseName(frame.module)) || IsRuntimePath(frame.path) ||
      IsLibcFunction(name) || IsReportingFunction(name) || BeginsReporting(frame) ||
      name.starts_with("fuzzer::"))
    return Owner::kRuntime;
  if (IsLibraryFrame(frame)) return Owner::kLibrary;
  // Such names are reserved for the implementation. Cython uses them too.
  if (name.starts_with("__") && !name.starts_with("__pyx")) return Owner::kRuntime;
  if (name.empty() && frame.path.empty() && frame.module.empty())
    return frame.address == 0 ? Owner::kRuntime : Owner::kUnknown;
  return IsHelperFunction(name) ? Owner::kHelper : Owner::kProgram;
}

bool BeginsReporting(const Frame& frame) {
  return frame.form != Frame::Form::kPython &&
         IsAny(frame.function, {"abort", "__GI_abort", "__cxa_throw", "__restore_rt", "_sigtramp",
                                "killpg", "__kernel_rt_sigreturn"});
}

bool IsInTest(const Frame& frame) {
  const std::string_view file = Before(BaseName(frame.path), ".");
  return frame.function.ends_with("TestBody") || file.starts_with("test_") ||
         EndsWithAny(file, {"_test", "_tests", "_unittest"});
}

}  // namespace temper::logs
