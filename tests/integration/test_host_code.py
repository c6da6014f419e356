"""The generated NAME.h and NAME.c, in programs built by hand."""

import re
import shutil
from pathlib import Path

from harness import BUILD, SETTINGS, SOURCE, TOOL, Sandbox

FIXTURE = SOURCE / "tests/fixtures/format1.fatbin"
INCLUDE = f"-I{SOURCE}/runtime/include"
STATIC = [BUILD / "lib/libfoldsmith.a", "-ldl"]
WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wshadow",
    "-Wconversion",
    "-Wcast-qual",
    "-Wundef",
    "-Werror",
]

# Names that are keywords, macros, or the generated code's own; and every kind of parameter.
AWKWARD = """
name = "odd"
[kernel.status]
shape = ["stream", "NULL", 2]
axes = [1]
dims.stream = { max = 2 }
dims.NULL = { max = 4 }
inputs = { register = "f16", linux = "u8" }
scalars = { workspace = "bool", errno = "f64", dims = "i8" }
outputs.class = { op = "sum", map = "workspace ? register * errno : linux * dims" }
outputs.arguments = { op = "any", map = "linux" }
[kernel.fixed]
op = "sum"
dtype = "i16"
shape = []
"""

APP = r"""
#include <stdio.h>

#include "format1.h"
#ifdef WITH_ODD
#include "odd.h"
#endif

int hipMalloc(void**, size_t);
int hipMemcpy(void*, const void*, size_t, int);

#define CHECK(call) \
  if ((status = (call)) != FOLDSMITH_OK) \
    return printf("%s: %s\n", foldsmith_status_name(status), format1_last_error()), 1

static void* upload(const void* values, size_t bytes) {
  void* device = NULL;
  hipMalloc(&device, bytes);
  hipMemcpy(device, values, bytes, 1);
  return device;
}

int main(int argc, char** argv) {
  const int32_t table[] = {1, 7, 2, 99, -4, -5, -3};
  int32_t value[2] = {0};
  int64_t where[2] = {0};
  int32_t* device_value = upload(value, sizeof value);
  int64_t* device_where = upload(where, sizeof where);
  foldsmith_library* library;
  foldsmith_status status;
  size_t bytes;
  if (argc > 1) CHECK(format1_load_file(argv[1]));
  CHECK(format1_preload());
  CHECK(format1_top_workspace_size(2, 4, &bytes));
  CHECK(format1_top(upload(table, sizeof table), device_value, device_where, 2, 4, 100, NULL, bytes,
                    NULL));
  hipMemcpy(value, device_value, sizeof value, 2);
  hipMemcpy(where, device_where, sizeof where, 2);
  CHECK(format1_library(&library));
  printf("%d %d %d %d\n", value[0], value[1], (int)where[0], (int)where[1]);
#ifdef WITH_ODD
  CHECK(odd_fixed(upload(&(int16_t){-9}, 2), device_where, NULL, 0, NULL));
  hipMemcpy(where, device_where, sizeof where, 2);
  printf("%d\n", (int)where[0]);
#endif
  if (format1_load_file("late") != FOLDSMITH_ERROR_INVALID_ARGUMENT) return 2;
  CHECK(format1_unload());
  if (argc == 1) CHECK(format1_total_workspace_size(10, &bytes));
  return 0;
}
"""
ANSWER = "107 97 1 2\n"

SMALL_FLOATS = """
name = "small"
kernel.k = { op = "max", dtype = ["f16", "bf16", "f8e4m3fn"], shape = ["n"] }
kernel.k_f16_workspace_bound = { op = "max", dtype = "f32", shape = [2] }
"""
POINTERS = """
extern "C" {
#include "small.h"
}
struct __half { short x; };
typedef struct { short data; } hip_bfloat16;
namespace c10 { struct Half; struct Float8_e4m3fn; struct Float8_e4m3fnuz; }
struct Buffer { operator void*() const; };
template <typename T> T* get();
"""
ACCEPTED = """
template <typename... Arguments> void pass(Arguments... all) { ::small_k_f16(all...); }
void use(void* memory, Buffer buffer, bool is_bf16) {
  __half array[2];
  small_k_f16(memory, memory, 1, NULL, 0, NULL);
  small_k_f16(get<const __half>(), get<c10::Half>(), 1, 0, 0, 0);
  small_k_f16(get<uint16_t>(), array, 1, 0, 0, 0);
  small_k_f16(buffer, Buffer(), 1, 0, 0, 0);
  small_k_f16(NULL, 0, 0, 0, 0, 0);
  small_k_bf16(get<hip_bfloat16>(), get<foldsmith_bf16>(), 1, 0, 0, 0);
  small_k_f8e4m3fn(get<c10::Float8_e4m3fn>(), get<float>(), 1, 0, 0, 0);
  pass(nullptr, memory, 1, memory, 0U, memory);
  decltype(&small_k_f16) either = is_bf16 ? small_k_bf16 : small_k_f16;
  either(memory, memory, 1, 0, 0, 0);
}
"""
REFUSED = """
void use() {
  small_k_f16(get<hip_bfloat16>(), get<foldsmith_bf16>(), 1, 0, 0, 0);
  small_k_bf16(get<const __half>(), get<c10::Half>(), 1, 0, 0, 0);
  small_k_f8e4m3fn(get<c10::Float8_e4m3fnuz>(), 0, 1, 0, 0, 0);
}
"""
BOUNDS = r"""
#include <stdio.h>

#include "small.h"

int main(void) {
  size_t few, any, library;
  if (small_k_bf16_workspace_bound(100, &few) || small_k_bf16_workspace_bound(INT64_MAX, &any) ||
      small_workspace_bound(&library)) {
    return puts(small_last_error()), 1;
  }
  printf("%zu %zu %zu\n", few, any, library);
}
"""


class HostCode(Sandbox):
    def setUp(self):
        super().setUp()
        self.call(TOOL, "merge", FIXTURE, "--host-code", "-o", "gen/format1.fatbin")
        self.environment["FOLDSMITH_HIP_LIBRARY"] = str(BUILD / "lib/libfoldsmith_sim.so")
        self.environment["FOLDSMITH_SIM_DEVICES"] = "gfx942"

    def build(self, spec, folder="gen"):
        path = self.write("spec.toml", spec)
        self.call(TOOL, "build", path, "--targets", "gfx942", "-o", folder)

    def link(self, *inputs, source=APP):
        (self.folder / "bin").mkdir(exist_ok=True)
        simulator = [f"-L{BUILD}/lib", "-lfoldsmith_sim", f"-Wl,-rpath,{BUILD}/lib"]
        simulator.append("-Wl,--allow-shlib-undefined")
        app = self.write("app.c", source)
        self.call(self.program("cc"), INCLUDE, "-Igen", app, *inputs, *simulator, "-o", "bin/app")
        return self.folder / "bin/app"

    def test_it_compiles_cleanly_as_c99_and_cxx17(self):
        self.build(AWKWARD)
        both = self.write("both.c", '#include <errno.h>\n#include "odd.h"\n#include "format1.h"\n')
        own = SETTINGS["CMAKE_C_COMPILER"]
        clang = own if "clang" in own else self.program("clang")
        for compiler, more in ((self.program("gcc"), []), (clang, ["-Wdocumentation"])):
            for language in (["-xc", "-std=c99"], ["-xc", "-std=gnu11"], ["-xc++", "-std=c++17"]):
                for mode in ("-DEMBEDDED", "-DFOLDSMITH_EXTERNAL"):
                    flags = [*language, mode, *WARNINGS, *more, INCLUDE, "-Igen"]
                    self.assertEqual(self.call(compiler, *flags, "-c", both, "gen/odd.c"), "")

    def test_the_header_gives_only_the_bounds_of_the_spec(self):
        self.build('kernel.k = { op = "sum", dtype = "f32", shape = ["m", 8], dims.m.min = 2 }')
        header = (self.folder / "gen/spec.h").read_text()
        self.assertIn("dim_m An extent, at least 2.", header)
        self.assertNotRegex(header, r"\d{10}|multiple_of")

    def test_it_takes_hip_types(self):
        if not Path("/usr/include/hip").is_dir():
            self.skipTest("HIP's headers are not installed")
        use = "int use(const float* x, float* y, hipStream_t stream) {\n"
        use += "  return format1_total(x, y, 4, 0, 0, stream) != FOLDSMITH_OK;\n}\n"
        includes = ["#include <hip/hip_runtime_api.h>\n", '#include "format1.h"\n']
        for order in (includes, includes[::-1]):
            source = self.write("use.c", "".join(order) + use)
            for language in (["-xc", "-std=c99"], ["-xc++", "-std=c++17"]):
                flags = [*language, *WARNINGS, "-D__HIP_PLATFORM_AMD__", INCLUDE, "-Igen"]
                self.assertEqual(self.call(self.program("gcc"), *flags, "-c", source), "")

    def test_cxx_tells_small_floats_apart_and_takes_all_that_it_did(self):
        self.build(SMALL_FLOATS)
        own = SETTINGS["CMAKE_C_COMPILER"]
        for compiler in (self.program("gcc"), own if "clang" in own else self.program("clang")):
            command = [compiler, "-xc++", INCLUDE, "-Igen", "-fsyntax-only", "use.cpp"]
            self.write("use.cpp", POINTERS + ACCEPTED)
            for standard in ("-std=c++11", "-std=c++14", "-std=c++20"):
                self.assertEqual(self.call(*command, standard, *WARNINGS), "")
            self.write("use.cpp", POINTERS + REFUSED)
            errors = re.findall("error: .*", self.call(*command, "-std=c++17", status=1))
            self.assertEqual(["another element type" in error for error in errors], [True] * 5)
            self.call(*command, "-DFOLDSMITH_UNCHECKED_POINTERS")

    def test_bounds_on_the_workspace_give_way_to_a_kernel_of_their_name(self):
        self.build(SMALL_FLOATS)
        app = self.link("gen/small.c", *STATIC, source=BOUNDS)
        few, any_count, library = map(int, self.call(app).split())
        self.assertEqual(few, 0)
        self.assertTrue(0 < any_count <= library)

    def test_two_embedded_libraries_share_a_program(self):
        self.build(AWKWARD)
        app = self.link("-std=c99", "-DWITH_ODD", "gen/format1.c", "gen/odd.c", *STATIC)
        shutil.rmtree(self.folder / "gen")
        self.assertEqual(self.call(app), ANSWER + "-9\n")

    def test_an_external_file_is_found_and_a_stale_one_refused(self):
        external = ["-DFOLDSMITH_EXTERNAL", '-DFOLDSMITH_EXTERNAL_FOLDERS="/none:../more"']
        app = self.link(*external, "gen/format1.c", *STATIC)
        self.assertNotIn(b"hipv4-amdgcn-amd-amdhsa--gfx942", app.read_bytes())
        self.assertRegex(self.call(app, status=1), "IO: cannot find format1.fatbin.* /none .*/more")
        self.assertEqual(self.call(app, FIXTURE), ANSWER)
        self.assertEqual(self.call(app, FOLDSMITH_FATBIN_PATH="/none::gen"), ANSWER)
        for place in ("more", "share/foldsmith", "bin"):
            file = self.write(f"{place}/format1.fatbin", "")
            self.assertIn("FOLDSMITH_ERROR_CORRUPT", self.call(app, status=1))
            shutil.copy(FIXTURE, file)
            self.assertEqual(self.call(app, cwd="tmp"), ANSWER)

        spec = FIXTURE.with_suffix(".toml").read_text()
        self.build(spec, "bin")
        self.assertEqual(self.call(app), ANSWER)  # Other targets, but the same kernels.
        self.build(spec.replace("acc + bias", "acc - bias"), "bin")
        self.assertRegex(self.call(app, status=1), "STALE: .*bin/./format1.fatbin: .* stale")

    def test_a_shared_library_exports_its_functions_and_finds_the_file_beside_it(self):
        flags = [
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "-DFOLDSMITH_SHARED",
            "-DFOLDSMITH_EXTERNAL",
        ]
        library = self.folder / "gen/libformat1.so"
        self.call(self.program("cc"), *flags, INCLUDE, "gen/format1.c", *STATIC, "-o", library)
        exported = self.call(self.program("nm"), "-D", "--defined-only", "-j", library).split()
        self.assertIn("format1_top", exported)
        self.assertEqual([name for name in exported if not name.startswith("format1_")], [])
        self.assertEqual(self.call(self.link(library, BUILD / "lib/libfoldsmith.so")), ANSWER)

    def test_the_programs_in_the_manual_run(self):
        if not Path("/usr/include/hip").is_dir():
            self.skipTest("HIP's headers are not installed")
        page = (SOURCE / "docs/loader.md").read_text()
        spec, *programs = re.findall(r"```(?:toml|c)\n(.*?)```", page, re.DOTALL)
        self.build(spec)
        self.assertEqual(len(programs), 2)
        for program in programs:
            app = self.link("-D__HIP_PLATFORM_AMD__", "gen/stats.c", *STATIC, source=program)
            self.assertEqual(self.call(app, cwd="gen"), "2 30\n")
