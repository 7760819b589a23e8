"""Result models of an FMD measurement, which define the JSON report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from motion_judge.fmd.encoder import EncoderName
from motion_judge.fmd.features import BodyTier


def describe_fmd(fmd: float, floor: float) -> str:
    """Return a phrase that relates `fmd` to the noise `floor`."""
    if fmd <= floor:
        return f"within the noise floor of {floor:.3g}"
    return f"{f'{fmd / floor:.1f} times' if 0 < floor < fmd / 1.1 else 'over'} the noise floor of {floor:.3g}"


class SetSummary(BaseModel):
    """Counts of the measured and the skipped motion in a set."""

    clips: int = 0
    windows: int = 0
    seconds: float = 0.0
    too_short: int = 0  # number of clips shorter than one window
    left_out: list[str] = []  # an error message for each file or clip that could not be measured
    points: list[tuple[float, float]] = Field(default=[], exclude=True)  # 2D projections of sampled windows


class CandidateResult(SetSummary):
    """The metrics of one candidate set. They are None if `error` is set."""

    candidate: str
    error: str | None = None
    fmd: float | None = None  # corrected for sample-size bias
    low: float | None = None  # bounds of the 95% confidence interval
    high: float | None = None
    plain: float | None = None  # uncorrected, as the paper computes it
    # 95th percentile of the FMD of an equally large sample of the reference distribution
    noise_floor: float | None = None
    reading: str | None = None
    kernel: float | None = None
    precision: float | None = None
    recall: float | None = None
    rating: float | None = None

    @property
    def is_above_noise_floor(self) -> bool:
        return (self.fmd or 0) > (self.noise_floor or 0)


class ReferenceSummary(SetSummary):
    name: str


class RankCorrelation(BaseModel):
    """Kendall's tau-b between FMD and ratings. Where higher ratings are better, -1 is full agreement."""

    tau: float | None  # None if the FMD values or the ratings are constant
    p_value: float | None
    candidates: int


class FmdReport(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="schema")
    encoder: str  # hash of the weights; values from different encoders are not comparable
    architecture: EncoderName
    window: int
    body: BodyTier
    reference: ReferenceSummary
    noise_floor: float  # for a candidate as large as the reference
    results: list[CandidateResult]  # in input order
    ratings: RankCorrelation | None = None
    notes: list[str] = []

    @property
    def ranked_results(self) -> list[CandidateResult]:
        """The results by ascending FMD, followed by those without a value."""
        return sorted(self.results, key=lambda result: (result.fmd is None, result.fmd))

    @property
    def is_complete(self) -> bool:
        """Whether every candidate was measured and no file or clip was skipped."""
        return not (self.reference.left_out or any(result.error or result.left_out for result in self.results))
