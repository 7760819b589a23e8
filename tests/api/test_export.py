import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.api.export import export_windows
from motion_judge.schema.config import Config
from tests.support.edits import (
    make_idle,
    make_walk,
    quats_to_scipy,
    randomize_rest_pose,
    rotate_root,
    scale_clip,
    translate_root,
)


def test_windows_cover_clip_and_record_unpadded_length():
    arrays = export_windows([make_walk(5), make_walk(1, fps=60)], Config())
    assert arrays["quaternions"].shape == (4, 21, 64, 4) and arrays["positions"].shape == (4, 21, 64, 3)
    assert arrays["start"].tolist() == [0, 64, 86, 0] and arrays["length"].tolist() == [64, 64, 64, 30]


def test_windows_are_invariant_to_rest_pose_units_and_heading():
    transformed_clip = translate_root(
        rotate_root(
            scale_clip(randomize_rest_pose(make_walk()), 0.01), Rotation.from_euler("yx", [70, 90], degrees=True)
        ),
        [3, 1, 2],
    )
    expected, actual = (export_windows([clip], Config()) for clip in (make_walk(), transformed_clip))
    np.testing.assert_allclose(actual["quaternions"], expected["quaternions"], atol=2e-3)
    np.testing.assert_allclose(actual["positions"], expected["positions"], atol=2e-3)


def test_exported_axes_match_documentation():
    arrays = export_windows([make_idle()], Config())
    get_role_index = arrays["roles"].tolist().index
    assert arrays["positions"][0, get_role_index("left_upper_leg"), 0] == pytest.approx(
        np.array([9, 93, 0]) / 85, abs=0.02
    )
    elbow = quats_to_scipy(arrays["quaternions"][0, get_role_index("left_lower_arm"), 0]).as_rotvec(degrees=True)
    assert elbow == pytest.approx([-20, 0, 0], abs=2)
