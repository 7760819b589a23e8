"""Captures the screenshots in docs/images by scoring and fixing the demo clip in a Blender window."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit import build_extension, gui_driver
from testkit.keyed_motion import KeyedRig

WEIGHT_CROP = (400, 110, 1160, 660)  # pixels: the character and the sidebar


def take_weight_screenshot(blender: str, directory: Path) -> None:
    """Write weight.png in `directory`, which has the installed profile: a slow jump beside an unbalanced hold."""
    rig, shot_directory = KeyedRig(create_demo_clip()), directory / "weight"
    shot_directory.mkdir()
    write_bvh(rig.create_jump(0.9, 3.5, distance=1.4), shot_directory / "jump.bvh")
    write_bvh(rig.create_hold((0, 0.5), 0.3), shot_directory / "hold.bvh")
    gui_driver.run_window_script(
        blender, directory / "profile", "scripts.gui.weight_screenshot_script", shot_directory, "1440x860"
    )
    crops = [np.asarray(Image.open(shot_directory / f"{name}.png").crop(WEIGHT_CROP)) for name in ("jump", "hold")]
    Image.fromarray(np.hstack(crops)).save(directory / "weight.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blender", nargs="?", default="blender", help="the Blender executable")
    blender = parser.parse_args().blender
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_bvh(create_demo_clip(), directory / "walk.bvh")
        gui_driver.install_extension(
            blender, build_extension.build_zip(build_extension.get_host_platform(), directory), directory / "profile"
        )
        gui_driver.run_window_script(
            blender, directory / "profile", "scripts.gui.screenshot_script", directory, screen="1440x860"
        )
        take_weight_screenshot(blender, directory)
        for image_path in directory.glob("*.png"):
            print(shutil.copy(image_path, build_extension.REPOSITORY_ROOT / "docs" / "images"))


if __name__ == "__main__":
    main()
