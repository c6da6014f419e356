#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "tool/simulator/allocation.h"
#include "tool/simulator/lanes.h"

namespace foldsmith::sim {

/// Which bytes of a page a launch has touched. Workgroups run one after another, so "now" is the
/// last workgroup that came here, and "before" is all earlier ones.
struct PageLog {
  struct Touches {
    PageBits now;
    PageBits before;
  };

  Allocation* allocation = nullptr;
  uint64_t page_address = 0;
  uint64_t workgroup = 0;
  Touches written;
  uint32_t lines_written = 0;     ///< By that last workgroup.
  std::unique_ptr<Touches> read;  ///< Only with ReadTracking::kBytes.

  /// The page as the launch found it; both are empty if nothing in it was defined.
  std::vector<std::byte> old_bytes;
  std::vector<bool> old_defined;
};

enum class ReadTracking : uint8_t { kPages, kBytes };

/// Thrown when a workgroup writes to a page that another has read, with ReadTracking::kPages. The
/// launch must be undone and run again with kBytes to tell whether they share a byte.
struct NeedsByteTracking {};

/// One launch's use of global memory: conflicts between workgroups, and how much it moves.
class Traffic {
 public:
  enum class Verdict : uint8_t { kFine, kUndefined, kWrittenByAnother, kReadByAnother };

  Traffic(uint64_t workgroups, ReadTracking tracking);
  ~Traffic();
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;

  void start_workgroup() { ++workgroup_; }

  /// Records an access that is in bounds. Recording it again changes nothing.
  [[gnu::always_inline]] Verdict read(Allocation& allocation, uint64_t address, uint64_t bytes) {
    Verdict verdict = Verdict::kFine;
    for_each_page(address, bytes, [&](const PagePart& part) FOLDSMITH_INLINE_LAMBDA {
      Page& page = allocation.page(part.page_address);
      count_lines(page, part);
      if (!page.all_defined || page.log != nullptr || tracking_ == ReadTracking::kBytes) {
        verdict = std::max(verdict, check_read(allocation, part));
      }
    });
    return verdict;
  }
  /// Call before changing the bytes. Defines them.
  Verdict write(Allocation& allocation, uint64_t address, uint64_t bytes);

  /// Counts what an instruction asks for. Unlike read() and write(), call it once for an access,
  /// and after them.
  [[gnu::always_inline]] void count(Allocation& allocation, bool store, uint64_t bytes) {
    auto share = std::ranges::find(shares_, &allocation, &Share::allocation);
    if (share == shares_.end()) share = shares_.insert(share, {&allocation});
    const BytesMoved moved = {store ? 0 : bytes, store ? bytes : 0};
    share->moved += moved;
    share->lines_read += lines_read_ - std::exchange(lines_shared_out_, lines_read_);
    moved_ += moved;
  }

  /// Puts back what the launch has overwritten.
  void undo();
  /// Adds the counts of a finished launch to those of its allocations.
  void commit_counts() const;

  BytesMoved bytes_moved() const { return moved_; }
  /// What `factor` times these reads would take from memory. A buffer that fits the cache counts
  /// at most once, and a larger one by its lines or by its loads, whichever are more.
  uint64_t bytes_fetched(uint64_t cache_bytes, double factor) const;
  uint64_t line_bytes_read() const { return lines_read_ * kLineBytes; }
  uint64_t line_bytes_written() const { return lines_written_ * kLineBytes; }

 private:
  static constexpr uint32_t kLineBytes = 128;

  struct Share {
    Allocation* allocation;
    BytesMoved moved{};
    uint64_t lines_read = 0;
  };

  /// A bit for each line of the page that `part` touches.
  static uint32_t lines_of(const PagePart& part) {
    return (~0U << (part.begin / kLineBytes)) & (~0U >> (31 - ((part.end - 1) / kLineBytes)));
  }
  [[gnu::always_inline]] void count_lines(Page& page, const PagePart& part) {
    if (page.reader != workgroup_) {
      page.read_by_several = page.reader >= first_workgroup_;
      page.reader = workgroup_;
      page.lines = 0;
    }
    const uint32_t lines = lines_of(part);
    lines_read_ += std::popcount(lines & ~page.lines);
    page.lines |= lines;
  }
  Verdict check_read(Allocation& allocation, const PagePart& part);
  Verdict check_write(Allocation& allocation, const PagePart& part);
  PageLog& log_of(Allocation& allocation, uint64_t page_address);

  ReadTracking tracking_;
  /// Serial numbers are never reused, so pages need no clearing between launches.
  uint64_t first_workgroup_;
  uint64_t workgroup_;
  uint64_t lines_read_ = 0;
  uint64_t lines_shared_out_ = 0;  ///< Those of lines_read_ that are in a Share.
  uint64_t lines_written_ = 0;
  BytesMoved moved_;
  std::vector<Share> shares_;
  std::deque<PageLog> logs_;
};

}  // namespace foldsmith::sim
