"""The CUDA rig's builtins.h keeps in step with the real one, also where there is no nvcc."""

import re
import unittest

from harness import SOURCE


def interface(path):
    """The header's macros, types, constants and function signatures."""
    text = " ".join(re.sub(r"//.*", "", path.read_text()).split())
    text = re.sub(r"/\*(\w+)\*/", r"\1", text)  # An unused parameter's name.
    return {
        *re.findall(r"#define (FS_(?!OCML|FUNCTION)\w+)", text),
        *re.findall(r"using [iuf]\d+ = [\w ]+;|constexpr \w+ kWave\w+", text),
        *re.findall(r"(?:template <[^>]*> )?FS_DEVICE \w+ (?!name\b)\w+\([^)]*\)", text),
        *re.findall(r"FS_(?:OCML_)?FUNCTION\((?!name\b)(\w+)", text),
    }


class CudaTwin(unittest.TestCase):
    def test_the_twin_declares_what_the_real_header_does(self):
        real = interface(SOURCE / "templates/builtins.h")
        self.assertLess({"FS_KERNEL", "FS_DEVICE void barrier()", "sqrt", "tanh"}, real)
        twin = interface(SOURCE / "tests/bench/cuda/rig/builtins.h")
        # Each has one helper that no other template calls.
        real = {item for item in real if "move_lanes" not in item}
        self.assertEqual(real, {item for item in twin if "load_aligned" not in item})

    def test_no_other_template_is_tied_to_amd(self):
        for path in sorted(SOURCE.glob("templates/**/*.h")):
            ties = re.findall(r"amdgcn|__GFX|__ocml|\basm\b|ext_vector_type", path.read_text())
            self.assertEqual(bool(ties), path.name == "builtins.h", path)
