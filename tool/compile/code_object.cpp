#include "tool/compile/code_object.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "tool/compile/comgr.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

using comgr::check;
using comgr::Metadata;

/// The node has no handle if the key is absent.
Metadata lookup(const Metadata& map, const char* key) {
  Metadata value;
  FOLDSMITH_COMGR(metadata_lookup)(map.get(), key, value.out());
  return value;
}

std::string text_at(const Metadata& map, const char* key) {
  const Metadata node = lookup(map, key);
  if (node.get().handle == 0) throw Error(fmt::format("the code object's metadata lacks {}", key));
  size_t size = 0;
  check(FOLDSMITH_COMGR(get_metadata_string)(node.get(), &size, nullptr), "read metadata");
  std::string text(size, '\0');
  check(FOLDSMITH_COMGR(get_metadata_string)(node.get(), &size, text.data()), "read metadata");
  text.pop_back();
  return text;
}

int number_at(const Metadata& map, const char* key) { return std::stoi(text_at(map, key)); }

std::vector<Metadata> list_at(const Metadata& map, const char* key) {
  const Metadata list = lookup(map, key);
  size_t size = 0;
  if (list.get().handle != 0) {
    check(FOLDSMITH_COMGR(get_metadata_list_size)(list.get(), &size), "read metadata");
  }
  std::vector<Metadata> items(size);
  for (size_t i = 0; i < size; ++i) {
    check(FOLDSMITH_COMGR(index_list_metadata)(list.get(), i, items[i].out()), "read metadata");
  }
  return items;
}

EntryInfo read_entry(const Metadata& kernel) {
  EntryInfo entry{
      .symbol = text_at(kernel, ".name"),
      .vgprs = number_at(kernel, ".vgpr_count"),
      .sgprs = number_at(kernel, ".sgpr_count"),
      .lds_bytes = number_at(kernel, ".group_segment_fixed_size"),
      .scratch_bytes = number_at(kernel, ".private_segment_fixed_size"),
      .dynamic_stack = lookup(kernel, ".uses_dynamic_stack").get().handle != 0 &&
                       number_at(kernel, ".uses_dynamic_stack") != 0,
      .wave_size = number_at(kernel, ".wavefront_size"),
      .max_workgroup_size = number_at(kernel, ".max_flat_workgroup_size"),
      .kernarg_bytes = static_cast<uint32_t>(number_at(kernel, ".kernarg_segment_size")),
  };
  for (const Metadata& argument : list_at(kernel, ".args")) {
    entry.arguments.push_back({.kind = text_at(argument, ".value_kind"),
                               .offset = static_cast<uint32_t>(number_at(argument, ".offset")),
                               .size = static_cast<uint32_t>(number_at(argument, ".size"))});
  }
  return entry;
}

comgr::Data as_data(std::string_view elf) {
  return comgr::make_data(comgr::DataKind::kExecutable, "the code object", elf);
}

std::string target_of(const comgr::Data& data) {
  size_t size = 0;
  check(FOLDSMITH_COMGR(get_data_isa_name)(data.get(), &size, nullptr),
        "read the code object's target");
  std::string isa(size, '\0');
  check(FOLDSMITH_COMGR(get_data_isa_name)(data.get(), &size, isa.data()),
        "read the code object's target");
  isa.pop_back();
  return isa.substr(comgr::kIsaPrefix.size());
}

struct Function {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
};

comgr::Status collect_function(comgr::SymbolHandle symbol, void* functions) {
  comgr::SymbolType type = comgr::SymbolType::kNone;
  FOLDSMITH_COMGR(symbol_get_info)(symbol, comgr::SymbolInfo::kType, &type);
  if (type != comgr::SymbolType::kFunction) return comgr::Status::kSuccess;
  size_t length = 0;
  FOLDSMITH_COMGR(symbol_get_info)(symbol, comgr::SymbolInfo::kNameLength, &length);
  Function function{.name = std::string(length, '\0')};
  FOLDSMITH_COMGR(symbol_get_info)(symbol, comgr::SymbolInfo::kName, function.name.data());
  FOLDSMITH_COMGR(symbol_get_info)(symbol, comgr::SymbolInfo::kValue, &function.address);
  FOLDSMITH_COMGR(symbol_get_info)(symbol, comgr::SymbolInfo::kSize, &function.size);
  static_cast<std::vector<Function>*>(functions)->push_back(std::move(function));
  return comgr::Status::kSuccess;
}

/// What comgr's disassembler reads and writes.
struct Listing {
  std::string_view code;
  uint64_t code_address = 0;
  std::string instruction;

  static uint64_t read(uint64_t from, char* to, uint64_t size, void* self) {
    const auto& listing = *static_cast<Listing*>(self);
    const uint64_t offset = from - listing.code_address;
    return offset < listing.code.size() ? listing.code.copy(to, size, offset) : 0;
  }
  static void print(const char* text, void* self) {
    static_cast<Listing*>(self)->instruction = text + std::strspn(text, " \t");
  }
  static void annotate(uint64_t /*address*/, void* /*self*/) {}
};

std::string_view code_of(const Function& function, const comgr::Data& data, std::string_view elf) {
  uint64_t offset = 0;
  uint64_t size = 0;
  bool is_zero_filled = false;
  check(FOLDSMITH_COMGR(map_elf_virtual_address_to_code_object_offset)(
            data.get(), function.address, &offset, &size, &is_zero_filled),
        "find the code of " + function.name);
  return elf.substr(offset, std::min(size, function.size));
}

}  // namespace

CodeObjectInfo read_code_object_info(std::string_view elf) {
  const comgr::Data data = as_data(elf);
  Metadata root;
  check(FOLDSMITH_COMGR(get_data_metadata)(data.get(), root.out()),
        "read the code object's metadata");
  CodeObjectInfo info{.target = target_of(data)};
  for (const Metadata& kernel : list_at(root, "amdhsa.kernels")) {
    info.entries.push_back(read_entry(kernel));
  }
  return info;
}

std::string disassemble(std::string_view elf) {
  const comgr::Data data = as_data(elf);
  std::vector<Function> functions;
  check(FOLDSMITH_COMGR(iterate_symbols)(data.get(), collect_function, &functions), "list symbols");
  std::ranges::sort(functions, {}, &Function::address);
  comgr::Disassembler disassembler;
  check(FOLDSMITH_COMGR(create_disassembly_info)(comgr::disassembly_isa(target_of(data)).c_str(),
                                                 Listing::read, Listing::print, Listing::annotate,
                                                 disassembler.out()),
        "disassemble for this target");

  std::string text;
  for (const Function& function : functions) {
    Listing listing{.code = code_of(function, data, elf), .code_address = function.address};
    text += function.name + ":\n";
    uint64_t size = 0;
    for (uint64_t offset = 0; offset < listing.code.size(); offset += size) {
      const uint64_t address = function.address + offset;
      check(FOLDSMITH_COMGR(disassemble_instruction)(disassembler.get(), address, &listing, &size),
            fmt::format("disassemble {} at {:#x}", function.name, address));
      fmt::format_to(std::back_inserter(text), "  {:<72} // {:06x}\n", listing.instruction,
                     address);
    }
    text += '\n';
  }
  return text;
}

}  // namespace foldsmith
