"""examples/app against this build. The tests of the packages build it as a user would."""

from decoder_layer import expected_app_output
from harness import BUILD, SOURCE, TOOL, Sandbox

COUNT_LAUNCHES = r"""
#include <stdio.h>
#include "foldsmith_sim.h"
int app_main(void);
#undef main
int main(void) {
  foldsmith_sim_stats stats;
  if (app_main() != 0 || foldsmith_sim_get_stats(0, &stats, sizeof stats) != 0) return 1;
  printf("%d launches\n", (int)stats.launches);
  return 0;
}
"""


class App(Sandbox):
    def test_the_layer_takes_four_launches_and_the_next_tokens_one(self):
        app = self.copy_app()
        self.call(TOOL, "build", app / "decoder.toml", "-o", ".", "--targets", "gfx942")
        folders = [".", SOURCE / "runtime/include", SOURCE / "tool/simulator/hip"]
        self.call(
            self.program("cc"),
            *(f"-I{folder}" for folder in folders),
            *("-isystem", self.hip_headers().parent, "-D__HIP_PLATFORM_AMD__", "-Dmain=app_main"),
            *(app / "main.c", "decoder.c", self.write("count.c", COUNT_LAUNCHES)),
            *(BUILD / "lib/libfoldsmith.a", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"),
            *("-lfoldsmith_sim", "-ldl", "-lm", "-o", "layer"),
        )
        output = self.call(self.folder / "layer", FOLDSMITH_SIM_DEVICES="gfx942")
        self.assertEqual(output, expected_app_output() + "5 launches\n")
