// A sanitizer shows libFuzzer the operands of every memcmp, for its mutations of bytes. The targets
// that run cases make no such mutations, so the linker sends their calls here instead.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
extern "C" void __wrap___sanitizer_weak_hook_memcmp() {}
