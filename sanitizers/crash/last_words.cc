#include "sanitizers/crash/last_words.h"

#include <sanitizer/common_interface_defs.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "sanitizers/config/unobserved.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the hooks take no argument.
std::atomic<const LastWords*> active_message = nullptr;

void OnDeath() {
  const Unobserved unobserved;
  if (const LastWords* const message = active_message.exchange(nullptr)) message->Speak();
}

// The sanitizers handle fatal signals themselves.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
void SetCrashHooks(bool on) { __sanitizer_set_death_callback(on ? OnDeath : nullptr); }
#else
void OnFatalSignal(int signal) {
  OnDeath();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void SetCrashHooks(bool on) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    std::signal(signal, on ? OnFatalSignal : SIG_DFL);
}
#endif

}  // namespace

LastWords::LastWords(std::FILE* stream, std::string text)
    : stream_(stream), text_(std::move(text)) {
  active_message = this;
  SetCrashHooks(true);
}

LastWords::~LastWords() {
  SetCrashHooks(false);
  active_message = nullptr;
}

void LastWords::Speak() const {
  std::fputs(text_.c_str(), stream_);
  std::fflush(stream_);
}

}  // namespace temper
