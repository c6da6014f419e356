#include "tool/emit/host_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <set>
#include <sstream>
#include <vector>

#include "tool/support/error.h"

namespace foldsmith {
namespace {

std::string_view element_type(DType type) { return info_of(type).c_type; }

/// Such as FOLDSMITH_BF16.
std::string enumerator_of(DType type) {
  std::string name = fmt::format("foldsmith_{}", name_of(type));
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

/// A fat binary may come from anywhere, and its names become C source.
void require_identifier(std::string_view name) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (name.empty() || name.find_first_not_of(kLetters) != std::string_view::npos) {
    throw Error(fmt::format("the name {:?} cannot be part of a C identifier", name));
  }
}

/// One parameter of a generated function. The prefix of its role keeps a name from the spec clear
/// of keywords, macros and the other parameters.
struct CParameter {
  std::string type;
  std::string name;
  std::string help;
  std::string checked_type;  ///< What C++ takes in place of a `void*`, if anything.
};

using CParameters = std::vector<CParameter>;

struct KernelParameters {
  CParameters inputs;
  CParameters outputs;
  CParameters dims;
  CParameters scalars;
};

std::string describe_dim(const Dim& dim) {
  std::string text = dim.is_stride ? "A stride, in elements" : "An extent";
  if (dim.is_stride ? dim.min > -std::numeric_limits<int64_t>::max() : dim.min > 0) {
    text += fmt::format(", at least {}", dim.min);
  }
  if (dim.max < std::numeric_limits<int64_t>::max()) text += fmt::format(", at most {}", dim.max);
  if (dim.multiple_of > 1) text += fmt::format(", a multiple of {}", dim.multiple_of);
  return text + ".";
}

std::string describe_array(const Signature& kernel, const Parameter& array) {
  const std::string placement = describe_placement(kernel, array);
  std::string text =
      fmt::format("Device memory: {} {}, {}.", name_of(array.dtype), describe_shape(kernel, array),
                  placement.empty() ? "row-major" : "with the " + placement);
  if (is_4_bit(array.dtype)) text += " Two to a byte, the first in the low half.";
  if (array.default_bits) text += " NULL reads as its default.";
  if (array.may_alias >= 0) {
    text += fmt::format(" It may be input_{}.", kernel.inputs[array.may_alias].name);
  }
  return text;
}

KernelParameters parameters_of(const Signature& kernel) {
  KernelParameters all;
  const auto add = [](CParameters& list, std::string type, std::string_view role,
                      std::string_view name, std::string help) {
    require_identifier(name);
    list.push_back({std::move(type), fmt::format("{}_{}", role, name), std::move(help)});
  };
  for (const Dim& dim : kernel.dims) add(all.dims, "int64_t", "dim", dim.name, describe_dim(dim));
  const auto add_array = [&](CParameters& list, std::string_view qualifier, std::string_view role,
                             const Parameter& array) {
    add(list, fmt::format("{}{}*", qualifier, element_type(array.dtype)), role, array.name,
        describe_array(kernel, array));
    if (is_float(array.dtype) && element_type(array.dtype) == "void") {
      list.back().checked_type =
          fmt::format("foldsmith_pointer<{}, {}void>", enumerator_of(array.dtype), qualifier);
    }
  };
  for (const Parameter& input : kernel.inputs) add_array(all.inputs, "const ", "input", input);
  for (const Parameter& output : kernel.outputs) add_array(all.outputs, "", "output", output);
  for (const auto& [name, dtype, default_bits] : kernel.scalars) {
    add(all.scalars, std::string(dtype == DType::kBool ? "bool" : element_type(dtype)), "scalar",
        name, fmt::format("The scalar {}.", name));
  }
  return all;
}

struct CFunction {
  std::string name;
  std::string summary;
  CParameters parameters;
  std::string body;
  std::string_view result = "foldsmith_status";
};

/// Text that cannot end or nest a comment, or hold a trigraph or a line splice.
std::string comment_text(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const char last = safe.empty() ? ' ' : safe.back();
    if ((last == '*' && c == '/') || (last == '/' && c == '*') || (last == '?' && c == '?')) {
      safe += ' ';
    }
    if (c == '\n') {
      safe += "\n *";
    } else {
      if (safe.ends_with("\n *")) safe += ' ';
      safe += c < ' ' || c > '~' || c == '\\' ? '.' : c;
    }
  }
  return safe;
}

std::string prototype(const CFunction& function) {
  std::vector<std::string> list;
  for (const CParameter& parameter : function.parameters) {
    list.push_back(parameter.type + " " + parameter.name);
  }
  if (list.empty()) list.emplace_back("void");
  std::string one_line =
      fmt::format("{} {}({})", function.result, function.name, fmt::join(list, ", "));
  if (one_line.size() <= 98) return one_line;
  return fmt::format("{} {}(\n    {})", function.result, function.name, fmt::join(list, ",\n    "));
}

std::string declaration(const CFunction& function) {
  std::string comment = function.summary;
  for (const CParameter& parameter : function.parameters) {
    comment += fmt::format("\n@param {} {}", parameter.name, parameter.help);
  }
  return fmt::format("/** {} */\n{};\n\n", comment_text(comment), prototype(function));
}

bool has_checked_twin(const CFunction& function) {
  return std::ranges::any_of(function.parameters,
                             [](const CParameter& each) { return !each.checked_type.empty(); });
}

/// A macro sends calls to a twin with checked pointers. An overload would do that too, but then the
/// function's name could no longer stand for its address or its type.
std::string checked_twin(const CFunction& function) {
  CFunction twin{.name = "foldsmith_checked_" + function.name, .parameters = function.parameters};
  std::vector<std::string> values;
  for (CParameter& parameter : twin.parameters) {
    values.push_back(parameter.name + (parameter.checked_type.empty() ? "" : ".address"));
    if (!parameter.checked_type.empty()) parameter.type = parameter.checked_type;
  }
  return fmt::format("inline {0} {{\n  return {1}({2});\n}}\n#define {1}(...) {3}(__VA_ARGS__)\n",
                     prototype(twin), function.name, fmt::join(values, ", "), twin.name);
}

/// Declares an array of the parameters, and gives "ARRAY, COUNT" to pass it by.
std::string pack(std::string& body, std::string_view type, std::string_view array,
                 const CParameters& items, std::string_view item_prefix = "") {
  if (items.empty()) return "NULL, 0";
  std::vector<std::string> values;
  for (const CParameter& item : items) values.push_back(std::string(item_prefix) + item.name);
  body += fmt::format("  {} {}[] = {{{}}};\n", type, array, fmt::join(values, ", "));
  return fmt::format("{}, {}", array, items.size());
}

/// Without its format and its `dims`, which spell out bounds that the spec never gave. The comment
/// on each dim has those that it did.
std::string readable_definition(const Signature& kernel) {
  std::string text;
  std::istringstream lines(kernel.definition);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("format = ") || line.starts_with("dims.")) continue;
    text += (text.empty() ? "" : "\n") + line;
  }
  return text;
}

CFunction launch_function(const std::string& name, const Signature& kernel, size_t index) {
  const KernelParameters all = parameters_of(kernel);
  CFunction function{
      .name = name,
      .summary = fmt::format("Queues this kernel on the current device.\n@code\n{}\n@endcode",
                             readable_definition(kernel))};
  for (const CParameters* part : {&all.inputs, &all.outputs, &all.dims, &all.scalars}) {
    function.parameters.insert(function.parameters.end(), part->begin(), part->end());
  }
  function.parameters.insert(
      function.parameters.end(),
      {{"void*", "workspace",
        "Device memory, aligned to 16 bytes. NULL will do if none is needed."},
       {"size_t", "workspace_bytes", fmt::format("At least what {}_workspace_size gives.", name)},
       {"foldsmith_stream", "stream", "A hipStream_t; NULL is the default stream."}});

  std::string& body = function.body;
  const std::array arrays = {pack(body, "const void* const", "inputs", all.inputs),
                             pack(body, "void* const", "outputs", all.outputs),
                             pack(body, "const int64_t", "dims", all.dims),
                             pack(body, "const void* const", "scalars", all.scalars, "&")};
  body += fmt::format(
      "  const foldsmith_arguments arguments = {{\n      {}, workspace, workspace_bytes}};\n"
      "  return foldsmith_generated_launch({}, &arguments, stream);\n",
      fmt::join(arrays, ", "), index);
  return function;
}

/// A body that opens the library, and returns the value of `call`.
std::string with_library(std::string_view call) {
  return fmt::format(
      "  foldsmith_library* library = NULL;\n"
      "  const foldsmith_status status = foldsmith_generated_open(&library);\n"
      "  return status != FOLDSMITH_OK ? status : {};\n",
      call);
}

CParameter size_result() { return {"size_t*", "out_bytes", "Receives the size, which may be 0."}; }

CFunction workspace_function(const std::string& name, const Signature& kernel, size_t index) {
  CFunction function{
      .name = name + "_workspace_size",
      .summary = fmt::format("The workspace that {} needs on the current device.", name),
      .parameters = parameters_of(kernel).dims};
  const std::string dims = pack(function.body, "const int64_t", "dims", function.parameters);
  function.body +=
      fmt::format("  return foldsmith_generated_workspace_size({}, {}, out_bytes);\n", index, dims);
  function.parameters.push_back(size_result());
  return function;
}

CFunction bound_function(const std::string& name, const Signature& kernel, size_t index) {
  CFunction function{
      .name = name + "_workspace_bound",
      .summary = fmt::format("Enough workspace for {} on the current device, with any dims up to\n"
                             "these. INT64_MAX leaves a dim to its bounds in the spec.",
                             name),
      .parameters = parameters_of(kernel).dims};
  for (CParameter& dim : function.parameters) dim.help = "Its greatest value.";
  const std::string dims = pack(function.body, "const int64_t", "dims", function.parameters);
  function.body += with_library(fmt::format(
      "foldsmith_workspace_bound(\n      foldsmith_kernel_at(library, {}), {}, out_bytes)", index,
      dims));
  function.parameters.push_back(size_result());
  return function;
}

CFunction library_bound_function(const std::string& name) {
  return {
      .name = name + "_workspace_bound",
      .summary = "Enough workspace on the current device for any kernel, within the spec's bounds.",
      .parameters = {size_result()},
      .body = with_library("foldsmith_library_workspace_bound(library, out_bytes)")};
}

std::vector<CFunction> library_functions(const std::string& name) {
  return {
      {.name = name + "_preload",
       .summary = "Loads the code for the current device now, rather than at its first use.",
       .body = with_library("foldsmith_preload(library)")},
      {.name = name + "_last_error",
       .summary = "What went wrong in this thread's last failed call. Never NULL.",
       .body = "  return foldsmith_last_error();\n",
       .result = "const char*"},
      {.name = name + "_library",
       .summary = "The open fat binary, for the loader's own functions. Do not close it.",
       .parameters = {{"foldsmith_library**", "out_library", "Receives it."}},
       .body = "  return foldsmith_generated_open(out_library);\n"},
      {.name = name + "_load_file",
       .summary = "Uses this fat binary in place of the default one. Call it before all else.",
       .parameters = {{"const char*", "path", "A file with these same kernels, for any targets."}},
       .body = "  return foldsmith_binding_load_file(&foldsmith_generated_binding, path);\n"},
      {.name = name + "_unload",
       .summary =
           "Frees what was loaded; a later call loads it again. No thread, queued launch or\n"
           "graph may still use the kernels. A program need not call this before it exits.",
       .body = "  return foldsmith_binding_unload(&foldsmith_generated_binding);\n"},
  };
}

std::vector<CFunction> functions_of(const std::string& library,
                                    std::span<const Signature> kernels) {
  require_identifier(library);
  std::vector<CFunction> functions;
  // A spec may give a kernel the name of a bound's function.
  std::set<std::string> taken;
  for (const Signature& kernel : kernels) taken.insert(library + "_" + kernel.name);
  const auto add_unless_taken = [&](CFunction function) {
    if (!taken.contains(function.name)) functions.push_back(std::move(function));
  };
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Signature& kernel = kernels[i];
    require_identifier(kernel.name);
    const std::string name = library + "_" + kernel.name;
    functions.push_back(launch_function(name, kernel, i));
    functions.push_back(workspace_function(name, kernel, i));
    add_unless_taken(bound_function(name, kernel, i));
  }
  add_unless_taken(library_bound_function(library));
  std::ranges::move(library_functions(library), std::back_inserter(functions));
  return functions;
}

/// Compilers take a string literal many times faster than a list of numbers.
std::string string_literal(std::string_view bytes) {
  constexpr size_t kLineBytes = 256;
  std::string text;
  text.reserve(bytes.size() * 3);
  for (size_t start = 0; start < bytes.size(); start += kLineBytes) {
    const std::string_view line = bytes.substr(start, kLineBytes);
    text += "\n\"";
    for (size_t i = 0; i < line.size(); ++i) {
      const auto byte = static_cast<unsigned char>(line[i]);
      if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
        text += line[i];
        continue;
      }
      // An octal escape takes up to three digits, so it is short only if no digit follows.
      const bool digit_follows = i + 1 < line.size() && line[i + 1] >= '0' && line[i + 1] <= '7';
      text += '\\';
      if (digit_follows || byte >= 64) text += static_cast<char>('0' + byte / 64);
      if (digit_follows || byte >= 8) text += static_cast<char>('0' + byte / 8 % 8);
      text += static_cast<char>('0' + byte % 8);
    }
    text += '"';
  }
  return text;
}

constexpr std::string_view kHeader =
    R"(/* The kernels of {name}. Generated by foldsmith: do not edit.
 *
 * Link {name}.c and the foldsmith loader. Threads may call these functions at the same time, except
 * {name}_unload. They use the thread's current HIP device, never synchronise, and return FOLDSMITH_OK
 * or a status that {name}_last_error explains. */
#ifndef FOLDSMITH_GENERATED_{name}_H_
#define FOLDSMITH_GENERATED_{name}_H_

#include <foldsmith/foldsmith.h>

#ifdef __cplusplus
extern "C" {{
#else
#include <stdbool.h>
#endif

{declarations}#ifdef __cplusplus
}}
#endif
{twins}
#endif
)";

constexpr std::string_view kTwins = R"(
/* In C++, a call with a pointer to the wrong one of f16, bf16 and the fp8 types does not compile. */
#ifdef FOLDSMITH_CHECKS_POINTERS
extern "C++" {{
{}}}
#endif
)";

constexpr std::string_view kSource =
    R"(/* The bodies of {name}.h. Generated by foldsmith: do not edit.
 *
 * Define, when compiling this file:
 *   FOLDSMITH_SHARED            to export the functions from a shared library;
 *   FOLDSMITH_EXTERNAL          to read {name}.fatbin at run time rather than embed it;
 *   FOLDSMITH_EXTERNAL_FOLDERS  as a string, to look for that file in more folders. */
#include <foldsmith/foldsmith.h>

#ifdef FOLDSMITH_SHARED
#pragma GCC visibility push(default)
#endif
#include "{name}.h"
#ifdef FOLDSMITH_SHARED
#pragma GCC visibility pop
#endif

#ifndef FOLDSMITH_EXTERNAL_FOLDERS
#define FOLDSMITH_EXTERNAL_FOLDERS NULL
#endif

#ifdef FOLDSMITH_EXTERNAL
#define FOLDSMITH_GENERATED_DATA NULL, 0
#else
#define FOLDSMITH_GENERATED_DATA foldsmith_generated_data, sizeof foldsmith_generated_data - 1
#pragma GCC diagnostic ignored "-Woverlength-strings"
static const char foldsmith_generated_data[] ={data};
#endif

static foldsmith_binding foldsmith_generated_binding = {{
    sizeof(foldsmith_binding), NULL, UINT64_C({id:#018x}), FOLDSMITH_GENERATED_DATA,
    "{name}.fatbin", FOLDSMITH_EXTERNAL_FOLDERS}};

static foldsmith_status foldsmith_generated_open(foldsmith_library** out_library) {{
  return foldsmith_binding_library(&foldsmith_generated_binding, out_library);
}}

static foldsmith_status foldsmith_generated_launch(
    size_t kernel, const foldsmith_arguments* arguments, foldsmith_stream stream) {{
  foldsmith_library* library = NULL;
  const foldsmith_status status = foldsmith_generated_open(&library);
  if (status != FOLDSMITH_OK) return status;
  return foldsmith_launch(foldsmith_kernel_at(library, kernel), arguments, stream);
}}

static foldsmith_status foldsmith_generated_workspace_size(
    size_t kernel, const int64_t* dims, size_t dim_count, size_t* out_bytes) {{
  foldsmith_library* library = NULL;
  const foldsmith_status status = foldsmith_generated_open(&library);
  if (status != FOLDSMITH_OK) return status;
  return foldsmith_workspace_size(foldsmith_kernel_at(library, kernel), dims, dim_count, out_bytes);
}}
{definitions})";

}  // namespace

std::string generate_host_header(const std::string& name, std::span<const Signature> kernels) {
  std::string declarations;
  std::string twins;
  for (const CFunction& function : functions_of(name, kernels)) {
    declarations += declaration(function);
    if (has_checked_twin(function)) twins += checked_twin(function);
  }
  return fmt::format(kHeader, fmt::arg("name", name), fmt::arg("declarations", declarations),
                     fmt::arg("twins", twins.empty() ? "" : fmt::format(kTwins, twins)));
}

std::string generate_host_source(const std::string& name, std::span<const Signature> kernels,
                                 uint64_t interface_id, std::string_view file) {
  std::string definitions;
  for (const CFunction& function : functions_of(name, kernels)) {
    std::string text = fmt::format("{} {{\n{}}}\n", prototype(function), function.body);
    if (has_checked_twin(function)) text = fmt::format("#undef {}\n{}", function.name, text);
    definitions += "\n" + text;
  }
  return fmt::format(kSource, fmt::arg("name", name), fmt::arg("id", interface_id),
                     fmt::arg("data", string_literal(file)), fmt::arg("definitions", definitions));
}

}  // namespace foldsmith
