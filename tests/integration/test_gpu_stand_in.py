"""The tool on what it takes for a real GPU: the simulator behind a library with HIP's name."""

import json
import re
import shutil
import tomllib

from harness import BUILD, SOURCE, TOOL, Sandbox

SPEC = """
targets = "gfx942"
kernel.good = { op = "sum", dtype = "f32", shape = 4096 }
kernel.bad = { op = "max", dtype = "f32", shape = "n", dims.n.max = 3000 }
kernel.late = { op = "min", dtype = "f32", shape = 4000 }
"""

# Its launches fault if the kernel's name has FAULTY_NAME in it, or the block has FAULTY_BLOCK
# threads. Like AMD's runtime it then aborts from another thread, unless it SURVIVES. It has no
# room for a buffer of more than ROOM bytes.
STAND_IN = r"""
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>

#include "runtime/hip.h"

static std::set<void*> faulty;
static bool has_faulted;

static bool is_set(const char* name) { return std::getenv(name) != nullptr; }

// On x86-64, eleven words hold any of these calls' arguments.
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
static long forward(const char* name, WORDS) {
  static void* const simulator = dlopen(SIMULATOR, RTLD_NOW);
  if (!std::strcmp(name, "hipModuleLaunchKernel") &&
      (faulty.contains((void*)a) ||
       (is_set("FAULTY_BLOCK") && unsigned(e) == std::atoi(std::getenv("FAULTY_BLOCK"))))) {
    has_faulted = true;
    return 0;
  }
  if (has_faulted && std::strcmp(name, "hipGetErrorName")) {
    if (!is_set("SURVIVES")) std::thread(std::abort).join();
    return 700;
  }
  if (!std::strcmp(name, "hipMalloc") && is_set("ROOM") && b > std::atol(std::getenv("ROOM")))
    return foldsmith::runtime::kHipErrorOutOfMemory;
  const long result = ((long (*)(WORDS))dlsym(simulator, name))(a, b, c, d, e, f, g, h, i, j, k);
  if (!std::strcmp(name, "hipModuleGetFunction") && is_set("FAULTY_NAME") &&
      std::strstr((char*)c, std::getenv("FAULTY_NAME"))) {
    faulty.insert(*(void**)a);
  }
  // On a slow clock, few launches fill a sample.
  if (!std::strcmp(name, "hipEventElapsedTime")) *(float*)a *= 100;
  return result;
}

#define FORWARD(name, ...) \
  extern "C" long name(WORDS) { return forward(#name, a, b, c, d, e, f, g, h, i, j, k); }
#define FORWARD_MEMBER(member, name, ...) FORWARD(name)
FOLDSMITH_HIP_FUNCTIONS(FORWARD_MEMBER)
"""


class GpuStandIn(Sandbox):
    def setUp(self):
        super().setUp()
        self.hip = self.write("rocm/lib/libamdhip64.so.6", "")
        simulator = json.dumps(str(BUILD / "lib/libfoldsmith_sim.so"))
        flags = ["-std=c++20", "-shared", "-fPIC", f"-I{SOURCE}", f"-DSIMULATOR={simulator}"]
        self.call(self.program("g++"), *flags, self.write("hip.cpp", STAND_IN), "-o", self.hip)
        self.environment["ROCM_PATH"] = str(self.folder / "rocm")
        self.environment["FOLDSMITH_SIM_DEVICES"] = "gfx942@4"
        self.call(TOOL, "build", self.write("s.toml", SPEC))

    def test_the_tool_opens_the_hip_that_an_app_would(self):
        verify = (TOOL, "verify", "s.fatbin", "--kernel", "late", "--device")
        self.assertIn(f"there is no GPU 1: {self.hip} finds 1", self.call(*verify, "1", status=1))
        self.assertNotIn("in the simulator", self.call(*verify, "0"))

        # Never the one beside the tool's own libraries, nor one in the current folder.
        del self.environment["ROCM_PATH"]
        for name in ("libamdhip64.so.7", "libfoldsmith_sim.so", "libm.so.6"):
            shutil.copy(self.hip, self.folder / name)
        message = self.call(*verify, "99", status=1)
        facts = self.call(self.program("readelf"), "-d", TOOL, BUILD / "lib/libfoldsmith_sim.so")
        for run_path in re.findall(r"PATH\).*\[(.*)\]", facts):
            for folder in run_path.split(":"):
                self.assertNotEqual(folder, "")
                if not folder.startswith(("/usr", "/opt")):
                    self.assertNotIn(f"{folder}/libamdhip64", message)
        self.assertNotIn("finds 1", message)

    def test_verify_names_the_case_that_faults_and_goes_on(self):
        for runtime, symptom in [({}, "Aborted"), ({"SURVIVES": "1"}, "hipErrorIllegalAddress")]:
            output = self.call(TOOL, "verify", "s.fatbin", status=1, FAULTY_NAME="bad", **runtime)
            self.assertRegex(output, r"good .* passed\n.* bad .* FAILED\n.* late .* passed\n")
            self.assertRegex(output, rf"error: bad on gfx942 \(variant \w+, \w+ data\).*{symptom}")
            (command,) = re.findall(r"to reproduce: foldsmith (.*--device 0 --dim n=.*)", output)
            again = self.call(TOOL, *command.split(), status=1, FAULTY_NAME="bad", **runtime)
            self.assertIn(symptom, again)

    def test_bench_names_the_kernel_that_faults_and_goes_on(self):
        for runtime, symptom in [({}, "Aborted"), ({"SURVIVES": "1"}, "hipErrorIllegalAddress")]:
            output = self.call(TOOL, "bench", "s.fatbin", status=1, FAULTY_NAME="bad", **runtime)
            self.assertRegex(output, r"\ngood .*\nlate ")
            self.assertEqual(len(re.findall(rf"error: bad: .*{symptom}", output)), 1, output)

    def test_a_case_for_which_the_device_has_no_room_is_not_checked(self):
        output = self.call(TOOL, "verify", "s.fatbin", ROOM="9000")
        self.assertRegex(output, r"good .* skipped\n.* bad .* partial\n")
        self.assertRegex(output, r"bad on gfx942: variant \w+: memory ran out at n=\d+")
        self.call(TOOL, "verify", "s.fatbin", "--require-all", status=1, ROOM="9000")

    def test_tune_discards_the_candidate_that_faults_and_goes_on(self):
        chosen = ("--kernel", "good", "--kernel", "bad")
        output = self.call(
            TOOL, "tune", "s.toml", "-v", *chosen, status=1, FAULTY_BLOCK="128", FAULTY_NAME="bad"
        )
        self.assertRegex(output, r"discarded block_size = 128: the process died")
        self.assertRegex(output, r"us with block_size = 512")
        self.assertIn("bad fails with its default plan: the process died", output)
        self.assertEqual([output.count(text) for text in ("Times are", "good: ")], [1, 1])
        tuned = tomllib.loads((self.folder / "s.tuning.toml").read_text())["tuned"]
        self.assertEqual(list(tuned), ["good"])

    def test_the_report_has_the_versions_the_device_and_every_result(self):
        self.write("sound.toml", SPEC.replace("bad", "fine"))
        output = self.call(
            TOOL, "report", "s.toml", "none.toml", "sound.toml", status=1, FAULTY_NAME="bad"
        )
        self.assertIn(
            "s.toml: FAILED\nnone.toml: FAILED\nsound.toml: passed\n1 of 3 passed", output
        )
        report = json.loads((self.folder / "foldsmith-report.json").read_text())
        self.assertEqual(report["versions"]["hip_library"], str(self.hip))
        for name in ("foldsmith", "comgr", "hip", "linux"):
            self.assertRegex(report["versions"][name], r"^\d+\.\d")
        self.assertEqual(report["device"]["architecture"], "gfx942:sramecc+:xnack-")
        faulty, absent, sound = report["results"]
        # This one is an emulator, which the tool cannot know.
        self.assertIsNone(report["device"]["simulated"])
        self.assertIsNone(sound["verify"]["result"]["simulated"])
        statuses = [row["status"] for row in faulty["verify"]["result"]["results"]]
        self.assertEqual(statuses, ["passed", "failed", "passed"])
        self.assertIn("none.toml", absent["build"]["messages"])
        self.assertEqual(len(sound["bench"]["result"]["kernels"]), 3)
        self.assertEqual(list(self.temporary.iterdir()), [])
