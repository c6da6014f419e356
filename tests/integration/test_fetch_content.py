"""The example app, with foldsmith fetched from a git URL and built by the system's compiler."""

import shutil

import pytest
from harness import CMAKE, SETTINGS, SOURCE, Sandbox


@pytest.mark.slow
class FetchContent(Sandbox):
    def publish_working_tree(self):
        repository = self.folder / "repository"
        git = [self.program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
        listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in self.call(*git, *listing, cwd=SOURCE).split("\0"):
            if (SOURCE / name).is_file():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SOURCE / name, repository / name)
        for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Snapshot"]):
            self.call(*git, *command, cwd=repository)
        return repository.as_uri()

    def test_the_app(self):
        app = self.copy_app()
        url = f"-DFOLDSMITH_GIT_URL={self.publish_working_tree()}"
        with (app / "CMakeLists.txt").open("a") as lists:
            lists.write("foldsmith_install_library(decoder)\n")
        dependencies = f"-DCMAKE_PREFIX_PATH={SETTINGS['CMAKE_PREFIX_PATH']}"
        # Pinned dependencies bring their own libstdc++, newer than the one that this linker sees.
        linking = "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined"
        self.configure(app, url, dependencies, linking, "-DGPU_TARGETS=gfx942")
        self.compile(app, "--parallel", "2")
        self.check_app(
            app / "build/app", app / "build/_deps/foldsmith-build/lib/libfoldsmith_sim.so"
        )

        prefix = self.folder / "prefix"
        self.call(CMAKE, "--install", "build", "--prefix", prefix, cwd=app)
        self.assertTrue((prefix / "include/decoder.h").is_file())
        self.assertFalse((prefix / "bin").exists())
