/* What libfoldsmith_sim.so offers beyond HIP's own calls.
 *
 * The library stands in for libamdhip64. A test that may run on either should find these functions
 * with dlsym. All of them are thread-safe. Those that return int return a hipError_t, 0 for
 * success.
 *
 * Kernels run inside the call that launches them. Launches on one device take turns, and launches
 * on different devices run side by side. */
#ifndef FOLDSMITH_SIM_H
#define FOLDSMITH_SIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FOLDSMITH_SIM_API __attribute__((visibility("default")))

/* Replaces the devices, as FOLDSMITH_SIM_DEVICES does at start-up:
 * "gfx942,gfx90a:xnack+,gfx1100@4".
 * "@N" sets multiProcessorCount in place of a real part's. A generic target gives a device of a
 * processor that it covers, and "none" gives no device. Handles and memory of the old devices
 * become invalid, so close fat binaries first. On failure nothing changes. */
FOLDSMITH_SIM_API int foldsmith_sim_configure(const char* devices);

/* 1 if the simulator can run code for this target ID, else 0. */
FOLDSMITH_SIM_API int foldsmith_sim_supports(const char* target);

/* Chooses the order of waves and workgroups in the device's later launches, and with its low 16
 * bits the errors of approximate instructions, which 0 leaves correctly rounded. The first seed is
 * FOLDSMITH_SIM_SEED, or 0. */
FOLDSMITH_SIM_API int foldsmith_sim_set_seed(int device, uint64_t seed);

/* Why this thread's latest failed call failed, or "" if none has since this was last called. For
 * a fault in a kernel it names the kernel, the instruction and the lane. The text lasts until the
 * thread calls this again.
 *
 * A kernel's fault is returned by its launch, and then by each of the thread's hip*Synchronize
 * calls until it is taken. */
FOLDSMITH_SIM_API const char* foldsmith_sim_take_fault(void);

/* Kernel faults, and calls that the real runtime would mishandle in silence, are also printed to
 * stderr, unless `quiet` is set. */
FOLDSMITH_SIM_API void foldsmith_sim_set_quiet(int quiet);

/* Makes device memory as hipMalloc leaves it: a result that depends on it is a fault. */
FOLDSMITH_SIM_API int foldsmith_sim_mark_undefined(void* pointer, size_t bytes);

/* The offset of the first byte in the range that has been given no defined value since hipMalloc
 * or foldsmith_sim_mark_undefined, or `bytes` if there is none. */
FOLDSMITH_SIM_API int foldsmith_sim_first_unwritten(const void* pointer, size_t bytes,
                                                    size_t* out_offset);

/* Lets kernels touch only this part of its allocation, so that a buffer that starts inside an
 * allocation has exact bounds too. The host may still use all of it. */
FOLDSMITH_SIM_API int foldsmith_sim_set_bounds(void* pointer, size_t bytes);

/* Lets workgroups write bytes that others touch, in the allocation that holds `pointer`, for a
 * caller that accepts any of their values. */
FOLDSMITH_SIM_API int foldsmith_sim_allow_conflicts(void* pointer);

/* Totals over a device's launches since its last reset. */
typedef struct foldsmith_sim_stats {
  uint64_t launches;
  uint64_t workgroups;
  uint64_t wave_instructions; /* All of them, waits and nops too. */
  uint64_t line_bytes_read;   /* 128 x the distinct lines a workgroup reads, over workgroups. */
  uint64_t modelled_ns;       /* The clock behind HIP events: an estimate, not a measurement. */

  uint64_t vector_instructions; /* Those of the vector ALU: v_*, and a dual pair once. */
  /* What active lanes ask of global memory, re-reads included. A scalar load counts once for its
   * wave, and the kernel's arguments do not count. */
  uint64_t bytes_loaded;
  uint64_t bytes_stored;
  uint64_t line_bytes_written; /* As line_bytes_read, for stores. */
  uint64_t vector_issue_slots; /* vector_instructions, with the slower ones counted as several. */
  /* Waves that issued a global load after they had waited for one, and so met memory's latency more
   * than once. */
  uint64_t waves_loading_after_wait;
  /* These two are the greatest of any launch, not totals. */
  uint64_t longest_wave_instructions;
  uint64_t most_workgroup_bytes_loaded;
  /* Of each launch's longest wave: its instructions, and its waits for global loads that depend on
   * one another. Loads of the kernel's arguments do not count as such. */
  uint64_t longest_waves_summed;
  uint64_t round_trips;
} foldsmith_sim_stats;

/* `size` is sizeof *out_stats, so that the struct can grow. */
FOLDSMITH_SIM_API int foldsmith_sim_get_stats(int device, foldsmith_sim_stats* out_stats,
                                              size_t size);
FOLDSMITH_SIM_API int foldsmith_sim_reset_stats(int device);

/* For benchmarks: later launches run only the workgroups whose x is below `width` and whose z is 0,
 * and scale their counts up to the whole grid's. That is exact if every x and z does the same work.
 * What the others would have written stays unwritten. 0 runs them all again. */
FOLDSMITH_SIM_API int foldsmith_sim_sample(int device, uint32_t width);

/* The share of bytes_loaded and bytes_stored that fell in the allocation which holds `pointer`,
 * since its device's last reset. */
FOLDSMITH_SIM_API int foldsmith_sim_get_traffic(const void* pointer, uint64_t* out_bytes_loaded,
                                                uint64_t* out_bytes_stored);

/* One finished launch. Later releases may add fields at the end of `stats`. */
typedef struct foldsmith_sim_launch {
  const char* symbol;
  uint32_t grid[3]; /* In workgroups. */
  uint32_t block[3];
  uint32_t vgprs;
  uint32_t lds_bytes;
  uint32_t waves_per_simd;       /* As many as its registers and LDS allow. */
  uint32_t max_waves_per_simd;   /* Full occupancy. */
  uint64_t resident_waves;       /* How many of its waves the device holds at once. */
  uint64_t wave_bytes_in_flight; /* A wave's peak of loaded bytes not yet waited for, averaged. */
  foldsmith_sim_stats stats;
} foldsmith_sim_launch;

typedef void (*foldsmith_sim_observer)(const foldsmith_sim_launch* launch, void* context);

/* Has `observer` called after each launch on the device, in the launching thread; NULL ends that.
 * The observer must not call the library. */
FOLDSMITH_SIM_API int foldsmith_sim_observe(int device, foldsmith_sim_observer observer,
                                            void* context);

#ifdef __cplusplus
}
#endif

#endif /* FOLDSMITH_SIM_H */
