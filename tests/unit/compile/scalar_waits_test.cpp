#include "tool/compile/scalar_waits.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <regex>

namespace foldsmith {
namespace {

/// `body` has `|` between lines, and each wait that must be added in angle brackets.
void expect_waits(std::string body, bool is_kernel = true) {
  std::ranges::replace(body, '|', '\n');
  body = fmt::format("f: ; @f\n{}\n{}", body, is_kernel ? ".amdhsa_kernel f\n" : "");
  const std::regex wait("<(.*)>\n");
  EXPECT_EQ(add_scalar_waits(std::regex_replace(body, wait, "")),
            std::regex_replace(body, wait, "\ts_wait_alu $1\n") + "\n");
}

TEST(ScalarWaits, FollowOnlyWritesToPairsThatTheVectorAluHasRead) {
  expect_waits("s_mov_b32 s0, 1|v_mov_b32_e32 v0, s0|s_mov_b32 s2, 1|s_not_b32 s3, s2");
  expect_waits("v_mov_b32_e32 v0, s1|s_mov_b32 s0, 1|<0xfffe>|s_cmp_eq_u32 s0, 0|v_mov_b32 v0, s0");
  expect_waits("v_mov_b32 v0, s4|v_cmp_eq_u32_e64 s5, v0, v1|<0xf1ff>|v_mul_f32 v0, -s5, v1");
  expect_waits("v_mov_b32 v0, s4|v_add_co_u32 v0, s5, v0, v1|s_not_b32 s6, s5|v_mov_b32 v0, s5");
  expect_waits("v_mov_b32 v0, s0|s_mov_b32 s0, 1|s_load_b32 s8, s[4:5], 0x0|v_mov_b32 v0, s0");
  expect_waits("v_mov_b32 v0, s0|s_mov_b32 s0, 1|s_wait_alu 0xfffe|v_mov_b32 v0, s0");
}

TEST(ScalarWaits, SeeVccWhereItIsNotPrinted) {
  const std::string select = "v_dual_mov_b32 v2, 0 :: v_dual_cndmask_b32 v1, v0, v1";
  expect_waits(select + "|v_cmp_eq_u32_e32 vcc_lo, v0, v1|<0xfffd>|" + select);
  expect_waits(select + "|s_and_b32 vcc_lo, exec_lo, s0|<0xfffe>|s_cbranch_vccz .LBB0_1|.LBB0_1:");
}

TEST(ScalarWaits, FollowBranchesBothWays) {
  expect_waits(
      ".LBB0_1: ; %loop|<0xfffe>|s_delay_alu instid0(SALU_CYCLE_1)|v_mov_b32 v0, s0|"
      "s_add_co_i32 s0, s0, 1|s_cbranch_scc1 .LBB0_1");
  expect_waits(
      "v_mov_b32 v0, s0|s_mov_b32 s0, 1|s_branch .LBB0_12|.LBB0_1:|s_not_b32 s2, s0|s_endpgm|"
      ".LBB0_12:|<0xfffe>|s_not_b32 s2, s0");
}

TEST(ScalarWaits, AWaitThatOnlyALaterGoRoundNeedsAlsoServesTheFirst) {
  // s2 is exposed by the loop's end. Its wait stops the write of s0, which so reaches no join.
  const std::string start = "v_mov_b32 v0, s0|.LBB0_1:|s_mov_b32 s0, 1|s_mov_b32 s2, 1|";
  const std::string end = "s_cbranch_scc1 .LBB0_2|s_nop 0|.LBB0_2:|";
  const std::string back = "s_not_b32 s6, s0|v_mov_b32 v0, s2|s_cbranch_scc1 .LBB0_1";
  expect_waits(start + "<0xfffe>|s_not_b32 s4, s2|" + end + back);
  expect_waits(start + end + "<0xfffe>|" + back);
}

TEST(ScalarWaits, FollowFarBranches) {
  const auto far = [](std::string_view wait) {
    return fmt::format(
        "s_getpc_b64 s[8:9]|.Lpost_getpc0:|{0}s_add_co_u32 s8, s8, "
        "(.LBB0_1-.Lpost_getpc0)&4294967295|"
        "s_add_co_ci_u32 s9, s9, (.LBB0_1-.Lpost_getpc0)>>32|{0}s_setpc_b64 s[8:9]|.LBB0_1:|",
        wait);
  };
  expect_waits("v_mov_b32 v0, s9|" + far("<0xfffe>|") + "s_endpgm");
  expect_waits("v_mov_b32 v0, s0|" + far("") + "s_mov_b32 s0, 1|<0xfffe>|s_not_b32 s2, s0");
}

TEST(ScalarWaits, CalledFunctionsAssumeTheWorstAndLeaveNothingUnderWay) {
  expect_waits("s_mov_b32 s0, 1|<0xfffe>|s_setpc_b64 s[30:31]", false);
}

TEST(ScalarWaits, KeepRelativeAddressesRight) {
  const std::string code = add_scalar_waits(
      "f:\ns_getpc_b64 s[0:1]\ns_sext_i32_i16 s1, s1\ns_add_co_u32 s0, s0, table@rel32@lo+8\n"
      "s_add_co_ci_u32 s1, s1, table@rel32@hi+16");
  EXPECT_EQ(code,
            "f:\ns_getpc_b64 s[0:1]\n\ts_wait_alu 0xfffe\ns_sext_i32_i16 s1, s1\n"
            "s_add_co_u32 s0, s0, table@rel32@lo+8+4\n\ts_wait_alu 0xfffe\n"
            "s_add_co_ci_u32 s1, s1, table@rel32@hi+16+8\n");
}

}  // namespace
}  // namespace foldsmith
