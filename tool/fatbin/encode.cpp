#include "tool/fatbin/encode.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "runtime/checksum.h"
#include "runtime/format.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

using runtime::FormulaOp;

constexpr size_t kPayloadAlignment = 8;
constexpr int kZstdLevel = 9;

template <typename T>
void append_fixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// The counterpart of runtime::Cursor.
class Encoder {
 public:
  std::string bytes;

  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }

  void signed_number(int64_t value) {
    number(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  }

  void string(std::string_view text) { record(std::string(text) + '\0'); }

  void record(std::string_view content) {
    number(content.size());
    bytes += content;
  }

  /// A count, then each item as a record that `encode` fills.
  template <typename Items, typename Encode>
  void records(const Items& items, const Encode& encode) {
    number(items.size());
    for (const auto& item : items) {
      Encoder inner;
      encode(inner, item);
      record(inner.bytes);
    }
  }
};

template <typename Named>
void encode_parameter(Encoder& out, const Named& parameter) {
  out.string(parameter.name);
  out.number(static_cast<uint64_t>(parameter.dtype));
}

void encode_dim(Encoder& out, const Dim& dim) {
  out.string(dim.name);
  out.signed_number(dim.min);
  out.signed_number(dim.max);
  out.signed_number(dim.multiple_of);
  out.number(dim.is_stride ? 1 : 0);
}

void encode_size(Encoder& out, const Size& size, int64_t extra = 0) {
  out.signed_number((size.is_named() ? 0 : size.fixed) + extra);
  out.number(size.dim + 1);
}

void encode_array(Encoder& out, const Parameter& array) {
  Encoder item;
  item.number(array.shape.size());
  for (const auto& [size, extra] : array.shape) encode_size(item, size, extra);
  item.number(array.strides.size());
  for (const Size& stride : array.strides) encode_size(item, stride);
  item.number(array.layout.size());
  for (const int axis : array.layout) item.number(axis);
  item.number(array.may_alias + 1);
  out.record(item.bytes);
}

void encode_defaults(Encoder& out, const Signature& signature) {
  std::vector<std::optional<uint64_t>> all;
  std::ranges::transform(signature.inputs, std::back_inserter(all), &Parameter::default_bits);
  std::ranges::transform(signature.scalars, std::back_inserter(all), &Scalar::default_bits);
  const size_t count = all.size() - std::ranges::count(all, std::optional<uint64_t>());
  if (count > 0) out.number(count);
  for (size_t place = 0; place < all.size(); ++place) {
    if (const std::optional<uint64_t> bits = all[place]) {
      out.number(place);
      out.number(*bits);
    }
  }
}

void encode_signature(Encoder& out, const Signature& signature) {
  out.string(signature.name);
  out.string(signature.definition);
  out.records(signature.inputs, encode_parameter<Parameter>);
  out.records(signature.outputs, encode_parameter<Parameter>);
  out.records(signature.scalars, encode_parameter<Scalar>);
  out.records(signature.dims, encode_dim);
  int axis = 0;
  out.records(signature.shape, [&](Encoder& item, const Size& extent) {
    encode_size(item, extent);
    item.number(std::ranges::count(signature.axes, axis++));
  });
  if (signature.format == 1) return;
  out.number(signature.format);
  for (const Parameter& input : signature.inputs) encode_array(out, input);
  for (const Parameter& output : signature.outputs) encode_array(out, output);
  encode_defaults(out, signature);
}

void encode_node(Encoder& out, const runtime::FormulaNode& node) {
  out.number(static_cast<uint64_t>(node.op));
  if (node.op == FormulaOp::kConstant) {
    out.signed_number(node.value);
  } else if (node.op == FormulaOp::kDim) {
    out.number(node.value);
  } else if (node.op != FormulaOp::kComputeUnits) {
    for (const NodeId operand : {node.a, node.b, node.c}) out.number(operand);
  }
}

void encode_launch(Encoder& out, const Launch& launch) {
  out.string(launch.symbol);
  for (const NodeId node : launch.grid) out.number(node);
  for (const uint32_t extent : launch.block) out.number(extent);
  out.number(launch.arguments.size());
  for (const Argument& argument : launch.arguments) {
    out.number(static_cast<uint64_t>(argument.kind));
    out.number(argument.index);
  }
}

void encode_dispatch(Encoder& out, const Dispatch& dispatch) {
  out.number(dispatch.nodes.size());
  for (const runtime::FormulaNode& node : dispatch.nodes) encode_node(out, node);
  out.records(dispatch.requirements, [](Encoder& item, const Requirement& requirement) {
    item.number(static_cast<uint64_t>(requirement.kind));
    item.number(requirement.condition);
    item.string(requirement.message);
  });
  out.records(dispatch.variants, [](Encoder& item, const Variant& variant) {
    item.string(variant.name);
    item.number(variant.condition);
    item.number(variant.workspace_bytes);
    item.records(variant.launches, encode_launch);
    if (variant.phase > 0) item.number(variant.phase);
  });
}

size_t align_payload(size_t offset) {
  return (offset + kPayloadAlignment - 1) / kPayloadAlignment * kPayloadAlignment;
}

std::string zstd_frame(std::string_view plain) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kZstdLevel);
  // Code objects of sibling targets are nearly equal, and may lie megabytes apart.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) {
    throw Error(fmt::format("cannot compress: {}", ZSTD_getErrorName(size)));
  }
  frame.resize(size);
  return frame;
}

}  // namespace

std::string encode_bundle(std::span<const BundleEntry> entries) {
  std::string out = runtime::kBundleMagic;
  append_fixed<uint64_t>(out, entries.size());
  size_t end = out.size();
  for (const BundleEntry& entry : entries) end += 3 * sizeof(uint64_t) + entry.id.size();
  for (const BundleEntry& entry : entries) {
    end = align_payload(end);
    for (const uint64_t field : {end, entry.payload.size(), entry.id.size()}) {
      append_fixed(out, field);
    }
    out += entry.id;
    end += entry.payload.size();
  }
  out.reserve(end);
  for (const BundleEntry& entry : entries) {
    out.resize(align_payload(out.size()));
    out += entry.payload;
  }
  return out;
}

std::string compress_bundle(std::string_view bundle) {
  constexpr size_t kHeaderBytes = 24;
  std::array<unsigned char, EVP_MAX_MD_SIZE> md5{};
  if (EVP_Digest(bundle.data(), bundle.size(), md5.data(), nullptr, EVP_md5(), nullptr) == 0) {
    throw Error("cannot compress: OpenSSL refuses MD5, which a compressed bundle's header needs");
  }
  const std::string frame = zstd_frame(bundle);
  std::string out = runtime::kCompressedMagic;
  append_fixed<uint16_t>(out, 2);
  append_fixed<uint16_t>(out, runtime::kZstdMethod);
  append_fixed<uint32_t>(out, kHeaderBytes + frame.size());
  append_fixed<uint32_t>(out, bundle.size());
  out.append(md5.begin(), md5.begin() + 8);
  return out + frame;
}

std::string encode_interface(const FatBinary& fatbin) {
  Encoder out;
  out.string(fatbin.name);
  out.records(fatbin.kernels, encode_signature);
  return out.bytes;
}

std::string encode_dispatches(std::span<const Dispatch> dispatches) {
  Encoder out;
  out.records(dispatches, encode_dispatch);
  return out.bytes;
}

std::string encode_manifest_body(const FatBinary& fatbin,
                                 std::span<const TargetCode* const> targets) {
  Encoder out;
  out.number(fatbin.revision);
  out.record(encode_interface(fatbin));
  out.records(targets, [](Encoder& item, const TargetCode* target) {
    item.string(target->target);
    item.string(generic_members(target->target));
    item.number(runtime::checksum(as_bytes(target->code_object)));
    item.record(encode_dispatches(target->dispatches));
  });
  return out.bytes;
}

std::string seal_manifest(std::string_view body, uint32_t format) {
  std::string out = runtime::kManifestMagic;
  append_fixed<uint32_t>(out, format);
  append_fixed<uint64_t>(out, runtime::checksum(as_bytes(body)));
  return out.append(body);
}

}  // namespace foldsmith
