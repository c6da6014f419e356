#pragma once

#include "vector.h"

// Elements that a neighbouring lane has loaded; see tool/lower/partners.h.

namespace fs {

/// Gives each element of a window the one whose place differs from its own in the bits of kFlipped.
/// All lanes of the window must call this together.
template <u32 kFlipped, class T, int kDepth, bool kNontemporal>
FS_DEVICE void take_partners(Vector<T, 1, kDepth, true, kNontemporal>& partners,
                             Vector<T, 1, kDepth, true, kNontemporal> loaded) {
  if constexpr (kFlipped >= kDepth) {
    const u32 lane = (thread_id() ^ kFlipped / kDepth) % (1U << kWaveBits);
#pragma unroll
    for (u32& word : loaded.words) word = from_lane(word, lane);
  }
  if constexpr (kFlipped % kDepth == 0) {
    partners = loaded;
  } else {
    T elements[kDepth];
#pragma unroll
    for (int i = 0; i < kDepth; ++i) elements[i] = loaded[i ^ kFlipped % kDepth];
    partners.assign(elements);
  }
}

}  // namespace fs
