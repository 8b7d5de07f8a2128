#if __has_feature(address_sanitizer)

#include <gtest/gtest.h>
#include <sanitizer/allocator_interface.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace temper {
namespace {

// Exits while a new thread is held up just after the first allocation that ASan makes for it.
void ExitWhileAThreadStarts() {
  static std::atomic<bool> is_starting = false;
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, size_t) {
        if (gettid() == getpid() || is_starting.exchange(true)) return;
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
        while (std::chrono::steady_clock::now() < end) std::this_thread::yield();
      },
      [](const volatile void*) {});
  std::thread([] {
    is_starting = true;  // With another C library, starting a thread may allocate nothing.
    pause();
  }).detach();
  while (!is_starting) std::this_thread::yield();
  std::exit(0);
}

TEST(LeakCheck, TakesNoStartingThreadForALeak) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // LSan is off in a child that is only forked.
  setenv("ASAN_OPTIONS", "malloc_context_size=2", 1);  // As in a fuzz target.
  EXPECT_EXIT(ExitWhileAThreadStarts(), ::testing::ExitedWithCode(0), "");
  unsetenv("ASAN_OPTIONS");
}

}  // namespace
}  // namespace temper

#endif
