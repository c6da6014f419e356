#pragma once

// What the planner and the kernels must agree on. The tool includes this header too.

namespace fs {

/// A lane adds up this many batches in a row before it starts afresh. Two such chains keep a float
/// sum within 1e-6; beyond that, parts take over.
constexpr int kChain = 16;

/// The same for the parts of a row that a lane gathers.
constexpr int kPartChain = 32;

/// The most lanes that share a block of a top-k's long row, in bits.
constexpr int kMostBlockTeamBits = 4;

/// The greatest k that a team within a wave takes. Its code grows with k, and its time too.
constexpr int kMostTeamRanks = 32;

/// With a greater k, LDS has room only for block numbers of kCrampedBlockBits.
constexpr int kMostRoomyRanks = 2048;
constexpr int kCrampedBlockBits = 16;

/// An in_top adds up weights in units such that its reach has this many bits. Changing it changes
/// users' results.
constexpr int kReachBits = 48;

// The order that docs/determinism.md defines. Changing one of these changes users' results.
constexpr int kPortableSlots = 4;  ///< In each lane.
constexpr int kPortableSteps = 4;  ///< Elements that a round gives each slot.
constexpr int kPortableChunk = 65536;
constexpr int kPortableLongestShort = 16384;
constexpr int kPortableShortTeamBits = 5;
constexpr int kPortableLongTeamBits = 8;

}  // namespace fs
