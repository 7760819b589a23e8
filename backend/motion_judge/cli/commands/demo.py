"""`motion-judge demo`."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.cli.options import Device, Json, Overwrite, check_report_paths
from motion_judge.cli.output import print_message, write_reports
from motion_judge.common.atomic_write import STDOUT, write_atomically
from motion_judge.common.errors import JudgeError


def run_demo(
    bvh: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the clip, to open in Blender.")] = None,
    json: Json = None,
    overwrite: Overwrite = False,
    slide: Annotated[bool, typer.Option(help="Whether one foot slides.")] = True,
    device: Device = "auto",
) -> None:
    """Score a built-in walk in which one foot slides."""
    from motion_judge.batch.outputs import check_outputs
    from motion_judge.formats.bvh import write_bvh
    from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_CM, SLIDE_FRAMES, create_demo_clip
    from motion_judge.schema.config import Config
    from motion_judge.schema.results import Report
    from motion_judge.scoring.scorer import score_clips

    check_report_paths([json], [], overwrite)
    check_outputs([bvh] if bvh else [], [], overwrite)
    if bvh and bvh == json:
        raise JudgeError("--bvh and --json name the same output. Give them different paths.")
    clip = create_demo_clip(slide=slide)
    if bvh:
        with write_atomically(bvh) as temporary_path:
            write_bvh(clip, temporary_path)
    to_stderr = STDOUT in (json, bvh)
    fault = f"{SLIDE_BONE} was made to slide {SLIDE_CM:g} cm on frames {SLIDE_FRAMES[0]} to {SLIDE_FRAMES[1]}"
    report = Report(clips=score_clips([clip], Config(), device=device))
    print_message(f"An 8-second walk, in which {fault if slide else 'no foot slides'}.\n", to_stderr)
    write_reports(report, json, to_stderr)
    print_message("\nThe strip shows how wrong each frame is, from the first to the last.", to_stderr)
    if slide:
        print_message("Look for its peak over those frames, and for the foot_skate finding.", to_stderr)
    print_message("Now try your own: motion-judge score FILE_OR_DIRECTORY", to_stderr)
