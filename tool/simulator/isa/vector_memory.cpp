#include "tool/simulator/isa/vector_memory.h"

#include <cstring>

#include "tool/simulator/isa/access.h"
#include "tool/simulator/isa/source.h"

// Neighbouring lanes with neighbouring addresses are checked as one run. Only when a run has
// something wrong or undefined in it are its lanes looked at one by one.

namespace foldsmith::sim {
namespace {

using Addresses = std::array<u64, kMaxLanes>;
using Pointers = std::array<std::byte*, kMaxLanes>;

/// The bytes of an access, in the host's memory.
struct Located {
  Pointers pointers;   ///< For each active lane, or just the first if `dense`.
  bool dense;          ///< Every lane is active, and each starts where the last one ends.
  LaneMask undefined;  ///< The lanes that load something undefined.
};

struct RawBuffer {
  u64 address;
  u64 bytes;
};

/// The buffer that four scalar registers describe, which must be plain bytes with a range check.
RawBuffer read_raw_buffer(const Wave& wave, int first) {
  for (int reg = first; reg < first + 4; ++reg) {
    if (wave.s.undefined_bits(reg, false) != 0)
      wave.fail_undefined("an address", wave.s.origin(reg));
  }
  const u64 address = wave.s.read(first, true);  // Above 48 bits: the stride and swizzling.
  const u32 flags = wave.s.word(first + 3);
  const bool adds_lane = (flags >> 23 & 1) != 0;
  // The top four bits are the descriptor's type and, on RDNA, the kind of range check.
  if (address >> 48 != 0 || adds_lane || flags >> 28 != (wave.wave64() ? 0 : 3)) {
    wave.fail(FaultKind::kUnsupported, "the simulator does not model buffers other than raw ones");
  }
  return {wave.group->memory.from_low_48_bits(address), wave.s.word(first + 2)};
}

/// Fills a row for each word of a lane's access.
template <uint32_t kBytes, class Place>
FOLDSMITH_INLINE void load_lanes(u32* __restrict rows, int count, Place place) {
  for (int base = 0; base < count; base += 32) {
    for (int lane = base; lane < base + 32; ++lane) {
      const std::byte* from = place(lane);
      for (int i = 0; i < static_cast<int>(kBytes + 3) / 4; ++i) {
        std::conditional_t<kBytes == 1, uint8_t, std::conditional_t<kBytes == 2, u16, u32>> word;
        std::memcpy(&word, from + (4 * i), sizeof word);
        rows[(i * kMaxLanes) + lane] = word;
      }
    }
  }
}

template <uint32_t kBytes>
class VectorMemory : public Instruction {
 public:
  explicit VectorMemory(VectorMemoryForm form) : form_(std::move(form)) {
    use(form_.address);
    use(form_.base);
    use(form_.buffer);
    for (const VectorMemoryForm::Part& part : form_.parts) {
      const Operand data = {.kind = Operand::kVector, .reg = part.data, .count = kRegisters};
      if (form_.store || form_.space == VectorMemoryForm::kFlat) {
        use(data);
      } else {
        use_without_waiting(data);
      }
    }
  }

  FOLDSMITH_INLINE void run(Wave& wave) const {
    LaneMask exec = wave.exec();
    check_operands(wave, exec);
    // All addresses come first, because a load may overwrite its own address register.
    std::array<Addresses, 2> addresses;
    const bool raw_buffer = form_.buffer.kind == Operand::kScalar &&
                            wave.s.read(form_.buffer.reg, true) != kScratchAperture;
    if (raw_buffer) {
      exec = find_buffer_addresses(wave, exec, addresses[0]);
    } else {
      for (size_t i = 0; i < form_.parts.size(); ++i)
        find_addresses(wave, form_.parts[i], addresses[i]);
    }
    for (size_t i = 0; i < form_.parts.size() && exec != 0; ++i) {
      Located located;
      locate(wave, addresses[i], exec, located);
      if (form_.store) {
        store(wave, form_.parts[i].data, addresses[i], exec, located);
      } else {
        load(wave, form_.parts[i].data, addresses[i], exec, located);
      }
    }
    if (wave.unsure_lanes() != 0) taint_unsure_lanes(wave);
    issue(wave, exec, raw_buffer || form_.space != VectorMemoryForm::kScratch);
  }

 private:
  static constexpr int kRegisters = (kBytes + 3) / 4;
  static constexpr uint32_t kWordBytes = std::min(kBytes, 4U);

  Counter counter() const {
    return form_.space == VectorMemoryForm::kLds ? kLdsMemory : kVectorMemory;
  }
  Lds::Access lds_access() const { return form_.store ? Lds::kStore : Lds::kLoad; }
  int loaded_registers() const {
    return form_.store ? 0 : kRegisters * static_cast<int>(form_.parts.size());
  }
  /// The part of each data register that is loaded or stored.
  Field data_field() const {
    if (form_.store)
      return {static_cast<uint8_t>(form_.half == VectorMemoryForm::kHigh ? 16 : 0), 8 * kWordBytes};
    return form_.half == VectorMemoryForm::kWhole
               ? Field{}
               : Field::half(form_.half == VectorMemoryForm::kHigh);
  }
  // LDS and scratch addresses are kept as flat ones, so that one test tells the spaces apart.
  bool in_lds(u64 address) const { return in_aperture(address, kLdsAperture); }
  bool in_scratch(u64 address) const { return in_aperture(address, kScratchAperture); }
  bool in_aperture(u64 address, u64 aperture) const {
    return form_.space != VectorMemoryForm::kGlobal && address >> 32 == aperture >> 32;
  }

  /// Where an access that has been checked lies, unless that is in global memory.
  std::optional<LocalPlace> local_place(Wave& wave, u64 address, int lane) const {
    if (in_lds(address)) return LocalPlace{&wave.group->lds, static_cast<u32>(address)};
    if (in_scratch(address)) return scratch_place(wave, static_cast<u32>(address), lane);
    return std::nullopt;
  }

  FOLDSMITH_INLINE void check_operands(const Wave& wave, LaneMask exec) const {
    const int address_registers = form_.address.kind == Operand::kVector ? form_.address.count : 0;
    for (int reg = form_.address.reg; reg < form_.address.reg + address_registers; ++reg) {
      if (const LaneMask lanes = wave.v.undefined_lanes(reg) & exec) {
        const int lane = *LanesOf(lanes);
        wave.fail_undefined("an address", wave.v.taint(reg, lane).origin, lane);
      }
    }
    const Operand& base = form_.base;
    if (base.kind == Operand::kScalar && exec != 0 &&
        wave.s.undefined_bits(base.reg, base.count == 2) != 0) {
      wave.fail_undefined("an address", wave.s.origin(base.reg), *LanesOf(exec));
    }
    const int first = vector_slot(form_.parts[0].data);
    for (int slot = first; slot < first + loaded_registers(); ++slot) {
      if (wave.in_flight.awaits_other_than(slot, counter())) wave.fail_unwaited(slot);
    }
  }

  FOLDSMITH_INLINE void find_addresses(const Wave& wave, const VectorMemoryForm::Part& part,
                                       Addresses& addresses) const {
    const u32* low = wave.v[form_.address.reg];
    const u64 offset = part.offset;
    if (form_.space == VectorMemoryForm::kLds) {
      fill_lanes(addresses.data(), wave.lanes, [=](int lane) FOLDSMITH_INLINE_LAMBDA {
        return kLdsAperture + static_cast<u32>(low[lane] + offset);
      });
    } else if (form_.space == VectorMemoryForm::kScratch) {
      find_scratch_addresses(wave, offset, addresses);
    } else if (form_.base.kind == Operand::kScalar) {
      const u64 base = wave.s.read(form_.base.reg, true) + offset;
      fill_lanes(addresses.data(), wave.lanes,
                 [=](int lane) FOLDSMITH_INLINE_LAMBDA { return base + low[lane]; });
    } else {
      const u32* high = wave.v[form_.address.reg + 1];
      fill_lanes(addresses.data(), wave.lanes, [=](int lane) FOLDSMITH_INLINE_LAMBDA {
        return (low[lane] | (u64{high[lane]} << 32)) + offset;
      });
    }
  }

  [[gnu::noinline]] void find_scratch_addresses(const Wave& wave, u32 offset,
                                                Addresses& addresses) const {
    const bool through_buffer = form_.buffer.kind == Operand::kScalar;
    if (form_.base.kind == Operand::kScalar) {
      offset += wave.s.word(form_.base.reg) / (through_buffer ? wave.lanes : 1);
    }
    for (int lane = 0; lane < wave.lanes; ++lane) {
      const u32 own = form_.address.kind == Operand::kVector ? wave.v[form_.address.reg][lane] : 0;
      addresses[lane] = kScratchAperture + static_cast<u32>(own + offset);
    }
  }

  /// Returns the lanes that lie within the buffer. The others store nothing, or load zeros.
  [[gnu::noinline]] LaneMask find_buffer_addresses(Wave& wave, LaneMask exec,
                                                   Addresses& addresses) const {
    const RawBuffer buffer = read_raw_buffer(wave, form_.buffer.reg);
    const u64 shared = form_.base.kind == Operand::kScalar ? wave.s.word(form_.base.reg) : 0;
    LaneMask inside = 0;
    for (const int lane : LanesOf(exec)) {
      const u64 own = form_.address.kind == Operand::kVector ? wave.v[form_.address.reg][lane] : 0;
      const u64 offset = own + form_.parts[0].offset;
      addresses[lane] = buffer.address + shared + offset;
      if (shared + offset + kBytes <= buffer.bytes) {
        inside |= lane_bit(lane);
      } else if (offset < buffer.bytes || offset > UINT32_MAX) {
        // Generations differ in what they make of these.
        wave.fail(FaultKind::kUnsupported,
                  "the simulator does not model an access across the end of a buffer", lane);
      }
    }
    for (int reg = form_.parts[0].data; reg < form_.parts[0].data + loaded_registers(); ++reg) {
      for (const int lane : LanesOf(exec & ~inside)) wave.v[reg][lane] &= ~data_field().mask();
      wave.v.define_bits(reg, exec & ~inside, data_field().mask());
    }
    return inside;
  }

  /// Checks and records the run of some lanes. Null unless all of it is fine and defined.
  FOLDSMITH_INLINE std::byte* locate_run(Wave& wave, u64 address, uint32_t bytes,
                                         LaneMask lanes) const {
    Workgroup& group = *wave.group;
    if (in_scratch(address)) return nullptr;
    if (in_lds(address)) {
      const auto offset = static_cast<u32>(address);
      if (u64{offset} + bytes > group.lds.size()) return nullptr;
      const bool fine = (form_.store || group.lds.is_defined(offset, bytes)) &&
                        !group.lds.record(lds_access(), wave.index, offset, bytes);
      return fine ? group.lds.at(offset) : nullptr;
    }
    Allocation* allocation = allocation_for(group, address, bytes);
    if (allocation == nullptr || group.is_read_only(*allocation)) return nullptr;
    const Traffic::Verdict verdict = form_.store ? group.traffic.write(*allocation, address, bytes)
                                                 : group.traffic.read(*allocation, address, bytes);
    if (verdict != Traffic::Verdict::kFine) return nullptr;
    group.traffic.count(*allocation, form_.store, u64{kBytes} * std::popcount(lanes));
    return allocation->at(address);
  }

  [[gnu::noinline]] void locate_singly(Wave& wave, const Addresses& addresses, LaneMask lanes,
                                       Located& located) const {
    for (const int lane : LanesOf(lanes)) {
      const u64 address = addresses[lane];
      bool defined = true;
      if (const auto local = local_place(wave, address, lane)) {
        (in_lds(address) ? access_lds : access_scratch)(wave, static_cast<u32>(address), kBytes,
                                                        lds_access(), lane);
        located.pointers[lane] = local->memory->at(local->offset);
        defined = local->memory->is_defined(local->offset, kBytes);
      } else {
        const Allocation& allocation = access_global(wave, address, kBytes, form_.store, lane);
        located.pointers[lane] = allocation.at(address);
        defined = allocation.all_defined(address, kBytes);
      }
      if (!defined) located.undefined |= lane_bit(lane);
    }
  }

  FOLDSMITH_INLINE void locate(Wave& wave, const Addresses& addresses, LaneMask exec,
                               Located& located) const {
    located.undefined = 0;
    located.dense = exec == first_lanes(wave.lanes) && is_dense(addresses, wave.lanes);
    if (located.dense) {
      located.pointers[0] = locate_run(wave, addresses[0], kBytes * wave.lanes, exec);
      if (located.pointers[0] != nullptr) return;
      located.dense = false;
    }
    for (LaneMask left = exec; left != 0;) {
      const LaneMask before = left;
      const u64 begin = addresses[*LanesOf(left)];
      u64 bytes = kBytes;
      for (left &= left - 1; left != 0; left &= left - 1) {
        const u64 offset = addresses[*LanesOf(left)] - begin;
        if (offset > bytes) break;
        bytes = std::max(bytes, offset + kBytes);
      }
      if (std::byte* run = locate_run(wave, begin, bytes, before & ~left)) {
        for (const int lane : LanesOf(before & ~left)) {
          located.pointers[lane] = run + (addresses[lane] - begin);
        }
      } else {
        locate_singly(wave, addresses, before & ~left, located);
      }
    }
  }

  FOLDSMITH_INLINE static bool is_dense(const Addresses& addresses, int lanes) {
    u64 differences = 0;
    for (int lane = 0; lane < (lanes & ~31); ++lane) {
      differences |= addresses[lane] ^ (addresses[0] + (u64{kBytes} * lane));
    }
    return differences == 0;
  }

  FOLDSMITH_INLINE void load(Wave& wave, int data, const Addresses& addresses, LaneMask exec,
                             Located& located) const {
    const bool in_place = kBytes >= 4 && exec == first_lanes(wave.lanes);
    u32* words = wave.v[in_place ? data : kFirstSpareRow];
    if (located.dense) {
      const std::byte* first = located.pointers[0];
      load_lanes<kBytes>(words, wave.lanes, [=](int lane) FOLDSMITH_INLINE_LAMBDA {
        return first + (size_t{kBytes} * lane);
      });
    } else {
      std::byte* any = located.pointers[*LanesOf(exec)];
      for (const int lane : LanesOf(first_lanes(wave.lanes) & ~exec)) located.pointers[lane] = any;
      load_lanes<kBytes>(words, wave.lanes,
                         [&](int lane) FOLDSMITH_INLINE_LAMBDA { return located.pointers[lane]; });
    }
    if constexpr (kBytes < 4) {
      const Field loaded = {0, 8 * kBytes, form_.width.sign};
      const Field field = data_field();
      const u32* old = wave.v[data];
      fill_lanes(words, wave.lanes, [=](int lane) FOLDSMITH_INLINE_LAMBDA {
        return (old[lane] & ~field.mask()) | field.place(loaded.extract(words[lane]));
      });
      blend_lanes(wave.v[data], words, exec, wave.lanes);
      wave.v.define_bits(data, exec, field.mask());
    } else {
      for (int i = 0; i < kRegisters; ++i) {
        if (!in_place) blend_lanes(wave.v[data + i], words + (i * kMaxLanes), exec, wave.lanes);
        wave.v.define(data + i, exec);
      }
    }
    if (located.undefined != 0) taint_loaded(wave, data, addresses, located.undefined);
  }

  [[gnu::noinline]] void taint_loaded(Wave& wave, int data, const Addresses& addresses,
                                      LaneMask lanes) const {
    const Field loaded = {0, 8 * kWordBytes, form_.width.sign};
    for (const int lane : LanesOf(lanes)) {
      for (int i = 0; i < kRegisters; ++i) {
        const u64 address = addresses[lane] + (u64{4} * i);
        const auto local = local_place(wave, address, lane);
        Taint taint = local ? local->memory->taint(local->offset, kWordBytes, this->address())
                            : global_taint(wave, *allocation_for(*wave.group, address, 1), address,
                                           kWordBytes);
        taint.bits = data_field().place(loaded.extract(taint.bits));
        wave.v.add_taint(data + i, lane, taint);
      }
    }
  }

  FOLDSMITH_INLINE void store(Wave& wave, int data, const Addresses& addresses, LaneMask exec,
                              const Located& located) const {
    const Field field = data_field();
    for (int i = 0; i < kRegisters; ++i) {
      if (const LaneMask lanes = wave.v.undefined_lanes(data + i, field.mask()) & exec) {
        store_undefined(wave, data, i, addresses, lanes);
      }
    }
    for (const int lane : LanesOf(exec)) {
      std::byte* to =
          located.dense ? located.pointers[0] + (size_t{kBytes} * lane) : located.pointers[lane];
      for (int i = 0; i < kRegisters; ++i) {
        const u32 word = wave.v[data + i][lane] >> field.shift;
        std::memcpy(to + (4 * i), &word, kWordBytes);
      }
    }
    ++wave.group->side_effects;
  }

  /// LDS and scratch can hold undefined values. Global memory holds results, so there they are a
  /// fault.
  [[gnu::noinline]] void store_undefined(Wave& wave, int data, int word, const Addresses& addresses,
                                         LaneMask lanes) const {
    for (const int lane : LanesOf(lanes)) {
      Taint taint = wave.v.taint(data + word, lane);
      taint.bits = data_field().extract(taint.bits);
      if (taint.bits == 0) continue;
      const auto local = local_place(wave, addresses[lane], lane);
      if (!local) wave.fail_undefined("a stored result", taint.origin, lane);
      local->memory->set_taint(local->offset + (4 * word), kWordBytes, taint);
    }
  }

  [[gnu::noinline]] void taint_unsure_lanes(Wave& wave) const {
    const Origin origin = wave.s.origin(kExec);
    for (const int lane : LanesOf(wave.unsure_lanes())) {
      if (form_.store) wave.fail_undefined("whether a lane stores", origin, lane);
      for (int i = 0; i < loaded_registers(); ++i) {
        wave.v.add_taint(form_.parts[0].data + i, lane, {data_field().mask(), origin});
      }
    }
  }

  FOLDSMITH_INLINE void issue(Wave& wave, LaneMask exec, bool is_global) const {
    InFlight::Operation operation = {static_cast<uint16_t>(vector_slot(form_.parts[0].data)),
                                     static_cast<uint8_t>(loaded_registers())};
    if (form_.space == VectorMemoryForm::kLds || form_.space == VectorMemoryForm::kFlat) {
      operation.lds_store = form_.store && form_.space == VectorMemoryForm::kLds && exec != 0;
      wave.in_flight.issue(kLdsMemory, operation);
    }
    if (form_.space != VectorMemoryForm::kLds && form_.counts_as_load) {
      if (!form_.store && is_global) operation.global_bytes = kBytes * std::popcount(exec);
      wave.in_flight.issue(kVectorMemory, operation);
    }
  }

  VectorMemoryForm form_;
};

template <uint32_t kBytes, uint32_t... kOthers>
std::unique_ptr<Instruction> make_for_width(const VectorMemoryForm& form) {
  if constexpr (sizeof...(kOthers) > 0) {
    if (form.width.bytes != kBytes) return make_for_width<kOthers...>(form);
  }
  return make_vectorised<VectorMemory<kBytes>>(form);
}

}  // namespace

std::unique_ptr<Instruction> make_vector_memory(const VectorMemoryForm& form) {
  return make_for_width<1, 2, 4, 8, 12, 16>(form);
}

}  // namespace foldsmith::sim
