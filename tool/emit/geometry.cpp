#include "tool/emit/geometry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "tool/emit/source_text.h"

namespace foldsmith {

std::string_view spelling_of(IntegerType type) {
  return type.is_signed ? "i64" : type.is_64_bit ? "u64" : "u32";
}

void GeometryWriter::part(const std::string& name) {
  current_ = std::ranges::find(parts_, name, &Part::name) - parts_.begin();
  if (current_ == parts_.size()) parts_.push_back({name});
}

IntegerType GeometryWriter::tiles(const Tiles& tiles) {
  part("Tiles");
  const IntegerType output = counter("Output", tiles.has_wide_outputs);
  number("kBlock", tiles.block);
  flag("kOneTile", tiles.count.is(1));
  flag("kTileLoop", tiles.loops);
  flag("kTileLayers", !tiles.layers.is(1));
  if (tiles.loops || !tiles.layers.is(1)) {
    member("tiles", tiles.loops ? output : kU32, tiles.count);
    member("grid", kU32, tiles.grid);
  }
  return output;
}

void GeometryWriter::teams(const Teams& teams) {
  part("Teams");
  number("kMaxTeamEnd", teams.max_end);
  flag("kRepeatsTeams", teams.repeats);
  bounded("low_bits", teams.low_bits);
  bounded("along_bits", teams.along_bits);
}

IntegerType GeometryWriter::counter(std::string_view name, bool is_64_bit) {
  const IntegerType type{is_64_bit};
  append(current().text, "  using {} = {};\n", name, spelling_of(type));
  return type;
}

void GeometryWriter::flag(std::string_view name, bool value) {
  append(current().text, "  static constexpr bool {} = {};\n", name, value);
}

void GeometryWriter::number(std::string_view name, int64_t value) {
  append(current().text, "  static constexpr int {} = {};\n", name, value);
}

std::string GeometryWriter::parameter(const std::string& name, IntegerType type,
                                      const Formula& formula) {
  source_.values.push_back({name, type, formula});
  return name;
}

void GeometryWriter::member(const std::string& name, IntegerType type, const Formula& formula) {
  if (formula.is_constant()) {
    append(current().text, "  static constexpr {} {} = {};\n", spelling_of(type), name,
           type.is_64_bit ? formula.min() : static_cast<uint32_t>(formula.min()));
  } else {
    argument(name, type, formula);
  }
}

void GeometryWriter::argument(const std::string& name, IntegerType type, const Formula& formula) {
  append(current().text, "  {} {};\n", spelling_of(type), name);
  current().initializers.push_back(parameter(name, type, formula));
}

void GeometryWriter::workspace(std::string_view name, const std::string& element_type) {
  append(current().text, "  {}* {};\n", element_type, name);
  current().initializers.emplace_back("workspace");
  source_.workspace_type = element_type;
}

/// The number itself, or the name of a new member that holds it.
std::string GeometryWriter::offset(const std::string& name, const Formula& formula) {
  if (formula.is_constant()) return fmt::format("{}LL", formula.min());
  // The GPU multiplies such a number in one instruction.
  if (formula.min() >= 0 && formula.max() < int64_t{1} << 24) {
    bounded(name, formula);
    return fmt::format("i64({})", name);
  }
  member(name, kI64, formula);
  return name;
}

void GeometryWriter::bounded(const std::string& name, const Formula& formula) {
  append(current().text, "  Bounded<{}, {}> {};\n", formula.min(), formula.max(), name);
  current().initializers.push_back(
      formula.is_constant() ? "{}" : "{" + parameter(name, kU32, formula) + "}");
}

void GeometryWriter::divisor(const std::string& name, IntegerType type, const Formula& value) {
  if (value.is_constant() && std::has_single_bit(static_cast<uint64_t>(value.min()))) {
    append(current().text, "  PowerOfTwo<{}, {}> {};\n", spelling_of(type), ceil_log2(value).min(),
           name);
    current().initializers.emplace_back("{}");
    return;
  }
  const auto field = [&](const char* suffix, IntegerType field_type, const Formula& formula) {
    if (!formula.is_constant()) return parameter(name + suffix, field_type, formula);
    return fmt::format("{}U", static_cast<uint64_t>(formula.min()));
  };
  const Formula multiplier =
      Formula::apply(runtime::FormulaOp::kReciprocal, {value, type.is_64_bit ? 64 : 32});
  append(current().text, "  Divisor<{}> {};\n", spelling_of(type), name);
  // One at a time, so that the parameters' order does not depend on the compiler.
  std::string initializer = "{" + field("", type, value);
  initializer += ", " + field("_multiplier", type, multiplier);
  initializer += ", " + field("_shift", kU32, ceil_log2(value)) + "}";
  current().initializers.push_back(initializer);
}

std::string GeometryWriter::place(const std::string& name, const Step& step) {
  const std::string offsets = join(step.offsets.size(), ", ", [&](size_t i) {
    return offset(fmt::format("{}_offset{}", name, i), step.offsets[i]);
  });
  return fmt::format("{}{{{{{}}}, {}}}", place_type_, offsets, offset(name + "_index", step.index));
}

/// Calls use(name, loop, digit) for each loop from the innermost, where `digit` is code for the
/// loop's index, taken off the variable `number`.
template <class Use>
void GeometryWriter::for_each_digit(const std::string& name, IntegerType type,
                                    const std::vector<Loop>& loops, Use use) {
  for (size_t i = loops.size(); i-- > 0;) {
    const std::string loop_name = fmt::format("{}{}", name, i);
    if (i != 0) divisor(loop_name, type, loops[i].extent);
    use(loop_name, loops[i], i == 0 ? "number" : loop_name + ".take_digit(number)");
  }
}

/// Statements that move `place` to the element that `number` counts to within `loops`.
std::string GeometryWriter::moves(const std::string& name, IntegerType type,
                                  const std::vector<Loop>& loops) {
  std::string code;
  for_each_digit(name, type, loops,
                 [&](const std::string& loop_name, const Loop& loop, const std::string& digit) {
                   append(code, "    place = place.moved({}, {});\n", place(loop_name, loop.step),
                          digit);
                 });
  return code;
}

void GeometryWriter::step_function(const std::string& name, const Step& step) {
  const std::string value = place(name, step);
  append(current().text, "  FS_DEVICE {} {}_step() const {{ return {}; }}\n", place_type_, name,
         value);
}

void GeometryWriter::place_function(const std::string& name, IntegerType type,
                                    const std::vector<Loop>& loops, const Step& origin) {
  const std::string start = place(name + "_origin", origin);
  const std::string code = moves(name, type, loops);
  append(current().text,
         "  FS_DEVICE {} {}_place({} number) const {{\n"
         "    auto place = {};\n{}    return place;\n  }}\n",
         place_type_, name, spelling_of(type), start, code);
}

void GeometryWriter::move_function(const std::string& name, IntegerType type,
                                   const std::vector<Loop>& loops) {
  const std::string code = moves(name, type, loops);
  append(current().text,
         "  FS_DEVICE {0} {1}_place({0} place, {2} number) const {{\n{3}    return place;\n  }}\n",
         place_type_, name, spelling_of(type), code);
}

void GeometryWriter::index_function(const std::string& name, IntegerType type,
                                    const std::vector<Loop>& loops, const Formula& origin) {
  std::string code;
  for_each_digit(name, type, loops,
                 [&](const std::string& loop_name, const Loop& loop, const std::string& digit) {
                   append(code, "    at += i64({}) * {};\n", digit,
                          offset(loop_name + "_stride", loop.step.index));
                 });
  const std::string start = offset(name + "_origin", origin);
  // Unless it must be divided the number stays 64-bit, so that neighbouring stores merge.
  append(current().text,
         "  FS_DEVICE i64 {}({} number) const {{\n    i64 at = {};\n{}    return at;\n  }}\n", name,
         loops.size() > 1 ? spelling_of(type) : "u64", start, code);
}

GeometrySource GeometryWriter::finish() {
  std::vector<std::string> bases;
  std::vector<std::string> initializers;
  for (const Part& part : parts_) {
    bases.push_back(fmt::format("{}{}", part.name, number_));
    append(source_.text, "struct {} {{\n{}}};\n", bases.back(), part.text);
    initializers.push_back(fmt::format("{{{}}}", fmt::join(part.initializers, ", ")));
  }
  append(source_.text, "struct Geometry{} : {} {{}};\n", number_, fmt::join(bases, ", "));
  source_.initializer = fmt::format("Geometry{}{{{}}}", number_, fmt::join(initializers, ", "));
  return source_;
}

}  // namespace foldsmith
