"""Draws contact sheets: one row of stick figures per clip, in side and front views."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.rig.roles import ROLE_INDEX, ROLE_PARENTS, ROLES
from motion_judge.style.decomposition import validate_style_clip
from scripts.benchmarks.style.classifier import compute_local_positions

CELL_WIDTH, ROW_HEIGHT, PIXELS_PER_LEG_LENGTH = 88, 150, 62  # pixels
SIDE_VIEW_COUNT, FRONT_VIEW_COUNT = 12, 5
_COLOURS = ["#d64a45" if "left" in role else "#3b82d6" if "right" in role else "black" for role in ROLES]


def write_sheet(path: Path, rows: Sequence[tuple[str, Clip, float, float]]) -> None:
    """Write an image to `path`. Each of `rows` is (title, clip, start time in s, interval between figures in s)."""
    image = Image.new("RGB", (CELL_WIDTH * (SIDE_VIEW_COUNT + FRONT_VIEW_COUNT), ROW_HEIGHT * len(rows)), "white")
    draw = ImageDraw.Draw(image)
    for row, (title, clip, start_s, step_s) in enumerate(rows):
        analysis, floor_y = validate_style_clip(clip, None), (row + 1) * ROW_HEIGHT - 6
        positions = compute_local_positions(analysis)
        draw.line([0, floor_y, image.width, floor_y], "grey")
        draw.text((4, row * ROW_HEIGHT + 2), title, "black")
        for column in range(SIDE_VIEW_COUNT + FRONT_VIEW_COUNT):
            time_index, horizontal_axis = (
                (column, 2) if column < SIDE_VIEW_COUNT else (2 * (column - SIDE_VIEW_COUNT), 0)
            )
            pose = positions[min(round(30 * (start_s + time_index * step_s)), len(positions) - 1)]
            head_center = pose[ROLE_INDEX["head"]] + 0.08 * rot.normalize_vectors(
                pose[ROLE_INDEX["head"]] - pose[ROLE_INDEX["neck"]]
            )
            points = np.vstack([pose, head_center])[:, [horizontal_axis, 1]] * [
                PIXELS_PER_LEG_LENGTH,
                -PIXELS_PER_LEG_LENGTH,
            ] + [(column + 0.5) * CELL_WIDTH, floor_y]
            for role, parent in enumerate(ROLE_PARENTS[1:], 1):
                draw.line([*points[role], *points[parent]], _COLOURS[role], 2)
            draw.ellipse([*(points[-1] - 5), *(points[-1] + 5)], outline="black")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
