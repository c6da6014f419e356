#include "tool/fatbin/fatbin.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/bundle.h"
#include "runtime/checksum.h"
#include "runtime/manifest.h"
#include "tool/fatbin/encode.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

constexpr std::string_view kHostEntry = "host-x86_64-unknown-linux-gnu-";

static_assert(std::ranges::equal(kDTypes, runtime::kElementBytes, {}, &DTypeInfo::bytes));

void require_ok(foldsmith_status status, std::string_view origin) {
  if (status != FOLDSMITH_OK) throw Error(fmt::format("{}: {}", origin, foldsmith_last_error()));
}

Parameter convert(const foldsmith_parameter& stored, const foldsmith_array& array) {
  Parameter parameter{
      .name = stored.name, .dtype = static_cast<DType>(stored.dtype), .may_alias = array.may_alias};
  for (size_t axis = 0; axis < array.rank; ++axis) {
    const auto [constant, dim] = array.shape[axis];
    parameter.shape.push_back({{dim < 0 ? constant : 0, dim}, dim < 0 ? 0 : constant});
    if (array.strides == nullptr) {
      parameter.layout.push_back(array.layout[axis]);
    } else {
      parameter.strides.push_back({array.strides[axis].constant, array.strides[axis].dim});
    }
  }
  return parameter;
}

std::optional<uint64_t> default_bits(const void* stored) {
  return stored == nullptr ? std::nullopt : std::optional(*static_cast<const uint64_t*>(stored));
}

Signature convert(const foldsmith_signature& stored) {
  Signature signature{.name = stored.name,
                      .definition = stored.definition,
                      .format = static_cast<int>(stored.definition_format)};
  for (size_t i = 0; i < stored.input_count; ++i) {
    signature.inputs.push_back(convert(stored.inputs[i], *stored.input_arrays[i]));
    signature.inputs.back().default_bits = default_bits(stored.input_defaults[i]);
  }
  for (size_t i = 0; i < stored.output_count; ++i) {
    signature.outputs.push_back(convert(stored.outputs[i], *stored.output_arrays[i]));
  }
  for (const foldsmith_parameter& scalar : std::span(stored.scalars, stored.scalar_count)) {
    signature.scalars.push_back({scalar.name, static_cast<DType>(scalar.dtype),
                                 default_bits(stored.scalar_defaults[signature.scalars.size()])});
  }
  for (const foldsmith_dim& dim : std::span(stored.dims, stored.dim_count)) {
    signature.dims.push_back({dim.name, dim.is_stride != 0, dim.min, dim.max, dim.multiple_of});
  }
  for (const foldsmith_axis& axis : std::span(stored.axes, stored.rank)) {
    if (axis.is_reduced != 0) signature.axes.push_back(static_cast<int>(signature.shape.size()));
    signature.shape.push_back({.fixed = axis.extent, .dim = axis.dim});
  }
  return signature;
}

Launch convert(const runtime::Launch& stored) {
  Launch launch{.symbol = stored.symbol};
  std::ranges::copy(stored.grid, launch.grid);
  std::ranges::copy(stored.block, launch.block);
  std::vector<runtime::Argument> arguments(stored.from_caller.begin(), stored.from_caller.end());
  arguments.insert(arguments.end(), stored.from_formulas.begin(), stored.from_formulas.end());
  std::ranges::sort(arguments, {}, &runtime::Argument::offset);
  for (const runtime::Argument& argument : arguments) {
    launch.arguments.push_back({argument.kind, argument.index});
  }
  return launch;
}

Dispatch convert(const runtime::Dispatch& stored) {
  Dispatch dispatch{.nodes = {stored.nodes.begin(), stored.nodes.end()}};
  for (const runtime::Requirement& requirement : stored.requirements) {
    dispatch.requirements.push_back({requirement.kind, requirement.condition, requirement.message});
  }
  for (const runtime::Variant& variant : stored.variants) {
    dispatch.variants.push_back(
        {variant.name, variant.condition, variant.workspace_bytes, {}, variant.phase});
    for (const runtime::Launch& launch : variant.launches) {
      dispatch.variants.back().launches.push_back(convert(launch));
    }
  }
  return dispatch;
}

/// Runs the loader's reader over the whole file, and hands `visit` each target's dispatches.
template <typename Visit>
runtime::Manifest walk(std::string_view bytes, std::string_view origin, runtime::Arena& arena,
                       const Visit& visit) {
  runtime::Manifest manifest{};
  require_ok(runtime::read_manifest(as_bytes(bytes), arena, manifest), origin);
  for (const runtime::TargetEntry& target : manifest.targets) {
    runtime::Arena scratch;
    runtime::Span<runtime::Dispatch> dispatches;
    require_ok(runtime::read_dispatches(manifest, target, scratch, dispatches), origin);
    visit(target, dispatches);
  }
  return manifest;
}

std::vector<const TargetCode*> in_canonical_order(const FatBinary& fatbin) {
  std::vector<const TargetCode*> targets;
  std::vector<std::string> ids;
  for (const TargetCode& code : fatbin.targets) {
    if (std::ranges::find(ids, code.target) != ids.end()) {
      throw Error(fmt::format("{} has the target {} twice", fatbin.name, code.target));
    }
    ids.push_back(code.target);
    targets.push_back(&code);
  }
  check_targets_can_share_a_bundle(ids);
  std::ranges::sort(targets, target_precedes, &TargetCode::target);
  return targets;
}

/// Loaders of format 2 would run only the first phase. They can run any file without phases.
uint32_t least_format(const FatBinary& fatbin) {
  for (const TargetCode& code : fatbin.targets) {
    for (const Dispatch& dispatch : code.dispatches) {
      if (!dispatch.variants.empty() && dispatch.variants.back().phase > 0) return 3;
    }
  }
  return 2;
}

/// Says how two interfaces differ.
std::string first_difference(const FatBinary& earlier, const FatBinary& part) {
  if (earlier.name != part.name) {
    return fmt::format("its name is {}, not {}", part.name, earlier.name);
  }
  for (size_t i = 0; i < std::min(earlier.kernels.size(), part.kernels.size()); ++i) {
    const Signature& expected = earlier.kernels[i];
    const Signature& found = part.kernels[i];
    if (expected.name != found.name) {
      return fmt::format("it has the kernel {} in place of {}", found.name, expected.name);
    }
    if (encode_interface({.kernels = {expected}}) != encode_interface({.kernels = {found}})) {
      return fmt::format("its kernel {} is defined differently", found.name);
    }
  }
  return fmt::format("its kernel count is {}, not {}", part.kernels.size(), earlier.kernels.size());
}

}  // namespace

std::string write_fatbin(const FatBinary& fatbin, bool compress) {
  const std::vector<const TargetCode*> targets = in_canonical_order(fatbin);
  const std::string manifest =
      seal_manifest(encode_manifest_body(fatbin, targets), least_format(fatbin));
  std::vector<BundleEntry> entries = {{.id = std::string(kHostEntry)}};
  for (const TargetCode* code : targets) {
    entries.push_back({runtime::kCodeEntryPrefix + code->target, code->code_object});
  }
  entries.push_back({runtime::kManifestEntry, manifest});
  std::string bundle = encode_bundle(entries);

  runtime::Arena arena;
  walk(bundle, "the loader would refuse " + fatbin.name, arena, [](auto&, auto&) {});
  if (compress) return compress_bundle(bundle);
  return bundle;
}

FatBinary parse_fatbin(std::string_view bytes, std::string_view origin) {
  FatBinary fatbin;
  runtime::Arena arena;
  const runtime::Manifest manifest = walk(
      bytes, origin, arena,
      [&](const runtime::TargetEntry& target, runtime::Span<runtime::Dispatch> dispatches) {
        TargetCode& code = fatbin.targets.emplace_back();
        code.target = target.id;
        code.code_object.assign(reinterpret_cast<const char*>(target.code.data), target.code.size);
        for (const auto& dispatch : dispatches) code.dispatches.push_back(convert(dispatch));
      });
  fatbin.name = manifest.name;
  fatbin.format = manifest.format;
  fatbin.revision = manifest.revision;
  for (const foldsmith_signature& stored : manifest.kernels) {
    fatbin.kernels.push_back(convert(stored));
  }
  return fatbin;
}

FatBinary read_fatbin(const std::filesystem::path& path) {
  return parse_fatbin(read_file(path, runtime::kMaxFileBytes), path.string());
}

bool is_compressed_fatbin(std::string_view bytes) {
  return runtime::is_compressed(as_bytes(bytes));
}

void merge_fatbin(FatBinary& whole, FatBinary part, std::string_view origin) {
  if (part.revision > kRevision) {
    throw Error(
        fmt::format("{}: a later release of foldsmith wrote it, and merging with this one "
                    "would lose fields",
                    origin));
  }
  if (whole.name.empty()) {
    whole = std::move(part);
    return;
  }
  if (encode_interface(whole) != encode_interface(part)) {
    throw Error(fmt::format("{}: not built from the same spec as the files before it: {}", origin,
                            first_difference(whole, part)));
  }
  for (TargetCode& code : part.targets) {
    const auto known = std::ranges::find(whole.targets, code.target, &TargetCode::target);
    if (known == whole.targets.end()) {
      whole.targets.push_back(std::move(code));
    } else if (known->code_object != code.code_object ||
               encode_dispatches(known->dispatches) != encode_dispatches(code.dispatches)) {
      throw Error(
          fmt::format("{}: a file before it has different code for {}", origin, code.target));
    }
  }
}

uint64_t interface_id(const FatBinary& fatbin) {
  return runtime::checksum(as_bytes(encode_interface(fatbin)));
}

}  // namespace foldsmith
