// The shape and placement of each of a kernel's arrays.

#include "runtime/arrays.h"

#include "runtime/format.h"

namespace foldsmith::runtime {
namespace {

/// Rank 0 has an empty layout, like any dense array.
constexpr int kNoAxes[1] = {};

void set_layout(Cursor& in, foldsmith_array& array, Span<int> layout) {
  uint64_t seen = 0;
  bool is_permutation = layout.size == array.rank;
  for (const int axis : layout) {
    is_permutation =
        is_permutation && static_cast<size_t>(axis) < array.rank && (seen >> axis & 1) == 0;
    if (is_permutation) seen |= uint64_t{1} << axis;
  }
  in.require(is_permutation, "layout");
  array.layout = layout.size == 0 ? kNoAxes : layout.data;
}

Span<foldsmith_size> read_sizes(Cursor& in, size_t dim_count) {
  const auto sizes = in.list<foldsmith_size>(kMaxParameters, "axes");
  for (foldsmith_size& size : sizes) {
    size.constant = in.signed_number();
    size.dim = static_cast<int>(in.index(dim_count + 1, "size")) - 1;
  }
  return sizes;
}

void read_array(Cursor in, const foldsmith_signature& signature, foldsmith_array& array) {
  const auto shape = read_sizes(in, signature.dim_count);
  array.rank = shape.size;
  array.shape = shape.data;
  const auto strides = read_sizes(in, signature.dim_count);
  array.strides = strides.data;
  const auto layout = in.list<int>(kMaxParameters, "axes");
  for (int& axis : layout) axis = static_cast<int>(in.index(array.rank, "layout"));
  if (strides.size == 0) {
    set_layout(in, array, layout);
  } else {
    in.require(strides.size == array.rank && layout.size == 0, "list of strides");
  }
  array.may_alias = static_cast<int>(in.index(signature.input_count + 1, "alias")) - 1;
}

// Format 1 stores no arrays. Its inputs have the kernel's shape, and its outputs are row-major over
// the kept axes. An input's placement is in the definition, which that format fixes to the letter:
//
//   inputs.x = { dtype = "f32", layout = [1, 0] }
//   inputs.y = { dtype = "f32", strides = ["pitch", 1] }

/// Moves `text` past `prefix`, if it starts with that.
bool skip(const char*& text, const char* prefix) {
  const size_t length = strlen(prefix);
  if (strncmp(text, prefix, length) != 0) return false;
  text += length;
  return true;
}

/// A number or a dim's name in quotes, and the comma after it.
foldsmith_size parse_size(Cursor& in, const char*& text, const foldsmith_signature& signature) {
  foldsmith_size size{.dim = -1};
  const char* start = text;
  if (*text != '"') {
    char* end = nullptr;
    size.constant = strtoll(text, &end, 10);
    text = end;
  }
  for (size_t i = 0; i < signature.dim_count && text == start; ++i) {
    const char* name = start;
    if (skip(name, "\"") && skip(name, signature.dims[i].name) && skip(name, "\"")) {
      size.dim = static_cast<int>(i);
      text = name;
    }
  }
  in.require(text != start, "definition");
  skip(text, ", ");
  return size;
}

/// Leaves `array` row-major, as a spec would, if the definition does not place the input.
void parse_placement(Cursor& in, const foldsmith_signature& signature, const char* input,
                     foldsmith_array& array) {
  const char* text = signature.definition;
  do {
    text = strstr(text, "\ninputs.");
    if (text == nullptr) return;
  } while (!skip(text, "\ninputs.") || !skip(text, input) || !skip(text, " = {"));
  text += strcspn(text, ",");
  const bool is_dense = skip(text, ", layout = [");
  in.require(is_dense || skip(text, ", strides = ["), "definition");
  const auto sizes = in.allocate<foldsmith_size>(array.rank);
  for (foldsmith_size& size : sizes) size = parse_size(in, text, signature);
  in.require(*text == ']', "definition");
  if (is_dense) {
    const auto layout = in.allocate<int>(sizes.size);
    for (size_t i = 0; i < layout.size; ++i) layout[i] = static_cast<int>(sizes[i].constant);
    set_layout(in, array, layout);
  } else if (array.rank > 0) {
    array.strides = sizes.data;
    array.layout = nullptr;
  }
}

void imply_array(Cursor& in, const foldsmith_signature& signature, bool with_reduced_axes,
                 foldsmith_array& array) {
  const auto shape = in.allocate<foldsmith_size>(signature.rank);
  for (size_t i = 0; i < shape.size; ++i) {
    const foldsmith_axis& axis = signature.axes[i];
    if (axis.is_reduced != 0 && !with_reduced_axes) continue;
    shape[array.rank++] = {axis.dim < 0 ? axis.extent : 0, axis.dim};
  }
  array.shape = shape.data;
  const auto layout = in.allocate<int>(array.rank);
  for (size_t i = 0; i < layout.size; ++i) layout[i] = static_cast<int>(layout.size - 1 - i);
  set_layout(in, array, layout);
  array.may_alias = -1;
}

int packed_axis_of(Cursor& in, foldsmith_dtype dtype, const foldsmith_array& array) {
  if (dtype != FOLDSMITH_F4E2M1 && dtype != FOLDSMITH_I4 && dtype != FOLDSMITH_U4) return -1;
  for (size_t i = 0; i < array.rank && in.ok(); ++i) {
    if (array.strides == nullptr) return array.layout[0];
    if (array.strides[i].dim < 0 && array.strides[i].constant == 1) return static_cast<int>(i);
  }
  in.require(false, "array of 4 bits");
  return -1;
}

/// A signature without defaults ends before their list.
void read_defaults(Cursor& in, foldsmith_signature& signature) {
  const auto pointers = in.allocate<const void*>(signature.input_count + signature.scalar_count);
  if (!in.ok()) return;
  signature.input_defaults = pointers.data;
  signature.scalar_defaults = pointers.data + signature.input_count;
  if (in.rest().size == 0) return;
  for (uint64_t& bits : in.list<uint64_t>(pointers.size, "defaults")) {
    const size_t place = in.index(pointers.size, "default");
    bits = in.number();
    if (in.ok()) pointers[place] = &bits;
  }
}

}  // namespace

void read_arrays(Cursor in, foldsmith_signature& signature) {
  const bool are_stored = in.rest().size > 0;
  signature.definition_format = are_stored ? in.index(INT32_MAX, "spec format") : 1;
  const size_t inputs = signature.input_count;
  const auto arrays = in.allocate<foldsmith_array>(inputs + signature.output_count);
  const auto pointers = in.allocate<const foldsmith_array*>(arrays.size);
  if (!in.ok()) return;
  for (size_t i = 0; i < arrays.size; ++i) {
    pointers[i] = &arrays[i];
    if (are_stored) {
      read_array(in.record(), signature, arrays[i]);
    } else {
      imply_array(in, signature, i < inputs, arrays[i]);
      if (i < inputs) parse_placement(in, signature, signature.inputs[i].name, arrays[i]);
    }
    const foldsmith_parameter& own =
        i < inputs ? signature.inputs[i] : signature.outputs[i - inputs];
    arrays[i].packed_axis = packed_axis_of(in, own.dtype, arrays[i]);
  }
  read_defaults(in, signature);
  signature.input_arrays = pointers.data;
  signature.output_arrays = pointers.data + inputs;
}

bool has_elements(const foldsmith_array& array, const int64_t* dims) {
  for (size_t i = 0; i < array.rank; ++i) {
    const foldsmith_size& extent = array.shape[i];
    if (extent.constant == 0 && (extent.dim < 0 || dims[extent.dim] == 0)) return false;
  }
  return true;
}

}  // namespace foldsmith::runtime
