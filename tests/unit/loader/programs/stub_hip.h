#pragma once

#include <cstddef>
#include <cstdint>

/// A HIP runtime that runs nothing. It notes what the loader asks of it, and fails on request.
struct StubHip {
  struct Launch {
    const char* symbol;
    unsigned grid[3];
    unsigned block[3];
    void* stream;
    size_t argument_bytes;
    uint8_t arguments[64];
  };

  const char* arch_names[2] = {"gfx942:sramecc+:xnack-", "gfx1100"};
  int compute_units[2] = {304, 48};
  const char* failing_call = "";
  int error = 0;
  int modules_loaded = 0;
  int modules_alive = 0;
  const char* last_image = nullptr;
};

/// Kept for each thread, so that the stub never orders one thread's launches after another's.
struct StubThread {
  int device;
  int last_error;  ///< As from ROCm 7, a call that succeeds leaves it.
  size_t launch_count;
  StubHip::Launch launches[2];  ///< By launch_count % 2.
};

#pragma GCC visibility push(default)
extern "C" StubHip* stub_hip();
extern "C" StubThread* stub_thread();
#pragma GCC visibility pop
