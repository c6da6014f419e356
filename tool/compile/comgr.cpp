#include "tool/compile/comgr.h"

#include <fmt/format.h>

#include "tool/support/error.h"

namespace foldsmith::comgr {

const Numbering& numbering() { return open_library().major == 2 ? kNumbering2 : kNumbering3; }

void release(DataHandle handle) { FOLDSMITH_COMGR(release_data)(handle); }
void release(DataSetHandle handle) { FOLDSMITH_COMGR(destroy_data_set)(handle); }
void release(ActionHandle handle) { FOLDSMITH_COMGR(destroy_action_info)(handle); }
void release(MetadataHandle handle) { FOLDSMITH_COMGR(destroy_metadata)(handle); }
void release(DisassemblerHandle handle) { FOLDSMITH_COMGR(destroy_disassembly_info)(handle); }

void check(Status status, std::string_view what) {
  if (status == Status::kSuccess) return;
  const char* name = "unknown status";
  FOLDSMITH_COMGR(status_string)(status, &name);
  throw Error(fmt::format("comgr cannot {}: {}", what, name));
}

std::string disassembly_isa(std::string_view target_id) {
  return std::string(kIsaPrefix).append(target_id.substr(0, target_id.find(':')));
}

Data make_data(DataKind kind, const std::string& name, std::string_view bytes) {
  Data data;
  check(FOLDSMITH_COMGR(create_data)(kind, data.out()), "create a buffer");
  check(FOLDSMITH_COMGR(set_data)(data.get(), bytes.size(), bytes.data()), "take " + name);
  check(FOLDSMITH_COMGR(set_data_name)(data.get(), name.c_str()), "name " + name);
  return data;
}

}  // namespace foldsmith::comgr
