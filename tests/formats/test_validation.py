from dataclasses import replace

import numpy as np
import pytest

from motion_judge import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.formats.validation import MAX_FILE_BYTES, check_clip, check_size
from motion_judge.motion.procedural_walk import create_demo_clip


def test_size_limits_accept_one_hour_and_reject_one_day():
    check_size("take", 3600 * 120, 300, 120)
    with pytest.raises(JudgeError, match="take: there are 86,400 seconds; the limit is 21,600"):
        check_size("take", 86_400 * 12, 20, 12)


def test_oversized_file_is_rejected_before_parsing(tmp_path):
    with (tmp_path / "huge.bvh").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(JudgeError, match="the limit is 4"):
        read_clips(tmp_path / "huge.bvh")


@pytest.mark.parametrize(("field", "value"), [("rotations", np.nan), ("positions", -np.inf), ("positions", 1e20)])
def test_invalid_value_error_names_bone_and_source_frame(field, value):
    clip = replace(create_demo_clip(1), first_frame=100)
    getattr(clip, field)[7, 5, 1] = value
    with pytest.raises(JudgeError, match=f"demo: the {field[:-1]} of 'Head' holds .* on frame 107"):
        check_clip(clip)


def test_parent_cycle_is_rejected():
    clip = create_demo_clip(1)
    with pytest.raises(JudgeError, match=r"'Hips' .* its own ancestor"):
        check_clip(replace(clip, skeleton=replace(clip.skeleton, parents=(3, *clip.skeleton.parents[1:]))))
