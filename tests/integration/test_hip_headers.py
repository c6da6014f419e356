"""What the loader, the tool and the Python package declare of HIP agrees with HIP's own headers."""

import re
from pathlib import Path

from harness import SETTINGS, SOURCE, Sandbox

# The last is where `./dev comgr3` unpacks Debian unstable's.
ROOTS = [
    "/usr",
    "/opt/rocm",
    SETTINGS.get("CMAKE_PREFIX_PATH", "/usr"),
    SOURCE / ".deps/debian-rocm/root/usr",
]

DECLARATIONS = r"""
#define __HIP_DISABLE_CPP_FUNCTIONS__  // They overload hipMalloc.
#include <hip/hip_runtime_api.h>
#include <type_traits>

#include "runtime/hip.h"

using namespace foldsmith::runtime;

// What the calling convention sees of a type.
template <typename T> struct Abi {
  using type = std::conditional_t<std::is_pointer_v<T>, void*, T>;
};
template <> struct Abi<hipError_t> { using type = int; };
template <> struct Abi<hipMemcpyKind> { using type = int; };
template <> struct Abi<hipDeviceAttribute_t> { using type = int; };
template <typename R, typename... A> struct Abi<R(A...)> {
  using type = typename Abi<R>::type(typename Abi<A>::type...);
};

#define SAME(member, name, result, parameters) \
  static_assert(std::is_same_v<Abi<decltype(name)>::type, Abi<result parameters>::type>, #name);
FOLDSMITH_HIP_FUNCTIONS(SAME)

static_assert(hipErrorOutOfMemory == kHipErrorOutOfMemory);
static_assert(hipMemcpyHostToDevice == kHipHostToDevice);
static_assert(hipMemcpyDeviceToHost == kHipDeviceToHost);
static_assert(hipStreamCaptureModeRelaxed == kHipCaptureModeRelaxed);
static_assert(hipEventDisableTiming == kHipEventDisableTiming);

constexpr PropertyLayout kLayout = HIP_VERSION_MAJOR < 6 ? kPropertiesR0000 : kPropertiesR0600;
static_assert(offsetof(hipDeviceProp_t, name) == 0);
static_assert(offsetof(hipDeviceProp_t, gcnArchName) == kLayout.arch_name);
static_assert(offsetof(hipDeviceProp_t, multiProcessorCount) == kLayout.compute_units);
static_assert(sizeof(hipDeviceProp_t::gcnArchName) == kArchNameBytes);
static_assert(sizeof(hipDeviceProp_t) <= kPropertyBufferBytes);
static_assert(sizeof(hipError_t) == sizeof(int) && hipErrorNoDevice == kHipErrorNoDevice);
static_assert(hipErrorInvalidDevice == kHipErrorInvalidDevice);
static_assert(std::is_convertible_v<hipStream_t, foldsmith_stream>);

int main() {
  return HIP_LAUNCH_PARAM_BUFFER_POINTER != (void*)kHipLaunchBuffer ||
         HIP_LAUNCH_PARAM_BUFFER_SIZE != (void*)kHipLaunchBufferSize ||
         HIP_LAUNCH_PARAM_END != (void*)kHipLaunchEnd;
}
"""


def major_version(include: Path) -> int:
    text = (include / "hip/hip_version.h").read_text()
    return int(re.findall(r"define HIP_VERSION_MAJOR (\d+)", text)[0])


class HipHeaders(Sandbox):
    def check(self, versions: range) -> None:
        folders = {Path(root, "include") for root in ROOTS}
        folders = {folder for folder in folders if (folder / "hip/hip_version.h").exists()}
        chosen = [folder for folder in folders if major_version(folder) in versions]
        if not chosen:
            self.skipTest(f"no HIP from {versions[0]} to {versions[-1]} has its headers here")
        source = self.write("check.cpp", DECLARATIONS)
        for folder in chosen:
            flags = ["-std=c++20", "-D__HIP_PLATFORM_AMD__", f"-I{folder}", f"-I{SOURCE}"]
            self.call(self.program("g++"), *flags, source, "-o", "check")
            self.call("./check")


class Hip5(HipHeaders):
    def test_declarations_and_the_old_layout_of_properties(self):
        self.check(range(5, 6))


class Hip6(HipHeaders):
    def test_declarations_and_the_r0600_layout_of_properties(self):
        self.check(range(6, 8))
