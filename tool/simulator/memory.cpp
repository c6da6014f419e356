#include "tool/simulator/memory.h"

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <new>
#include <ranges>
#include <vector>

#include "tool/simulator/allocation.h"
#include "tool/support/error.h"

namespace foldsmith::sim {
namespace {

constexpr uint64_t kLargestAllocation = uint64_t{1} << 46;
constexpr uint64_t k4GiB = uint64_t{1} << 32;
constexpr uint64_t kAlignment = 256;

}  // namespace

Memory::Memory() = default;
Memory::~Memory() = default;

uint64_t Memory::allocate(uint64_t bytes) {
  if (bytes > kLargestAllocation) throw std::bad_alloc();
  // One counter for the process, so that no two devices have an address in common.
  static std::atomic<uint64_t> next_address = uint64_t{1} << 60;
  const uint64_t middle = next_address.fetch_add((bytes / k4GiB + 16) * k4GiB);
  // A multiple of 4 GiB falls in the middle of each allocation, so a lost carry goes out of bounds.
  const uint64_t address = middle - (bytes / 2 / kAlignment * kAlignment % k4GiB);
  allocations_.emplace(address, std::make_unique<Allocation>(Range{address, bytes}));
  return address;
}

void Memory::map_host(void* host, uint64_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(host);
  auto allocation = std::make_unique<Allocation>(Range{address, bytes}, host);
  allocation->set_defined(address, bytes, true);
  allocations_[address] = std::move(allocation);
}

bool Memory::free(uint64_t address) { return allocations_.erase(address) != 0; }

uint64_t Memory::from_low_48_bits(uint64_t low) const {
  constexpr uint64_t kMask = (uint64_t{1} << 48) - 1;
  for (const auto& [start, allocation] : std::views::reverse(allocations_)) {
    const uint64_t address = start + ((low - start) & kMask);
    if (allocation->holds(address)) return address;
  }
  return low;
}

Allocation* Memory::allocation_at(uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation* before = std::prev(after)->second.get();
  return before->holds(address) ? before : nullptr;
}

const Allocation* Memory::allocation_near(uint64_t address) const {
  const auto first = allocations_.lower_bound(address - std::min(address, 4 * k4GiB));
  if (first != allocations_.end() && first->first <= address + (4 * k4GiB)) {
    return first->second.get();
  }
  if (first == allocations_.begin()) return nullptr;
  const Range& before = std::prev(first)->second->range();
  return address - before.address < before.bytes + (4 * k4GiB) ? std::prev(first)->second.get()
                                                               : nullptr;
}

std::optional<Range> Memory::find(uint64_t address) const {
  const Allocation* allocation = allocation_at(address);
  return allocation != nullptr ? std::optional(allocation->range()) : std::nullopt;
}

Allocation& Memory::checked(uint64_t address, uint64_t bytes) const {
  Allocation* allocation = allocation_at(address);
  if (allocation == nullptr ||
      bytes > allocation->range().bytes - (address - allocation->range().address)) {
    throw Error(fmt::format("{} bytes at {:#x} do not lie in one allocation", bytes, address));
  }
  return *allocation;
}

void Memory::read(uint64_t address, void* host, uint64_t bytes) const {
  if (bytes > 0) std::memmove(host, checked(address, bytes).at(address), bytes);
}

void Memory::write(uint64_t address, const void* host, uint64_t bytes) {
  if (bytes > 0) checked(address, bytes).write(address, host, bytes);
}

void Memory::fill(uint64_t address, uint8_t value, uint64_t bytes) {
  if (bytes > 0) checked(address, bytes).fill(address, value, bytes);
}

void Memory::copy(uint64_t to, uint64_t from, uint64_t bytes) {
  if (bytes == 0) return;
  const Allocation& source = checked(from, bytes);
  Allocation& destination = checked(to, bytes);
  const uint64_t end = from + bytes;
  std::vector<Range> holes;
  for (auto hole = source.find(from, bytes, false); hole;) {
    const uint64_t hole_end = source.find(*hole, end - *hole, true).value_or(end);
    holes.push_back({to + (*hole - from), hole_end - *hole});
    hole = source.find(hole_end, end - hole_end, false);
  }
  destination.write(to, source.at(from), bytes);
  for (const Range& hole : holes) destination.set_defined(hole.address, hole.bytes, false);
}

void Memory::poison(uint64_t address, uint64_t bytes) {
  if (bytes > 0) checked(address, bytes).set_defined(address, bytes, false);
}

std::optional<uint64_t> Memory::first_undefined(uint64_t address, uint64_t bytes) const {
  return bytes > 0 ? checked(address, bytes).find(address, bytes, false) : std::nullopt;
}

BytesMoved Memory::bytes_moved(uint64_t address) const { return checked(address, 1).bytes_moved; }

void Memory::reset_bytes_moved() {
  for (const auto& [address, allocation] : allocations_) allocation->bytes_moved = {};
}

void Memory::set_bounds(uint64_t address, uint64_t bytes) {
  Allocation* allocation = bytes > 0 ? &checked(address, bytes) : allocation_at(address);
  if (allocation == nullptr) allocation = allocation_at(address - 1);  // Empty, at the very end.
  if (allocation != nullptr) allocation->set_bounds({address, bytes});
}

}  // namespace foldsmith::sim
