// The file format: its writer, its reader, and what they make of damage.

#include <zstd.h>

#include <cstring>
#include <functional>

#include "runtime/bundle.h"
#include "runtime/checksum.h"
#include "runtime/format.h"
#include "tests/unit/loader/helpers.h"
#include "tool/fatbin/encode.h"
#include "tool/fatbin/evaluate.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

using runtime::apply;
using runtime::FormulaOp;

testing::AssertionResult throws(const std::function<void()>& action, const std::string& words) {
  try {
    action();
  } catch (const Error& error) {
    return testing::AssertionResult(std::strstr(error.what(), words.c_str()) != nullptr)
           << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

template <typename T>
void overwrite(std::string& file, size_t offset, T value) {
  std::memcpy(&file[offset], &value, sizeof value);
}

TEST(Format, ChecksumIsXxh64) {
  EXPECT_EQ(runtime::checksum(as_bytes("")), 0xEF46DB3751D8E999);
  // A zstd frame ends with the low half of its content's XXH64.
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  for (std::string text; text.size() < 200; text += static_cast<char>(text.size() * 37)) {
    uint8_t frame[512];
    const size_t size = ZSTD_compress2(zstd.get(), frame, sizeof frame, text.data(), text.size());
    EXPECT_EQ(static_cast<uint32_t>(runtime::checksum(as_bytes(text))),
              runtime::load<uint32_t>(frame + size - 4));
  }
}

TEST(Format, ReadingThenWritingGivesTheSameBytes) {
  const FatBinary original = sample_fatbin();
  for (const bool compress : {false, true}) {
    const std::string file = write_fatbin(original, compress);
    EXPECT_EQ(is_compressed_fatbin(file), compress);
    const FatBinary read = parse_fatbin(file, "file");
    EXPECT_EQ(write_fatbin(read, compress), file);
    EXPECT_EQ(read.kernels[0].dims, original.kernels[0].dims);
    EXPECT_EQ(read.targets[1].code_object, original.targets[1].code_object);
    EXPECT_EQ(read.targets[1].dispatches[0].variants[1].launches[0].arguments,
              sample_dispatch().variants[1].launches[0].arguments);
  }
}

TEST(Format, TargetsAreStoredInOneOrder) {
  const std::vector<std::string> order = {"gfx90a:xnack+", "gfx90a:xnack-", "gfx942",
                                          "gfx1030",       "gfx1100",       "gfx11-generic"};
  const std::string file = write_fatbin(sample_fatbin({order.rbegin(), order.rend()}));
  EXPECT_EQ(file, write_fatbin(sample_fatbin(order)));
  const Library library = open(file, nullptr);
  for (size_t i = 0; i < order.size(); ++i)
    EXPECT_EQ(foldsmith_target_at(library.get(), i), order[i]);
}

TEST(Format, AmbiguousTargetsAreRefused) {
  EXPECT_TRUE(throws([] { write_fatbin(sample_fatbin({"gfx942", "gfx942"})); }, "gfx942 twice"));
  EXPECT_TRUE(throws([] { write_fatbin(sample_fatbin({"gfx90a", "gfx90a:xnack+"})); },
                     "gfx90a and gfx90a:xnack+ cannot share"));
}

TEST(Format, EveryTruncationIsRefused) {
  for (const bool compress : {false, true}) {
    const std::string file = write_fatbin(sample_fatbin(), compress);
    for (size_t size = 0; size < file.size(); ++size) {
      ASSERT_EQ(try_open(file.substr(0, size)), FOLDSMITH_ERROR_CORRUPT) << size;
    }
    EXPECT_OK(try_open(file + std::string(100, '\0')));
  }
}

TEST(Format, EveryChangedByteIsRefusedOrChangesNothing) {
  const std::string plain = write_fatbin(sample_fatbin());
  for (const bool compress : {false, true}) {
    std::string file = write_fatbin(sample_fatbin(), compress);
    for (size_t at = 0; at < file.size(); ++at) {
      for (const int flip : {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0xff}) {
        file[at] = static_cast<char>(file[at] ^ flip);
        if (try_open(file) == FOLDSMITH_OK) {
          ASSERT_EQ(write_fatbin(parse_fatbin(file, "file")), plain) << at;
        }
        file[at] = static_cast<char>(file[at] ^ flip);
      }
    }
  }
}

TEST(Format, DamageIsNamed) {
  std::string file = write_fatbin(sample_fatbin());
  file[file.rfind(ELFMAG) + 20] ^= 1;
  EXPECT_TRUE(refused(try_open(file), FOLDSMITH_ERROR_CORRUPT, "code for gfx1100 is damaged"));
  file.back() ^= 1;
  EXPECT_TRUE(refused(try_open(file), FOLDSMITH_ERROR_CORRUPT, "manifest is damaged"));
  EXPECT_TRUE(refused(try_open("name = 'llm'"), FOLDSMITH_ERROR_CORRUPT, "not a fat binary"));
  EXPECT_TRUE(
      refused(try_open(encode_bundle({})), FOLDSMITH_ERROR_CORRUPT, "no foldsmith manifest"));
}

TEST(Format, ANewerFormatSaysWhichVersionItNeeds) {
  std::string file = write_fatbin(sample_fatbin());
  overwrite<uint32_t>(file, file.find(runtime::kManifestMagic) + 8, 7);
  EXPECT_TRUE(refused(try_open(file), FOLDSMITH_ERROR_UNSUPPORTED, "format version 7"));
}

TEST(Format, LaterFieldsAndEntriesAreSkippedButNotMerged) {
  FatBinary later = sample_fatbin({"gfx942"});
  later.revision = kRevision + 1;
  const TargetCode* code = later.targets.data();
  const std::string manifest =
      seal_manifest(encode_manifest_body(later, {&code, 1}) + "new field", 1);
  const BundleEntry entries[] = {{"manifest", manifest},
                                 {"new_entry", "?"},
                                 {"hipv4-amdgcn-amd-amdhsa--gfx942", code->code_object}};
  const FatBinary read = parse_fatbin(encode_bundle(entries), "file");
  EXPECT_EQ(write_fatbin(read), write_fatbin(later));
  FatBinary whole;
  EXPECT_TRUE(throws([&] { merge_fatbin(whole, read, "b"); }, "b: a later release"));
}

TEST(Format, CompressedHeadersAreChecked) {
  const std::string file = write_fatbin(sample_fatbin(), true);
  const auto with = [&](size_t offset, auto value) {
    std::string changed = file;
    overwrite(changed, offset, value);
    return try_open(changed);
  };
  EXPECT_TRUE(refused(with(4, uint16_t{1}), FOLDSMITH_ERROR_UNSUPPORTED, "version 1"));
  EXPECT_TRUE(refused(with(6, uint16_t{0}), FOLDSMITH_ERROR_UNSUPPORTED, "method 0"));
  EXPECT_TRUE(refused(with(12, uint32_t{1} << 31), FOLDSMITH_ERROR_UNSUPPORTED, "the limit is"));
  EXPECT_TRUE(refused(with(12, uint32_t{1} << 29), FOLDSMITH_ERROR_CORRUPT, "damaged"));

  // Version 3, which newer bundlers write, has the same fields with 64-bit sizes.
  std::string wide = file.substr(0, 8) + std::string(16, '\0') + file.substr(16);
  overwrite<uint16_t>(wide, 4, 3);
  overwrite<uint64_t>(wide, 8, wide.size());
  overwrite<uint64_t>(wide, 16, write_fatbin(sample_fatbin()).size());
  EXPECT_OK(try_open(wide));
}

TEST(Format, VariantsThatPointAstrayAreRefused) {
  const std::pair<std::function<void(Dispatch&)>, std::string> faults[] = {
      {[](Dispatch& d) { d.nodes[5].a = 5; }, "invalid formula"},
      {[](Dispatch& d) { d.nodes[2].value = 2; }, "invalid formula"},
      {[](Dispatch& d) { d.variants[0].condition = d.nodes.size(); }, "invalid formula"},
      {[](Dispatch& d) { d.variants[1].launches[0].arguments[0].index = 1; }, "invalid argument"},
      {[](Dispatch& d) { d.variants[1].launches[0].block[1] = 17; }, "invalid workgroup size"},
      {[](Dispatch& d) { d.variants[1].launches[0].arguments.resize(258); },
       "size of kernel arguments"},
      {[](Dispatch& d) { d.variants[1].launches.resize(21); },
       "21 launches in a variant; the limit is 20"},
      {[](Dispatch& d) { d.variants[2].phase = 2; }, "invalid phase"},
      {[](Dispatch& d) { d.variants[1].phase = 1; }, "invalid phase"},
      {[](Dispatch& d) {
         d.variants[1].launches[0].arguments.resize(256);
         d.variants[1].launches.assign(20, Launch(d.variants[1].launches[0]));
         d.variants[2] = d.variants[1];
         d.variants[2].phase = 1;
       },
       "size of all phases' arguments"},
      {[](Dispatch& d) { d.nodes.resize(4097); }, "the limit is 4096"},
  };
  for (const auto& [damage, words] : faults) {
    FatBinary fatbin = sample_fatbin();
    damage(fatbin.targets[1].dispatches[0]);
    EXPECT_TRUE(throws([&] { write_fatbin(fatbin); }, words));
  }
}

TEST(Format, OnlyPhasesNeedTheNewestFormatAndOldFilesKeepTheirs) {
  const FatBinary released = read_fatbin(FOLDSMITH_SOURCE_DIR "/tests/fixtures/format1.fatbin");
  EXPECT_EQ(released.format, 1);
  const FatBinary rewritten = parse_fatbin(write_fatbin(released), "rewritten");
  EXPECT_EQ(rewritten.format, 2);
  EXPECT_EQ(interface_id(rewritten), interface_id(released));

  FatBinary phased = sample_fatbin();
  phased.targets[1].dispatches[0].variants[2].phase = 1;
  const FatBinary read = parse_fatbin(write_fatbin(phased), "phased");
  EXPECT_EQ(read.format, FOLDSMITH_FORMAT_VERSION);
  EXPECT_EQ(write_fatbin(read), write_fatbin(phased));
}

TEST(Format, WhatALaterReleaseAddedIsUnsupportedRatherThanCorrupt) {
  const std::pair<std::function<void(FatBinary&, Dispatch&)>, std::string> additions[] = {
      {[](FatBinary& f, auto&) { f.kernels[0].inputs[0].dtype = DType{200}; }, "type 200"},
      {[](auto&, Dispatch& d) { d.nodes[5].op = FormulaOp{200}; }, "formula operation 200"},
      {[](auto&, Dispatch& d) { d.requirements[0].kind = Requirement::Kind{200}; },
       "requirement kind 200"},
      {[](auto&, Dispatch& d) {
         d.variants[1].launches[0].arguments[0].kind = Argument::Kind{200};
       },
       "argument kind 200"},
  };
  for (const auto& [add, words] : additions) {
    FatBinary later = sample_fatbin({"gfx942"});
    TargetCode* code = later.targets.data();
    add(later, code->dispatches[0]);
    const std::string manifest = seal_manifest(encode_manifest_body(later, {&code, 1}), 1);
    const BundleEntry entries[] = {{"manifest", manifest},
                                   {"hipv4-amdgcn-amd-amdhsa--gfx942", code->code_object}};
    Library library(nullptr, foldsmith_close);
    foldsmith_status status = try_open(encode_bundle(entries), FOLDSMITH_STUB_HIP, library);
    if (status == FOLDSMITH_OK) status = foldsmith_preload(library.get());
    EXPECT_TRUE(refused(status, FOLDSMITH_ERROR_UNSUPPORTED, words + ", which needs a later"));
  }
}

TEST(Format, ArraysOfFormat2AreReadBackAndChecked) {
  const FatBinary original = sample_fatbin_of_format_2();
  EXPECT_EQ(parse_fatbin(write_fatbin(original), "file").kernels, original.kernels);
  const std::pair<std::function<void(Parameter&)>, std::string> faults[] = {
      {[](Parameter& top) { top.layout = {0, 0}; }, "invalid layout"},
      {[](Parameter& top) { top.layout = {0}; }, "invalid layout"},
      {[](Parameter& top) { top.strides = {{1}}; }, "invalid list of strides"},
      {[](Parameter& top) { top.shape[0].size.dim = 3; }, "invalid size"},
      {[](Parameter& top) { top.may_alias = 4; }, "invalid alias"},
  };
  for (const auto& [damage, words] : faults) {
    FatBinary fatbin = original;
    damage(fatbin.kernels[0].outputs[1]);
    EXPECT_TRUE(throws([&] { write_fatbin(fatbin); }, words));
  }
}

TEST(Merge, EqualsTheSingleBuild) {
  FatBinary whole;
  for (const char* target : {"gfx1100", "gfx90a", "gfx1100", "gfx942"}) {
    merge_fatbin(whole, parse_fatbin(write_fatbin(sample_fatbin({target})), target), target);
  }
  EXPECT_EQ(write_fatbin(whole), write_fatbin(sample_fatbin({"gfx90a", "gfx942", "gfx1100"})));
}

TEST(Merge, SaysHowPartsDiffer) {
  const std::pair<std::function<void(FatBinary&)>, std::string> changes[] = {
      {[](FatBinary& f) { f.name = "other"; }, "its name is other, not sample"},
      {[](FatBinary& f) { f.kernels[0].name = "top"; }, "the kernel top in place of peak"},
      {[](FatBinary& f) { f.kernels[0].definition += "x"; }, "peak is defined differently"},
      {[](FatBinary& f) { f.kernels.push_back(f.kernels[0]); }, "kernel count is 2, not 1"},
      {[](FatBinary& f) { f.targets[0].code_object += "x"; }, "different code for gfx942"},
      {[](FatBinary& f) { f.targets[1].dispatches[0].variants.pop_back(); },
       "different code for gfx1100"},
  };
  for (const auto& [change, words] : changes) {
    FatBinary whole = sample_fatbin();
    FatBinary part = whole;
    change(part);
    EXPECT_TRUE(throws([&] { merge_fatbin(whole, part, "part"); }, words));
  }
}

TEST(Formula, OperationsAreDefinedAtTheEdges) {
  EXPECT_EQ(apply(FormulaOp::kAdd, INT64_MAX, 1, 0), INT64_MAX);
  EXPECT_EQ(apply(FormulaOp::kSubtract, 0, INT64_MIN, 0), INT64_MAX);
  EXPECT_EQ(apply(FormulaOp::kSubtract, -2, INT64_MAX, 0), INT64_MIN);
  EXPECT_EQ(apply(FormulaOp::kMultiply, INT64_MAX, -2, 0), INT64_MIN);
  EXPECT_EQ(apply(FormulaOp::kDivide, INT64_MIN, -1, 0), INT64_MAX);
  EXPECT_EQ(apply(FormulaOp::kDivide, 5, 0, 0), 0);
  EXPECT_EQ(apply(FormulaOp::kDivideUp, INT64_MAX, 2, 0), int64_t{1} << 62);
  EXPECT_EQ(apply(FormulaOp::kDivideUp, -7, 2, 0), -3);
  EXPECT_EQ(apply(FormulaOp::kCeilLog2, 1025, 0, 0), 11);
  EXPECT_EQ(apply(FormulaOp::kPowerOfTwo, 99, 0, 0), int64_t{1} << 62);
}

TEST(Formula, PowersOfTwoDivideLikeOtherNumbers) {
  for (int64_t a = 0; a < 70; ++a) {
    for (int64_t b = 1; b <= 33; ++b) {
      EXPECT_EQ(apply(FormulaOp::kDivide, a, b, 0), a / b);
      EXPECT_EQ(apply(FormulaOp::kDivideUp, a, b, 0), (a + b - 1) / b);
    }
  }
}

TEST(Formula, ARangeHoldsEveryValueOfItsOperands) {
  constexpr runtime::Range kRanges[] = {{-3, -3}, {-4, -2}, {-2, 3}, {0, 0},
                                        {0, 2},   {2, 2},   {1, 5}};
  for (size_t number = static_cast<size_t>(FormulaOp::kAdd); number < runtime::kFormulaOpCount;
       ++number) {
    const auto op = static_cast<FormulaOp>(number);
    for (const runtime::Range a : kRanges) {
      for (const runtime::Range b : kRanges) {
        const runtime::Range range = runtime::range_of(op, a, b, {9, 9});
        for (int64_t x = a.min; x <= a.max; ++x) {
          for (int64_t y = b.min; y <= b.max; ++y) ASSERT_TRUE(range.holds(apply(op, x, y, 9)));
        }
        if (a.min == a.max && b.min == b.max) ASSERT_EQ(range.min, range.max);
      }
    }
  }
}

TEST(Formula, ReciprocalsDivideExactly) {
  for (const int bits : {32, 64}) {
    const int64_t top = bits == 32 ? INT32_MAX : INT64_MAX;
    for (const int64_t d : {int64_t{1}, int64_t{3}, int64_t{7}, int64_t{4096}, top / 3, top}) {
      const auto m = static_cast<uint64_t>(apply(FormulaOp::kReciprocal, d, bits, 0));
      for (const int64_t n : {int64_t{0}, d - 1, d, top / d * d - 1, top / d * d, top}) {
        const auto high = static_cast<uint64_t>(static_cast<__uint128_t>(n) * m >> bits);
        EXPECT_EQ((high + n) >> runtime::ceil_log2(d), static_cast<uint64_t>(n / d))
            << n << "/" << d;
      }
    }
  }
}

TEST(Evaluator, GivesTheLoadersDecision) {
  const DispatchEvaluator evaluator(sample_fatbin().kernels[0], sample_dispatch(), 10);
  const auto decide = [&](std::vector<int64_t> dims) { return evaluator.decide(dims); };
  EXPECT_EQ(decide({3, 1000}).variants, ChosenVariants{1});
  const Decision split = decide({3, 1002});
  EXPECT_EQ(split.variants, ChosenVariants{2});
  EXPECT_EQ(split.workspace_bytes, 120U);
  EXPECT_EQ(split.grids, (std::vector<std::array<uint32_t, 3>>{{10, 3, 1}, {3, 1, 1}}));
  EXPECT_EQ(split.values[sample_dispatch().variants[2].launches[0].arguments[2].index], 1002);
  EXPECT_EQ(decide({3, 7}).refusal, "peak: columns is 7, but must be a multiple of 2");
  EXPECT_EQ(decide({3}).status, FOLDSMITH_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(decide({}).status, FOLDSMITH_ERROR_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace foldsmith
