#pragma once

#include "tool/lower/schedule.h"

// Where searches stand among a schedule's levels; selections.h says what a search is.

namespace foldsmith {

/// Gives each search a level of its own, after the folds that it came beside. Takes and returns how
/// many levels there are with those of windows.
int separate_searches(Schedule& schedule, int levels);

Workload workload_of_search(const Stage& search);

/// Sets Schedule::floors, and what Work says of searches.
void describe_searches(Schedule& schedule, Memory memory);

/// What decides whether a fold takes an element at all; null if it takes every one.
const Expr* mask_of(const Stage& fold);

/// What a search keeps in LDS for one element, or in one bin.
int candidate_bytes(const Stage& search);

}  // namespace foldsmith
