"""The data models of the JSON report. Frame numbers refer to the source, and ranges are inclusive."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

Severity = Literal["info", "warning", "error"]
Verdict = Literal["real", "synthetic", "corrupted"]
FailOn = Literal["error", "warning", "never"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # in ascending order


class Finding(BaseModel):
    """A detected fault, or an informational note if `severity` is `info`."""

    check: str
    severity: Severity
    start: int
    end: int
    peak: int | None = None  # the worst frame; absent from reports of version 0.1.0
    bones: list[str]
    value: float
    unit: str
    message: str
    cause: str | None = None  # from compare: the likely cause as a key, such as "rest_pose"
    known: bool = False  # present in the baseline, and therefore does not fail the clip
    effects: list["Finding"] = []  # findings caused by this one; omitted from the top-level list


class NotChecked(BaseModel):
    """A skipped check and the reason for skipping it."""

    check: str
    reason: str


class Likelihood(BaseModel):
    """The likelihood of one window under one normalising flow."""

    log_likelihood: float  # nats per dimension
    sigma: float  # two-sided deviation from the flow's held-out motion of similar energy


class Window(BaseModel):
    """A window of 64 frames at 30 fps, or the entire clip if it is shorter."""

    start: int
    end: int
    verdict: Verdict
    real: Likelihood
    synthetic: Likelihood


class Fractions(BaseModel):
    """The fractions of a clip's windows in each sigma range under one flow."""

    under_2_sigma: float
    over_3_sigma: float


class Treadmill(BaseModel):
    """The root motion implied by an in-place clip."""

    speed: float  # m/s
    direction: float  # degrees from the facing direction; 90 is left
    inferred: bool  # False where the user set it


class BoneOffset(BaseModel):
    """A constant rotation of one bone of a retarget away from the source's."""

    bone: str
    role: str
    degrees: float
    description: str  # such as "{}° too far forward", where {} stands for the degrees
    correction: tuple[float, float, float]  # a rotation vector in degrees on the bone's own axes that removes it


class Comparison(BaseModel):
    """The source clip of a retargeted clip, and the source frames aligned with its first and last frames."""

    source: str
    armature: str
    action: str
    score: float | None
    first_frame: float
    last_frame: float
    speed: float  # 2 where the target plays twice as fast
    style_distance: float | None = None  # near 0 where the style is kept, and about 1 between two styles
    rig_pair: str = ""  # a digest of both rigs' bone names, equal for the clips of one retargeting set-up
    offsets: list[BoneOffset] = []

    @property
    def summary(self) -> str:
        """The text appended to the source name in reports: its score and the style distance."""
        score = "" if self.score is None else f", which scores {self.score:.0f}"
        return score + ("" if self.style_distance is None else f"; the style moved by {self.style_distance:.2f}")


class ClipFmd(BaseModel):
    """One clip's Fréchet Motion Distance from the profile's reference, or the reason that it has none."""

    fmd: float | None = None
    noise_floor: float | None = None  # 95th percentile of the FMD of clean motion of the same duration
    encoder: str | None = None  # the hash of its weights
    reason: str | None = None  # such as "too short"
    reading: str = ""  # description of `fmd` relative to `noise_floor`, or `reason`

    @property
    def summary(self) -> str:
        return f"FMD: {self.reason}" if self.fmd is None else f"FMD {self.fmd:.3g}: {self.reading}"


class ClipResult(BaseModel):
    """The result for one clip. A rejected clip has only `source`, `status`, `error` and any available names."""

    source: str
    armature: str | None = None
    action: str | None = None
    status: Literal["scored", "refused", "missing"] = "scored"  # "missing": only the baseline has the clip
    error: str | None = None
    setup_error: bool = False  # the cause of `error` is the installation or the configuration, not the motion
    kind: Literal["motion", "loop", "pose"] | None = None
    fps: float | None = None
    first_frame: int | None = None
    last_frame: int | None = None
    travel: float | None = None  # the root's largest horizontal distance from its start, in metres
    activity: dict[str, float] = {}  # by limb: the largest RMS angle of a joint from its mean rotation, in degrees
    rig: dict[str, str] = {}  # role to bone
    score: float | None = None  # 0 to 100; None for a pose and for a rig that is not humanoid
    verdict: Verdict | None = None
    passed: bool = False
    device: str | None = None  # such as "cpu (onnxruntime)"
    preset: str | None = None
    floor: float | None = None  # height along the up axis, in the source's units
    treadmill: Treadmill | None = None
    contacts: dict[str, list[tuple[int, int]]] = {}  # by part, such as "left_foot": the frames in which it bears weight
    windows: list[Window] = []
    fractions: dict[str, Fractions] = {}  # for "real" and "synthetic"
    fmd: ClipFmd | None = None  # None where there is no score
    heat: dict[str, list[float]] = {}  # for "body" and each limb: per-frame values, 0 (clean) to 1 (faulty)
    findings: list[Finding] = []  # worst first
    not_checked: list[NotChecked] = []
    metrics: dict[str, float] = {}  # metrics from the literature, by name
    notes: list[str] = []
    fail_on: FailOn | None = None
    comparison: Comparison | None = None
    known: bool = False  # the baseline has the same error


class SetDistance(BaseModel):
    """The FMD between the source and target sets of a comparison, with its confidence interval."""

    fmd: float
    low: float
    high: float
    windows: int
    encoder: str = ""  # the hash of its weights


class Report(BaseModel):
    """The results of one run."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="schema")
    clips: list[ClipResult]
    fmd: SetDistance | None = None
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return compute_exit_code(self.clips)


def compute_exit_code(clips: Iterable[ClipResult]) -> int:
    """Return 2 if a clip has an error or `clips` is empty, 1 if one failed, else 0. `known` clips count as 0."""
    return max((0 if clip.known else 2 if clip.error else int(not clip.passed) for clip in clips), default=2)


_FAILING_SEVERITIES = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


def select_failing_findings(findings: Iterable[Finding], fail_on: FailOn | None) -> list[Finding]:
    """Return the `findings` with a severity of at least `fail_on` that are not in the baseline."""
    return [
        finding
        for finding in findings
        if finding.severity in _FAILING_SEVERITIES[fail_on or "error"] and not finding.known
    ]
