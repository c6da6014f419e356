"""What all tests in Python start from. FOLDSMITH_TEST_BUILD names the build, by default build/."""

import os

import pytest
from harness import BUILD, CACHE, TOOL

os.environ.update(
    FOLDSMITH=str(TOOL),
    FOLDSMITH_SIM=str(BUILD / "lib/libfoldsmith_sim.so"),
    FOLDSMITH_CACHE_DIR=str(CACHE),
)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Files with slow tests start first, so that none is left to run alone at the end."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)
