#include "tool/emit/geometry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

#include "tool/emit/source_text.h"

namespace foldsmith {
namespace {

class GeometryWriter {
 public:
  explicit GeometryWriter(const Function& function)
      : function_(function),
        tiling_(function.tiling),
        traversal_(function.traversal),
        place_type_(fmt::format("Place<{}>", traversal_.origin.size())),
        output_{function.tiles.has_wide_outputs},
        position_{function.has_wide_positions} {}

  GeometrySource write(const std::string& name) {
    write_tiles();
    write_rows();
    if (function_.strips) write_strips(*function_.strips);
    if (function_.form != Form::kFinishRows) write_walk(function_.walk);
    write_split(function_.split);
    for (const Member& own : function_.members) write_member(own);
    source_.text = fmt::format("struct {} {{\n{}}};\n", name, source_.text);
    source_.initializer = fmt::format("{}{{{}}}", name, fmt::join(initializers_, ", "));
    return source_;
  }

 private:
  void write_tiles() {
    const Tiles& tiles = function_.tiles;
    counter("Output", output_);
    counter("Position", position_);
    number("kBlock", tiles.block);
    flag("kOneTile", tiles.count.is(1));
    flag("kTileLoop", tiles.loops);
    flag("kTileLayers", !tiles.layers.is(1));
    if (tiles.loops) member("tiles", output_, tiles.count);
    if (!tiles.layers.is(1)) member("last_tile", kU32, tiles.count - 1);
    if (tiles.loops || !tiles.layers.is(1)) member("grid", kU32, tiles.grid);
    number("kMaxTeamEnd",
           min(tiling_.low_bits + function_.team_bits(), log2_of(tiles.block)).max());
    flag("kOneTeam", tiling_.is_one_team);
    flag("kRepeatsTeams", tiles.loops);
    bounded("low_bits", tiling_.low_bits);
    bounded("along_bits", function_.team_bits());
  }

  void write_rows() {
    const Formula& width = traversal_.columns.extent;
    number("kColumns", tiling_.columns);
    flag("kWholeColumns", width.is_multiple_of(tiling_.columns));
    // Unless it must be divided a row's number stays 64-bit, so that neighbouring stores merge.
    place_function("result", traversal_.results.size() > 1 ? output_ : IntegerType{true},
                   traversal_.results, traversal_.result_origin);
    if (function_.form == Form::kFinishRows) return;
    if (const std::vector<Loop>& results = traversal_.results;
        results.size() > 1 && tiling_.columns > 1 && width.is_multiple_of(tiling_.columns) &&
        results.back().extent.is_multiple_of(tiling_.columns)) {
      step_function("result", results.back().step);
    }
    const IntegerType line{needs_64_bits(traversal_.line_count())};
    counter("Line", line);
    counter("Column", {needs_64_bits(width)});
    member("width", {needs_64_bits(width)}, width);
    place_function("line", line, traversal_.lines, traversal_.origin);
    flag("kEvenLines", traversal_.lines.size() == 1);
    if (traversal_.lines.size() == 1) step_function("line", traversal_.lines[0].step);
    step_function("column", traversal_.columns.step);
  }

  void write_strips(const Strips& strips) {
    const Formula lines = traversal_.line_count();
    number("kRepeat", tiling_.repeat);
    flag("kRepeatsColumns", strips.repeats_columns);
    flag("kWholeLines", strips.whole_lines);
    flag("kWholeStrips", strips.whole_strips);
    flag("kOneBand", strips.bands.is(1));
    write_end("last_line", "last_band", lines, 1, strips.band, strips.bands);
    write_end("last_column", "last_strip", traversal_.columns.extent, tiling_.columns, strips.strip,
              strips.per_line);
    if (strips.band_step) step_function("band", *strips.band_step);
    // More than this, and the loader refuses the grid.
    divisor("strips", kU32, strips.bands.is(1) ? 1 : min(strips.per_line, INT32_MAX));
  }

  /// The last place from which a lane can take `taken` of `extent` places, as a Coordinate wants
  /// it.
  void write_end(const std::string& last, const std::string& last_piece, const Formula& extent,
                 int taken, const Formula& size, const Formula& pieces) {
    const bool is_wide = needs_64_bits(extent);
    member(last_piece, kU32, is_wide ? pieces - 1 : 0);
    member(last, kU32, extent - taken - (is_wide ? (pieces - 1) * size : 0));
  }

  void write_walk(const Walk& walk) {
    number("kDepth", tiling_.depth);
    number("kLoads", tiling_.loads);
    number("kTailLoads", walk.tail_loads);
    number("kSureLoads", walk.sure_loads);
    number("kSingles", walk.single_loads);
    number("kLargestPiece", walk.largest_piece);
    number("kSlots", tiling_.slots);
    append(source_.text, "  static constexpr u64 kContiguousInputs = {:#b};\n", walk.contiguous);
    append(source_.text, "  static constexpr u64 kSteadyInputs = {:#b};\n", walk.steady);
    append(source_.text, "  static constexpr u64 kNontemporalInputs = {:#b};\n", walk.nontemporal);
    flag("kMovesBack", walk.moves_back);
    flag("kOneBatch", walk.one_batch);
    flag("kWholeBatches", walk.whole_batches);
    flag("kWholeVectors",
         !walk.moves_back || traversal_.run_length().is_multiple_of(tiling_.depth));
    flag("kTwoLevels", walk.two_levels);
    flag("kAscending", traversal_.ascending);
    bounded("streams", walk.streams);
    member("whole", position_, walk.whole);
    bounded("tail", walk.tail);
    bounded("tail_share", walk.tail_share);
    step_function("walk", traversal_.walk.step);
    write_runs();
    write_outer_rows();
  }

  void write_runs() {
    std::vector<Loop> runs = traversal_.runs;
    flag("kOneRun", runs.empty());
    if (runs.empty()) return bounded("singles", traversal_.singles);
    member("singles", position_, traversal_.singles);
    const Formula length = runs.back().extent;
    const bool has_singles = !traversal_.singles.is(0);
    if (has_singles) runs.back().extent = length / tiling_.depth * tiling_.depth;
    move_function("step", runs);
    if (!has_singles) return;
    Step skipped = runs.back().step;
    for (Formula& offset : skipped) offset = offset * runs.back().extent;
    runs.back().extent = max(length % tiling_.depth, 1);
    move_function("single", runs, fmt::format(".moved({}, 1)", place("skipped", skipped)));
  }

  void write_outer_rows() {
    const std::vector<Loop>& loops = traversal_.outer;
    number("kRows", tiling_.rows);
    flag("kOuterLoop", !loops.empty());
    flag("kRowLanes", !tiling_.row_lane_bits.is(0));
    if (loops.empty()) return;
    if (!tiling_.row_lane_bits.is(0)) bounded("walk_bits", tiling_.along_bits);
    flag("kEvenOuterRows", loops.size() == 1);
    if (loops.size() == 1) step_function("outer", loops[0].step);
    member("outer_rows", position_, traversal_.outer_count());
    divisor("walk_part", kU32, function_.split.walk_parts);
    move_function("outer", loops);
  }

  void write_split(const Split& split) {
    flag("kChainsParts", split.chains_parts);
    number("kPartLoads", split.part_loads);
    bounded("is_split", split.is_split);
    member("parts", {needs_64_bits(split.parts)}, split.parts);
    member("walk_parts", kU32, split.walk_parts);
    member("outer_parts", kU32, split.outer_parts);
    bounded("part_layer_bits", split.layer_bits);
    member("partial_bits", kU32, split.partial_bits);
    member("slots", kI64, split.slots);
    member("first_row", kU32, 0);
    if (std::ranges::count(function_.members, "pass", &Member::name) == 0) bounded("pass", 0);
  }

  void write_member(const Member& own) {
    const std::string& name = own.name;
    switch (own.kind) {
      case Member::Kind::kConstant:
        return number(name, own.value.min());
      case Member::Kind::kBounded:
        return bounded(name, own.value);
      case Member::Kind::kU32:
        return member(name, kU32, own.value);
      case Member::Kind::kI64:
        return member(name, kI64, own.value);
      case Member::Kind::kOutput:
        return member(name, output_, own.value);
      case Member::Kind::kPosition:
        return member(name, position_, own.value);
      case Member::Kind::kDivisor:
        return divisor(name, output_, own.value);
      case Member::Kind::kStep:
        return step_function(name, own.step);
      case Member::Kind::kPass:
        if (own.value.is(own.last)) return bounded(name, own.value);
        source_.values.push_back({.name = name, .type = kU32, .is_pass = true});
        return declare(fmt::format("Bounded<{}, {}>", own.value.min(), own.last), name,
                       "{" + name + "}");
      case Member::Kind::kWorkspace:
        source_.uses_workspace = true;
        return declare("u32*", name, "workspace");
    }
  }

  void counter(std::string_view name, IntegerType type) {
    append(source_.text, "  using {} = {};\n", name, spelling_of(type));
  }

  void flag(std::string_view name, bool value) {
    append(source_.text, "  static constexpr bool {} = {};\n", name, value);
  }

  void number(std::string_view name, int64_t value) {
    append(source_.text, "  static constexpr int {} = {};\n", name, value);
  }

  void declare(std::string_view type, const std::string& name, const std::string& initializer) {
    append(source_.text, "  {} {};\n", type, name);
    initializers_.push_back(initializer);
  }

  /// Equal values share one, since only the first few arguments are preloaded.
  std::string parameter(const std::string& name, IntegerType type, const Formula& formula) {
    const auto [known, is_new] =
        parameters_.try_emplace({formulas_.add(formula), spelling_of(type)}, name);
    if (!is_new) return known->second;
    source_.values.push_back({name, type, formula});
    return name;
  }

  void member(const std::string& name, IntegerType type, const Formula& formula) {
    if (!formula.is_constant())
      return declare(spelling_of(type), name, parameter(name, type, formula));
    append(source_.text, "  static constexpr {} {} = {};\n", spelling_of(type), name,
           type.is_64_bit ? formula.min() : static_cast<uint32_t>(formula.min()));
  }

  /// A u32 that carries the formula's bounds.
  void bounded(const std::string& name, const Formula& formula) {
    declare(fmt::format("Bounded<{}, {}>", formula.min(), formula.max()), name,
            formula.is_constant() ? "{}" : "{" + parameter(name, kU32, formula) + "}");
  }

  void divisor(const std::string& name, IntegerType type, const Formula& value) {
    if (value.is_constant() && std::has_single_bit(static_cast<uint64_t>(value.min()))) {
      return declare(fmt::format("PowerOfTwo<{}, {}>", spelling_of(type), ceil_log2(value).min()),
                     name, "{}");
    }
    const auto field = [&](const char* suffix, IntegerType field_type, const Formula& formula) {
      if (!formula.is_constant()) return parameter(name + suffix, field_type, formula);
      return fmt::format("{}U", static_cast<uint64_t>(formula.min()));
    };
    const Formula multiplier =
        Formula::apply(runtime::FormulaOp::kReciprocal, {value, type.is_64_bit ? 64 : 32});
    // One at a time, so that the parameters' order does not depend on the compiler.
    std::string initializer = "{" + field("", type, value);
    initializer += ", " + field("_multiplier", type, multiplier);
    initializer += ", " + field("_shift", kU32, ceil_log2(value)) + "}";
    declare(fmt::format("Divisor<{}>", spelling_of(type)), name, initializer);
  }

  /// The number itself, or the name of a new member that holds it.
  std::string offset(const std::string& name, const Formula& formula) {
    if (formula.is_constant()) return fmt::format("{}LL", formula.min());
    // The GPU multiplies such a number in one instruction.
    if (formula.min() >= 0 && formula.max() <= UINT32_MAX) {
      bounded(name, formula);
      return fmt::format("i64({})", name);
    }
    member(name, kI64, formula);
    return name;
  }

  std::string place(const std::string& name, const Step& step) {
    return fmt::format("{}{{{{{}}}}}", place_type_, join(step.size(), ", ", [&](size_t i) {
                         return offset(fmt::format("{}_offset{}", name, i), step[i]);
                       }));
  }

  /// Statements that move `place` to the element that `number` counts to within `loops`.
  std::string moves(const std::string& name, IntegerType type, const std::vector<Loop>& loops) {
    std::string code;
    for (size_t i = loops.size(); i-- > 0;) {
      const std::string loop = fmt::format("{}{}", name, i);
      if (i != 0) divisor(loop, type, loops[i].extent);
      append(code, "    place = place.moved({}, {});\n", place(loop, loops[i].step),
             i == 0 ? "number" : loop + ".take_digit(number)");
    }
    return code;
  }

  /// NAME_step() gives the step.
  void step_function(const std::string& name, const Step& step) {
    const std::string value = place(name, step);
    append(source_.text, "  FS_DEVICE auto {}_step() const {{ return {}; }}\n", name, value);
  }

  /// NAME_place(number) gives where `number` counts to within `loops`, from `origin`.
  void place_function(const std::string& name, IntegerType type, const std::vector<Loop>& loops,
                      const Step& origin) {
    const std::string start = place(name + "_origin", origin);
    const std::string code = moves(name, type, loops);
    append(source_.text,
           "  FS_DEVICE auto {}_place({} number) const {{\n"
           "    auto place = {};\n{}    return place;\n  }}\n",
           name, spelling_of(type), start, code);
  }

  /// NAME_place(place, number) gives the same from `place`, and then applies `further`.
  void move_function(const std::string& name, const std::vector<Loop>& loops,
                     const std::string& further = "") {
    const std::string code = moves(name, position_, loops);
    append(source_.text,
           "  FS_DEVICE auto {}_place({} place, Position number) const {{\n{}    return place{};\n "
           " }}\n",
           name, place_type_, code, further);
  }

  const Function& function_;
  const Tiling& tiling_;
  const Traversal& traversal_;
  const std::string place_type_;
  const IntegerType output_;
  const IntegerType position_;
  GeometrySource source_;
  std::vector<std::string> initializers_;
  FormulaTable formulas_;
  std::map<std::pair<NodeId, std::string_view>, std::string> parameters_;
};

}  // namespace

std::string_view spelling_of(IntegerType type) {
  return type.is_signed ? "i64" : type.is_64_bit ? "u64" : "u32";
}

GeometrySource write_geometry(const std::string& name, const Function& function) {
  return GeometryWriter(function).write(name);
}

}  // namespace foldsmith
