"""Computes the values and colours of the heatmap's lanes. This module does not import bpy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..client.messages import ClipEntry

ByteArray = NDArray[np.uint8]
Colour = tuple[float, float, float]

# From heat 0 to heat 1. Lightness increases monotonically, so the map is readable with a colour vision deficiency.
# It avoids orange, yellow and cyan, which Blender uses for selected objects, keyframes and bones.
COLOUR_MAP = np.array(
    [(0.13, 0.22, 0.40), (0.38, 0.26, 0.66), (0.70, 0.25, 0.74), (1.00, 0.26, 0.56), (1.00, 0.55, 0.72)]
)
SIGMA_TO_HEAT = ((0.0, 2.0, 3.0, 5.0), (0.0, 0.2, 0.6, 1.0))  # below 2 sigma is typical; above 3 sigma is anomalous
WARNING_HEAT, ERROR_HEAT = 0.35, 0.7
HEAT_LEVEL_COUNT = 32  # coarse enough that adjacent frames merge into one cell
CELLS_PER_TILE = 2048  # cells are built a tile at a time, so that panning rarely builds new ones
VERDICT_COLOURS: dict[str, Colour] = {
    "real": (0.13, 0.22, 0.40),
    "synthetic": (0.2, 0.56, 0.56),
    "corrupted": (1, 0.26, 0.56),
}
CONTACT_COLOURS: dict[str, Colour] = {
    "lifted": (0.13, 0.13, 0.13),
    "planted": (0.5, 0.56, 0.52),
    "sliding": (1, 0.26, 0.56),
}
LIMBS = ("head", "torso", "root", "left_arm", "right_arm", "left_leg", "right_leg")
_PLANTED, _SLIDING = 1, 2  # indices into CONTACT_COLOURS


def heat_to_colours(heat: NDArray[Any]) -> NDArray[np.float32]:
    """Return RGB colours (..., 3) for `heat` (...) in [0, 1]."""
    stops = np.linspace(0, 1, len(COLOUR_MAP))
    return np.stack([np.interp(heat, stops, channel) for channel in COLOUR_MAP.T], axis=-1).astype(np.float32)


_HEAT_PALETTE = heat_to_colours(np.linspace(0, 1, HEAT_LEVEL_COUNT))


@dataclass(frozen=True, eq=False)
class Lane:
    label: str
    kind: Literal["main", "limb", "foot"]
    values: ByteArray  # (frames,) indices into `palette`
    palette: NDArray[np.float32]  # (colours, 3)
    foot_bone: str = ""  # of a foot lane

    def build_cells(self, level: int, tile_index: int) -> tuple[NDArray[Any], NDArray[np.float32]]:
        """Return the edges (cells + 1,), as offsets from the first frame, and the colours (cells, 3) of one tile.

        Values are max-pooled over `2 ** level` frames, and adjacent cells with equal values are merged.
        """
        cell_length = 2**level
        tile_start = tile_index * CELLS_PER_TILE * cell_length
        values = self.values[tile_start:][: CELLS_PER_TILE * cell_length]
        maxima = np.maximum.reduceat(values, np.arange(0, len(values), cell_length))
        starts = np.flatnonzero(np.r_[True, maxima[1:] != maxima[:-1]])
        return tile_start + np.r_[starts * cell_length, len(values)], self.palette[maxima[starts]]


def find_visible_tiles(frame_count: int, left: float, right: float, width_pixels: float) -> tuple[int, range]:
    """Return the finest level whose cells are at least one pixel wide, and the indices of its visible tiles.

    `left` and `right` are the bounds of the view, as offsets from the first frame.
    """
    level = max(0, math.ceil(math.log2((right - left) / width_pixels)))
    tile_length = CELLS_PER_TILE * 2**level
    stop = math.ceil(min(right, frame_count) / tile_length) if left < frame_count else 0
    return level, range(max(math.floor(left / tile_length), 0), stop)


def build_heat_lane(label: str, kind: Literal["main", "limb"], heat: ByteArray) -> Lane:
    return Lane(label, kind, heat // np.uint8(256 // HEAT_LEVEL_COUNT), _HEAT_PALETTE)


def build_main_lanes(clip: "ClipEntry", heat: dict[str, ByteArray], mode: str) -> list[Lane]:
    """Return the lanes for the display `mode`. If `clip` has no data for it, return the heat and likelihood lanes."""
    windows = clip["windows"]
    if mode == "VERDICT" and windows:
        values = [list(VERDICT_COLOURS).index(window["verdict"]) for window in windows]
        palette = np.array(list(VERDICT_COLOURS.values()), np.float32)
        return [Lane("Verdict", "main", _expand_window_values(clip, values), palette)]
    if mode in ("REAL", "SYNTHETIC") and windows:
        return [_build_likelihood_lane(clip, mode.title(), ["real" if mode == "REAL" else "synthetic"])]
    if mode == "DRIFT" and "drift" in heat:
        return [build_heat_lane("Drift", "main", heat["drift"])]
    likelihood_lanes = [_build_likelihood_lane(clip, "Likelihood", ["real", "synthetic"])] if windows else []
    return [build_heat_lane("Heat", "main", heat["body"]), *likelihood_lanes]


def _build_likelihood_lane(clip: "ClipEntry", label: str, flows: list[Literal["real", "synthetic"]]) -> Lane:
    """Return a lane that shows each window's lowest sigma among `flows`."""
    sigmas = [min(window[flow]["sigma"] for flow in flows) for window in clip["windows"]]
    return build_heat_lane(label, "main", _expand_window_values(clip, 255 * np.interp(sigmas, *SIGMA_TO_HEAT)))


def build_limb_lanes(clip: "ClipEntry", heat: dict[str, ByteArray]) -> list[Lane]:
    rig_limbs = {limb for _, limb, _ in clip["view"]["bones"]}
    return [build_heat_lane(limb.replace("_", " ").title(), "limb", heat[limb]) for limb in LIMBS if limb in rig_limbs]


def build_foot_lanes(clip: "ClipEntry", contacts: dict[str, list[tuple[int, int]]]) -> list[Lane]:
    """Return a lane for each bone in `contacts`. A slide is shown only on frames inside a contact interval."""
    first_frame, palette, lanes = clip["first_frame"], np.array(list(CONTACT_COLOURS.values()), np.float32), []
    for bone, intervals in contacts.items():
        values = np.zeros(clip["last_frame"] - first_frame + 1, np.uint8)
        for start, end in intervals:
            values[max(start - first_frame, 0) : max(end - first_frame + 1, 0)] = _PLANTED
        for start, end in (slide["frames"] for slide in clip["view"]["slides"] if slide["bone"] == bone):
            values[start - first_frame : end - first_frame + 1] *= _SLIDING
        lanes.append(Lane(get_foot_label(clip, bone), "foot", np.minimum(values, _SLIDING), palette, bone))
    return lanes


def get_foot_label(clip: "ClipEntry", bone: str) -> str:
    role = next((role for role, mapped_bone in clip["rig"].items() if mapped_bone == bone), None)
    return f"{role.partition('_')[0].title()} Foot" if role else bone


def build_legend_entries(lane_label: str, include_contacts: bool) -> list[tuple[str, Colour]]:
    """Return the text and colour of each legend entry for the main lane named `lane_label`."""
    if lane_label == "Verdict":
        entries = [(name.title(), colour) for name, colour in VERDICT_COLOURS.items()]
    else:
        heat_by_name = {"Fine": 0, "Warning": WARNING_HEAT, "Error": ERROR_HEAT, "Worst": 1}
        if lane_label == "Drift":
            heat_by_name = {"In Style": 0, "Drifting": 0.5, "Another Style": 1}
        elif lane_label != "Heat":
            heat_by_name = dict(zip(("Usual", "2σ", "3σ", "5σ"), SIGMA_TO_HEAT[1], strict=True))  # noqa: RUF001
        entries = [(name, tuple(heat_to_colours(np.array(heat)).tolist())) for name, heat in heat_by_name.items()]
    return entries + [(name.title(), CONTACT_COLOURS[name]) for name in ("planted", "sliding") if include_contacts]


def _expand_window_values(clip: "ClipEntry", values: Sequence[float] | NDArray[Any]) -> ByteArray:
    """Expand `values` (windows,) to (frames,). Each frame takes the value of the window with the nearest centre."""
    centres = np.array([(window["start"] + window["end"]) / 2 for window in clip["windows"]])
    edges = np.r_[clip["first_frame"], np.floor((centres[1:] + centres[:-1]) / 2) + 1, clip["last_frame"] + 1]
    return np.repeat(np.asarray(values).astype(np.uint8), np.diff(edges).astype(int))
