"""One binary finds a comgr at run time, and speaks to version 2 and version 3."""

import re
import shutil
from pathlib import Path

from harness import BUILD, SETTINGS, SOURCE, TOOL, Sandbox

COMGR = Path(SETTINGS["FOLDSMITH_COMGR_LIBRARY"])
# Where `./dev comgr3` unpacks Debian unstable's.
DEBIAN = SOURCE / ".deps/debian-rocm/root/usr"
# The sine comes from the device libraries, and gfx12's code goes through the assembler.
SPEC = """
targets = "gfx942, gfx1201"
kernel.plain = { op = "sum", dtype = "f32", shape = [64] }
kernel.sine = { op = "sum", dtype = "f64", shape = [64], map = "sin(x)" }
"""
CONSTANTS = {
    "Status::kSuccess": "STATUS_SUCCESS",
    "DataKind::kBitcode": "DATA_KIND_BC",
    "SymbolType::kNone": "SYMBOL_TYPE_NOTYPE",
    "SymbolType::kFunction": "SYMBOL_TYPE_FUNC",
    "SymbolInfo::kNameLength": "SYMBOL_INFO_NAME_LENGTH",
    **{f"SymbolInfo::k{n}": f"SYMBOL_INFO_{n.upper()}" for n in ("Name", "Type", "Size", "Value")},
    **{
        f"DataKind::k{name}": f"DATA_KIND_{name.upper()}"
        for name in ("Source", "Include", "Log", "Relocatable", "Executable")
    },
}
COMPARISON = """
#include <amd_comgr/amd_comgr.h>
#include <type_traits>
#include "tool/compile/comgr_api.h"
using namespace foldsmith::comgr;

// A type, with each enum as an int and each handle as its size.
template <class T> struct Plain { using Type = std::conditional_t<std::is_enum_v<T>, int, T>; };
template <class T> using Of = typename Plain<T>::Type;
template <class T> requires std::is_class_v<T>
struct Plain<T> { using Type = char (*)[sizeof(T)]; };
template <class T> struct Plain<T*> { using Type = Of<T>*; };
template <class R, class... A> struct Plain<R(A...)> { using Type = Of<R>(Of<A>...); };

constexpr Numbering ours = AMD_COMGR_INTERFACE_VERSION_MAJOR == 2 ? kNumbering2 : kNumbering3;
static_assert(ours.hip == AMD_COMGR_LANGUAGE_HIP);
"""
# comgr 2, behind the numbers of version 3. Like that, it must be told about device libraries.
STAND_IN = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, "amd_comgr_" #name))
static _Bool links_libraries;
void amd_comgr_get_version(size_t* major, size_t* minor) { *major = MAJOR, *minor = MINOR; }
int amd_comgr_action_info_set_device_lib_linking(long info, _Bool on) {
  links_libraries = on;
  return 0;
}
int amd_comgr_action_info_set_language(long info, int language) {
  return language == 3 ? REAL(action_info_set_language)(info, 4) : 2;
}
int amd_comgr_do_action(int action, long info, long in, long out) {
  static const int as_in_2[] = {0, 1, 2, 4, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16};
  if (action > 13 || (action == 13 && !links_libraries)) return 2;
  return REAL(do_action)(as_in_2[action], info, in, out);
}
"""
HOW_TO_GET_ONE = r".*conda install -c conda-forge rocm-comgr.*FOLDSMITH_COMGR_LIBRARY"


class Declarations(Sandbox):
    def compare_with(self, prefix):
        ours = (SOURCE / "tool/compile/comgr_api.h").read_text()
        theirs = (prefix / "include/amd_comgr/amd_comgr.h").read_text()
        functions = re.findall(r"^using ([a-z_]+) =", ours, re.MULTILINE)
        if re.search(r"INTERFACE_VERSION_MAJOR 2\b", theirs):
            functions.remove("action_info_set_device_lib_linking")
        actions = re.findall(r"^  int (\w+_to_\w+);", ours, re.MULTILINE)
        self.assertEqual(len(CONSTANTS), len(re.findall(r"\bk[A-Z]\w+ = \d", ours)))
        self.assertTrue(functions and actions)
        claims = [
            *(f"std::is_same_v<Of<api::{f}>, Of<decltype(amd_comgr_{f})>>" for f in functions),
            *(f"ours.{action} == AMD_COMGR_ACTION_{action.upper()}" for action in actions),
            *(f"int({name}) == AMD_COMGR_{real}" for name, real in CONSTANTS.items()),
        ]
        self.write("amd_comgr/amd_comgr.h", theirs)
        self.write("check.cpp", COMPARISON + "".join(f"static_assert({c});\n" for c in claims))
        self.call(
            self.program("g++"), "-std=c++20", "-fsyntax-only", "-I.", f"-I{SOURCE}", "check.cpp"
        )

    def test_they_agree_with_the_header_of_this_builds_comgr(self):
        self.compare_with(COMGR.parents[1])

    def test_they_agree_with_the_header_of_comgr_3(self):
        if not DEBIAN.is_dir():
            self.skipTest("needs comgr 3")
        self.compare_with(DEBIAN)


class AtRunTime(Sandbox):
    def setUp(self):
        super().setUp()
        self.write("k.toml", SPEC)

    def stand_in(self, path, major, minor):
        library = self.write(path, "")
        options = [f"-DMAJOR={major}", f"-DMINOR={minor}", "-shared", "-fPIC", "-o", library]
        real = ["-Wl,--no-as-needed", COMGR, f"-Wl,-rpath,{COMGR.parent}"]
        self.call(self.program("cc"), *options, self.write("stand_in.c", STAND_IN), *real)
        return library

    def test_the_numbers_of_version_3_give_the_same_code(self):
        if COMGR.suffix != ".2":
            self.skipTest("the stand-in for comgr 3 is made from comgr 2")
        self.call(TOOL, "build", "k.toml", "-o", "2", "--no-cache")
        self.environment["FOLDSMITH_COMGR_LIBRARY"] = str(self.stand_in("comgr.so", 3, 0))
        self.call(TOOL, "build", "k.toml", "-o", "3", "--no-cache")
        self.call("cmp", "2/k.fatbin", "3/k.fatbin")
        self.assertIn("comgr 3.0", self.call(TOOL, "build", "k.toml", "--targets=g", status=1))

    def test_what_cannot_be_used_is_refused_with_advice(self):
        refusals = {
            self.stand_in("old.so", 2, 6): "cannot use .*old.so, which is comgr 2.6",
            self.stand_in("new.so", 4, 0): "cannot use .*new.so, which is comgr 4.0",
            "absent.so": "cannot open the GPU compiler absent.so: No such file",
            "k.toml": "cannot load the GPU compiler .*k.toml",
            BUILD / "lib/libfoldsmith.so": "libfoldsmith.so.* is not comgr",
        }
        fatbin = SOURCE / "tests/fixtures/format1.fatbin"
        for library, cause in refusals.items():
            for command in (["build", "k.toml"], ["verify", fatbin, "--device", "sim"]):
                output = self.call(TOOL, *command, status=1, FOLDSMITH_COMGR_LIBRARY=library)
                self.assertRegex(output, f"(?s){cause}{HOW_TO_GET_ONE}")

    def test_the_order_of_the_search(self):
        prefix = self.install("--component", "tool")
        shutil.rmtree(prefix / "lib/foldsmith")
        places = [  # From the last to the first.
            ("conda/lib/libamd_comgr.so.2", {"CONDA_PREFIX": "conda"}),
            ("rocm/lib/libamd_comgr.so", {"ROCM_PATH": "rocm"}),
            ("rocm/lib/libamd_comgr.so.2", {}),
            ("rocm/lib/libamd_comgr.so.3", {}),
            (prefix / "lib/foldsmith/libamd_comgr.so.2", {}),
            ("chosen.so", {"FOLDSMITH_COMGR_LIBRARY": "chosen.so"}),
        ]
        for path, variables in places:
            library = self.write(path, "not a library")
            self.environment |= variables
            output = self.call(prefix / "bin/foldsmith", "build", "k.toml", status=1)
            self.assertIn(f"cannot load the GPU compiler {library}:", output)
