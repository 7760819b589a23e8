"""Result models of the style map and of style drift, which define the JSON reports."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Neighbour(BaseModel):
    """One of the nearest clips to a `StyleEntry`."""

    index: int  # into `StyleMap.clips`
    source: str
    action: str
    distance: float  # 0 to 2, between the directions of the two embeddings after content bias is removed


class StyleEntry(BaseModel):
    """One clip of the map. A rejected clip has only its names, `status` and `error`."""

    source: str
    armature: str | None = None
    action: str | None = None
    status: Literal["mapped", "refused"] = "mapped"
    error: str | None = None
    code: list[float] = []
    xy: list[float] = []  # each from -1 to 1
    neighbours: list[Neighbour] = []  # nearest first
    oddness: float | None = None  # neighbour distance divided by the set's median; None if the set is too small
    misfit: bool = False


class StyleMap(BaseModel):
    """The style map, with `clips` in input order."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="schema")
    clips: list[StyleEntry]


class DriftInterval(BaseModel):
    """An inclusive range of source frames, and the maximum style distance within it."""

    start: int
    end: int
    distance: float


class StyleDrift(BaseModel):
    """The per-frame style difference between a clip and a reference clip."""

    first_frame: int
    last_frame: int
    heat: list[float]  # one value per frame, from 0 to 1; at least 0.5 means a different style
    distance: float  # of the whole clip
    stretches: list[DriftInterval]
