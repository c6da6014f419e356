#include "tool/simulator/program.h"

#include <elf.h>

#include <cstring>
#include <utility>
#include <vector>

#include "tool/simulator/wave.h"
#include "tool/target/target.h"

namespace foldsmith::sim {
namespace {

/// An Origin has room for addresses up to this.
constexpr uint64_t kLargestImage = uint64_t{1} << 29;

std::string_view slice(std::string_view elf, uint64_t offset, uint64_t bytes) {
  if (offset > elf.size() || bytes > elf.size() - offset)
    throw Error("the code object is cut short");
  return elf.substr(offset, bytes);
}

template <class T>
T read_at(std::string_view elf, uint64_t offset) {
  T value;
  const std::string_view bytes = slice(elf, offset, sizeof value);
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

std::unique_ptr<Allocation> load_segments(std::string_view elf) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  if (header.e_type != ET_DYN) throw Error("the code object is not linked");
  std::vector<Elf64_Phdr> segments;
  uint64_t size = 0;
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_at<Elf64_Phdr>(elf, header.e_phoff + (i * sizeof(Elf64_Phdr)));
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_filesz > segment.p_memsz || segment.p_memsz > kLargestImage ||
        segment.p_vaddr > kLargestImage - segment.p_memsz) {
      throw Error("the code object has a segment of impossible size");
    }
    segments.push_back(segment);
    size = std::max(size, segment.p_vaddr + segment.p_memsz);
  }
  auto image = std::make_unique<Allocation>(Range{kImageAddress, size});
  image->set_defined(kImageAddress, size, true);
  for (const Elf64_Phdr& segment : segments) {
    image->write(kImageAddress + segment.p_vaddr,
                 slice(elf, segment.p_offset, segment.p_filesz).data(), segment.p_filesz);
  }
  return image;
}

/// What comgr's disassembler reads and writes.
struct Disassembly {
  const Allocation& image;
  std::string text;

  static uint64_t read(uint64_t from, char* to, uint64_t bytes, void* self) {
    const Allocation& code = static_cast<Disassembly*>(self)->image;
    if (from >= code.range().bytes) return 0;
    bytes = std::min(bytes, code.range().bytes - from);
    std::memcpy(to, code.at(kImageAddress + from), bytes);
    return bytes;
  }
  static void print(const char* line, void* self) {
    std::string& out = static_cast<Disassembly*>(self)->text;
    out = line + std::strspn(line, " \t");
    out.erase(out.find_last_not_of(' ') + 1);
  }
  static void annotate(uint64_t /*address*/, void* /*self*/) {}
};

Isa isa_of(const std::string& target) {
  const std::optional<Target> parsed = parse_target(target);
  if (!parsed) throw Error("the simulator cannot run code for " + target);
  const Architecture& architecture = parsed->facts->architecture;
  const int generation = architecture.generation;
  return Isa{
      .generation = generation,
      .wave_size = architecture.wave_size,
      .max_lds_bytes = static_cast<uint32_t>(architecture.lds_kib_per_workgroup * 1024),
      .packed_work_item_ids = architecture.packed_work_item_ids,
      .ocp_fp8 = architecture.fp8 == Fp8Conversions::kOcp,
      .d16_keeps_other_half = generation > 9 || target.find("sramecc-") != std::string_view::npos,
      .counts_wait_states = generation == 9,
      .transcendental_forwarding_hazard = architecture.transcendental_forwarding_hazard,
      .transcendental_use_hazard = architecture.transcendental_use_hazard,
      .permlane_hazard = generation >= 11,
      .scalar_read_hazard = generation == 12,
  };
}

}  // namespace

Program::Program(std::string_view elf, std::string target)
    : target_(std::move(target)),
      isa_(isa_of(target_)),
      data_(comgr::make_data(comgr::DataKind::kExecutable, "the code object", elf)),
      image_(load_segments(elf)) {}

Range Program::symbol(const std::string& name) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  comgr::SymbolHandle handle{};
  comgr::check(FOLDSMITH_COMGR(symbol_lookup)(data_.get(), name.c_str(), &handle), "find " + name);
  Range range;
  FOLDSMITH_COMGR(symbol_get_info)(handle, comgr::SymbolInfo::kValue, &range.address);
  FOLDSMITH_COMGR(symbol_get_info)(handle, comgr::SymbolInfo::kSize, &range.bytes);
  if (!image_->in_bounds(kImageAddress + range.address, range.bytes)) {
    throw Error(name + " lies outside the code object");
  }
  return symbols_[name] = range;
}

const Instruction& Program::at(uint64_t address) {
  std::unique_ptr<Instruction>& instruction = instructions_[address];
  if (!instruction) instruction = decode_at(address);
  return *instruction;
}

const Instruction& Program::link_next(const Instruction& instruction) {
  instruction.next = &at(instruction.end());
  return *instruction.next;
}

std::unique_ptr<Instruction> Program::decode_at(uint64_t address) {
  if (disassembler_.get().handle == 0) {
    comgr::check(FOLDSMITH_COMGR(create_disassembly_info)(
                     comgr::disassembly_isa(target_).c_str(), Disassembly::read, Disassembly::print,
                     Disassembly::annotate, disassembler_.out()),
                 "disassemble for " + target_);
  }
  Disassembly disassembly{*image_};
  uint32_t first_word = 0;
  uint64_t bytes = sizeof first_word;
  if (Disassembly::read(address, reinterpret_cast<char*>(&first_word), bytes, &disassembly) <
          bytes ||
      FOLDSMITH_COMGR(disassemble_instruction)(disassembler_.get(), address, &disassembly,
                                               &bytes) != comgr::Status::kSuccess) {
    disassembly.text = kNotAnInstruction;
    bytes = sizeof first_word;
  }
  std::unique_ptr<Instruction> instruction = decode(disassembly.text, first_word, isa_);
  instruction->place(std::move(disassembly.text), address, address + bytes, isa_);
  return instruction;
}

}  // namespace foldsmith::sim
