import runpy

import numpy as np

from testkit.blender_runtimes import REPOSITORY_ROOT

lanes = runpy.run_path(str(REPOSITORY_ROOT / "addon" / "drawing" / "lanes.py"))  # the package requires bpy


def test_single_hot_frame_in_an_hour_is_visible_at_every_zoom_level():
    heat = np.random.default_rng(0).integers(100, size=432_001, dtype=np.uint8)
    heat[300_001] = 255
    lane = lanes["build_heat_lane"]("Heat", "main", heat)
    for left, right in ((-1000, 500_000), (200_000, 310_000), (299_950, 300_050)):
        level, tiles = lanes["find_visible_tiles"](len(heat), left, right, 1500)
        cells = [lane.build_cells(level, tile) for tile in tiles]
        assert len(cells) <= 2 and cells[0][0][0] <= max(left, 0) and cells[-1][0][-1] >= min(right, len(heat))
        (hot,) = [edges[index : index + 2] for edges, colours in cells for index in np.flatnonzero(colours[:, 0] > 0.9)]
        assert hot[0] <= 300_001 < hot[1] <= hot[0] + max(2 * (right - left) / 1500, 1)
    assert not lanes["find_visible_tiles"](len(heat), -900, -100, 1500)[1]
    assert not lanes["find_visible_tiles"](len(heat), 432_100, 432_200, 1500)[1]


def test_luminance_increases_with_heat_under_colour_vision_deficiency():
    linear = lanes["heat_to_colours"](np.linspace(0, 1, 50)) ** 2.2
    for weights in ((0.2126, 0.7152, 0.0722), (0.1, 0.8, 0.1), (0.3, 0.67, 0.03)):  # normal, protan, deutan
        assert (np.diff(linear @ weights) > 0).all()


def test_each_frame_shows_its_nearest_window_under_the_chosen_flow():
    windows = [
        {
            "start": start,
            "end": start + 63,
            "real": {"sigma": real},
            "synthetic": {"sigma": 9 - real},
            "verdict": verdict,
        }
        for start, real, verdict in ((10, 0, "real"), (42, 9, "corrupted"), (74, 0, "synthetic"))
    ]
    clip = {"windows": windows, "first_frame": 10, "last_frame": 137}
    for mode, hot in (
        ("REAL", [False, True, False]),
        ("SYNTHETIC", [True, False, True]),
        ("VERDICT", [False, True, False]),
    ):
        edges, colours = lanes["build_main_lanes"](clip, {}, mode)[0].build_cells(0, 0)
        assert list(edges + 10) == [10, 58, 90, 138] and list(colours[:, 0] > 0.9) == hot
