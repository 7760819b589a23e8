import pytest

from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit import build_extension, gui_driver
from testkit.blender_runtimes import BLENDER_APP


@pytest.fixture(scope="session")
def extension(tmp_path_factory):
    return build_extension.build_zip(build_extension.get_host_platform(), tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def profile(extension, tmp_path_factory):
    """A fresh Blender profile with only the zip installed, under a path with a space and non-Latin characters."""
    directory = tmp_path_factory.mktemp("user") / "профиль 1"
    gui_driver.install_extension(BLENDER_APP.executable, extension, directory)
    return directory


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "walk.bvh"
    write_bvh(create_demo_clip(), path)
    return path
