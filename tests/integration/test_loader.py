"""The loader in other people's programs: its files, its dependencies, and finding HIP."""

import os
import re
import shutil
from pathlib import Path

from harness import BUILD, SETTINGS, SOURCE, Sandbox

FIXTURE = SOURCE / "tests/fixtures/format1.fatbin"
COMPRESSED = SOURCE / "tests/fixtures/format1.compressed.fatbin"
HEADER = SOURCE / "runtime/include/foldsmith/foldsmith.h"
STUB_HIP = BUILD / "tests/lib/libstub_hip.so"

PROBE = r"""
#include <dlfcn.h>
#include <foldsmith/foldsmith.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(int argc, char** argv) {
  foldsmith_library* library = NULL;
  if (argc > 2 && !dlopen(argv[2], RTLD_NOW)) return 1;
  foldsmith_status status = foldsmith_open_file(argv[1], NULL, &library);
  if (status == FOLDSMITH_OK) status = foldsmith_preload(library);
  printf("%s hip=%d secure=%lu: %s\n", foldsmith_status_name(status), foldsmith_last_hip_error(),
         getauxval(AT_SECURE), foldsmith_last_error());
  return foldsmith_close(library);
}
"""


class Loader(Sandbox):
    def probe(self, *options):
        """A plain C program with the static loader, which opens a file and loads it."""
        source = self.write("probe.c", PROBE)
        include = f"-I{HEADER.parents[1]}"
        static = BUILD / "lib/libfoldsmith.a"
        self.call(self.program("cc"), include, source, static, "-ldl", *options, "-o", "probe")
        return self.folder / "probe"

    def probe_on_a_bare_machine(self):
        """Like probe(), but the only libraries that it can find are those in ./lib: libc."""
        (self.folder / "lib").mkdir()
        libc = self.call(self.program("cc"), "-print-file-name=libc.so.6").strip()
        (self.folder / "lib/libc.so.6").symlink_to(libc)
        self.environment["ROCM_PATH"] = str(self.folder / "rocm")
        return self.probe("-Wl,-z,nodefaultlib", "-Xlinker", f"-rpath={self.folder}/lib")

    def test_the_shared_loader_is_small_needs_only_libc_and_exports_only_its_api(self):
        self.call(self.program("strip"), "-o", "small.so", BUILD / "lib/libfoldsmith.so")
        self.assertLessEqual((self.folder / "small.so").stat().st_size, 48 * 1024)

        facts = self.call(self.program("readelf"), "--dynamic", "--dyn-syms", "-W", "small.so")
        needed = re.findall(r"NEEDED.*\[(.*?)[.-]", facts)
        self.assertIn("libc", needed)
        self.assertLessEqual(set(needed), {"libc", "libdl", "ld"})  # All are parts of glibc.

        declared = re.findall(r"^FOLDSMITH_API [^(]*?(\w+)\(", HEADER.read_text(), re.MULTILINE)
        exported = re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ (\S+)", facts)
        nodes = {name: 2 if name.endswith("_workspace_bound") else 1 for name in declared}
        self.assertCountEqual(exported, [f"{name}@@FOLDSMITH_{n}" for name, n in nodes.items()])
        imported = set(re.findall(r" UND (\w+)", facts))
        self.assertIn("dlopen", imported)
        self.assertEqual(
            imported & {"abort", "exit", "printf", "fprintf", "write", "getenv"}, set()
        )

    def test_without_hip_the_status_lists_what_was_tried(self):
        output = self.call(self.probe_on_a_bare_machine(), FIXTURE)
        self.assertIn("FOLDSMITH_ERROR_NO_HIP hip=0", output)
        self.assertIn(
            "cannot open the HIP runtime: tried libamdhip64.so.8 libamdhip64.so.7", output
        )
        self.assertIn(f"{self.folder}/rocm/lib", output)

    def test_hip_is_found_in_rocm_and_a_broken_one_is_named(self):
        probe = self.probe_on_a_bare_machine()
        hip = self.write("rocm/lib/libamdhip64.so.6", "")
        self.assertIn(f"{hip}: file too short", self.call(probe, FIXTURE))
        shutil.copy(STUB_HIP, hip)
        self.assertIn("FOLDSMITH_OK", self.call(probe, FIXTURE))

    def test_the_runtime_that_the_program_has_loaded_wins(self):
        probe = self.probe_on_a_bare_machine()
        shutil.copy(STUB_HIP, self.folder / "lib/libamdhip64.so.7")
        self.assertIn("FOLDSMITH_OK", self.call(probe, FIXTURE))
        empty = self.write("empty.c", "int nothing;")
        soname = "-Wl,-soname,libamdhip64.so.5"
        self.call(self.program("cc"), "-shared", "-fPIC", soname, empty, "-o", "own.so")
        self.assertIn("is not a HIP runtime", self.call(probe, FIXTURE, self.folder / "own.so"))

    def test_rocm_path_comes_before_the_library_path(self):
        probe = self.probe_on_a_bare_machine()
        shutil.copy(STUB_HIP, self.write("rocm/lib/libamdhip64.so.6", ""))
        empty = self.write("empty.c", "int nothing;")
        self.call(self.program("cc"), "-shared", "-fPIC", empty, "-o", "lib/libamdhip64.so.7")
        self.assertIn("FOLDSMITH_OK", self.call(probe, FIXTURE))
        self.assertIn("is not a HIP runtime", self.call(probe, FIXTURE, ROCM_PATH=""))

    def test_linking_the_simulator_is_enough_and_only_opening_it_is_not(self):
        simulator = BUILD / "lib/libfoldsmith_sim.so"
        shutil.copy(simulator, self.folder)
        linked = self.probe("-Wl,--no-as-needed,-rpath=$ORIGIN", simulator)
        self.assertIn("FOLDSMITH_OK", self.call(linked, FIXTURE))
        self.assertRegex(
            self.call(linked, FIXTURE, FOLDSMITH_SIM_DEVICES="gfx1036"), "NO_TARGET.*gfx1036"
        )
        opened = self.call(self.probe(), FIXTURE, simulator, FOLDSMITH_SIM_DEVICES="gfx1036")
        self.assertNotIn("gfx1036", opened)

    def test_the_real_runtime_without_a_gpu_gives_a_status(self):
        folders = [Path(SETTINGS.get("CMAKE_PREFIX_PATH", "/opt/rocm")), Path("/usr")]
        runtimes = [hip for root in folders for hip in root.glob("lib*/**/libamdhip64.so.[567]")]
        if not runtimes or Path("/dev/kfd").exists():
            self.skipTest("this needs libamdhip64 and no GPU")
        probe = self.probe()
        for hip in runtimes:
            with self.subTest(hip=hip):
                output = self.call(probe, FIXTURE, FOLDSMITH_HIP_LIBRARY=hip)
                self.assertRegex(
                    output, r"^FOLDSMITH_ERROR_NO_DEVICE hip=10[01] .*no AMD GPU.*hipError"
                )

    def test_libzstd_is_needed_only_for_a_compressed_file(self):
        probe = self.probe_on_a_bare_machine()
        self.environment["FOLDSMITH_HIP_LIBRARY"] = str(STUB_HIP)
        self.assertIn("FOLDSMITH_OK", self.call(probe, FIXTURE))
        self.assertRegex(self.call(probe, COMPRESSED), "ERROR_UNSUPPORTED.*install libzstd")
        self.assertIn("FOLDSMITH_OK", self.call(self.probe(), COMPRESSED))

    def test_a_privileged_process_ignores_the_environment(self):
        probe = self.probe_on_a_bare_machine()
        shutil.copy(STUB_HIP, self.write("rocm/lib/libamdhip64.so.6", ""))
        self.environment["FOLDSMITH_HIP_LIBRARY"] = str(STUB_HIP)
        self.assertIn("FOLDSMITH_OK", self.call(probe, FIXTURE))

        groups = [65534] if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
        if not groups:
            self.skipTest("this user cannot make a set-group-ID program")
        os.chown(probe, -1, min(groups))
        probe.chmod(0o2710)
        output = self.call(probe, FIXTURE)
        if "secure=0" in output:
            self.skipTest("set-group-ID has no effect here")
        self.assertNotIn(str(self.folder), output)
        self.assertRegex(output, "FOLDSMITH_ERROR_NO_HIP.*/opt/rocm/lib")
