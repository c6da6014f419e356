#include <bit>
#include <cmath>
#include <functional>

#include "tests/unit/simulator/rig.h"

// Corners of the ISA that compiled programs seldom reach, with answers worked out from the manuals.
// tests/conformance covers the common ground.

namespace foldsmith::sim {
namespace {

constexpr const char* kStore = "; global_store_dword v1, v2, s[6:7]";

struct Answer {
  const char* body;  ///< Leaves the answer in v2.
  uint32_t expected;
};

/// Runs all of them as one kernel, in one lane. Each starts with v2 = 0xaaaabbbb.
void expect_answers(const char* processor, const std::vector<Answer>& answers) {
  std::string body;
  for (size_t i = 0; i < answers.size(); ++i) {
    body +=
        fmt::format("v_mov_b32 v2, 0xaaaabbbb; {}{} offset:{};", answers[i].body, kStore, 4 * i);
  }
  Rig rig(processor);
  rig.launch.block[0] = 1;
  rig.run(body);
  const std::vector<uint32_t> results = rig.results(answers.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    EXPECT_EQ(fmt::format("{:#x}", results[i]), fmt::format("{:#x}", answers[i].expected))
        << processor << ": " << answers[i].body;
  }
}

TEST(Instructions, M0IndexesRegisters) {
  expect_answers("gfx1100", {{"s_mov_b32 m0, 2; v_mov_b32 v5, 7; v_movrels_b32 v2, v3", 7},
                             {"s_mov_b32 m0, 2; v_mov_b32 v5, 9; v_movreld_b32 v0, v5", 9}});
}

TEST(Instructions, SharedByAllGenerations) {
  for (const char* processor : {"gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"}) {
    expect_answers(
        processor,
        {
            {"v_mov_b32 v3, 1; v_add_f32 v2, v3, v3", 2},
            {"v_mov_b32 v3, 0x80000000; v_min_f32 v2, 0, v3", 0x80000000},
            {"v_mov_b32 v3, 0x80000000; v_max_f32 v2, 0, v3", 0},
            {"v_mov_b32 v3, 0x7fc00000; v_max_f32 v2, 1.0, v3", 0x3f800000},
            {"v_mov_b32 v3, -2.0; v_sub_f32_e64 v2, -|v3|, |v3|", 0xc0800000},
            {"v_add_f32_e64 v2, 1.0, 0.5 clamp", 0x3f800000},
            {"v_rcp_f32 v2, 0x7f000000", 0},
            {"v_exp_f32 v2, 0.5", 0x3fb504f3},
            {"v_exp_f32 v2, 0xc2fc0000", 0x00800000},
            {"v_exp_f32 v2, 0xc2fe0000", 0},
            {"v_exp_f32 v2, 0x43000000", 0x7f800000},
            {"v_exp_f32 v2, 0xff800000", 0},
            {"v_exp_f32 v2, 0x7fc00000", 0x7fc00000},
            {"v_mov_b32 v3, -150; v_mov_b32 v4, 0x40400000; v_ldexp_f32 v2, v4, v3", 2},
            {"v_mov_b32 v3, 0x7fffffff; v_ldexp_f32 v2, 1, v3", 0x7f800000},
            {"v_cvt_i32_f32 v2, 0x4f800000", 0x7fffffff},
            {"v_cvt_u32_f32 v2, -1.0", 0},
            {"v_cvt_i32_f32 v2, 0x7fc00000", 0},
            {"v_cvt_f16_f32 v2, 0x477ff000; v_and_b32 v2, 0xffff, v2", 0x7c00},
            {"v_cvt_f16_f32 v2, 0x33c00000; v_and_b32 v2, 0xffff, v2", 2},
            {"v_mov_b32 v3, 1; v_cvt_f32_f16 v2, v3", 0x33800000},
            {"v_mov_b32 v3, 0x40003c00; v_pk_add_f16 v2, v3, v3 op_sel:[1,0] neg_hi:[0,1]", 0x4200},
            {"v_mov_b32 v3, 0x40003c00; v_fma_mix_f32 v2, v3, v3, 1.0 op_sel:[1,0,0] "
             "op_sel_hi:[1,1,0]",
             0x40400000},
            {"v_fma_mixhi_f16 v2, 2.0, 2.0, 1.0", 0x4500bbbb},
            {"v_mov_b32 v3, 0x11223344; v_mov_b32 v4, 0x0c0b0500; v_perm_b32 v2, v2, v3, v4",
             0x00ffbb44},
            {"v_bfe_i32 v2, v2, 12, 8", 0xffffffab},
            {"v_alignbit_b32 v2, 1, v2, 36", 0x1aaaabbb},
            {"v_sad_u8 v2, v2, 0, 1", 0x2cb},
            {"v_mul_i32_i24 v2, 2, v2", 0xff557776},
            {"v_mov_b32 v3, 1; v_lshlrev_b64 v[4:5], 4, v[2:3]; v_mov_b32 v2, v5", 0x1a},
            {"v_mov_b32 v3, 7; v_swap_b32 v2, v3; v_xor_b32 v2, v2, v3", 0xaaaabbbc},
            {"s_mov_b32 s8, 0x7fffffff; s_add_i32 s8, s8, 1; s_cselect_b32 s8, 3, 4; "
             "v_mov_b32 v2, s8",
             3},
            {"s_movk_i32 s8, 0x8000; v_mov_b32 v2, s8", 0xffff8000},
            {"s_bfe_i32 s8, -16, 0x40002; v_mov_b32 v2, s8", 0xfffffffc},
            {"s_mov_b64 s[8:9], 0x80000000; v_mov_b32 v2, s9", 0},
            {"s_mov_b64 s[8:9], -2; v_mov_b32 v2, s9", 0xffffffff},
            {"ds_write_b32 v1, v2; ds_read_i8 v2, v1 offset:2; s_waitcnt lgkmcnt(0)", 0xffffffaa},
            {"global_load_dword v2, v1, s[4:5] offset:5; s_waitcnt vmcnt(0)", 0x02000000},
        });
  }
}

TEST(Instructions, Cdna) {
  expect_answers(
      "gfx942",
      {
          {"v_add_f16 v2, 1.0, 1.0", 0x4000},
          {"v_fma_f16 v2, 1.0, 1.0, 1.0", 0xaaaa4000},
          {"v_mov_b32 v3, 0x7fa00000; v_max_f32 v2, 1.0, v3", 0x7fe00000},
          {"v_mov_b32_sdwa v2, sext(v2) dst_sel:DWORD src0_sel:BYTE_2", 0xffffffaa},
          {"v_add_u32_sdwa v2, v2, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 "
           "src1_sel:BYTE_3",
           0xaaaa65bb},
          {"v_mov_b32_sdwa v2, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xffffbb00},
          {"v_mov_b32 v2, 1.0; v_mov_b32 v3, 4.0; v_pk_add_f32 v[2:3], v[2:3], v[2:3] "
           "op_sel:[0,1] op_sel_hi:[0,0]; v_sub_f32 v2, v2, v3",
           0x40400000},
          {"v_mov_b32 v3, 5; v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]; "
           "v_sub_u32 v2, v3, v2",
           0xaaaabbb6},
          {"v_accvgpr_write_b32 a3, 9; v_accvgpr_read_b32 v2, a3", 9},
          {"v_mov_b32 v3, 0x7f; v_cvt_f32_fp8 v2, v3", 0x43700000},
          {"v_mov_b32 v3, 0x7f00; v_cvt_f32_bf8_sdwa v2, v3 src0_sel:BYTE_1", 0x47600000},
      });
}

TEST(Instructions, Rdna) {
  expect_answers(
      "gfx1100",
      {
          {"v_mov_b32 v3, 0x3c00; v_add_f16 v2, v3, v3", 0xaaaa4000},
          {"v_mov_b32 v3, 1; v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2; "
           "v_sub_nc_u32 v2, v3, v2",
           0xaaaabbba},
          {"global_load_d16_hi_b16 v2, v1, s[4:5] offset:8; s_waitcnt vmcnt(0)", 0x2bbbb},
          {"v_dot4_i32_iu8 v2, v2, 1, 0 neg_lo:[1,0,0]", 0xffffffbb},
          {"v_add_nc_u32_e64 v2, v2, v2 clamp", 0xffffffff},
      });
  expect_answers("gfx1200", {
                                {"v_mov_b32 v3, 0x7fa00000; v_max_num_f32 v2, 1.0, v3", 0x3f800000},
                                {"v_mov_b32 v3, 0x7fc00000; v_maximum_f32 v2, 1.0, v3", 0x7fc00000},
                                {"v_mov_b32 v3, 0x7e; v_cvt_f32_fp8 v2, v3", 0x43e00000},
                                {"s_mul_f32 s8, 2.0, 4.0; v_mov_b32 v2, s8", 0x41000000},
                            });
}

TEST(Instructions, Fp8ConversionsRoundToEvenAndDoNotSaturate) {
  const auto convert = [](const char* type, float low, float high, const char* select = "") {
    return fmt::format("v_mov_b32 v3, {:#x}; v_mov_b32 v4, {:#x}; v_cvt_pk_{}_f32 v2, v3, v4 {}",
                       std::bit_cast<uint32_t>(low), std::bit_cast<uint32_t>(high), type, select);
  };
  constexpr float kInf = std::numeric_limits<float>::infinity();
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  struct Row {
    std::string body;
    uint32_t fnuz;
    uint32_t ocp;
  };
  const std::vector<Row> rows = {
      {convert("fp8", 1.0625F, -1.1875F), 0xaaaac240, 0xaaaaba38},
      {convert("fp8", 1, 240, "op_sel:[0,0,1]"), 0x7f40bbbb, 0x7738bbbb},
      {convert("fp8", 247, 248), 0xaaaa807f, 0xaaaa7877},
      {convert("fp8", 464, -465), 0xaaaa8080, 0xaaaaff7e},
      {convert("fp8", kInf, kNan), 0xaaaa8080, 0xaaaaff7f},
      {convert("fp8", -0x1p-11F, 0x1.8p-9F), 0xaaaa0300, 0xaaaa0280},
      {convert("bf8", 57344, -61440), 0xaaaa807f, 0xaaaafc7b},
      {convert("bf8", kInf, kNan), 0xaaaa8080, 0xaaaafe7c},
      {"v_cvt_pk_fp8_f32 v2, -|v9|, 1.0; v_and_b32 v2, 0xff00, v2", 0x4000, 0x3800},
  };
  std::vector<Answer> fnuz = {
      {"v_cvt_pk_f32_fp8_sdwa v[2:3], v2 src0_sel:WORD_1; v_mov_b32 v2, v3", 0xbe200000}};
  std::vector<Answer> ocp = {
      {"v_cvt_pk_f32_fp8_e64 v[2:3], v2 op_sel:[1,0]; v_mov_b32 v2, v3", 0xbea00000},
      {"v_cvt_f32_bf8_e64 v2, v2 byte_sel:1", 0xbf600000}};
  for (const Row& row : rows) {
    fnuz.push_back({row.body.c_str(), row.fnuz});
    ocp.push_back({row.body.c_str(), row.ocp});
  }
  expect_answers("gfx942", fnuz);
  expect_answers("gfx1201", ocp);
}

TEST(Instructions, NarrowStoresTakeEitherHalf) {
  const std::string fetch = "; global_load_dword v2, v1, s[4:5]; s_waitcnt vmcnt(0)";
  const std::string cdna =
      "global_store_short_d16_hi v1, v2, s[4:5] nt; global_store_byte v1, v2, s[4:5] offset:2 sc1" +
      fetch;
  const std::string rdna = "global_store_d16_hi_b8 v1, v2, s[4:5] offset:1 th:TH_STORE_NT" + fetch;
  expect_answers("gfx942", {{cdna.c_str(), 0xbbaaaa}});
  expect_answers("gfx1201", {{rdna.c_str(), 0xaa00}});
}

constexpr uint32_t kKept = 99;

/// `body` starts with kKept in v2 and each lane's number in v0.
void expect_lanes(const char* processor, const std::string& body,
                  const std::function<uint32_t(uint32_t lane)>& expected) {
  Rig rig(processor);
  rig.run(
      fmt::format("v_mov_b32 v2, {}; {}; s_waitcnt vmcnt(0) lgkmcnt(0){}", kKept, body, kStore));
  std::vector<uint32_t> words(rig.target.wave_size);
  for (uint32_t lane = 0; lane < words.size(); ++lane) words[lane] = expected(lane);
  EXPECT_EQ(rig.results(words.size()), words) << processor << ": " << body;
}

TEST(Instructions, DppControls) {
  const std::string move = "v_mov_b32_dpp v2, v0 ";
  for (const char* processor : {"gfx942", "gfx1100"}) {
    expect_lanes(processor, move + "quad_perm:[3,2,1,0]", [](uint32_t i) { return i ^ 3; });
    expect_lanes(processor, move + "row_shr:3",
                 [](uint32_t i) { return i % 16 < 3 ? kKept : i - 3; });
    expect_lanes(processor, move + "row_shl:2 bound_ctrl:1",
                 [](uint32_t i) { return i % 16 > 13 ? 0 : i + 2; });
    expect_lanes(processor, move + "row_mirror row_mask:0x2 bank_mask:0x4",
                 [](uint32_t i) { return i >= 24 && i < 28 ? 47 - i : kKept; });
    expect_lanes(processor, "v_mov_b32 v2, v0; v_mov_b32_dpp v2, v2 row_ror:1",
                 [](uint32_t i) { return i % 16 == 0 ? i + 15 : i - 1; });
  }
  expect_lanes("gfx942", move + "row_bcast:15 row_mask:0xa", [](uint32_t i) {
    return i / 16 == 1 ? 15 : i / 16 == 3 ? 47 : kKept;
  });
  expect_lanes("gfx942", move + "row_bcast:31", [](uint32_t i) { return i < 32 ? kKept : 31; });
  expect_lanes("gfx942", move + "wave_shr:1", [](uint32_t i) { return i == 0 ? kKept : i - 1; });
  expect_lanes("gfx1100", move + "row_xmask:5", [](uint32_t i) { return i ^ 5; });
  expect_lanes("gfx1100", move + "dpp8:[7,6,5,4,3,2,1,0]", [](uint32_t i) { return i ^ 7; });
}

TEST(Instructions, Shuffles) {
  expect_lanes("gfx942", "ds_bpermute_b32 v2, v1, v0 offset:8",
               [](uint32_t i) { return (i + 2) % 64; });
  expect_lanes("gfx942", "v_and_b32 v3, 0xf8, v1; ds_permute_b32 v2, v3, v0 offset:4",
               [](uint32_t i) { return i % 2 == 1 ? i : 0; });
  expect_lanes("gfx942", "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,16)",
               [](uint32_t i) { return i ^ 16; });
  expect_lanes("gfx1100",
               "s_mov_b32 s8, 0x76543210; s_mov_b32 s9, 0xfedcba98; "
               "v_permlanex16_b32 v2, v0, s8, s9",
               [](uint32_t i) { return i ^ 16; });
  expect_lanes("gfx942", "v_mbcnt_lo_u32_b32 v2, -1, 0; v_mbcnt_hi_u32_b32 v2, -1, v2",
               [](uint32_t i) { return i; });
}

TEST(Instructions, LdsAtomicsTakeTheLanesInTurn) {
  // Each starts with kKept in the word at v3, and lane - 7 in v4.
  const std::string start = "v_mov_b32 v3, 0; ds_write_b32 v3, v2; v_add3_u32 v4, v0, -7, 0; ";
  const std::string fetch = " v3, v4; ds_read_b32 v2, v3";
  for (const char* processor : {"gfx942", "gfx1201"}) {
    const uint32_t last = Rig(processor).target.wave_size - 8;
    const auto expect_word = [&](const std::string& atomic, uint32_t word) {
      expect_lanes(processor, start + atomic + fetch, [&](uint32_t) { return word; });
    };
    expect_word("ds_add_u32", kKept + (last * (last + 1) / 2) - 28);
    expect_word("ds_min_i32", -7);
    expect_word("ds_min_u32", 0);
    expect_word("ds_max_i32", kKept);
    expect_word("ds_max_u32", -1);
    expect_word("ds_or_b32", -1);
    expect_word("ds_and_b32", 0);
    expect_lanes(processor, start + "v_mov_b32 v4, 2; ds_add_rtn_u32 v2, v3, v4",
                 [](uint32_t i) { return kKept + (2 * i); });
    expect_lanes(processor,
                 start +
                     "ds_write_b32 v3, v3 offset:4; v_mov_b32 v5, 0; ds_add_u64 v3, v[4:5]; "
                     "ds_read_b32 v2, v3 offset:4",
                 [](uint32_t) { return 7; });
  }
}

TEST(Instructions, EachLaneHasItsOwnScratch) {
  expect_lanes("gfx942",
               "v_and_b32 v3, 4, v1; scratch_store_dwordx2 off, v[0:1], off offset:8; "
               "scratch_load_dword v2, v3, off offset:8",
               [](uint32_t i) { return i % 2 == 0 ? i : 4 * i; });
}

TEST(Instructions, LanesPastABuffersEndLoadZerosAndStoreNothing) {
  for (const auto& [processor, flags] : {std::pair("gfx942", 0x27000), {"gfx1100", 0x31027000}}) {
    const auto describe = [&](int pair, int bytes) {
      return fmt::format(
          "s_mov_b32 s8, s{}; s_and_b32 s9, s{}, 0xffff; s_mov_b32 s10, {}; s_mov_b32 s11, {};",
          pair, pair + 1, bytes, flags);
    };
    const std::string load = "buffer_load_dword v2, v1, s[8:11], 0 offen offset:8;";
    expect_lanes(processor, describe(4, 40) + load + "s_waitcnt vmcnt(0)",
                 [](uint32_t i) { return i < 8 ? i + 2 : 0; });
    Rig rig(processor);
    EXPECT_EQ(
        rig.run(describe(6, 12) + "buffer_store_dword v0, v1, s[8:11], 0 offen").bytes_moved.stored,
        12U);
    EXPECT_EQ(rig.results(3), (std::vector<uint32_t>{0, 1, 2}));
    EXPECT_THROW(rig.run(describe(4, 42) + load), Fault);
  }
}

TEST(Instructions, TheOverflowModeSaturatesFp8) {
  const std::string convert =
      "v_mov_b32 v3, 0x44000000; v_mov_b32 v4, 0xc4000000; v_cvt_pk_fp8_f32 v2, v3, v4";
  const std::string mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), ";
  const std::string on = mode + "1;" + convert;
  const std::string off = mode + "0;" + convert;
  expect_answers("gfx942", {{on.c_str(), 0xaaaaff7f}, {off.c_str(), 0xaaaa8080}});
  EXPECT_THROW(Rig("gfx942").run(mode + "1; v_cvt_f16_f32 v2, v0"), Fault);
}

TEST(Instructions, TheSeedMovesApproximationsWithinAnUlp) {
  const auto reciprocals = [](uint64_t seed) {
    Rig rig("gfx942");
    rig.launch.seed = seed;
    rig.run(std::string("v_add_u32 v2, 1, v0; v_cvt_f32_u32 v2, v2; v_rcp_f32 v2, v2") + kStore);
    return rig.results(64);
  };
  for (const uint64_t seed : {0, 1, 2}) {
    const std::vector<uint32_t> words = reciprocals(seed);
    for (size_t i = 0; i < words.size(); ++i) {
      const double exact = 1 / static_cast<double>(i + 1);
      const double ulp = std::ldexp(1.0, std::ilogb(exact) - 23);
      EXPECT_LT(std::abs(std::bit_cast<float>(words[i]) - exact), seed == 0 ? ulp / 2 : ulp);
    }
  }
  EXPECT_NE(reciprocals(1), reciprocals(0));
  EXPECT_NE(reciprocals(1), reciprocals(2));
  EXPECT_EQ(reciprocals(1), reciprocals(0x70001));
}

TEST(Instructions, Cdna4) {
  if (std::ranges::count(compiler_processors(), "gfx950") == 0) GTEST_SKIP() << "needs comgr 3";
  expect_answers(
      "gfx950",
      {
          {"v_mov_b32 v3, 0x3f808000; v_mov_b32 v4, 0x3f818000; v_cvt_pk_bf16_f32 v2, v3, v4",
           0x3f823f80},
          {"v_cvt_pk_f16_f32 v2, 1.0, -2.0", 0xc0003c00},
          // 2.5 ties to 2, and -7 saturates; then 4 / 2 and -1 / 2.
          {"v_mov_b32 v3, 2.5; v_mov_b32 v4, -7.0; v_cvt_scalef32_pk_fp4_f32 v2, v3, v4, 1.0 "
           "op_sel:[0,0,1,0]; v_and_b32 v2, 0xffffff00, v2",
           0xaaaaf400},
          {"v_cvt_scalef32_pk_fp4_f32 v2, 4.0, -1.0, 2.0 op_sel:[0,0,0,1]; v_lshrrev_b32 v2, 16, "
           "v2",
           0xaa94},
          {"v_cvt_f32_bf16_sdwa v2, v2 src0_sel:WORD_1", 0xaaaa0000},
          {"v_mov_b32 v3, 0x7e; v_cvt_f32_fp8 v2, v3", 0x43e00000},
          {"v_mov_b32 v3, 0xf0; v_mov_b32 v4, 0xcc; v_mov_b32 v5, 0xaa; v_bitop3_b32 v2, v3, v4, "
           "v5 bitop3:0x6c",
           0x6c},
          {"v_mov_b32 v3, 0x7fc00000; v_maximum3_f32 v2, 1.0, v3, 2.0", 0x7fc00000},
          {"v_ashr_pk_i8_i32 v2, v2, 40, 3", 0xaaaa0580},
      });
  expect_lanes("gfx950", "v_permlane16_swap_b32 v2, v0",
               [](uint32_t i) { return (i & 16) != 0 ? i - 16 : kKept; });
  expect_lanes("gfx950", "v_permlane32_swap_b32 v0, v2",
               [](uint32_t i) { return i < 32 ? i + 32 : kKept; });
}

TEST(Instructions, MasksAndCarriesHaveABitForEachLane) {
  expect_lanes("gfx942",
               "v_mov_b32 v3, -40; v_add_co_u32 v3, vcc, v0, v3; v_addc_co_u32 v2, vcc, 0, v2, vcc",
               [](uint32_t i) { return i < 40 ? kKept : kKept + 1; });
  expect_lanes("gfx942",
               "v_cmpx_lt_u32 vcc, 35, v0; v_cmp_gt_u32 vcc, 50, v0; v_mov_b32 v2, 1; "
               "s_mov_b64 exec, -1; v_cndmask_b32 v2, v2, v0, vcc",
               [](uint32_t i) { return i <= 35  ? kKept
                                       : i < 50 ? i
                                                : 1; });
}

TEST(Instructions, LoadsFollowEachLanesAddress) {
  const std::string load =
      "; global_load_dwordx4 v[4:7], v3, s[4:5]; s_waitcnt vmcnt(0); "
      "v_mov_b32 v2, v6";
  for (const char* processor : {"gfx942", "gfx1100"}) {
    expect_lanes(processor, "v_lshlrev_b32 v3, 4, v0" + load, [](uint32_t i) { return 4 * i + 2; });
    expect_lanes(processor, "v_xor_b32 v3, 20, v0; v_lshlrev_b32 v3, 4, v3" + load,
                 [](uint32_t i) { return 4 * (i ^ 20) + 2; });
    expect_lanes(processor, "v_and_b32 v3, 28, v1" + load, [](uint32_t i) { return i % 8 + 2; });
  }
}

}  // namespace
}  // namespace foldsmith::sim
