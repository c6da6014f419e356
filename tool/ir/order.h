#pragma once

#include <set>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// The order in which an op must meet a row's elements.
enum class Order : uint8_t { kAny, kForward, kBackward, kOther };

inline Order order_of(const Stage& op, const Kernel& kernel) {
  if (op.scans()) return op.reverse ? Order::kBackward : Order::kForward;
  const bool rounds = info_of(info_of(op.op).reducer).rounds && is_float(op.acc_dtype);
  return !op.folds() || op.reach || (kernel.portable && rounds) ? Order::kOther : Order::kAny;
}

/// Whether its ops cannot all share one walk, for their axes or for their orders.
inline bool has_phases(const Kernel& kernel) {
  std::set<Order> orders = {Order::kAny};
  for (const Stage& stage : kernel.stages) {
    if (stage.has_op()) orders.insert(order_of(stage, kernel));
  }
  return kernel.has_own_domains() || kernel.reads_top_k() || orders.size() > 2;
}

}  // namespace foldsmith
