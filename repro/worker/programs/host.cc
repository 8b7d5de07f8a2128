// temper_host imitates an interpreter that gets the runtime through dlopen. It links no code of
// ours. Usage: temper_host MODULE loaded|unloaded|released ARGUMENT... "unloaded" and "released"
// call dlclose. Only "unloaded" then checks that the module is gone, since a module that has used a
// GPU stays loaded.
#include <dlfcn.h>

#include <iostream>
#include <string_view>
#include <thread>

namespace {

constexpr int kBrokenSetUp = 3;

int LoadAndRun(int argc, char** argv, void*& module) {
  module = dlopen(argv[1], RTLD_NOW);
  void* const entry = module != nullptr ? dlsym(module, "TemperReplay") : nullptr;
  if (entry != nullptr) return reinterpret_cast<int (*)(int, char**)>(entry)(argc - 3, argv + 3);
  std::cerr << dlerror() << "\n";
  return kBrokenSetUp;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return kBrokenSetUp;
  void* module = nullptr;
  const std::string_view mode = argv[2];
  if (mode == "loaded") return LoadAndRun(argc, argv, module);

  // A runtime that the main thread loads stays until exit, so another thread loads this one.
  int status = 0;
  std::jthread([&] { status = LoadAndRun(argc, argv, module); }).join();
  if (status != 0) return status;
  reinterpret_cast<void (*)()>(dlsym(module, "TemperTakeOver"))();
  dlclose(module);
  if (mode == "released" || dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) == nullptr) return 0;
  std::cerr << "dlclose left the module loaded\n";
  return kBrokenSetUp;
}
