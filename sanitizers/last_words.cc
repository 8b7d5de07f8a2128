#include "sanitizers/last_words.h"

#include <sanitizer/common_interface_defs.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "sanitizers/unobserved.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the hooks take no argument.
std::atomic<const std::function<void()>*> speaker = nullptr;

void Speak() {
  const Unobserved unobserved;
  if (const std::function<void()>* const speak = speaker.exchange(nullptr)) (*speak)();
}

// The sanitizers handle fatal signals themselves.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
void Listen(bool on) { __sanitizer_set_death_callback(on ? Speak : nullptr); }
#else
void OnSignal(int signal) {
  Speak();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void Listen(bool on) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    std::signal(signal, on ? OnSignal : SIG_DFL);
}
#endif

}  // namespace

LastWords::LastWords(std::function<void()> speak) : speak_(std::move(speak)) {
  speaker = &speak_;
  Listen(true);
}

LastWords::~LastWords() {
  Listen(false);
  speaker = nullptr;
}

}  // namespace temper
