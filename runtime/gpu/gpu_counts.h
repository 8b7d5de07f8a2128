#pragma once

#include <cstdint>

namespace temper {

// What a GPU has been asked to do. These counts show what would be slow on any hardware.
struct GpuCounts {
  struct Transfers {
    int64_t count = 0;  // Whole buffers, however many pieces each has.
    int64_t bytes = 0;
  };
  // A launch of one of Temper's own kernels.
  struct Launch {
    double elements_per_thread() const {
      return static_cast<double>(elements) / static_cast<double>(threads);
    }

    const char* kernel = "";
    int64_t threads = 1;
    int64_t elements = 0;  // As ElementOperands counts them.
  };

  Transfers uploads, downloads;
  int64_t waits = 0;      // How often the host has waited for queued work.
  Launch least_parallel;  // The one with the most elements for each thread.
};

}  // namespace temper
