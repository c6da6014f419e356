// Right answers do not show that a kernel uses what its target has, so these read its code.

#include <regex>

#include "tests/kernels/harness/harness.h"
#include "tool/compile/code_object.h"
#include "tool/compile/compiler.h"

namespace foldsmith::verify {
namespace {

std::string code_of(const std::string& keys, const char* target) {
  const FatBinary fatbin = build("[kernel.k]\n" + keys, {parse_target(target).value()});
  return disassemble(fatbin.targets[0].code_object);
}

bool has(const std::string& code, const char* pattern) {
  return std::regex_search(code, std::regex(pattern));
}

std::string conversion_to(const std::string& type) {
  return "dtype = 'f32'\nshape = [4, 64]\naxes = [1]\noutputs.y = { each = 'x', out_dtype = '" +
         type + "' }";
}

TEST(Instructions, ConvertToFp8WhereTheTargetCan) {
  EXPECT_TRUE(has(code_of(conversion_to("f8e4m3fn"), "gfx942"), "v_cvt_pk_fp8_f32"));
  EXPECT_TRUE(has(code_of(conversion_to("f8e4m3fn"), "gfx1201"), "v_cvt_pk_fp8_f32"));
  EXPECT_TRUE(has(code_of(conversion_to("f8e5m2"), "gfx1201"), "v_cvt_pk_bf8_f32"));
}

TEST(Instructions, ConvertToFp8Bf16AndFp4OnGfx950) {
  if (std::ranges::count(compiler_processors(), "gfx950") == 0) GTEST_SKIP() << "needs comgr 3";
  EXPECT_TRUE(has(code_of(conversion_to("f8e4m3fn"), "gfx950"), "v_cvt_pk_fp8_f32"));
  EXPECT_TRUE(has(code_of(conversion_to("bf16"), "gfx950"), "v_cvt_pk_bf16_f32"));
  EXPECT_TRUE(has(code_of(conversion_to("f4e2m1"), "gfx950"), "v_cvt_scalef32_pk_fp4_f32"));
}

TEST(Instructions, ANamedExtentHasLoadsOfBothKinds) {
  const std::string shape = "dtype = 'f32'\nshape = ['n', 8192]\naxes = [1]\ndims.n.min = 4096\n";
  for (const char* outputs : {"op = 'sum'", "outputs = { s.op = 'sum', y.each = 'x - s' }"}) {
    const std::string code = code_of(shape + outputs, "gfx942");
    EXPECT_TRUE(has(code, "global_load_dwordx4[^\n]* nt\\b")) << outputs;
    EXPECT_TRUE(has(code, "global_load_dwordx4(?![^\n]* nt\\b)")) << outputs;
  }
}

}  // namespace
}  // namespace foldsmith::verify
