#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "tool/ir/kernel.h"
#include "tool/spec/document.h"

// The words of a spec. packaging/foldsmith.schema.json lists them too, and a test compares the two.

namespace foldsmith::spec {

inline constexpr auto kSpecKeys =
    std::to_array<std::string_view>({"format", "name", "targets", "kernel"});
inline constexpr auto kKernelKeys = std::to_array<std::string_view>(
    {"op",        "dtype",     "shape",      "axes",        "axis",  "dims",   "layout",
     "strides",   "inputs",    "scalars",    "outputs",     "map",   "finish", "state",
     "acc_dtype", "out_dtype", "correction", "determinism", "where", "each",   "may_alias",
     "segments",  "k",         "by",         "largest",     "eps",   "scan",   "exclusive",
     "reverse",   "reach",     "gradient"});
inline constexpr auto kSegmentKeys = std::to_array<std::string_view>({"offsets", "count"});
inline constexpr auto kDimKeys =
    std::to_array<std::string_view>({"min", "max", "multiple_of", "common"});
inline constexpr auto kInputKeys =
    std::to_array<std::string_view>({"dtype", "layout", "strides", "along", "shape", "default"});
inline constexpr auto kScalarKeys = std::to_array<std::string_view>({"dtype", "default"});
inline constexpr auto kOutputKeys = std::to_array<std::string_view>(
    {"op",     "map",     "finish",    "state",   "acc_dtype", "out_dtype", "correction",
     "stored", "where",   "each",      "layout",  "strides",   "may_alias", "k",
     "by",     "largest", "eps",       "axes",    "axis",      "along",     "shape",
     "at",     "scan",    "exclusive", "reverse", "reach"});
inline constexpr auto kFieldKeys =
    std::to_array<std::string_view>({"dtype", "identity", "map", "combine"});

/// In `out_dtype` and as a cast, this stands for the kernel's `dtype`.
inline constexpr std::string_view kKernelDType = "dtype";

/// For expect_table(): about a key that belongs to another table, or to NumPy or PyTorch.
std::string_view advise_on_key(std::string_view key);

/// Every spelling in lower case; the canonical ones come first.
std::vector<std::string_view> op_spellings();
std::vector<std::string_view> dtype_spellings();

/// These take any spelling in any letter case.
std::optional<Op> find_op(std::string_view name);
std::optional<DType> find_dtype(std::string_view name);

/// These note an error where they return nothing.
std::optional<Op> read_op(const Node& node, Diagnostics& diagnostics);
std::optional<DType> read_dtype(const Node& node, Diagnostics& diagnostics);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

/// Why this cannot be the name of a spec or of anything in it; empty if it can.
std::string name_problem(std::string_view name);

/// Notes an error if there is a name_problem().
bool check_name(std::string_view name, Offset at, Diagnostics& diagnostics);

}  // namespace foldsmith::spec
