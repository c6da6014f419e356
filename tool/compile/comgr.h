#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "tool/compile/comgr_api.h"
#include "tool/compile/comgr_library.h"

// comgr's C API, with ownership and error handling.

/// Calls amd_comgr_NAME, as in FOLDSMITH_COMGR(get_version)(&major, &minor).
#define FOLDSMITH_COMGR(name)                                                \
  ([] {                                                                      \
    static void* const entry = ::foldsmith::comgr::find("amd_comgr_" #name); \
    return reinterpret_cast<::foldsmith::comgr::api::name*>(entry);          \
  }())

namespace foldsmith::comgr {

/// That of the open library.
const Numbering& numbering();

/// Throws Error, which says that comgr could not do `what`, unless `status` is success.
void check(Status status, std::string_view what);

void release(DataHandle handle);
void release(DataSetHandle handle);
void release(ActionHandle handle);
void release(MetadataHandle handle);
void release(DisassemblerHandle handle);

/// Owns one comgr object.
template <typename HandleType>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (handle_.handle != 0) release(handle_);
  }

  HandleType get() const { return handle_; }
  /// For the call that creates the object.
  HandleType* out() { return &handle_; }

 private:
  HandleType handle_{};
};

using Data = Owned<DataHandle>;
using DataSet = Owned<DataSetHandle>;
using ActionInfo = Owned<ActionHandle>;
using Metadata = Owned<MetadataHandle>;
using Disassembler = Owned<DisassemblerHandle>;

/// What comgr puts before a target ID to name an ISA.
inline constexpr std::string_view kIsaPrefix = "amdgcn-amd-amdhsa--";

/// The ISA to disassemble a target's code as. It has no features, which make no difference there
/// and which comgr 2.8 garbles.
std::string disassembly_isa(std::string_view target_id);

Data make_data(DataKind kind, const std::string& name, std::string_view bytes);

}  // namespace foldsmith::comgr
