// usage: cuda_rig_prepare FOLDER [CASE...]
// Writes all the sources of the CUDA rig, for the whole benchmark suite or some of its cases.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "tool/emit/device_headers.h"
#include "tool/emit/generate.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

namespace fs = std::filesystem;

/// Like an SM, its units run waves of 32 lanes, 2048 threads in all.
constexpr std::string_view kTarget = "gfx1100";

template <typename Items, typename Format>
std::string braced(const Items& items, Format format) {
  std::vector<std::string> texts;
  std::ranges::transform(items, std::back_inserter(texts), format);
  return fmt::format("{{{}}}", fmt::join(texts, ",\n"));
}

std::string launch_text(const Launch& launch) {
  return fmt::format("{{\"{}\", {{{}}}, {{{}}}, {}}}", launch.symbol, fmt::join(launch.grid, ", "),
                     fmt::join(launch.block, ", "), braced(launch.arguments, [](Argument argument) {
                       return fmt::format("{{Kind({}), {}}}", static_cast<int>(argument.kind),
                                          argument.index);
                     }));
}

/// Whether each run of neighbours in the input starts and ends on a multiple of 16 bytes.
bool is_aligned(const nlohmann::json& test, const Kernel& kernel) {
  const auto [outer, kept, inner] = test.at("view").get<std::array<int64_t, 3>>();
  const int64_t run = inner > 1 ? inner : kept;
  return test.at("offset") == 0 && run * size_of(kernel.inputs.at(0).dtype) % 16 == 0;
}

/// The generated source as it is, and then its Dispatch as an initializer. The namespace `space`
/// keeps a kernel's aligned and unaligned builds apart.
std::string kernel_file(const Kernel& kernel, const std::string& space, bool aligned) {
  const GeneratedKernel generated = generate_kernel(kernel, parse_target(kTarget).value());
  std::set<std::string> symbols;
  for (const Variant& variant : generated.dispatch.variants) {
    for (const Launch& launch : variant.launches) symbols.insert(launch.symbol);
  }
  const auto node_text = [](const runtime::FormulaNode& node) {
    return fmt::format("{{FormulaOp({}), {}, {}, {}, int64_t({}U)}}", static_cast<int>(node.op),
                       node.a, node.b, node.c, static_cast<uint64_t>(node.value));
  };
  const auto variant_text = [](const Variant& variant) {
    return fmt::format("{{\"{}\", {}, {}, {}}}", variant.name, variant.condition,
                       variant.workspace_bytes, braced(variant.launches, launch_text));
  };
  const auto function_text = [](const std::string& symbol) {
    return fmt::format("{{\"{0}\", reinterpret_cast<const void*>(&fs::{0})}}", symbol);
  };
  return fmt::format(
      R"(#define FS_ALIGNED {}
#define fs {}
{}
#include "rig.h"

rig::Plan plan_{}() {{
using foldsmith::runtime::FormulaOp;
using Kind = foldsmith::Argument::Kind;
return {{{{{}, {{}}, {}}}, {}}};
}}
)",
      aligned, space, generated.source, space, braced(generated.dispatch.nodes, node_text),
      braced(generated.dispatch.variants, variant_text), braced(symbols, function_text));
}

/// The name of the kernel's rig::Op. A staged kernel is known by its name; others must have one
/// input and one output of the types that the rig checks.
std::string_view rig_op(const Kernel& kernel) {
  if (kernel.name.starts_with("rms_norm")) return "Op::kRmsNorm";
  if (kernel.name.starts_with("softmax")) return "Op::kSoftmax";
  if (kernel.name.starts_with("quantise")) return "Op::kQuantise";
  const Stage& output = kernel.stage_of(0);
  const DType in = kernel.inputs.at(0).dtype;
  const bool gives_integers =
      output.op == Op::kArgMax || (output.op == Op::kSum && in == DType::kI8);
  if (kernel.inputs.size() + kernel.outputs.size() + kernel.scalars.size() == 2 &&
      (in == DType::kF32 || in == DType::kF16 || in == DType::kBF16 || in == DType::kI8) &&
      output.out_dtype == (gives_integers ? DType::kI64 : DType::kF32)) {
    if (output.op == Op::kSum) return "Op::kSum";
    if (output.op == Op::kArgMax) return "Op::kArgMax";
    if (output.op == Op::kVar) return "Op::kVar";
  }
  throw Error(fmt::format("the rig cannot check {}", kernel.name));
}

std::string case_text(const nlohmann::json& test, const Kernel& kernel, const std::string& space) {
  const auto view = test.at("view").get<std::array<int64_t, 3>>();
  std::vector<int64_t> dims;
  dims.reserve(kernel.dims.size());
  for (const Dim& dim : kernel.dims) dims.push_back(test.at("dims").at(dim.name));
  const DType dtype = kernel.inputs.at(0).dtype;
  // CUB reduces only contiguous ranges.
  const std::string peer =
      view[0] > 1 || !is_plain_reduction(kernel)
          ? "nullptr"
          : fmt::format("peer<{}, {}, {}>", rig_op(kernel), name_of(dtype), view[1] > 1);
  return fmt::format("{{\"{}\", {}, DType({}), {{{}}}, {}, {{{}}}, plan_{}, {}}},\n",
                     test.at("name").get<std::string>(), rig_op(kernel), static_cast<int>(dtype),
                     fmt::join(view, ", "), test.at("offset").get<int64_t>(), fmt::join(dims, ", "),
                     space, peer);
}

void prepare(const fs::path& folder, const std::set<std::string>& wanted) {
  const fs::path root = FOLDSMITH_SOURCE_DIR;
  make_folder(folder);
  for (const DeviceHeader& header : device_headers()) {
    make_folder((folder / header.name).parent_path());
    write_file(folder / header.name, header.text);
  }
  // This replaces builtins.h with its twin.
  fs::copy(root / "tests/bench/cuda/rig", folder,
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  for (const fs::path header : {"runtime/format.h", "runtime/formula.h", "tool/tiling/dispatch.h",
                                "tool/ir/dtype.h", "tool/ir/table.h"}) {
    make_folder(folder / header.parent_path());
    write_file(folder / header, read_file(root / header));
  }

  const Spec spec = read_spec(root / "tests/bench/suite.toml");
  const auto suite = nlohmann::json::parse(read_file(root / "tests/bench/suite.json"));
  std::string declarations;
  std::string cases;
  size_t found = 0;
  for (const nlohmann::json& test : suite.at("cases")) {
    if (!wanted.empty() && !wanted.contains(test.at("name"))) continue;
    const auto kernel =
        std::ranges::find(spec.kernels, test.at("kernel").get<std::string>(), &Kernel::name);
    if (kernel == spec.kernels.end()) throw Error("a case's kernel is not in the suite's spec");
    const bool aligned = is_aligned(test, *kernel);
    const std::string space = kernel->name + (aligned ? "_aligned" : "_unaligned");
    write_file(folder / ("kernel_" + space + ".cu"), kernel_file(*kernel, space, aligned));
    declarations += fmt::format("rig::Plan plan_{}();\n", space);
    cases += case_text(test, *kernel, space);
    ++found;
  }
  if (found < wanted.size()) throw Error("the suite lacks a case that was asked for");
  write_file(folder / "cases.cu", fmt::format("#include \"peers.h\"\n\n{}\nstd::vector<rig::Case> "
                                              "rig::cases() {{\nreturn {{\n{}}};\n}}\n",
                                              declarations, cases));
}

}  // namespace
}  // namespace foldsmith

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw foldsmith::Error("usage: cuda_rig_prepare FOLDER [CASE...]");
    foldsmith::prepare(argv[1], {argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
