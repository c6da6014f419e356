#include "tool/simulator/traffic.h"

#include <atomic>

namespace foldsmith::sim {
namespace {

uint64_t reserve_serial_numbers(uint64_t count) {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(count);
}

void save_contents(PageLog& log) {
  const Allocation& allocation = *log.allocation;
  const Page& page = allocation.page(log.page_address);
  if (!page.all_defined && page.defined == nullptr) return;
  const PagePart whole = allocation.extent(log.page_address);
  const std::byte* begin = allocation.at(log.page_address + whole.begin);
  log.old_bytes.assign(begin, begin + (whole.end - whole.begin));
  log.old_defined.assign(log.old_bytes.size(), true);
  if (page.defined == nullptr) return;
  for (uint32_t offset = whole.begin; offset < whole.end; ++offset) {
    log.old_defined[offset - whole.begin] = page.defined->test(offset);
  }
}

}  // namespace

Traffic::Traffic(uint64_t workgroups, ReadTracking tracking)
    : tracking_(tracking),
      first_workgroup_(reserve_serial_numbers(workgroups)),
      workgroup_(first_workgroup_ - 1) {}

Traffic::~Traffic() {
  for (const PageLog& log : logs_) log.allocation->page(log.page_address).log = nullptr;
}

PageLog& Traffic::log_of(Allocation& allocation, uint64_t page_address) {
  PageLog*& log = allocation.page(page_address).log;
  if (log == nullptr) {
    log = &logs_.emplace_back();
    log->allocation = &allocation;
    log->page_address = page_address;
    if (tracking_ == ReadTracking::kBytes) {
      log->read = std::make_unique<PageLog::Touches>();
    } else {
      save_contents(*log);
    }
  } else if (log->workgroup != workgroup_) {
    log->written.before.take(log->written.now);
    log->lines_written = 0;
    if (log->read) log->read->before.take(log->read->now);
  }
  log->workgroup = workgroup_;
  return *log;
}

Traffic::Verdict Traffic::check_read(Allocation& allocation, const PagePart& part) {
  const Page& page = allocation.page(part.page_address);
  if (page.log != nullptr || tracking_ == ReadTracking::kBytes) {
    PageLog& log = log_of(allocation, part.page_address);
    if (log.written.before.any(part)) return Verdict::kWrittenByAnother;
    if (log.read) log.read->now.assign(part, true);
  }
  const bool defined =
      allocation.all_defined(part.page_address + part.begin, part.end - part.begin);
  return defined ? Verdict::kFine : Verdict::kUndefined;
}

Traffic::Verdict Traffic::check_write(Allocation& allocation, const PagePart& part) {
  const Page& page = allocation.page(part.page_address);
  const bool read_by_another =
      page.reader >= first_workgroup_ && (page.reader != workgroup_ || page.read_by_several);
  if (read_by_another && tracking_ == ReadTracking::kPages) throw NeedsByteTracking{};
  PageLog& log = log_of(allocation, part.page_address);
  if (!allocation.allows_conflicts) {
    if (log.written.before.any(part)) return Verdict::kWrittenByAnother;
    if (log.read && log.read->before.any(part)) return Verdict::kReadByAnother;
  }
  log.written.now.assign(part, true);
  lines_written_ += std::popcount(lines_of(part) & ~log.lines_written);
  log.lines_written |= lines_of(part);
  return Verdict::kFine;
}

Traffic::Verdict Traffic::write(Allocation& allocation, uint64_t address, uint64_t bytes) {
  Verdict verdict = Verdict::kFine;
  for_each_page(address, bytes, [&](const PagePart& part) {
    verdict = std::max(verdict, check_write(allocation, part));
  });
  if (verdict == Verdict::kFine) allocation.set_defined(address, bytes, true);
  return verdict;
}

void Traffic::commit_counts() const {
  for (const Share& share : shares_) share.allocation->bytes_moved += share.moved;
}

uint64_t Traffic::bytes_fetched(uint64_t cache_bytes, double factor) const {
  uint64_t total = 0;
  for (const Share& share : shares_) {
    const uint64_t size = share.allocation->bounds().bytes;
    const auto read = static_cast<uint64_t>(
        factor * static_cast<double>(std::max(share.lines_read * kLineBytes, share.moved.loaded)));
    total += size <= cache_bytes ? std::min(read, size) : read;
  }
  return total;
}

void Traffic::undo() {
  for (const PageLog& log : logs_) {
    const PagePart whole = log.allocation->extent(log.page_address);
    const uint64_t begin = log.page_address + whole.begin;
    log.allocation->set_defined(begin, whole.end - whole.begin, false);
    log.allocation->write(begin, log.old_bytes.data(), log.old_bytes.size());
    for (size_t offset = 0; offset < log.old_defined.size(); ++offset) {
      if (!log.old_defined[offset]) log.allocation->set_defined(begin + offset, 1, false);
    }
  }
}

}  // namespace foldsmith::sim
