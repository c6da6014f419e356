#include "python/native/ordering.h"

#include <algorithm>

namespace foldsmith::python {

Ordering::Ordering(int device, std::optional<Stream> named, std::span<const Operand> operands) {
  std::optional<Stream> chosen = std::move(named);
  const Producer* last = nullptr;  // All arrays of a call tend to be from one library.
  for (const Operand& operand : operands) {
    if (!operand.is_on_device() || operand.producer == nullptr || operand.producer == last)
      continue;
    last = operand.producer;
    const std::optional<Stream> current = last->current_stream(device);
    if (!chosen) chosen = current;
    if (!current) {
      elsewhere_.push_back({last, std::nullopt});
    } else if (current->handle != chosen->handle) {
      elsewhere_.push_back({last, current->handle});
    }
  }
  for (const Operand& operand : operands) {
    if (chosen || operand.ours == nullptr) continue;
    chosen = {operand.ours->block->queue().stream, operand.ours->stream_owner};
  }
  queue_ = {device, chosen ? chosen->handle : nullptr};
  if (chosen) owner_ = std::move(chosen->owner);
}

void* Ordering::stream_for(const Producer& producer) const {
  const auto found = std::ranges::find(elsewhere_, &producer, &Asked::producer);
  return found == elsewhere_.end() ? queue_.stream : found->stream.value_or(queue_.stream);
}

bool Ordering::is_captured_apart() const {
  return std::ranges::any_of(elsewhere_, [&](const Asked& asked) {
    return asked.stream && queue_.is_capturing() &&
           !Queue{queue_.device, *asked.stream}.is_capturing();
  });
}

void Ordering::enter() const {
  for (const Asked& asked : elsewhere_) {
    if (asked.stream) queue_.wait_for(*asked.stream);
  }
}

void Ordering::leave() const {
  for (const Asked& asked : elsewhere_) {
    const Queue theirs{queue_.device, asked.stream.value_or(nullptr)};
    // A graph runs later, and whoever replays it orders that.
    if (queue_.is_capturing() && !theirs.is_capturing()) continue;
    if (asked.stream) {
      theirs.wait_for(queue_.stream);
    } else {
      queue_.synchronize();
    }
  }
}

}  // namespace foldsmith::python
