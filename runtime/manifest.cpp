#include "runtime/manifest.h"

#include "runtime/arrays.h"
#include "runtime/bundle.h"
#include "runtime/checksum.h"
#include "runtime/cursor.h"

namespace foldsmith::runtime {
namespace {

constexpr size_t kMaxWorkgroupSize = 1024;

const foldsmith_parameter* read_parameters(Cursor& in, const char* what, size_t& out_count) {
  const auto parameters = in.list<foldsmith_parameter>(kMaxParameters, what);
  for (foldsmith_parameter& parameter : parameters) {
    Cursor item = in.record();
    parameter.name = item.string();
    parameter.dtype = static_cast<foldsmith_dtype>(item.kind(sizeof kElementBytes, "type"));
    parameter.element_bytes = kElementBytes[parameter.dtype];
  }
  out_count = parameters.size;
  return parameters.data;
}

foldsmith_dim read_dim(Cursor in) {
  const foldsmith_dim dim{
      .name = in.string(),
      .min = in.signed_number(),
      .max = in.signed_number(),
      .multiple_of = in.signed_number(),
      .is_stride = static_cast<int>(in.index(2, "dim")),
  };
  in.require(dim.multiple_of > 0, "dim");
  return dim;
}

foldsmith_axis read_axis(Cursor in, size_t dim_count) {
  return {
      .extent = in.signed_number(),
      .dim = static_cast<int>(in.index(dim_count + 1, "axis")) - 1,
      .is_reduced = static_cast<int>(in.index(2, "axis")),
  };
}

void read_signature(Cursor in, foldsmith_signature& signature) {
  signature.name = in.string();
  signature.definition = in.string();
  signature.inputs = read_parameters(in, "inputs", signature.input_count);
  signature.outputs = read_parameters(in, "outputs", signature.output_count);
  signature.scalars = read_parameters(in, "scalars", signature.scalar_count);

  const auto dims = in.list<foldsmith_dim>(kMaxParameters, "dims");
  for (foldsmith_dim& dim : dims) dim = read_dim(in.record());
  signature.dims = dims.data;
  signature.dim_count = dims.size;

  const auto axes = in.list<foldsmith_axis>(kMaxParameters, "axes");
  for (foldsmith_axis& axis : axes) axis = read_axis(in.record(), dims.size);
  signature.axes = axes.data;
  signature.rank = axes.size;
  read_arrays(in, signature);
}

void read_interface(Cursor in, Manifest& manifest) {
  manifest.interface_id = checksum(in.rest());
  manifest.name = in.string();
  manifest.kernels = in.list<foldsmith_signature>(kMaxKernels, "kernels");
  for (foldsmith_signature& signature : manifest.kernels) read_signature(in.record(), signature);
}

/// Leaves a fault in the encoding for the caller to find in its cursor.
Status read_target(Cursor in, Bytes bundle, TargetEntry& target) {
  target.id = in.string();
  target.members = in.string();
  const uint64_t code_checksum = in.number();
  target.dispatches = in.record().rest();
  if (!in.ok()) return FOLDSMITH_OK;
  target.code = find_entry(bundle, kCodeEntryPrefix, target.id);
  if (target.code.data != nullptr && checksum(target.code) == code_checksum) return FOLDSMITH_OK;
  return fail(FOLDSMITH_ERROR_CORRUPT, "the code for %s is %s", target.id,
              target.code.data == nullptr ? "missing" : "damaged: its checksum is wrong");
}

/// Checks the manifest's header, and gives what follows it.
Status find_manifest(Bytes bundle, uint32_t& out_format, Bytes& out_body) {
  const Bytes entry = find_entry(bundle, "", kManifestEntry);
  if (entry.size < kManifestHeaderBytes || memcmp(entry.data, kManifestMagic, 8) != 0) {
    return fail(FOLDSMITH_ERROR_CORRUPT, "the offload bundle has no foldsmith manifest");
  }
  const auto format = load<uint32_t>(&entry[8]);
  if (format > FOLDSMITH_FORMAT_VERSION) {
    return fail(FOLDSMITH_ERROR_UNSUPPORTED,
                "the fat binary needs a loader for format version %u; foldsmith %s reads up to "
                "version %d",
                format, foldsmith_version(), FOLDSMITH_FORMAT_VERSION);
  }
  out_format = format;
  out_body = {entry.data + kManifestHeaderBytes, entry.size - kManifestHeaderBytes};
  if (format == 0 || checksum(out_body) != load<uint64_t>(&entry[12])) {
    return fail(FOLDSMITH_ERROR_CORRUPT, "the manifest is damaged: its checksum is wrong");
  }
  return FOLDSMITH_OK;
}

uint16_t read_node_id(Cursor& in, size_t limit) {
  return static_cast<uint16_t>(in.index(limit, "formula"));
}

void read_node(Cursor& in, size_t position, size_t dim_count, FormulaNode& node) {
  node.op = static_cast<FormulaOp>(in.kind(kFormulaOpCount, "formula operation"));
  if (node.op == FormulaOp::kConstant) {
    node.value = in.signed_number();
  } else if (node.op == FormulaOp::kDim) {
    node.value = static_cast<int64_t>(in.index(dim_count, "formula"));
  } else if (node.op != FormulaOp::kComputeUnits) {
    node.a = read_node_id(in, position);
    node.b = read_node_id(in, position);
    node.c = read_node_id(in, position);
  }
}

/// How many things an argument of that kind may choose from.
size_t choices(ArgumentKind kind, const foldsmith_signature& signature, size_t node_count) {
  switch (kind) {
    case ArgumentKind::kInput:
      return signature.input_count;
    case ArgumentKind::kOutput:
      return signature.output_count;
    case ArgumentKind::kWorkspace:
      return 1;
    case ArgumentKind::kScalar:
      return signature.scalar_count;
    case ArgumentKind::kValue32:
    case ArgumentKind::kValue64:
      break;
  }
  return node_count;
}

Argument read_argument(Cursor& in, const foldsmith_signature& signature, size_t node_count) {
  const auto kind = static_cast<ArgumentKind>(in.kind(kArgumentKindCount, "argument kind"));
  const size_t index = in.index(choices(kind, signature, node_count), "argument");
  Argument argument{.kind = kind, .bytes = 8, .index = static_cast<uint16_t>(index)};
  if (argument.kind == ArgumentKind::kValue32) argument.bytes = 4;
  if (argument.kind == ArgumentKind::kScalar && in.ok()) {
    argument.bytes = static_cast<uint8_t>(signature.scalars[argument.index].element_bytes);
  }
  return argument;
}

/// The caller's arguments fill the list from its front, and the formulas' from its back, so that a
/// warm launch walks only the former.
void read_arguments(Cursor& in, const foldsmith_signature& signature, size_t node_count,
                    Launch& launch) {
  const auto all = in.list<Argument>(kMaxArgumentBytes, "kernel arguments");
  size_t front = 0;
  size_t back = all.size;
  size_t end = 0;
  while (front < back) {
    Argument argument = read_argument(in, signature, node_count);
    argument.offset = static_cast<uint16_t>((end + argument.bytes - 1) & -size_t{argument.bytes});
    end = argument.offset + argument.bytes;
    const bool is_formula =
        argument.kind == ArgumentKind::kValue32 || argument.kind == ArgumentKind::kValue64;
    all[is_formula ? --back : front++] = argument;
  }
  in.require(end <= kMaxArgumentBytes, "size of kernel arguments");
  launch.from_caller = {all.data, front};
  launch.from_formulas = {all.data + front, all.size - front};
  launch.argument_words = (end + 7) / 8;
}

void read_launch(Cursor in, const foldsmith_signature& signature, size_t node_count,
                 Launch& launch) {
  launch.symbol = in.string();
  for (uint16_t& node : launch.grid) node = read_node_id(in, node_count);
  size_t threads = 1;
  for (uint32_t& extent : launch.block) {
    extent = static_cast<uint32_t>(in.index(kMaxWorkgroupSize + 1, "workgroup size"));
    threads *= extent;
  }
  in.require(threads > 0 && threads <= kMaxWorkgroupSize, "workgroup size");
  read_arguments(in, signature, node_count, launch);
}

void read_variant(Cursor in, const foldsmith_signature& signature, size_t node_count,
                  Variant& variant) {
  variant.name = in.string();
  variant.condition = read_node_id(in, node_count);
  variant.workspace_bytes = read_node_id(in, node_count);
  variant.launches = in.list<Launch>(kMaxLaunches, "launches in a variant");
  for (Launch& launch : variant.launches) read_launch(in.record(), signature, node_count, launch);
  if (in.rest().size > 0) variant.phase = static_cast<uint16_t>(in.index(kMaxPhases, "phase"));
}

void measure_phases(Cursor& in, Dispatch& dispatch) {
  size_t earlier_words = kDecisionPhases;
  dispatch.phases = 1;
  dispatch.decision_words = earlier_words;
  for (const Variant& variant : dispatch.variants) {
    if (variant.phase == dispatch.phases) {
      ++dispatch.phases;
      earlier_words = dispatch.decision_words;
    }
    in.require(variant.phase + 1U == dispatch.phases, "phase");
    size_t words = earlier_words + 1;
    for (const Launch& launch : variant.launches) words += kGridWords + launch.argument_words;
    if (words > dispatch.decision_words) dispatch.decision_words = words;
  }
  in.require(dispatch.decision_words <= kMaxDecisionBytes / sizeof(uint64_t),
             "size of all phases' arguments");
}

Requirement read_requirement(Cursor in, size_t node_count) {
  return {.kind = static_cast<RequirementKind>(in.kind(kRequirementKindCount, "requirement kind")),
          .condition = read_node_id(in, node_count),
          .message = in.string()};
}

void read_dispatch(Cursor in, const foldsmith_signature& signature, Dispatch& dispatch) {
  dispatch.nodes = in.list<FormulaNode>(kMaxFormulaNodes, "formula nodes");
  const size_t node_count = dispatch.nodes.size;
  for (size_t i = 0; i < node_count; ++i) read_node(in, i, signature.dim_count, dispatch.nodes[i]);
  dispatch.requirements = in.list<Requirement>(kMaxVariants, "requirements");
  for (Requirement& requirement : dispatch.requirements) {
    requirement = read_requirement(in.record(), node_count);
  }
  dispatch.variants = in.list<Variant>(kMaxVariants * kMaxPhases, "variants");
  for (Variant& variant : dispatch.variants)
    read_variant(in.record(), signature, node_count, variant);
  measure_phases(in, dispatch);
}

}  // namespace

Status read_manifest(Bytes file, Arena& arena, Manifest& out_manifest) {
  Bytes bundle;
  FOLDSMITH_TRY(open_bundle(file, arena, bundle));
  Bytes body;
  FOLDSMITH_TRY(find_manifest(bundle, out_manifest.format, body));

  Status outcome = FOLDSMITH_OK;
  Cursor in(body, arena, outcome);
  out_manifest.revision = in.number();
  read_interface(in.record(), out_manifest);
  out_manifest.targets = in.list<TargetEntry>(kMaxTargets, "targets");
  for (TargetEntry& target : out_manifest.targets) {
    FOLDSMITH_TRY(read_target(in.record(), bundle, target));
  }
  return outcome;
}

Status read_dispatches(const Manifest& manifest, const TargetEntry& target, Arena& arena,
                       Span<Dispatch>& out_dispatches) {
  Status outcome = FOLDSMITH_OK;
  Cursor in(target.dispatches, arena, outcome);
  out_dispatches = in.list<Dispatch>(kMaxKernels, "kernels");
  in.require(out_dispatches.size == manifest.kernels.size, "count of kernels");
  for (size_t i = 0; i < out_dispatches.size && in.ok(); ++i) {
    read_dispatch(in.record(), manifest.kernels[i], out_dispatches[i]);
  }
  return outcome;
}

}  // namespace foldsmith::runtime
