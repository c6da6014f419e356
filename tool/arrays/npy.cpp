#include "tool/arrays/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "tool/support/error.h"

namespace foldsmith {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxAxes = 64;  // NumPy's own limit.

/// A type's code without its byte order, such as "f4".
std::string type_code(DType type) {
  const char kind = type == DType::kBool ? 'b' : name_of(type).front();
  return fmt::format("{}{}", kind, size_of(type));
}

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

/// Reads the Python dictionary that heads a file.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = read_string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw Error("it holds a structured array, not numbers");
        descr = read_string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = read_shape();
      } else {
        fail();
      }
    });
    if (!descr || !fortran_order || !shape) fail();
    return {*descr, *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void fail() { throw Error("its header is damaged"); }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  template <typename ReadItem>
  void read_items(std::string_view end, ReadItem read_item) {
    while (!accept(end)) {
      read_item();
      if (!accept(",")) return expect(end);
    }
  }

  std::string_view read_string() {
    const std::string_view quote = accept("'") ? "'" : accept("\"") ? "\"" : "";
    const size_t length = rest_.find(quote);
    if (quote.empty() || length == std::string_view::npos) fail();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  std::vector<int64_t> read_shape() {
    std::vector<int64_t> shape;
    expect("(");
    read_items(")", [&] {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0 || shape.size() == kMaxAxes) fail();
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote its long integers so.
      shape.push_back(extent);
    });
    return shape;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) throw Error("it ends inside its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& bytes) {
  if (bytes.starts_with("PK")) throw Error("it is a .npz archive; save one array with numpy.save");
  if (!bytes.starts_with(kMagic)) throw Error("it is not a .npy file");
  const auto version = static_cast<unsigned char>(take(bytes, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) {
    throw Error(fmt::format("it has .npy format version {}, and foldsmith reads 1 to 3", version));
  }
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderReader(take(bytes, length)).read();
}

DType type_of(std::string_view descr) {
  const std::string_view code = descr.find_first_of("<>|=") == 0 ? descr.substr(1) : descr;
  for (const DTypeInfo& info : kDTypes) {
    const DType type = info.type;
    if (type == numpy_type(type) && code == type_code(type)) return type;
  }
  throw Error(fmt::format("its type {:?} is not bool, an integer, or a float of 16 to 64 bits{}",
                          descr.substr(0, 32),
                          code.starts_with('V') ? "; save bfloat16 and float8 as float32" : ""));
}

size_t data_bytes(const std::vector<int64_t>& shape, DType type) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  size_t bytes = size_of(type);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) throw Error("its shape overflows");
  }
  return bytes;
}

Array parse(std::string_view bytes) {
  const Header header = take_header(bytes);
  const DType type = type_of(header.descr);
  const size_t needed = data_bytes(header.shape, type);
  if (bytes.size() != needed) {
    throw Error(fmt::format("it has {} bytes of data, but {} {} takes {}", bytes.size(),
                            numpy_name(type), shape_text(header.shape), needed));
  }
  Array array{type, header.shape, Bytes(needed)};
  std::vector<int64_t> strides = row_major_strides(array.shape);
  if (header.fortran_order) {
    strides = row_major_strides(std::vector(array.shape.rbegin(), array.shape.rend()));
    std::ranges::reverse(strides);
  }
  const int size = size_of(type);
  if (needed > 0) {
    copy_elements(array.shape, size, reinterpret_cast<const std::byte*>(bytes.data()), strides,
                  array.data.data(), row_major_strides(array.shape));
  }
  for (size_t i = 0; header.descr.starts_with('>') && i < needed; i += size) {
    std::reverse(&array.data[i], &array.data[i] + size);
  }
  return array;
}

}  // namespace

DType numpy_type(DType type) {
  return type == DType::kBF16 || is_minifloat(type) ? DType::kF32 : whole_byte_twin(type);
}

std::string numpy_name(DType type) {
  if (type == DType::kBool) return "bool";
  const std::string_view kind = is_float(type) ? "float" : is_signed(type) ? "int" : "uint";
  return fmt::format("{}{}", kind, 8 * size_of(numpy_type(type)));
}

std::string shape_text(std::span<const int64_t> shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

Array parse_npy(std::string_view bytes, std::string_view origin) {
  try {
    return parse(bytes);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", origin, error.what()));
  }
}

std::string format_npy(const Array& array) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   size_of(array.dtype) == 1 ? '|' : '<', type_code(array.dtype),
                                   shape_text(array.shape));
  // The data starts at a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file += std::string_view(reinterpret_cast<const char*>(array.data.data()), array.data.size());
  return file;
}

}  // namespace foldsmith
