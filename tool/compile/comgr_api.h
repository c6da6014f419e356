#pragma once

#include <cstddef>
#include <cstdint>

// The part of amd_comgr.h that we use. One binary works with comgr 2 and 3, whose headers disagree,
// and PyTorch's comgr comes with no header. tests/integration/test_comgr.py compares this with
// them.

namespace foldsmith::comgr {

// NOLINTBEGIN(performance-enum-size): comgr's enums have the size of an int.
enum class Status { kSuccess = 0 };
enum class DataKind {
  kSource = 1,
  kInclude = 2,
  kLog = 5,
  kBitcode = 6,
  kRelocatable = 7,
  kExecutable = 8,
};
enum class SymbolInfo { kNameLength = 0, kName = 1, kType = 2, kSize = 3, kValue = 5 };
enum class SymbolType { kNone = 0, kFunction = 2 };
// NOLINTEND(performance-enum-size)

/// The numbers that version 3 changed: a language, and then actions.
struct Numbering {
  int hip;
  int compile_source_to_bc;
  int compile_source_to_relocatable;
  int codegen_bc_to_relocatable;
  int codegen_bc_to_assembly;
  int link_relocatable_to_relocatable;
  int link_relocatable_to_executable;
  int assemble_source_to_relocatable;
};
inline constexpr Numbering kNumbering2 = {4, 2, 16, 6, 7, 8, 9, 10};
inline constexpr Numbering kNumbering3 = {3, 2, 13, 4, 5, 6, 7, 8};

template <typename Kind>
struct Handle {
  uint64_t handle = 0;
};
using DataHandle = Handle<struct DataTag>;
using DataSetHandle = Handle<struct DataSetTag>;
using ActionHandle = Handle<struct ActionTag>;
using MetadataHandle = Handle<struct MetadataTag>;
using SymbolHandle = Handle<struct SymbolTag>;
using DisassemblerHandle = Handle<struct DisassemblerTag>;

/// The type of each function amd_comgr_NAME.
namespace api {

// NOLINTBEGIN(readability-identifier-naming): these are comgr's names.
using get_version = void(size_t* major, size_t* minor);
using status_string = Status(Status, const char** text);
using get_isa_count = Status(size_t* count);
using get_isa_name = Status(size_t index, const char** name);

using create_data = Status(DataKind, DataHandle*);
using release_data = Status(DataHandle);
using set_data = Status(DataHandle, size_t size, const char* bytes);
using set_data_name = Status(DataHandle, const char* name);
using get_data = Status(DataHandle, size_t* size, char* bytes);
using get_data_isa_name = Status(DataHandle, size_t* size, char* name);
using get_data_metadata = Status(DataHandle, MetadataHandle*);

using create_data_set = Status(DataSetHandle*);
using destroy_data_set = Status(DataSetHandle);
using data_set_add = Status(DataSetHandle, DataHandle);
using action_data_get_data = Status(DataSetHandle, DataKind, size_t index, DataHandle*);

using create_action_info = Status(ActionHandle*);
using destroy_action_info = Status(ActionHandle);
using action_info_set_isa_name = Status(ActionHandle, const char* name);
using action_info_set_language = Status(ActionHandle, int language);
using action_info_set_logging = Status(ActionHandle, bool);
using action_info_set_option_list = Status(ActionHandle, const char** options, size_t count);
using action_info_set_device_lib_linking = Status(ActionHandle, bool);  // From version 3.
using do_action = Status(int action, ActionHandle, DataSetHandle inputs, DataSetHandle outputs);

using destroy_metadata = Status(MetadataHandle);
using metadata_lookup = Status(MetadataHandle, const char* key, MetadataHandle* value);
using get_metadata_string = Status(MetadataHandle, size_t* size, char* text);
using get_metadata_list_size = Status(MetadataHandle, size_t* size);
using index_list_metadata = Status(MetadataHandle, size_t index, MetadataHandle* item);

using iterate_symbols = Status(DataHandle, Status (*visit)(SymbolHandle, void*), void* context);
using symbol_lookup = Status(DataHandle, const char* name, SymbolHandle*);
using symbol_get_info = Status(SymbolHandle, SymbolInfo, void* value);
using map_elf_virtual_address_to_code_object_offset = Status(DataHandle, uint64_t address,
                                                             uint64_t* offset, uint64_t* size,
                                                             bool* is_zero_filled);

using create_disassembly_info = Status(const char* isa,
                                       uint64_t (*read)(uint64_t, char*, uint64_t, void*),
                                       void (*print)(const char*, void*),
                                       void (*annotate)(uint64_t, void*), DisassemblerHandle*);
using destroy_disassembly_info = Status(DisassemblerHandle);
using disassemble_instruction = Status(DisassemblerHandle, uint64_t address, void* context,
                                       uint64_t* size);
// NOLINTEND(readability-identifier-naming)

}  // namespace api
}  // namespace foldsmith::comgr
