"""Types of the JSON requests to `motion_judge.server` and of its replies.

A reply type declares only the keys that the add-on reads. tests/addon/test_messages.py checks all types against the
backend. Frame ranges are inclusive.
"""

from typing import Literal, NotRequired, TypedDict

TaskName = Literal["score", "compare", "fix", "fmd", "style_map", "style_drift", "style_transfer", "style_generate"]
OutcomeStatus = Literal["fixed", "eased", "left", "unsupported"]


class Finding(TypedDict):
    check: str
    severity: Literal["info", "warning", "error"]
    start: int
    end: int
    peak: NotRequired[int | None]  # a result that version 0.1.0 stored has none
    bones: list[str]
    value: float
    unit: str
    message: str


class NoOptions(TypedDict):
    """The options of `score`, `compare` and `style_map`."""


class FixOptions(TypedDict, total=False):
    """The backend's `FixRequest`, in scene frames."""

    finding: Finding
    frames: tuple[int, int]
    checks: list[str]
    force: bool
    strength: float
    pin_ends: bool | None
    pin_hips: bool | None
    has_sibling_clips: bool
    cutoff_hz: float | None
    blend_s: float | None


class FmdOptions(TypedDict):
    reference: str  # a directory, or "" for the profile's built-in reference
    body: str  # "full" or "upper"


class StyleOptions(TypedDict):
    file: str  # the style's motion file, or "" if the style is the last sampled take


class StyleTransferOptions(StyleOptions):
    strength: float
    variation: float


class StyleGenerateOptions(StyleOptions):
    path: list[list[float]]  # (points, 3) in world space, in metres; empty for a straight line
    seconds: float | None  # None if `path` determines the duration
    seed: int
    variation: float


TaskOptions = NoOptions | FixOptions | FmdOptions | StyleOptions | StyleTransferOptions | StyleGenerateOptions


class Request(TypedDict):
    """One line on the backend's stdin."""

    job: str  # the directory that contains the sampled takes and receives the reply
    task: TaskName
    source: str  # the path of the .blend file, or "" if it is unsaved
    profile: str
    options: TaskOptions
    needs_ground: bool  # the reply may be {"ground": names for each take}, which must then be sampled first
    is_incremental: bool  # the networks run only on the windows that differ from those of earlier requests


class SkippedCheck(TypedDict):
    check: str
    reason: str


class Likelihood(TypedDict):
    sigma: float


class Window(TypedDict):
    start: int
    end: int
    verdict: Literal["real", "synthetic", "corrupted"]
    real: Likelihood
    synthetic: Likelihood


class Treadmill(TypedDict):
    speed: float  # m/s
    direction: float  # degrees


class Comparison(TypedDict):
    armature: str
    style_distance: float | None


class ClipFmd(TypedDict):
    fmd: float | None
    noise_floor: float | None
    reason: str | None


class Slide(TypedDict):
    bone: str
    frames: list[int]  # first and last
    points: list[list[float]]  # (points, 3) in world space, in metres
    size: float  # the body size in metres


class IntersectionMark(TypedDict):
    start: int  # of the finding
    end: int
    frames: list[float]
    segments: list[list[list[float]]]  # (frames, 2, 3) the deepest point and the nearest surface, in world metres
    depths: list[float]  # (frames,) in centimetres


class OverlayData(TypedDict):
    bones: list[list[str]]  # for each bone: its name, its heat lane, and the child bone at its tail or ""
    contacts: dict[str, list[list[int]]]  # for each foot bone: the first and last frame of each contact
    slides: list[Slide]
    intersections: NotRequired[list[IntersectionMark]]  # a result that an earlier version stored has none


class DriftSummary(TypedDict):
    style: str
    distance: float


class ClipEntry(TypedDict):
    """The backend's `ClipResult` without `heat`. `fps` and the frame range are null if `status` is "refused"."""

    source: str
    armature: str | None
    action: str | None
    status: Literal["scored", "refused", "missing"]
    error: str | None
    kind: Literal["motion", "loop", "pose"] | None
    fps: float
    first_frame: int
    last_frame: int
    rig: dict[str, str]
    score: float | None
    verdict: Literal["real", "synthetic", "corrupted"] | None
    passed: bool
    device: str | None
    preset: str | None
    floor: float | None
    treadmill: Treadmill | None
    windows: list[Window]
    fmd: ClipFmd | None
    findings: list[Finding]
    not_checked: list[SkippedCheck]
    notes: list[str]
    comparison: Comparison | None
    view: OverlayData
    drift: NotRequired[DriftSummary]  # added by the add-on after a `style_drift` request


class ScoreReply(TypedDict):
    """The reply to `score` and `compare`. The heat of clip N is in heat-N.npz."""

    clips: list[ClipEntry]


class FixReply(TypedDict):
    helped: bool  # if true, the job directory contains correction.npz
    messages: list[str]
    outcomes: list[OutcomeStatus]  # of the findings that the first `messages` describe; the others are notes
    contacts: dict[str, list[list[int]]]  # the corrected contacts in scene frames, if a repair retimed them


class SetSummary(TypedDict):
    clips: int
    seconds: float
    too_short: int
    left_out: list[str]


class FmdResult(SetSummary):
    """All keys but `error` and those of `SetSummary` are null if `error` is set."""

    error: str | None
    fmd: float
    low: float
    high: float
    noise_floor: float
    reading: str
    precision: float
    recall: float


class FmdReply(TypedDict):
    encoder: str
    reference: SetSummary
    results: list[FmdResult]


class StyleNeighbour(TypedDict):
    action: str


class StyleEntry(TypedDict):
    action: str
    status: Literal["mapped", "refused"]
    error: str | None
    xy: list[float]  # in [-1, 1]
    neighbours: list[StyleNeighbour]
    misfit: bool


class StyleMapReply(TypedDict):
    clips: list[StyleEntry]


class StyleDriftReply(TypedDict):
    distance: float


class StyledMotionReply(TypedDict):
    """The reply to `style_transfer` and `style_generate`. The motion is in correction.npz."""

    notes: list[str]
    samples: int
    held_frame: float  # the frame whose pose the generated correction is relative to; null after a transfer
