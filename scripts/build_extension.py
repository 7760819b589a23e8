"""Builds dist/motion_judge-VERSION-PLATFORM.zip: the add-on, with the backend's wheels for Blender's Python versions.

With --blender, that Blender validates each zip and turns the output directory into a static extension repository.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from testkit.build_extension import PLATFORMS, REPOSITORY_ROOT, build_zip, get_host_platform, make_repository


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", choices=[*PLATFORMS, "all"], default=get_host_platform())
    parser.add_argument("--output", type=Path, default=REPOSITORY_ROOT / "dist", help="the output directory")
    parser.add_argument("--blender", help="a Blender executable that validates the zips and writes index.json")
    arguments = parser.parse_args()
    for target in PLATFORMS if arguments.platform == "all" else [arguments.platform]:
        path = build_zip(target, arguments.output)
        print(f"{path} ({path.stat().st_size / 1e6:.0f} MB)")
    if arguments.blender:
        print(make_repository(arguments.blender, arguments.output))


if __name__ == "__main__":
    main()
