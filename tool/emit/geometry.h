#pragma once

#include <string>
#include <vector>

#include "tool/tiling/tiling.h"
#include "tool/tiling/traversal.h"

namespace foldsmith {

/// An integer type of device code.
struct IntegerType {
  bool is_64_bit;
  bool is_signed = false;
};
inline constexpr IntegerType kU32{.is_64_bit = false};
inline constexpr IntegerType kI64{.is_64_bit = true, .is_signed = true};

/// A value that the loader computes for each launch.
struct LaunchValue {
  std::string name;
  IntegerType type;
  Formula formula;
};

struct GeometrySource {
  std::string text;
  /// Initialises the struct from parameters named as `values`, and from `workspace` if it is used.
  std::string initializer;
  std::vector<LaunchValue> values;
  std::string workspace_type;  ///< What the workspace is an array of; empty if it is not used.
};

/// Prints a Geometry: a struct with one base for each part. What the spec fixes becomes a constant,
/// and the rest a member.
class GeometryWriter {
 public:
  /// `number` tells a kernel's geometries apart, and `place_type` is their Place.
  GeometryWriter(size_t number, std::string place_type)
      : number_(number), place_type_(std::move(place_type)) {}

  /// What is written next goes into this part, which may have been begun before.
  void part(const std::string& name);
  // The parts that all families have. The first gives the type that counts outputs.
  IntegerType tiles(const Tiles& tiles);
  void teams(const Teams& teams);

  /// Declares an unsigned type of that name in this part.
  IntegerType counter(std::string_view name, bool is_64_bit);
  void flag(std::string_view name, bool value);
  void number(std::string_view name, int64_t value);
  void member(const std::string& name, IntegerType type, const Formula& formula);
  /// A member that the launch gives, even if it is a constant.
  void argument(const std::string& name, IntegerType type, const Formula& formula);
  /// A u32 that carries the formula's bounds.
  void bounded(const std::string& name, const Formula& formula);
  void divisor(const std::string& name, IntegerType type, const Formula& value);
  void workspace(std::string_view name, const std::string& element_type);

  /// NAME_step() gives the step.
  void step_function(const std::string& name, const Step& step);
  /// NAME_place(number) gives where `number` counts to within `loops`, from `origin`.
  void place_function(const std::string& name, IntegerType type, const std::vector<Loop>& loops,
                      const Step& origin);
  /// NAME_place(place, number) gives the same from `place`.
  void move_function(const std::string& name, IntegerType type, const std::vector<Loop>& loops);
  /// NAME(number) gives the sum of `origin` and each loop's digit times its step in the index.
  void index_function(const std::string& name, IntegerType type, const std::vector<Loop>& loops,
                      const Formula& origin);

  GeometrySource finish();

 private:
  struct Part {
    std::string name;
    std::string text;
    std::vector<std::string> initializers;
  };

  Part& current() { return parts_[current_]; }
  std::string parameter(const std::string& name, IntegerType type, const Formula& formula);
  std::string offset(const std::string& name, const Formula& formula);
  std::string place(const std::string& name, const Step& step);
  template <class Use>
  void for_each_digit(const std::string& name, IntegerType type, const std::vector<Loop>& loops,
                      Use use);
  std::string moves(const std::string& name, IntegerType type, const std::vector<Loop>& loops);

  size_t number_;
  std::string place_type_;
  std::vector<Part> parts_;
  size_t current_ = 0;
  GeometrySource source_;
};

/// "u32", "u64" or "i64".
std::string_view spelling_of(IntegerType type);

}  // namespace foldsmith
