"""Faults during a build: a clear error, and nothing lost."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import TOOL, Sandbox, contents, sums

BUILD = [TOOL, "build", "k.toml", "--targets", "gfx942", "-o", "out"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children_of(pid):
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
    return children


class Faults(Sandbox):
    """Each test starts with `old` in out/, and a spec that would give `new`."""

    old = new = None
    shares_cache = False

    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        if Faults.new is None:
            Faults.old, Faults.new = self.outputs_of(sums(1)), self.outputs_of(sums(4))
        self.write("k.toml", sums(4))
        self.restore_old_outputs()

    def outputs_of(self, spec):
        self.write("k.toml", spec)
        self.call(*BUILD, "--no-cache")
        return contents(self.out)

    def restore_old_outputs(self):
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        for name, data in self.old.items():
            (self.out / name).write_bytes(data)

    def start(self, *options, through=()):
        build = subprocess.Popen(
            [*through, *BUILD, *options],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            # A shell starts background jobs, as these tests may be, with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.enterContext(build)
        self.addCleanup(build.kill)
        return build

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.001)
        return result

    def start_and_stall(self, through=()):
        """A build whose worker is stopped in mid-compile, so that the build cannot end."""
        self.write("k.toml", sums(200))
        build = self.start("-j1", through=through)
        self.wait_until(lambda: any(self.temporary.glob("*/*")))
        (worker,) = children_of(build.pid)
        os.kill(worker, signal.SIGSTOP)
        self.write("k.toml", sums(4))
        return build, worker

    def assert_untouched(self):
        self.assertEqual(contents(self.out), self.old)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def assert_next_build_is_right(self):
        self.assertEqual(self.call(*BUILD), "")
        self.assertEqual({name: (self.out / name).read_bytes() for name in self.new}, self.new)

    def test_ctrl_c_and_its_kin_clean_up(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            build, worker = self.start_and_stall()
            os.killpg(build.pid, number)
            self.assertEqual(build.wait(60), -number)
            self.assertEqual(build.stderr.read(), "")
            self.assertFalse(is_running(worker))
            self.assert_untouched()
        self.assert_next_build_is_right()

    def test_nohup_still_protects_a_build(self):
        build = self.start(through=["nohup"])
        self.wait_until(lambda: any(self.temporary.iterdir()) or build.poll() is not None)
        build.send_signal(signal.SIGHUP)
        self.assertEqual(build.wait(60), 0)

    def test_workers_die_with_a_killed_build(self):
        build, worker = self.start_and_stall()
        build.kill()
        self.wait_until(lambda: not is_running(worker))
        self.assertEqual(contents(self.out), self.old)
        self.assert_next_build_is_right()

    def test_a_kill_at_any_moment_leaves_only_whole_files(self):
        started = time.monotonic()
        self.call(*BUILD, "--no-cache")
        duration = time.monotonic() - started
        for step in range(1, 13):
            self.restore_old_outputs()
            shutil.rmtree(self.folder / "home", ignore_errors=True)
            build = self.start()
            time.sleep(duration * step / 11)
            build.kill()
            build.wait()
            for name in self.new:
                self.assertIn((self.out / name).read_bytes(), (self.old[name], self.new[name]))
            self.assert_next_build_is_right()

    def test_a_mismatched_set_is_repaired(self):
        self.call(*BUILD)
        for name in self.new:
            (self.out / name).write_bytes(self.old[name])
            self.assert_next_build_is_right()
            (self.out / name).unlink()
            self.assert_next_build_is_right()

    def test_a_crashed_worker_is_replaced(self):
        build = self.start("-j1")
        (worker,) = self.wait_until(lambda: children_of(build.pid))
        os.kill(worker, signal.SIGKILL)
        self.assertEqual(build.wait(60), 0)
        self.assertEqual(contents(self.out), self.new)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_corrupt_cache_entries_are_rebuilt(self):
        self.call(*BUILD)
        for damage in (lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"corrupted"):
            for name, data in contents(self.folder / "home").items():
                (self.folder / "home" / name).write_bytes(damage(data))
            self.assertIn("compiled: 4,", self.call(*BUILD, "-v"))
            self.assertEqual(contents(self.out), self.new)
        self.assertIn("compiled: 0,", self.call(*BUILD, "-v"))

    def test_eight_builds_share_a_cache_and_an_output_folder(self):
        for build in [self.start() for _ in range(8)]:
            self.assertEqual((build.wait(120), build.stderr.read()), (0, ""))
        self.assertEqual(contents(self.out), self.new)
        self.assertEqual(list(self.temporary.iterdir()), [])
        self.assertIn("compiled: 0,", self.call(*BUILD, "-v"))

    def without_privileges(self):
        """A command prefix under which permissions apply, even to root."""
        return self.unshare("--user") if os.geteuid() == 0 else []

    def unshare(self, *options):
        if subprocess.run(["unshare", *options, "true"], check=False).returncode != 0:
            self.skipTest("user namespaces are not available")
        return ["unshare", *options]

    def make_read_only(self, folder):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o555)
        self.addCleanup(folder.chmod, 0o755)

    def test_an_unwritable_output_folder(self):
        self.make_read_only(self.out)
        output = self.call(*self.without_privileges(), *BUILD, status=1)
        self.assertEqual(output, "foldsmith: error: cannot write out/k.fatbin: Permission denied\n")
        self.assert_untouched()

    def test_an_unwritable_temporary_folder(self):
        self.make_read_only(self.temporary)
        output = self.call(*self.without_privileges(), *BUILD, status=1)
        self.assertIn(f"{self.temporary}: Permission denied; set TMPDIR", output)
        self.assert_untouched()

    def test_an_unwritable_cache_is_a_warning(self):
        self.make_read_only(self.folder / "home")
        output = self.call(*self.without_privileges(), *BUILD)
        self.assertRegex(output, r"^foldsmith: warning: .*cached.*Permission denied\n$")
        self.assertEqual(contents(self.out), self.new)

    def build_on_a_small_disk(self, folder, kibibytes, status):
        """Puts `folder` on a disk of that size for one build, and copies the result back."""
        script = f"""
            mv {folder} before && mkdir {folder}
            mount -t tmpfs -o size={kibibytes}k none {folder} || exit 99
            cp -a before/. {folder} && rm -r before
            "$@"; status=$?
            cp -a {folder} after; exit $status"""
        (self.folder / folder).mkdir(exist_ok=True)
        namespace = self.unshare("--map-root-user", "--mount")
        output = self.call(*namespace, "sh", "-c", script, "sh", *BUILD, status=status)
        (self.folder / "after").replace(self.folder / folder)
        return output

    def test_a_full_output_disk(self):
        # The new fat binary fits beside the old set, but the rest does not.
        files = [*self.old.values(), self.new["k.fatbin"]]
        output = self.build_on_a_small_disk("out", sum(len(f) // 4096 * 4 + 4 for f in files), 1)
        self.assertRegex(output, r"cannot write out/k\.[hc]: No space left on device")
        self.assert_untouched()

    def test_a_full_temporary_disk(self):
        output = self.build_on_a_small_disk("tmp", 8, status=1)
        self.assertIn(f"the temporary folder {self.temporary} has only", output)
        self.assert_untouched()
        self.assert_next_build_is_right()

    def test_a_full_cache_disk_is_a_warning(self):
        self.assertIn("No space left on device", self.build_on_a_small_disk("home", 12, status=0))
        self.assertEqual(contents(self.out), self.new)
        self.assert_next_build_is_right()

    def test_a_file_size_limit(self):
        self.call(*BUILD)
        self.restore_old_outputs()
        output = self.call("sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *BUILD, status=1)
        self.assertIn("File too large", output)
        self.assert_untouched()
