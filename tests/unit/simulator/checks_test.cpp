#include <regex>
#include <set>

#include "tests/unit/error_of.h"
#include "tests/unit/simulator/rig.h"
#include "tool/compile/preload.h"
#include "tool/target/time_model.h"

// Each check has a faulty kernel, which it must catch, and a twin without the fault.

namespace foldsmith::sim {
namespace {

using enum FaultKind;

struct Case {
  const char* name;
  /// `{right|wrong}` marks where the twins differ. LOAD and STORE move v2, a word for each thread.
  /// ONLY(n) switches off all lanes but the first n, and ALL switches them on again.
  const char* body;
  FaultKind kind;
  const char* instruction;  ///< The start of the one that is blamed.
  std::optional<int> lane;
  const char* message;
  uint32_t threads = 32;
  uint32_t workgroups = 1;
};

constexpr std::nullopt_t kNoLane = std::nullopt;

const std::vector<Case> kCases = {
    {"LoadOneBytePastTheEnd", "global_load_dword v2, v1, s[4:5] offset:{896|897}", kOutOfBounds,
     "global_load", 31, "a 4-byte global load at offset 1021 of the 1024-byte buffer"},
    {"LoadOneByteBeforeTheStart", "global_load_dword v2, v1, s[4:5] offset:{0|-1}", kOutOfBounds,
     "global_load", 0, "at offset -1 of"},
    {"StorePastTheEnd", "global_store_byte v1, v0, s[6:7] offset:{899|900}", kOutOfBounds,
     "global_store", 31, "a 1-byte global store at offset 1024 of"},
    {"ScalarLoadPastTheEnd", "s_load_dwordx2 s[8:9], s[4:5], {1016|1020}", kOutOfBounds, "s_load",
     kNoLane, "8-byte global load at offset 1020"},
    {"LostCarry", "s_add_u32 s4, s4, 512; s_addc_u32 {s5|s8}, s5, 0; LOAD", kOutOfBounds,
     "global_load", 0, "at offset -4294966784 of"},
    {"StoreToArguments", "global_store_dword v1, v0, {s[6:7]|s[0:1]}", kOutOfBounds, "global_store",
     0, "read-only"},
    {"LdsStorePastTheEnd", "ds_write_b8 v1, v0 offset:{387|388}", kOutOfBounds, "ds_", 31,
     "a 1-byte LDS store at offset 512 of 512 bytes"},
    {"LdsLoadPastTheEnd", "ds_read2_b32 v[2:3], v1 offset1:{96|97}", kOutOfBounds, "ds_", 31,
     "LDS load at offset 512"},
    {"ScratchStorePastTheEnd", "scratch_store_dword off, v0, s2 offset:{12|13}", kOutOfBounds,
     "scratch_store", 0, "a 4-byte scratch store at offset 13 of 16 bytes"},
    {"RegisterPastTheAllocation", "v_mov_b32 {v15|v16}, 0", kOutOfBounds, "v_mov_b32", kNoLane,
     "v16 is beyond the kernel's 16 vector registers"},

    {"UninitialisedVectorRegister", "v_add_f32 v2, v0, {v1|v9}; STORE", kUndefinedValue,
     "global_store", 0, "a stored result depends on uninitialised register v9"},
    {"UninitialisedScalarRegister", "s_add_u32 s8, {s2|s20}, 1; v_mov_b32 v2, s8; STORE",
     kUndefinedValue, "global_store", 0, "uninitialised register s20"},
    {"RegisterSetInSomeLanes", "ONLY({32|7}); v_mov_b32 v2, 1; ALL; STORE", kUndefinedValue,
     "global_store", 7, "uninitialised register v2"},
    {"OneUndefinedBit", "v_and_b32 v2, 0x100, v9; v_lshrrev_b32 v2, {9|8}, v2; STORE",
     kUndefinedValue, "global_store", 0, "uninitialised register v9"},
    {"UndefinedValueSelected", "v_cmp_eq_u32 VCC, {40|5}, v0; v_cndmask_b32 v2, v0, v9, VCC; STORE",
     kUndefinedValue, "global_store", 5, "uninitialised register v9"},
    {"UndefinedSelector", "v_cmp_eq_u32 VCC, 5, {v0|v9}; v_cndmask_b32 v2, v0, v1, VCC; STORE",
     kUndefinedValue, "global_store", 1, "uninitialised register v9"},
    {"UndefinedAddress", "global_load_dword v2, {v1|v9}, s[4:5]", kUndefinedValue, "global_load", 0,
     "an address depends on"},
    {"UndefinedBranch", "s_cmp_eq_u32 {s2|s20}, 0; s_cbranch_scc1 done; done:", kUndefinedValue,
     "s_cbranch_scc1", kNoLane, "a branch depends on uninitialised register s20"},
    {"UndefinedExecMask",
     "v_mov_b32 v2, 0; v_cmp_eq_u32 VCC, 5, {v0|v9}; s_mov_b32 exec_lo, vcc_lo; STORE",
     kUndefinedValue, "global_store", 0, "whether a lane stores depends on"},
    {"UninitialisedLds",
     "ds_write_b32 v1, v0; ds_read_b32 v2, v1 offset:{0|4}; s_waitcnt lgkmcnt(0); STORE",
     kUndefinedValue, "global_store", 31, "uninitialised LDS, read at"},
    {"UndefinedValueThroughLds",
     "ds_write_b32 v1, {v0|v9}; ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0); STORE", kUndefinedValue,
     "global_store", 0, "uninitialised register v9"},
    {"UninitialisedScratch",
     "scratch_store_dword off, v0, s2; scratch_load_dword v2, off, s2 offset:{0|1}; "
     "s_waitcnt vmcnt(0); STORE",
     kUndefinedValue, "global_store", 0, "uninitialised scratch"},
    {"UndefinedValueThroughScratch",
     "scratch_store_dword off, {v0|v9}, s2; scratch_load_dword v2, off, s2; s_waitcnt vmcnt(0); "
     "STORE",
     kUndefinedValue, "global_store", 0, "uninitialised register v9"},
    {"UninitialisedWorkspace",
     "global_store_dword v1, v0, s[6:7] offset:512; global_load_dword v2, v1, s[6:7] "
     "offset:{512|513}; s_waitcnt vmcnt(0); STORE",
     kUndefinedValue, "global_store", 31, "uninitialised global memory, read at"},

    {"LoadNotWaitedFor",
     "global_load_dword v2, v1, s[4:5]; {s_waitcnt vmcnt(0)|}; v_not_b32 v3, v2", kMissingWait,
     "v_not_b32", 0, "v2 is used before its load was waited for"},
    {"WaitCountTooHigh",
     "global_load_dword v2, v1, s[4:5]; global_load_dword v3, v1, s[4:5]; s_waitcnt vmcnt(1); "
     "v_not_b32 v4, {v2|v3}",
     kMissingWait, "v_not_b32", 0, "v3 is used before"},
    {"WaitOnTheWrongCounter", "ds_read_b32 v2, v1; s_waitcnt {lgkmcnt|vmcnt}(0); v_not_b32 v3, v2",
     kMissingWait, "v_not_b32", 0, "v2 is used before"},
    {"ScalarLoadsReturnInAnyOrder",
     "s_load_dword s8, s[4:5], 0; s_load_dword s9, s[4:5], 4; s_waitcnt lgkmcnt({0|1}); "
     "s_not_b32 s10, s8",
     kMissingWait, "s_not_b32", kNoLane, "s8 is used before"},
    {"RegisterOverwrittenUnderALoad", "global_load_dword v2, v1, s[4:5]; v_mov_b32 {v3|v2}, 0",
     kMissingWait, "v_mov_b32", 0, "v2 is used before"},
    {"ShuffleNotWaitedFor", "ds_bpermute_b32 v2, v1, v0; {s_waitcnt lgkmcnt(0)|}; STORE",
     kMissingWait, "global_store", 0, "v2 is used before"},
    {"LdsStoreNotWaitedForAtBarrier", "ds_write_b32 v1, v0; {s_waitcnt lgkmcnt(0)|}; s_barrier",
     kMissingWait, "s_barrier", kNoLane, "LDS store was not waited for", 128},

    {"LdsReadWithoutBarrier",
     "ds_write_b32 v1, v0; s_waitcnt lgkmcnt(0); {s_barrier|}; v_xor_b32 v3, 256, v1; "
     "ds_read_b32 v2, v3",
     kLdsRace, "ds_", 0, "with no barrier between", 128},
    {"LdsReusedWithoutBarrier",
     "ds_write_b32 v1, v0; s_waitcnt lgkmcnt(0); s_barrier; v_xor_b32 v3, 256, v1; "
     "ds_read_b32 v2, v3; s_waitcnt lgkmcnt(0); {s_barrier|}; ds_write_b32 v1, v2",
     kLdsRace, "ds_", 0, "with no barrier between", 128},
    {"LdsWrittenByTwoWaves", "v_and_b32 v3, {511|255}, v1; ds_write_b32 v3, v0", kLdsRace, "ds_", 0,
     "wrote with no barrier", 128},
    {"LdsLoadMeetsAnAtomic",
     "v_mov_b32 v3, 0; ds_add_u32 v3, v0; s_waitcnt lgkmcnt(0); {s_barrier|}; ds_read_b32 v2, v3",
     kLdsRace, "ds_add", 0, "a 4-byte atomic update at offset 0, which wave", 128},
    {"LdsAtomicOnUninitialisedWord",
     "ds_write_b32 v1, v0 offset:{0|4}; ds_or_b32 v1, v0; ds_read_b32 v2, v1; "
     "s_waitcnt lgkmcnt(0); STORE",
     kUndefinedValue, "global_store", 0, "uninitialised LDS, read at"},
    {"LdsAtomicNotWaitedFor",
     "ds_write_b32 v1, v0; ds_max_rtn_u32 v2, v1, v0; {s_waitcnt lgkmcnt(0)|}; STORE", kMissingWait,
     "global_store", 0, "v2 is used before"},
    {"TwoWorkgroupsWriteOneByte",
     "v_mad_u32_u24 v3, s2, {32|0}, v0; global_store_byte v3, v0, s[6:7]", kWorkgroupConflict,
     "global_store", 0, "another workgroup writes the same bytes", 32, 2},
    {"WorkgroupReadsAnothersResult",
     "v_lshl_add_u32 v1, s2, 7, v1; v_xor_b32 v3, {0|128}, v1; global_load_dword v2, v3, s[4:5]; "
     "s_waitcnt vmcnt(0); global_store_dword v1, v2, s[4:5]",
     kWorkgroupConflict, "global_load", 0, "another workgroup writes the same bytes", 32, 2},

    {"WaveSkipsTheBarrier",
     "v_readfirstlane_b32 s8, v0; s_cmp_eq_u32 s8, {1|0}; s_cbranch_scc1 done; s_barrier; done:",
     kBarrier, "s_barrier", kNoLane, "wave 0 ends without reaching this barrier", 128},
    {"LoopThatChangesNothing",
     "s_mov_b32 s8, 0; again: s_add_u32 s8, s8, {1|0}; s_cmp_lt_u32 s8, 20000; "
     "s_cbranch_scc1 again",
     kEndlessLoop, "s_cbranch_scc1", kNoLane, "the wave's state repeats"},
    {"LoopThatMissesItsEnd",
     "s_mov_b32 s8, 0; again: s_add_u32 s8, s8, 2; s_cmp_lg_u32 s8, {100|101}; "
     "s_cbranch_scc1 again",
     kEndlessLoop, "s_cbranch_scc1", kNoLane, "the wave has run"},

    {"DppReadsInactiveLane",
     "ONLY({4|3}); v_add_f32_dpp v2, v0, v0 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf; STORE",
     kInactiveLane, "global_store", 2, "an inactive lane, read at"},
    {"ShuffleReadsInactiveLane",
     "ONLY({9|8}); ds_bpermute_b32 v2, v1, v0 offset:4; s_waitcnt lgkmcnt(0); ONLY(8); STORE",
     kInactiveLane, "global_store", 7, "ds_bpermute_b32"},
    {"ReadlaneReadsInactiveLane", "ONLY(8); v_readlane_b32 s8, v0, {7|8}; v_mov_b32 v2, s8; STORE",
     kInactiveLane, "global_store", 0, "v_readlane_b32"},
    {"ReadlaneMissesACopiedSpill",
     "v_mov_b32 v3, v0; v_writelane_b32 v3, s2, 9; v_mov_b32 v4, v3; ONLY(8); "
     "v_readlane_b32 s8, v4, {9|10}; v_mov_b32 v2, s8; STORE",
     kInactiveLane, "global_store", 0, "v_readlane_b32"},
    {"ReadlaneReadsBesideASpill",
     "v_writelane_b32 v3, s2, 9; ONLY(8); v_readlane_b32 s8, {v3|v0}, 9; v_mov_b32 v2, s8; STORE",
     kInactiveLane, "global_store", 0, "v_readlane_b32"},

    {"Trap", "{s_nop|s_trap} 2", kTrap, "s_trap", kNoLane, "traps"},
    {"UnmodelledInstruction", "{v_fma_f32|v_cubeid_f32} v2, v0, v0, v0", kUnsupported,
     "v_cubeid_f32", kNoLane, "does not model the instruction v_cubeid_f32"},
    {"UnmodelledModifier", "v_add_f32_e64 v2, v0, v0 {|mul:2}", kUnsupported, "v_add_f32", kNoLane,
     "the modifiers mul and div of v_add_f32"},
};

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string expand(std::string body, const Target& target, bool faulty) {
  if (const size_t open = body.find('{'); open != std::string::npos) {
    const size_t bar = body.find('|', open);
    const size_t close = body.find('}', bar);
    const size_t begin = (faulty ? bar : open) + 1;
    body.replace(open, close + 1 - open, body.substr(begin, (faulty ? close : bar) - begin));
  }
  replace_all(body, "LOAD", "global_load_dword v2, v1, s[4:5]; s_waitcnt vmcnt(0)");
  replace_all(body, "STORE", "global_store_dword v1, v2, s[6:7]");
  replace_all(body, "ONLY(", "s_mov_b32 exec_lo, -1 + (1 << ");
  replace_all(body, "ALL", "s_mov_b32 exec_lo, -1");
  replace_all(body, "VCC", target.wave_size == 64 ? "vcc" : "vcc_lo");
  return body;
}

class Check : public testing::TestWithParam<Case> {};

TEST_P(Check, CatchesTheFaultAndPassesItsTwin) {
  const Case& test = GetParam();
  for (const char* processor : {"gfx942", "gfx1100"}) {
    for (const bool faulty : {false, true}) {
      Rig rig(processor);
      rig.launch.block[0] = test.threads;
      rig.launch.grid[0] = test.workgroups;
      rig.launch.max_wave_instructions = 100000;
      const std::string body = expand(test.body, rig.target, faulty);
      SCOPED_TRACE(processor + (": " + body));
      try {
        rig.run(body);
        EXPECT_FALSE(faulty) << "nothing was caught";
      } catch (const Fault& fault) {
        SCOPED_TRACE(fault.what());
        ASSERT_TRUE(faulty);
        EXPECT_EQ(fault.kind(), test.kind);
        EXPECT_EQ(fault.site().kernel, "probe");
        EXPECT_TRUE(fault.site().instruction.starts_with(test.instruction));
        EXPECT_EQ(fault.site().lane, test.lane);
        EXPECT_CONTAINS(fault.what(), test.message);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simulator, Check, testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

/// The message of the fault, or "" if there is none.
std::string fault_of(Rig& rig, const std::string& body) {
  try {
    rig.run(expand(body, rig.target, false));
    return {};
  } catch (const Fault& fault) {
    return fault.what();
  }
}

TEST(Faults, NameTheCauseKernelInstructionAndLane) {
  Rig rig("gfx942");
  rig.launch.block[0] = 128;
  const std::string message =
      fault_of(rig, "v_cmp_eq_u32 vcc, 70, v0; v_cndmask_b32 v2, v0, v9, vcc; STORE");
  const size_t address = message.find("0x");
  EXPECT_EQ(message.substr(0, address),
            "a stored result depends on uninitialised register v9; in kernel probe at ");
  EXPECT_EQ(message.substr(message.find(' ', address)),
            " `global_store_dword v1, v2, s[6:7]`, workgroup (0,0,0), wave 1, lane 6");
}

TEST(Faults, AnUnwrittenOutputStaysUndefined) {
  Rig rig("gfx1100");
  ASSERT_EQ(fault_of(rig, "LOAD; ONLY(31); STORE"), "");
  EXPECT_EQ(rig.memory.first_undefined(rig.output, 128), rig.output + 124);
}

TEST(Faults, BoundsCanBeNarrowerThanTheAllocation) {
  Rig rig("gfx1100");
  rig.memory.set_bounds(rig.input, 127);
  EXPECT_CONTAINS(fault_of(rig, "LOAD"), "offset 124 of the 127-byte buffer");
}

TEST(Faults, PoisonedMemoryMayBeLoadedButNotUsed) {
  Rig rig("gfx1100");
  rig.memory.poison(rig.input + 41, 1);
  EXPECT_EQ(fault_of(rig, "LOAD; v_and_b32 v2, 0xffff00ff, v2; STORE"), "");
  EXPECT_CONTAINS(fault_of(rig, "LOAD; STORE"), "lane 10");
}

TEST(Faults, LdsDoesNotSurviveIntoTheNextWorkgroup) {
  for (const uint64_t seed : {0, 1, 2, 3}) {
    Rig rig("gfx1100");
    rig.launch.grid[0] = 2;
    rig.launch.seed = seed;
    EXPECT_CONTAINS(fault_of(rig,
                             "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 read; ds_write_b32 v1, v0; "
                             "s_endpgm; read: ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0); STORE"),
                    "uninitialised LDS");
  }
}

TEST(Faults, AConflictIsFoundInEitherOrderOfWorkgroups) {
  std::set<std::string> causes;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Rig rig("gfx942");
    rig.launch.grid[0] = 2;
    rig.launch.seed = seed;
    const std::string message = fault_of(rig,
                                         "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 read; "
                                         "global_store_byte v1, v0, s[4:5]; s_endpgm; read: LOAD");
    causes.insert(message.substr(0, message.find(':')));
  }
  EXPECT_EQ(causes, (std::set<std::string>{"another workgroup reads the same bytes",
                                           "another workgroup writes the same bytes"}));
}

TEST(Faults, TheSeedChoosesTheOrderOfWaves) {
  // Each wave writes its number to one word, so the last one to run shows.
  const auto last_wave = [](uint64_t seed) {
    Rig rig("gfx1100");
    rig.launch.block[0] = 128;
    rig.launch.seed = seed;
    EXPECT_EQ(fault_of(rig, "v_lshrrev_b32 v2, 5, v0; v_mov_b32 v1, 0; STORE"), "");
    return rig.results(1)[0];
  };
  std::set<uint32_t> waves;
  for (uint64_t seed = 0; seed < 16; ++seed) waves.insert(last_wave(seed));
  EXPECT_EQ(waves, (std::set<uint32_t>{0, 1, 2, 3}));
  EXPECT_EQ(last_wave(5), last_wave(5));
}

TEST(Faults, WorkgroupsMayUpdateNeighbouringBytesInPlace) {
  Rig rig("gfx1100");
  rig.launch.grid[0] = 8;
  rig.output = rig.input;
  ASSERT_EQ(fault_of(rig, "v_lshl_add_u32 v1, s2, 7, v1; LOAD; v_add_nc_u32 v2, 1, v2; STORE"), "");
  std::vector<uint32_t> expected(Rig::kWords);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(rig.results(Rig::kWords), expected);
}

TEST(Faults, PermlaneReadsInactiveLane) {
  const std::string permute = "v_permlanex16_b32 v2, v0, 0, 0";
  Rig rig("gfx1100");
  EXPECT_EQ(fault_of(rig, permute + "; ONLY(1); STORE"), "");
  EXPECT_CONTAINS(fault_of(rig, "ONLY(1); " + permute + "; STORE"), "an inactive lane, read at");
}

TEST(Faults, Gfx12HasItsOwnWaitsAndBarriers) {
  Rig rig("gfx1200");
  const std::string load = "global_load_b32 v2, v1, s[4:5]; ";
  EXPECT_EQ(fault_of(rig, load + "s_wait_loadcnt 0; STORE"), "");
  EXPECT_CONTAINS(fault_of(rig, load + "s_wait_dscnt 0; STORE"), "v2 is used before");
  EXPECT_EQ(fault_of(rig, "s_barrier_signal -1; s_barrier_wait -1"), "");
  EXPECT_CONTAINS(fault_of(rig, "s_barrier_wait -1"), "has not signalled");
}

TEST(Faults, EachHazardIsFoundOnAnyPath) {
  struct Hazard {
    const char* processor;
    std::string body;
    const char* message;
  };
  const std::string dpp = "v_mov_b32_dpp v3, v2 row_ror:1";
  const std::string nothing = "v_mov_b32 v4, 0; ";
  const std::string four = nothing + nothing + nothing + nothing;
  const std::vector<Hazard> hazards = {
      {"gfx90a", "v_mov_b32 v2, 0; s_nop {1|0}; " + dpp, "DPP needs 2 wait states"},
      {"gfx942", "again: " + dpp + "; v_mov_b32 v2, 0; {s_nop 0|}; s_cbranch_execz again",
       "DPP needs 2"},
      {"gfx942",
       "s_getpc_b64 s[8:9]; here: s_add_u32 s8, s8, far - here; s_addc_u32 s9, s9, 0; "
       "s_setpc_b64 s[8:9]; s_endpgm; far: v_mov_b32 v2, 0; s_nop {1|0}; " +
           dpp,
       "DPP needs 2"},
      {"gfx942", "v_cmpx_eq_u32 vcc, v0, v0; s_nop {4|3}; " + dpp, "DPP needs 5 wait states"},
      {"gfx942", "v_exp_f32 v2, v0; {v_rcp_f32|v_not_b32} v3, v2", "needs 1 wait state"},
      {"gfx1100", "v_exp_f32 v2, v0; {s_waitcnt_depctr 0xfff|s_nop 9}; v_not_b32 v3, v2",
       "s_waitcnt_depctr"},
      {"gfx1100",
       "v_exp_f32 v2, v0; v_exp_f32 v5, v0; " + four + "{v_mov_b32 v4, 0|}; v_not_b32 v3, v2",
       "s_waitcnt_depctr"},
      {"gfx1151", "v_cmpx_eq_u32 v0, v0; {v_mov_b32 v2, 0|v_nop}; v_permlanex16_b32 v2, v0, 0, 0",
       "permlane needs a vector instruction"},
      {"gfx1201", "v_mov_b32 v2, {s4|s9}; s_mov_b32 s8, 0; s_not_b32 s10, s8", "no s_wait_alu"},
      {"gfx1201",
       "v_mov_b32 v2, s8; v_readfirstlane_b32 s8, v0; s_wait_alu {0xf1ff|0xfffc}; v_mov_b32 v2, s8",
       "no s_wait_alu"},
      {"gfx1201",
       "v_mov_b32 v2, {s4|s11}; s_getpc_b64 s[8:9]; here: s_add_co_u32 s8, s8, far - here; "
       "s_add_co_ci_u32 s9, s9, 0; s_setpc_b64 s[8:9]; s_endpgm; far: s_mov_b32 s10, 0; "
       "s_not_b32 s12, s10",
       "no s_wait_alu"},
      {"gfx1201",
       "again: s_wait_alu {0xfffd|0xf1fe}; v_cndmask_b32 v2, v0, v1, vcc_lo; v_cmp_eq_u32 vcc_lo, "
       "v0, v1; s_cbranch_execz again",
       "no s_wait_alu"},
  };
  for (const Hazard& hazard : hazards) {
    SCOPED_TRACE(hazard.body);
    Rig rig(hazard.processor);
    rig.launch.checks_hazards = true;
    EXPECT_EQ(fault_of(rig, hazard.body), "");
    EXPECT_CONTAINS(fault_of(rig, expand(hazard.body, rig.target, true)), hazard.message);
  }
}

TEST(Faults, AnUnmodelledModeIsRefused) {
  Rig rig("gfx942");
  rig.keeps_denormals = false;
  EXPECT_CONTAINS(fault_of(rig, ""), "does not model flushing of denormals");
}

TEST(Faults, UnmodelledInstructionsAreListedWithoutBeingRun) {
  const std::string elf = Rig("gfx942").code_object("s_endpgm; v_cubeid_f32 v2, v0, v0, v0");
  const CodeObject code(std::as_bytes(std::span(elf)));
  EXPECT_EQ(unmodelled_instructions(code.kernels().at(0)),
            std::vector<std::string>{"`v_cubeid_f32 v2, v0, v0, v0`: the simulator does not model "
                                     "the instruction v_cubeid_f32"});
}

TEST(Preloading, FirmwareWithoutItRunsLoadsOfTheSameArguments) {
  constexpr const char* kSource =
      R"(extern "C" __attribute__((global)) void k(char step, const int* in, int* out) {
           *out = in[step];
         })";
  for (const char* processor : {"gfx90a", "gfx942"}) {
    Rig rig(processor);
    const std::string assembly =
        add_argument_loads(generate_assembly(optimise(kSource, rig.target), rig.target));
    const std::array<uint64_t, 3> arguments = {7, rig.input, rig.output};
    rig.launch.arguments = std::as_bytes(std::span(arguments));
    const auto instructions = [&](const std::string& text) {
      rig.memory.poison(rig.output, 4);
      const std::string elf = assemble(text, rig.target);
      const CodeObject code(std::as_bytes(std::span(elf)));
      const uint64_t count = run(code.kernels().at(0), rig.launch, rig.memory).wave_instructions;
      EXPECT_EQ(rig.results(1), std::vector<uint32_t>{7}) << processor;
      return count;
    };
    const std::string without =
        std::regex_replace(assembly, std::regex(R"(preload_length \d+)"), "preload_length 0");
    EXPECT_LT(instructions(assembly), instructions(without));
  }
}

TEST(Stats, CountInstructionsAndEachWorkgroupsLines) {
  Rig rig("gfx942");
  rig.launch.grid[0] = 3;
  rig.launch.block[0] = 128;
  const LaunchStats stats = rig.run(
      "global_load_dword v2, v1, s[4:5] offset:4; global_load_dword v3, v1, s[4:5]; "
      "s_waitcnt vmcnt(0); s_nop 0");
  EXPECT_EQ(stats.waves, 6U);
  EXPECT_EQ(stats.wave_instructions, 6U * 8);
  EXPECT_EQ(stats.line_bytes_read, 3U * 5 * 128);
  EXPECT_EQ(stats.peak_load_bytes_in_flight, 2U * 256);
  EXPECT_EQ(stats.waves_loading_after_wait, 0U);
}

TEST(Stats, CountWhatActiveLanesMoveInEachAllocation) {
  Rig rig("gfx1100");
  rig.launch.grid[0] = 2;
  // Workgroup 1 loads more. Each stores into a page that both have read, so the launch runs twice.
  const LaunchStats stats = rig.run(expand(
      "s_load_dword s8, s[4:5], 0; LOAD; s_cmp_eq_u32 s2, 0; s_cbranch_scc1 store; "
      "global_load_dwordx4 v[4:7], v1, s[4:5]; store: ONLY(3); v_lshl_add_u32 v1, s2, 8, v1; "
      "global_store_short v1, v2, s[4:5] offset:636; STORE; STORE",
      rig.target, false));
  EXPECT_EQ(stats.bytes_moved.loaded, (2U * 132) + 512);
  EXPECT_EQ(stats.most_workgroup_bytes_loaded, 132U + 512);
  EXPECT_EQ(stats.bytes_moved.stored, 2U * (6 + 24));
  EXPECT_EQ(stats.line_bytes_written, 2U * 3 * 128);
  EXPECT_EQ(stats.waves_loading_after_wait, 1U);
  EXPECT_EQ(stats.longest_wave_instructions, (stats.wave_instructions + 1) / 2);
  EXPECT_EQ(rig.memory.bytes_moved(rig.input).loaded, stats.bytes_moved.loaded);
  EXPECT_EQ(rig.memory.bytes_moved(rig.input).stored, 2U * 6);
  EXPECT_EQ(rig.memory.bytes_moved(rig.output).stored, 2U * 24);
}

TEST(Stats, RoundTripsAreLoadsThatWaitForOneAnother) {
  const auto trips = [](const char* body) {
    Rig rig("gfx942");
    return rig.run(expand(body, rig.target, false)).round_trips;
  };
  EXPECT_EQ(trips("s_nop 0"), 0U);
  EXPECT_EQ(trips("global_load_dword v3, v1, s[4:5]; global_load_dword v4, v1, s[4:5]; "
                  "s_waitcnt vmcnt(1); s_waitcnt vmcnt(0)"),
            1U);
  EXPECT_EQ(trips("s_load_dword s8, s[4:5], 0; s_waitcnt lgkmcnt(0); LOAD; LOAD; STORE; "
                  "s_waitcnt vmcnt(0)"),
            3U);
}

TEST(Stats, ASampleGivesTheCountsOfTheWholeGrid) {
  const auto counts = [](uint32_t width, uint64_t cache_bytes) {
    Rig rig("gfx942");
    rig.launch.grid = {25, 2, 2};
    rig.launch.sample_width = width;
    rig.launch.cache_bytes = cache_bytes;
    const LaunchStats stats = rig.run(expand("LOAD", rig.target, false));
    return std::array{stats.workgroups, stats.wave_instructions, stats.bytes_fetched};
  };
  EXPECT_EQ(counts(3, 0), counts(0, 0));
  EXPECT_EQ(counts(3, 0)[2], 100U * 256);
  EXPECT_EQ(counts(3, 4096)[2], 4U * Rig::kWords);
}

TEST(TimeModel, TheSlowestLimitDecides) {
  const Target target = parse_target("gfx942").value();
  LaunchWork work{.workgroups = 304 * 9, .waves_per_workgroup = 4, .waves_per_simd = 8};
  work.round_trips = 2;
  work.longest_wave = 525;
  EXPECT_NEAR(model_time(target, 304, work).total_ns(), 750 + (2 * 2 * 750) + 1000, 0.1);
  work.issue_slots = 304 * 9 * 4 * 525;
  EXPECT_NEAR(model_time(target, 304, work).total_ns(), 750 + 9000, 0.1);
  work.bytes_moved = 43e6;
  EXPECT_NEAR(model_time(target, 304, work).total_ns(), 750 + 10000, 0.1);
}

TEST(Stats, SlowVectorInstructionsTakeSeveralIssueSlots) {
  for (const auto& [processor, slots] : {std::pair("gfx942", 7U), std::pair("gfx1100", 41U)}) {
    const LaunchStats stats = Rig(processor).run(
        "v_exp_f32 v2, v0; v_add_f64 v[4:5], v[0:1], v[0:1]; v_mul_lo_u32 v3, v0, v0");
    EXPECT_EQ(stats.vector_instructions, 4U);
    EXPECT_EQ(stats.vector_issue_slots, slots) << processor;
  }
}

}  // namespace
}  // namespace foldsmith::sim
