#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace foldsmith::sim {

class Allocation;

struct Range {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

/// What kernels have asked of memory.
struct BytesMoved {
  BytesMoved& operator+=(const BytesMoved& more) {
    loaded += more.loaded;
    stored += more.stored;
    return *this;
  }

  uint64_t loaded = 0;
  uint64_t stored = 0;
};

/// Device memory: allocations with exact bounds, in which each byte is defined or not. Pages are
/// backed when first written, so a huge, sparsely used allocation is cheap.
///
/// Device addresses are never reused and are not valid host addresses. Every function that takes
/// a range throws Error unless the range is empty or lies in one allocation. Not thread-safe.
class Memory {
 public:
  Memory();
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// The address of `bytes` undefined bytes, aligned to 256. Throws std::bad_alloc.
  uint64_t allocate(uint64_t bytes);
  /// Lets kernels use host memory at its own address. Its bytes start defined.
  void map_host(void* host, uint64_t bytes);
  /// Undoes allocate() or map_host(). False unless an allocation starts at `address`.
  bool free(uint64_t address);
  /// The allocation that holds `address`.
  std::optional<Range> find(uint64_t address) const;

  /// Undefined bytes read as whatever they last held; first_undefined() finds them.
  void read(uint64_t address, void* host, uint64_t bytes) const;
  void write(uint64_t address, const void* host, uint64_t bytes);
  void fill(uint64_t address, uint8_t value, uint64_t bytes);
  /// Like memmove, and undefined bytes stay undefined.
  void copy(uint64_t to, uint64_t from, uint64_t bytes);

  /// Makes bytes undefined without changing them. A kernel may load them, but faults if a result
  /// depends on one.
  void poison(uint64_t address, uint64_t bytes);
  /// The address of the first byte in the range that nothing has written since it was allocated
  /// or poisoned.
  std::optional<uint64_t> first_undefined(uint64_t address, uint64_t bytes) const;
  /// Narrows what kernels may touch in an allocation to this part of it, so that a buffer that
  /// starts inside its allocation has exact bounds too. The host may still use all of it.
  void set_bounds(uint64_t address, uint64_t bytes);

  /// Of the allocation that holds `address`, by finished launches since the last reset.
  BytesMoved bytes_moved(uint64_t address) const;
  void reset_bytes_moved();

  /// For the engine: the allocation that holds `address`, or null.
  Allocation* allocation_at(uint64_t address) const;
  /// For the engine: the allocation that a stray address was probably meant for, or null.
  const Allocation* allocation_near(uint64_t address) const;
  /// A buffer descriptor has only those bits of an address. The newest allocation with them wins.
  uint64_t from_low_48_bits(uint64_t low) const;

 private:
  Allocation& checked(uint64_t address, uint64_t bytes) const;

  std::map<uint64_t, std::unique_ptr<Allocation>> allocations_;
};

}  // namespace foldsmith::sim
