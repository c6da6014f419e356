#include <gtest/gtest.h>

#include <cstring>

#include "tool/arrays/arrays.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith::verify {
namespace {

using enum DType;

uint64_t code_of(DType type, long double value) {
  uint64_t code = 0;
  store(type, Number::of_real(round_to(type, value)), reinterpret_cast<std::byte*>(&code));
  return code;
}

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Numbers, NarrowFloatsHaveTheirPublishedCodes) {
  EXPECT_EQ(code_of(kF16, 1), 0x3c00);
  EXPECT_EQ(code_of(kF16, -65504), 0xfbff);
  EXPECT_EQ(code_of(kF16, 0x1p-24), 1);
  EXPECT_EQ(code_of(kF16, -NAN), 0x7e00);
  EXPECT_EQ(code_of(kBF16, -2), 0xc000);
  EXPECT_EQ(code_of(kBF16, INFINITY), 0x7f80);
  EXPECT_EQ(code_of(kBF16, NAN), 0x7fc0);
  EXPECT_EQ(code_of(kF8E4M3FN, 448), 0x7e);
  EXPECT_EQ(code_of(kF8E4M3FN, 500), 0x7f);
  EXPECT_EQ(code_of(kF8E5M2, -INFINITY), 0xfc);
  EXPECT_EQ(code_of(kF8E4M3FNUZ, 1), 0x40);
  EXPECT_EQ(code_of(kF8E4M3FNUZ, -0.0), 0);
  EXPECT_EQ(code_of(kF8E5M2FNUZ, 57344), 0x7f);
  EXPECT_EQ(code_of(kF8E5M2FNUZ, INFINITY), 0x80);
}

TEST(Numbers, EveryNarrowCodeSurvivesARoundTrip) {
  for (const DType type : {kF16, kBF16, kF8E4M3FN, kF8E5M2, kF8E4M3FNUZ, kF8E5M2FNUZ}) {
    for (uint64_t code = 0; code < uint64_t{1} << (8 * size_of(type)); ++code) {
      const double value = load(type, reinterpret_cast<const std::byte*>(&code)).real();
      if (!std::isnan(value)) {
        ASSERT_EQ(code_of(type, value), code) << name_of(type);
      }
    }
  }
}

TEST(Numbers, RoundOnceToNearestEven) {
  EXPECT_EQ(round_to(kF16, 2049), 2048);
  EXPECT_EQ(round_to(kF16, 2051), 2052);
  EXPECT_EQ(round_to(kF16, 2049 + 0x1p-40), 2050);
  EXPECT_EQ(round_to(kF16, 65519), 65504);
  EXPECT_EQ(round_to(kF16, 65520), INFINITY);
  EXPECT_EQ(round_to(kF16, 0x1p-25), 0);
  // Through a double, the last 1 would be lost and the tie would go down.
  const Number past_tie = {(uint64_t{257} << 54) + 1};
  EXPECT_EQ(convert(past_tie, kU64, kBF16).real(), 258 * 0x1p54);
}

TEST(Numbers, CastsToIntegersSaturateOrWrap) {
  EXPECT_EQ(convert(Number::of_real(-1e30), kF32, kI32).integer(), INT32_MIN);
  EXPECT_EQ(convert(Number::of_real(0x1p63), kF64, kI64).integer(), INT64_MAX);
  EXPECT_EQ(convert(Number::of_real(-2.9), kF64, kI8).integer(), -2);
  EXPECT_EQ(convert(Number::of_real(NAN), kF32, kU8).bits, 0);
  EXPECT_EQ(convert(Number::of_real(NAN), kF32, kBool).bits, 1);
  EXPECT_EQ(convert(Number{200}, kU8, kI8).integer(), -56);
}

TEST(Numbers, ScalarsMustFitTheirType) {
  EXPECT_EQ(parse_number(kF32, "1e-6", "eps").real(), 1e-6F);
  EXPECT_EQ(parse_number(kI8, "-128", "k").integer(), -128);
  EXPECT_EQ(error_of([] { parse_number(kI8, "128", "k"); }),
            "k has type i8, which cannot hold '128'");
  EXPECT_THROW(parse_number(kU32, "-1", "k"), UsageError);
  EXPECT_THROW(parse_number(kF32, "1,5", "k"), UsageError);
}

std::string npy(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  const Array array = parse_npy(npy("{'descr': '>u2', 'fortran_order': True, 'shape': (2L, 3L)}",
                                    std::string("\0a\0d\0b\0e\0c\0f", 12)),
                                "f");
  EXPECT_EQ(array.dtype, kU16);
  EXPECT_EQ(shape_text(array.shape), "(2, 3)");
  EXPECT_EQ(std::memcmp(array.data.data(), "a\0b\0c\0d\0e\0f\0", 12), 0);
  EXPECT_EQ(parse_npy(format_npy(array), "f").data, array.data);
}

TEST(Npy, NamesWhatIsWrong) {
  const auto refusal = [](const std::string& bytes) {
    return error_of([&] { parse_npy(bytes, "f"); });
  };
  const auto file = [](const std::string& descr, const std::string& shape) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n",
               "abcd");
  };
  EXPECT_EQ(refusal("1,2,3\n"), "f: it is not a .npy file");
  EXPECT_EQ(refusal("PK\3\4"), "f: it is a .npz archive; save one array with numpy.save");
  EXPECT_EQ(refusal("\x93NUMPY\4\1"),
            "f: it has .npy format version 4, and foldsmith reads 1 to 3");
  EXPECT_EQ(refusal(file("'<f4'", "(2,)")), "f: it has 4 bytes of data, but float32 (2,) takes 8");
  EXPECT_EQ(refusal(file("'<c8'", "()")),
            "f: its type \"<c8\" is not bool, an integer, or a float of 16 to 64 bits");
  EXPECT_EQ(refusal(file("[('a', '<f4')]", "()")), "f: it holds a structured array, not numbers");
  EXPECT_EQ(refusal(file("'<f4'", "(4294967296, 4294967296)")), "f: its shape overflows");
  EXPECT_EQ(refusal(file("'<f4'", "(-1,)")), "f: its header is damaged");
  const std::string whole = file("'<f4'", "()");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_NE(refusal(whole.substr(0, size)), "no error");
}

Kernel strided_kernel() {
  return parse_spec(R"([kernel.k]
                       op = "sum"
                       shape = ["rows", "d"]
                       inputs = { a = { dtype = "u8", strides = ["pitch", 1] }, b = { dtype = "u8", strides = [0, 1] } }
                       map = "a * b")",
                    "s.toml")
      .kernels[0];
}

Array letters(std::vector<int64_t> shape, std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {kU8, std::move(shape), {bytes.begin(), bytes.end()}};
}

TEST(Arrays, AreLaidOutByTheirStrides) {
  const Kernel kernel = strided_kernel();
  const std::vector<std::optional<Array>> arrays = {letters({2, 3}, "abcdef"), letters({3}, "xyz")};
  EXPECT_EQ(dims_of_arrays(kernel, arrays, {}), (Dims{2, 3, 3}));
  const Problem problem =
      problem_of_arrays(kernel, arrays, dims_of_arrays(kernel, arrays, {{"pitch", -4}}), {});
  EXPECT_EQ(problem.images[0].pieces.at(0), letters({}, "def\177abc").data);
  EXPECT_EQ(problem.images[0].origin, 4);
  EXPECT_EQ(problem.images[1].pieces.at(0), letters({}, "xyz").data);
  EXPECT_EQ(problem.inputs[1], letters({}, "xyzxyz").data);

  const Problem sparse = problem_of_arrays(kernel, arrays, {2, 3, int64_t{1} << 33}, {});
  EXPECT_EQ(sparse.images[0].pieces.size(), 2);
  EXPECT_EQ(sparse.images[0].pieces.at(size_t{1} << 33), letters({}, "def").data);
}

TEST(Arrays, ThatDoNotFitAreNamed) {
  const Kernel kernel = strided_kernel();
  const auto refusal = [&](const std::vector<std::optional<Array>>& arrays) {
    return error_of(
        [&] { problem_of_arrays(kernel, arrays, dims_of_arrays(kernel, arrays, {}), {}); });
  };
  const Array a = letters({2, 3}, "abcdef");
  EXPECT_EQ(refusal({letters({6}, "abcdef"), a}),
            "input 'a' has shape (6,), but kernel 'k' takes (rows, d)");
  EXPECT_EQ(refusal({a, letters({2}, "xy")}),
            "input 'b' has shape (2,), but kernel 'k' takes (rows=2, d=3); a stride of 0 "
            "repeats its values, so give it the shape (1, d=3)");
  EXPECT_EQ(refusal({convert(a, kF64), a}), "input 'a' holds float64, but kernel 'k' takes uint8");
  EXPECT_EQ(refusal({a, a}),
            "the strides (0, 1) of input 'b' put elements with different values at one address; "
            "a stride of 0 repeats its values, so give it the shape (1, d=3)");
}

}  // namespace
}  // namespace foldsmith::verify
