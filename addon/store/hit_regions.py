"""Records where the overlays last drew each lane, so that mouse input is tested against what the user sees."""

from typing import NamedTuple

from bpy.types import Region

from ..scene.sampling.timing import FrameMapping
from .results import Result


class DrawnLane(NamedTuple):
    """A lane's rectangle, in device pixels relative to its region."""

    result: Result
    foot_bone: str  # empty unless the lane shows contacts
    left: float
    right: float
    bottom: float
    top: float
    to_x: FrameMapping  # from result frames
    to_scene: FrameMapping  # from result frames


_lanes_by_region: dict[int, list[DrawnLane]] = {}


def set_drawn_lanes(region: Region, lanes: list[DrawnLane]) -> None:
    if lanes:
        _lanes_by_region[region.as_pointer()] = lanes
    else:
        _lanes_by_region.pop(region.as_pointer(), None)


def list_drawn_lanes(region: Region) -> list[DrawnLane]:
    return _lanes_by_region.get(region.as_pointer(), [])


def find_lane(region: Region, x: float, y: float) -> DrawnLane | None:
    """Return the topmost lane at the position (`x`, `y`) in `region`, or None."""
    lanes = reversed(list_drawn_lanes(region))
    return next((lane for lane in lanes if lane.left <= x <= lane.right and lane.bottom <= y < lane.top), None)


def clear_drawn_lanes() -> None:
    _lanes_by_region.clear()
