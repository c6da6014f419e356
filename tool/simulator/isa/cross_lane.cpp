#include <algorithm>

#include "tool/simulator/isa/dpp.h"
#include "tool/simulator/isa/instruction.h"
#include "tool/simulator/isa/source.h"
#include "tool/simulator/wave.h"

// Instructions that only move values between lanes or registers. The hardware defines what an
// inactive lane supplies, but code that relies on it is nearly always wrong, so here it is
// undefined.

namespace foldsmith::sim {
namespace {

constexpr Type kWord = {Type::kUnsigned, 32};

class CrossLane : public Instruction {
 protected:
  int take_register(Syntax& syntax, Operand::Kind kind) {
    const Operand operand = syntax.take_registers(kind, 1);
    use(operand);
    return operand.reg;
  }

  Source take_scalar(Syntax& syntax) {
    const Operand operand = syntax.take_operand();
    if (operand.kind == Operand::kVector) throw Unmodelled("this form of " + syntax.mnemonic());
    use(operand);
    return make_source(operand, kWord);
  }

  static u32 value_of(const Wave& wave, const Source& scalar) {
    return scalar.kind == Source::kScalar ? wave.s.word(scalar.reg) : scalar.constant;
  }

  static u32 lane_choice(const Wave& wave, const Source& scalar) {
    if (scalar.kind == Source::kScalar && wave.s.undefined_bits(scalar.reg, false) != 0) {
      wave.fail_undefined("the choice of lane", wave.s.origin(scalar.reg));
    }
    return value_of(wave, scalar);
  }

  Taint inactive() const { return {~0U, Origin(Origin::kInactiveLane, address())}; }
};

/// v_readlane, and v_readfirstlane when there is no lane operand.
class ReadLane : public CrossLane {
 public:
  ReadLane(Syntax& syntax, bool first)
      : destination_(take_register(syntax, Operand::kScalar)),
        source_(take_register(syntax, Operand::kVector)) {
    if (!first) lane_ = take_scalar(syntax);
  }

  void execute(Wave& wave) const override {
    const int chosen =
        lane_ ? lane_choice(wave, *lane_) % kMaxLanes : std::countr_zero(wave.exec());
    const int lane = chosen % wave.lanes;
    const bool readable = has_lane(wave.exec(), lane) || wave.v.holds_spill(source_, lane);
    const Taint taint = readable ? wave.v.taint(source_, lane) : inactive();
    wave.s.write(destination_, false, wave.v[source_][lane]);
    wave.s.taint(destination_, false, taint.bits, taint.origin);
  }

 private:
  int destination_;
  int source_;
  std::optional<Source> lane_;
};

class WriteLane : public CrossLane {
 public:
  explicit WriteLane(Syntax& syntax)
      : destination_(take_register(syntax, Operand::kVector)),
        value_(take_scalar(syntax)),
        lane_(take_scalar(syntax)) {}

  void execute(Wave& wave) const override {
    const int lane = static_cast<int>(lane_choice(wave, lane_) % wave.lanes);
    wave.v[destination_][lane] = value_of(wave, value_);
    wave.v.define(destination_, lane_bit(lane));
    wave.v.note_spill(destination_, lane);
    if (value_.kind != Source::kScalar) return;
    const auto bits = static_cast<u32>(wave.s.undefined_bits(value_.reg, false));
    wave.v.add_taint(destination_, lane, {bits, wave.s.origin(value_.reg)});
  }

 private:
  int destination_;
  Source value_;
  Source lane_;
};

/// v_movrels and v_movreld: M0 is added to the number of the source, or of the destination.
class RelativeMove : public CrossLane {
 public:
  RelativeMove(Syntax& syntax, bool moves_source)
      : destination_(take_register(syntax, Operand::kVector)),
        source_(take_register(syntax, Operand::kVector)),
        moves_source_(moves_source) {}

  void execute(Wave& wave) const override {
    const int from = moves_source_ ? moved(wave, source_) : source_;
    const int to = moves_source_ ? destination_ : moved(wave, destination_);
    for (const int lane : LanesOf(wave.exec())) {
      const Taint taint = wave.v.taint(from, lane);
      wave.v[to][lane] = wave.v[from][lane];
      wave.v.define(to, lane_bit(lane));
      wave.v.add_taint(to, lane, taint);
    }
    for (const int lane : LanesOf(wave.unsure_lanes())) {
      wave.v.add_taint(to, lane, {~0U, wave.s.origin(kExec)});
    }
  }

 private:
  static int moved(const Wave& wave, int base) {
    if (wave.s.undefined_bits(kM0, false) != 0) {
      wave.fail_undefined("the choice of register", wave.s.origin(kM0));
    }
    const u64 chosen = u64{wave.s.word(kM0)} + base;
    if (chosen >= wave.group->vgprs.ordinary) {
      wave.fail(FaultKind::kOutOfBounds, "M0 selects a register that the kernel does not have");
    }
    const int slot = vector_slot(static_cast<int>(chosen));
    if (wave.in_flight.awaits(slot) != 0) wave.fail_unwaited(slot);
    return static_cast<int>(chosen);
  }

  int destination_;
  int source_;
  bool moves_source_;
};

/// Each active lane copies a register from the lane that choose() gives it.
class Shuffle : public CrossLane {
 public:
  void execute(Wave& wave) const final {
    LaneMap from;
    const LaneMask zeroed = choose(wave, from);
    const LaneMask exec = wave.exec();
    const LaneMask all = first_lanes(wave.lanes);
    const LaneMask bad_sources = (wave.v.undefined_lanes(source) | ~exec) & all;
    const LaneMask bad_choices = chooser ? wave.v.undefined_lanes(*chooser, 0xfc) & exec : 0;
    const LaneMask traced =
        (bad_sources | bad_choices) != 0 ? exec | wave.unsure_lanes() : wave.unsure_lanes();
    std::array<Taint, kMaxLanes> taints;
    for (const int lane : LanesOf(traced)) {
      taints[lane] = has_lane(zeroed, lane) ? Taint{} : taint_of(wave, lane, from[lane]);
    }

    LaneWords values;
    const u32* words = wave.v[source];
    for (int lane = 0; lane < wave.lanes; ++lane) values[lane] = words[from[lane]];
    for (const int lane : LanesOf(zeroed)) values[lane] = 0;
    blend_lanes(wave.v[destination], values.data(), exec, wave.lanes);
    wave.v.define(destination, exec);
    for (const int lane : LanesOf(traced)) wave.v.add_taint(destination, lane, taints[lane]);
    if (through_lds) {
      wave.in_flight.issue(kLdsMemory, {static_cast<uint16_t>(vector_slot(destination)), 1});
    }
  }

 protected:
  /// Returns the lanes that get 0 instead.
  virtual LaneMask choose(const Wave& wave, LaneMap& from) const = 0;

  int destination = 0;
  int source = 0;
  std::optional<int> chooser;  ///< The register whose bits 2 to 7 choose the lane.
  bool through_lds = false;

 private:
  Taint taint_of(const Wave& wave, int lane, int from) const {
    if (has_lane(wave.unsure_lanes(), lane)) return {~0U, wave.s.origin(kExec)};
    if (chooser) {
      const Taint choice = wave.v.taint(*chooser, lane);
      if ((choice.bits & 0xfc) != 0) return {~0U, choice.origin};
    }
    return has_lane(wave.exec(), from) ? wave.v.taint(source, from) : inactive();
  }
};

/// A shuffle in which a register names a lane, as the byte address of a word for each lane.
class AddressedShuffle : public Shuffle {
 protected:
  explicit AddressedShuffle(Syntax& syntax) {
    destination = take_register(syntax, Operand::kVector);
    addresses = take_register(syntax, Operand::kVector);
    source = take_register(syntax, Operand::kVector);
    through_lds = true;
    offset = syntax.take_integer("offset").value_or(0);
  }

  int addresses;
  u32 offset;
};

class BackwardPermute : public AddressedShuffle {
 public:
  explicit BackwardPermute(Syntax& syntax) : AddressedShuffle(syntax) { chooser = addresses; }

 private:
  LaneMask choose(const Wave& wave, LaneMap& from) const override {
    const u32* words = wave.v[addresses];
    const u32 last = wave.lanes - 1;
    fill_lanes(from.data(), wave.lanes,
               [=, added = offset](int lane) { return ((words[lane] + added) / 4) & last; });
    return 0;
  }
};

/// Each active lane sends its value to a lane. Of several senders, the highest lane wins.
class ForwardPermute : public AddressedShuffle {
 public:
  explicit ForwardPermute(Syntax& syntax) : AddressedShuffle(syntax) {}

 private:
  LaneMask choose(const Wave& wave, LaneMap& from) const override {
    from = {};
    LaneMask unreached = first_lanes(wave.lanes);
    for (const int lane : LanesOf(wave.exec())) {
      if (const Taint choice = wave.v.taint(addresses, lane); (choice.bits & 0xfc) != 0) {
        wave.fail_undefined("the choice of lane", choice.origin, lane);
      }
      const auto to = static_cast<int>((wave.v[addresses][lane] + offset) / 4 % wave.lanes);
      from[to] = lane;
      unreached &= ~lane_bit(to);
    }
    return unreached;
  }
};

class Swizzle : public Shuffle {
 public:
  explicit Swizzle(Syntax& syntax) {
    destination = take_register(syntax, Operand::kVector);
    source = take_register(syntax, Operand::kVector);
    through_lds = true;
    syntax.take("offset");
    const int pattern = syntax.immediate();
    if (pattern >= 0xe000) throw Unmodelled("the FFT mode of ds_swizzle_b32");
    for (int lane = 0; lane < kMaxLanes; ++lane) from_[lane] = lane_read(pattern, lane);
  }

 private:
  static int lane_read(int pattern, int lane) {
    const int kept = pattern & 31;
    const int second = (pattern >> 5) & 31;
    if (pattern >= 0xc000) {  // A rotation.
      const int rotated = lane + ((pattern & 0x400) != 0 ? -second : second);
      return (lane & (32 | kept)) | (rotated & 31 & ~kept);
    }
    if (pattern >= 0x8000) return (lane & ~3) | ((pattern >> (2 * (lane & 3))) & 3);
    return ((lane & (32 | kept)) | second) ^ ((pattern >> 10) & 31);
  }

  LaneMask choose(const Wave& /*wave*/, LaneMap& from) const override {
    from = from_;
    return 0;
  }

  LaneMap from_{};
};

/// v_permlane16 picks lanes in the same row, v_permlanex16 in the other one.
class PermuteRows : public Shuffle {
 public:
  PermuteRows(Syntax& syntax, bool across) : other_row_(across ? 16 : 0) {
    destination = take_register(syntax, Operand::kVector);
    source = take_register(syntax, Operand::kVector);
    for (Source& picks : picks_) picks = take_scalar(syntax);
    syntax.take("op_sel");  // Only says what an inactive lane supplies.
  }

 private:
  LaneMask choose(const Wave& wave, LaneMap& from) const override {
    const u64 picks = lane_choice(wave, picks_[0]) | (u64{lane_choice(wave, picks_[1])} << 32);
    for (int lane = 0; lane < wave.lanes; ++lane) {
      from[lane] = ((lane & ~15) ^ other_row_) | ((picks >> (4 * (lane & 15))) & 15);
    }
    return 0;
  }

  int other_row_;
  std::array<Source, 2> picks_;
};

/// Exchanges the odd rows of one register with the even rows of another.
class SwapRows : public CrossLane {
 public:
  SwapRows(Syntax& syntax, int row_lanes)
      : registers_{take_register(syntax, Operand::kVector),
                   take_register(syntax, Operand::kVector)},
        row_lanes_(row_lanes) {
    // These only say what an inactive lane supplies.
    syntax.take("fi");
    syntax.take("bound_ctrl");
  }

  void execute(Wave& wave) const override {
    LaneWords values{};
    std::array<Taint, kMaxLanes> taints{};
    for (const int lane : LanesOf(wave.exec())) {
      const int from = lane ^ row_lanes_;
      values[lane] = wave.v[register_in(from)][from];
      taints[lane] =
          has_lane(wave.exec(), from) ? wave.v.taint(register_in(from), from) : inactive();
    }
    for (const int lane : LanesOf(wave.exec())) {
      wave.v[register_in(lane)][lane] = values[lane];
      wave.v.define(register_in(lane), lane_bit(lane));
      wave.v.add_taint(register_in(lane), lane, taints[lane]);
    }
    for (const int lane : LanesOf(wave.unsure_lanes())) {
      wave.v.add_taint(register_in(lane), lane, {~0U, wave.s.origin(kExec)});
    }
  }

 private:
  /// The one that this lane exchanges.
  int register_in(int lane) const { return registers_[(lane & row_lanes_) != 0 ? 0 : 1]; }

  std::array<int, 2> registers_;
  int row_lanes_;
};

}  // namespace

std::unique_ptr<Instruction> decode_cross_lane(Syntax& syntax, const Isa& /*isa*/) {
  const std::string& name = syntax.mnemonic();
  if (name == "v_readfirstlane_b32") return std::make_unique<ReadLane>(syntax, true);
  if (name == "v_readlane_b32") return std::make_unique<ReadLane>(syntax, false);
  if (name == "v_writelane_b32") return std::make_unique<WriteLane>(syntax);
  if (name == "v_movrels_b32") return std::make_unique<RelativeMove>(syntax, true);
  if (name == "v_movreld_b32") return std::make_unique<RelativeMove>(syntax, false);
  if (name == "ds_bpermute_b32") return std::make_unique<BackwardPermute>(syntax);
  if (name == "ds_permute_b32") return std::make_unique<ForwardPermute>(syntax);
  if (name == "ds_swizzle_b32") return std::make_unique<Swizzle>(syntax);
  if (name == "v_permlane16_b32") return std::make_unique<PermuteRows>(syntax, false);
  if (name == "v_permlanex16_b32") return std::make_unique<PermuteRows>(syntax, true);
  if (name == "v_permlane16_swap_b32") return std::make_unique<SwapRows>(syntax, 16);
  if (name == "v_permlane32_swap_b32") return std::make_unique<SwapRows>(syntax, 32);
  return nullptr;
}

}  // namespace foldsmith::sim
