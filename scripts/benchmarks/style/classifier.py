"""A style classifier that is independent of the flow: linear discriminant analysis on joint position statistics."""

from collections.abc import Sequence

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.rig.roles import ROLE_INDEX

WINDOW_LENGTH = 45  # frames at 30 fps


def compute_local_positions(analysis: ClipAnalysis) -> FloatArray:
    """Return (frames, roles, 3) positions at 30 fps, from the floor below the hips, with X along the hip axis."""
    assert analysis.joint_motion.canonical
    points = analysis.joint_motion.canonical.resample_poses().positions.astype(float)
    hip_axis = points[:, ROLE_INDEX["left_upper_leg"]] - points[:, ROLE_INDEX["right_upper_leg"]]
    left = rot.normalize_vectors(hip_axis * [1, 0, 1])
    up = np.broadcast_to([0.0, 1, 0], left.shape)
    origin = points[:, :1] * [1, 0, 1] + [0, analysis.floor_height, 0]
    positions: FloatArray = np.einsum("tja,tba->tjb", points - origin, np.stack([left, up, np.cross(left, up)], axis=1))
    return positions


def compute_window_statistics(analysis: ClipAnalysis) -> FloatArray:
    """Return (windows, features): the mean, standard deviation and speed of each joint's local position."""
    positions = compute_local_positions(analysis)
    windows = [
        positions[start : start + WINDOW_LENGTH]
        for start in range(0, max(len(positions) - WINDOW_LENGTH, 0) + 1, WINDOW_LENGTH // 2)
    ]
    return np.array(
        [
            np.r_[window.mean(0).ravel(), window.std(0).ravel(), 5 * rot.compute_norm(np.diff(window, axis=0)).mean(0)]
            for window in windows
        ]
    )


class StyleClassifier:
    def __init__(self, clips: Sequence[FloatArray], styles: Sequence[str]):
        labels = np.repeat(styles, [len(windows) for windows in clips])
        style_count = len(set(styles))
        self.model = LinearDiscriminantAnalysis("lsqr", shrinkage=0.05, priors=np.full(style_count, 1 / style_count))
        self.model.fit(np.concatenate(clips), labels)

    def predict_log_odds(self, windows: FloatArray) -> dict[str, float]:
        """Return the log-odds of each style, averaged over `windows`."""
        return dict(zip(self.model.classes_, self.model.decision_function(windows).mean(axis=0), strict=True))
