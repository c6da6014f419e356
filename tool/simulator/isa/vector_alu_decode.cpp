#include <algorithm>

#include "tool/simulator/isa/vector_alu.h"
#include "tool/simulator/registers.h"
#include "tool/simulator/wave.h"

namespace foldsmith::sim {
namespace {

constexpr Type kHalf = {Type::kFloat, 16};

bool bit(u32 bits, int index) { return ((bits >> index) & 1) != 0; }

bool converts_fp8(const std::string& name) {
  return name.find("_fp8") != std::string::npos || name.find("_bf8") != std::string::npos;
}

class Decoder {
 public:
  explicit Decoder(const Isa& isa, bool saturates = false)
      : isa_(isa),
        fp8_suffix_(std::string(isa.ocp_fp8 ? "+ocp" : "+fnuz") + (saturates ? "+saturated" : "")) {
  }

  /// False if the mnemonic is not in the table.
  bool add(Syntax& syntax, std::string name) {
    syntax_ = &syntax;
    if (name == "v_swap_b32") return add_swap();
    if (name.starts_with("v_fma_mix")) return add_mixed(name);
    if (name.starts_with("v_pk_")) return add_packed("v_" + name.substr(5));
    const bool to_exec = name.starts_with("v_cmpx_");
    if (to_exec) name.erase(5, 1);
    Step step;
    if (!find_operation(step, converts_fp8(name) ? name + fp8_suffix_ : name)) {
      return false;
    }
    step.flag_to_exec = to_exec;
    take_operands(step);
    place_16_bit_result(step, name);
    if (name.starts_with("v_dot")) {
      take_dot_modifiers(step);
    } else if (name.ends_with("p8") || name.ends_with("f8")) {
      take_byte_selects(step);
    } else if (name.ends_with("_pk_fp4_f32")) {
      // Two bits of op_sel say which byte of the destination it replaces.
      step.field = {static_cast<uint8_t>(8 * (syntax.take_bits("op_sel", 0) >> 2)), 8};
      step.keeps_other_bits = true;
    } else {
      take_half_selects(step);
    }
    if (name.starts_with("v_bitop3")) {
      step.sources[3].constant = syntax.take_integer("bitop3").value_or(0);
    }
    take_sdwa(step);
    take_output_scale(step);
    form_.dpp = take_dpp(syntax, isa_.wave_size);
    if (form_.dpp && step.sources[0].kind != Source::kVector) refuse("DPP on this operand");
    form_.steps.push_back(step);
    return true;
  }

  std::unique_ptr<Instruction> finish() const { return make_vector_alu(form_, isa_.wave_size); }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    throw Unmodelled(what + " of " + syntax_->mnemonic());
  }

  Operand take_operand() { return form_.operands.emplace_back(syntax_->take_operand()); }

  Operand take_destination(int registers) {
    const Operand operand = take_operand();
    if (operand.kind != Operand::kVector || operand.count != registers) refuse("this destination");
    return operand;
  }

  int mask_register(const Operand& operand) const {
    if (operand.kind == Operand::kNull) return kDiscard;
    if (operand.kind != Operand::kScalar || operand.count != isa_.wave_size / 32) {
      refuse("this lane mask");
    }
    return operand.reg;
  }

  bool find_operation(Step& step, const std::string& name) {
    const Operation* operation = OperationTable::find(name, isa_.generation);
    if (operation == nullptr) return false;
    if (syntax_->take_flag("clamp")) {
      step.clamp = operation->result.kind == Type::kFloat;
      if (!step.clamp) operation = OperationTable::find(name + "+clamp", isa_.generation);
      if (operation == nullptr) refuse("the modifier clamp");
    }
    step.operation = *operation;
    return true;
  }

  Source take_lane_bit() {
    if (syntax_->operands_left() == 0) {
      form_.operands.push_back(Operand::scalar(kVcc, isa_.wave_size / 32));
      return {.kind = Source::kLaneBit, .type = {Type::kFlag, 1}, .reg = kVcc};
    }
    const Operand operand = take_operand();
    if (operand.kind == Operand::kNull) return {.type = {Type::kFlag, 1}};
    return {.kind = Source::kLaneBit, .type = {Type::kFlag, 1}, .reg = mask_register(operand)};
  }

  void take_operands(Step& step) {
    const Operation& operation = step.operation;
    Operand destination;
    if (operation.result.kind != Type::kNone) {
      destination = take_destination(operation.result.wide() ? 2 : 1);
      step.destination = destination.reg;
      if (destination.high_half) step.field = Field::half(true);
    }
    if (operation.sets_flag) {
      const bool only_exec = step.flag_to_exec && isa_.generation > 9;
      step.flag_destination = only_exec ? kDiscard : mask_register(take_operand());
    }
    written_sources_ = 0;
    for (int i = 0; i < operation.arity; ++i) {
      const Type type = operation.sources[i];
      const Form form = i == operation.arity - 1 ? operation.form : Form::kPlain;
      if (type.kind == Type::kFlag) {
        step.sources[i] = take_lane_bit();
      } else if (type.kind == Type::kLane) {
        step.sources[i] = {.kind = Source::kLaneIndex, .type = type};
      } else if (form == Form::kConstant) {
        step.sources[i] = {.type = type, .constant = operation.constant};
      } else if (form == Form::kAccumulate) {
        step.sources[i] = make_source(destination, type);
      } else {
        const Operand operand = take_operand();
        step.sources[i] = make_source(operand, type);
        if (operand.kind == Operand::kReal && takes_halves_as_bits(i)) {
          step.sources[i].constant = constant_bits(operand, kHalf);
        }
        ++written_sources_;
      }
    }
  }

  bool takes_halves_as_bits(int source) const {
    const std::string& name = syntax_->mnemonic();
    const bool dot = name.find("_dot2") != std::string::npos && source < 2;
    if (dot && name.ends_with("_bf16")) refuse("a constant operand");
    return name == "v_pack_b32_f16" || (dot && name.ends_with("_f16"));
  }

  /// CDNA clears the high half, except in the instructions that can select a half.
  void place_16_bit_result(Step& step, const std::string& name) const {
    if (step.operation.result.bits != 16) return;
    const bool selects_halves =
        (step.operation.arity >= 3 && name.find("_legacy_") == std::string::npos) ||
        name == "v_add_i16" || name == "v_sub_i16" || converts_fp8(name);
    step.field.bits = 16;
    step.keeps_other_bits = isa_.generation > 9 || selects_halves;
  }

  /// op_sel outside packed instructions: a bit for each source, then one for the destination.
  void take_half_selects(Step& step) {
    const std::vector<int> selects = syntax_->take_list("op_sel");
    for (int i = 0; i < std::ssize(selects); ++i) {
      if (selects[i] == 0) continue;
      const bool destination = i == std::ssize(selects) - 1;
      if (!destination && i >= written_sources_) refuse("this op_sel");
      if ((destination ? step.operation.result : step.sources[i].type).bits != 16 ||
          (destination && step.operation.form == Form::kAccumulate)) {
        refuse("this op_sel");
      }
      (destination ? step.field : step.sources[i].field) = Field::half(true);
    }
  }

  void take_byte_selects(Step& step) {
    if (const auto byte = syntax_->take_integer("byte_sel")) {
      step.sources[0].field = {static_cast<uint8_t>(8 * *byte), 8};
    }
    take_half_selects(step);
  }

  void take_dot_modifiers(Step& step) {
    if (step.operation.form == Form::kConstant) {
      step.sources[3].constant = syntax_->take_bits("neg_lo", 0);
    } else if (step.operation.result.kind == Type::kFloat) {
      const u32 low = syntax_->take_bits("neg_lo", 0);
      const u32 high = syntax_->take_bits("neg_hi", 0);
      if (bit(low, 2) != bit(high, 2)) refuse("this neg_hi");
      for (const int i : {0, 1}) {
        step.sources[i].flip ^= (bit(low, i) ? 0x8000U : 0) | (bit(high, i) ? 0x80000000 : 0);
      }
      step.sources[2].set_sign(false, bit(low, 2));
    }
  }

  std::optional<Field> take_sdwa_field(std::string_view modifier) {
    const auto value = syntax_->take(modifier);
    if (!value) return std::nullopt;
    if (*value == "DWORD") return Field{};
    const uint8_t bits = value->starts_with("BYTE_") ? 8 : 16;
    return Field{static_cast<uint8_t>(bits * (value->back() - '0')), bits};
  }

  void take_sdwa(Step& step) {
    for (const int i : {0, 1}) {
      if (const auto field = take_sdwa_field(i == 0 ? "src0_sel" : "src1_sel")) {
        step.sources[i].field = {field->shift, field->bits, step.sources[i].field.sign};
      }
    }
    if (const auto field = take_sdwa_field("dst_sel")) {
      const auto unused = syntax_->take("dst_unused");
      step.field = {field->shift, field->bits, unused == "UNUSED_SEXT"};
      step.keeps_other_bits = unused == "UNUSED_PRESERVE";
    }
  }

  void take_output_scale(Step& step) {
    if (step.operation.result.kind != Type::kFloat) return;
    const auto factor = syntax_->take_integer("mul");
    const auto divisor = syntax_->take_integer("div");
    // Before gfx12 the hardware ignores these in IEEE mode, so no compiler emits them.
    if ((factor || divisor) && isa_.generation < 12) refuse("the modifiers mul and div");
    step.scale = static_cast<float>(factor.value_or(1)) / static_cast<float>(divisor.value_or(1));
  }

  bool add_swap() {
    const std::array<Operand, 2> registers = {take_destination(1), take_destination(1)};
    for (const int i : {0, 1}) {
      Step step{.destination = registers[i].reg};
      find_operation(step, "v_mov_b32");
      step.sources[0] = make_source(registers[1 - i], step.operation.sources[0]);
      form_.steps.push_back(step);
    }
    return true;
  }

  /// An f32 fma, of which any source and the result may be an f16.
  bool add_mixed(const std::string& name) {
    Step step;
    find_operation(step, "v_fma_f32");
    step.destination = take_destination(1).reg;
    const u32 high = syntax_->take_bits("op_sel", 0);
    const u32 halves = syntax_->take_bits("op_sel_hi", 0);
    for (int i = 0; i < 3; ++i) {
      const Operand operand = take_operand();
      Source& source = step.sources[i] = make_source(operand, step.operation.sources[i]);
      if (!bit(halves, i)) continue;
      source.constant = constant_bits(operand, kHalf);
      source.field = Field::half(bit(high, i));
      source.from_half = true;
    }
    if (name != "v_fma_mix_f32") {
      if (name != "v_fma_mixlo_f16" && name != "v_fma_mixhi_f16") return false;
      step.to_half = step.keeps_other_bits = true;
      step.field = Field::half(name == "v_fma_mixhi_f16");
    }
    form_.dpp = take_dpp(*syntax_, isa_.wave_size);
    form_.steps.push_back(step);
    return true;
  }

  /// One half of a packed operand: of a register for 16-bit types, of a pair for 32-bit ones.
  Source packed_source(Operand operand, Type type, bool high) const {
    if (type.bits == 16) {
      Source source = make_source(operand, type);
      if (high) source.field = Field::half(true);
      return source;
    }
    if (operand.count == 2) {
      operand.reg += high ? 1 : 0;
      operand.count = 1;
    } else if (high && constant_bits(operand, type) != 0) {
      refuse("the high half of a constant operand");
    }
    return make_source(operand, type);
  }

  bool add_packed(const std::string& name) {
    Step low;
    if (!find_operation(low, name)) return false;
    const Operation operation = low.operation;
    const bool halves = operation.result.bits == 16;
    const Operand destination = take_destination(halves ? 1 : 2);
    const bool move = name == "v_mov_b32";
    std::array<Operand, kMaxSources> operands;
    for (int i = 0; i < (move ? 2 : operation.arity); ++i) {
      const bool accumulator = operation.form == Form::kAccumulate && i == operation.arity - 1;
      operands[i] = accumulator ? destination : take_operand();
    }
    const std::array<u32, 2> selects = {syntax_->take_bits("op_sel", 0),
                                        syntax_->take_bits("op_sel_hi", 7)};
    const std::array<u32, 2> negate = {syntax_->take_bits("neg_lo", 0),
                                       syntax_->take_bits("neg_hi", 0)};
    for (const int half : {0, 1}) {
      Step step = low;
      step.destination = destination.reg + (halves ? 0 : half);
      if (halves) step.field = Field::half(half == 1);
      step.keeps_other_bits = halves;
      for (int i = 0; i < operation.arity; ++i) {
        // v_pk_mov_b32 takes each half of its result from another operand.
        step.sources[i] =
            move ? packed_source(operands[half], operation.result, bit(selects[0], half))
                 : packed_source(operands[i], operation.sources[i], bit(selects[half], i));
        if (bit(negate[half], i) && operation.result.kind != Type::kFloat) refuse("negation");
        step.sources[i].set_sign(false, bit(negate[half], i));
      }
      form_.steps.push_back(step);
    }
    return true;
  }

  const Isa& isa_;
  std::string fp8_suffix_;
  Syntax* syntax_ = nullptr;
  VectorAluForm form_;
  int written_sources_ = 0;
};

/// An instruction whose overflows depend on the FP16_OVFL mode.
class ByOverflowMode : public Instruction {
 public:
  /// `saturating` is null if that is not modelled.
  ByOverflowMode(std::unique_ptr<Instruction> usual, std::unique_ptr<Instruction> saturating)
      : Instruction(*usual), usual_(std::move(usual)), saturating_(std::move(saturating)) {}

  void execute(Wave& wave) const override {
    if (wave.saturates && !saturating_) {
      wave.fail(FaultKind::kUnsupported, "the simulator does not model f16 in the FP16_OVFL mode");
    }
    (wave.saturates ? saturating_ : usual_)->execute(wave);
  }

 private:
  std::unique_ptr<Instruction> usual_;
  std::unique_ptr<Instruction> saturating_;
};

}  // namespace

std::unique_ptr<Instruction> decode_vector_alu(Syntax& syntax, const Isa& isa) {
  const std::string& name = syntax.mnemonic();
  Syntax untaken = syntax;
  Decoder decoder(isa);
  if (!name.starts_with("v_") || !decoder.add(syntax, name)) return nullptr;
  if (converts_fp8(name) && name.ends_with("_f32")) {
    Decoder saturating(isa, true);
    saturating.add(untaken, name);
    return std::make_unique<ByOverflowMode>(decoder.finish(), saturating.finish());
  }
  if (name.find("_f16") == std::string::npos) return decoder.finish();
  return std::make_unique<ByOverflowMode>(decoder.finish(), nullptr);
}

std::unique_ptr<Instruction> decode_dual(Syntax& first, Syntax& second, const Isa& isa) {
  Decoder decoder(isa);
  for (Syntax* half : {&first, &second}) {
    std::string_view name = half->mnemonic();
    if (!strip_prefix(name, "v_dual_") || !decoder.add(*half, "v_" + std::string(name))) {
      throw Unmodelled("the instruction " + half->mnemonic());
    }
  }
  return decoder.finish();
}

}  // namespace foldsmith::sim
