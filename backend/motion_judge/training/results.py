"""The report of `motion-judge train`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from motion_judge.common.text import join_names
from motion_judge.fmd.results import describe_fmd
from motion_judge.profiles.manifest import ModelName

TrainingKind = Literal["tuned", "humanoid", "creature"]  # the last two are trained from scratch
_KIND_DESCRIPTIONS = {
    "tuned": "Tuned the built-in profile",
    "humanoid": "Trained a humanoid profile from scratch",
    "creature": "Trained a profile for this skeleton from scratch",
}


class TrainingReport(BaseModel):
    """Training settings and held-out metrics. The profile's manifest stores a copy."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="schema")
    kind: TrainingKind
    seed: int
    scale: float
    training_seconds: float
    held_out_seconds: float
    held_out: list[str]  # action names
    flow: ModelName  # the flow that was trained on the motion
    log_likelihood: dict[str, float]  # nats per dimension: "training", "held_out" and, if tuned, "held_out_before"
    feet: list[str] = []  # bone names of a creature's feet
    reconstruction: float | None = None  # held-out error of a creature's autoencoder, as a fraction of the variance
    fmd: float | None = None  # between the held-out split and the training split
    noise_floor: float | None = None
    left_out: list[str] = []  # a reason for each skipped clip: another skeleton, or a single pose
    unread: list[str] = []  # an error message for each unreadable file

    def format_lines(self) -> Iterator[str]:
        """Yield the lines of the console summary."""
        yield from (f"Left out: {reason}" for reason in self.left_out)
        yield f"{_KIND_DESCRIPTIONS[self.kind]}, on {self.training_seconds:.0f} s of motion."
        if self.kind == "creature":
            yield f"Feet: {', '.join(self.feet) or 'none were found'}"
        yield f"Held out: {self.held_out_seconds:.0f} s, of {join_names(self.held_out, 5)}"
        likelihoods = self.log_likelihood
        before_text = (
            f" ({likelihoods['held_out_before']:.2f} before tuning)" if "held_out_before" in likelihoods else ""
        )
        held_out, training = likelihoods["held_out"], likelihoods["training"]
        yield f"  log-likelihood {held_out:.2f}{before_text}, against {training:.2f} on the training set"
        if self.reconstruction is not None:
            yield f"  the encoder's reconstruction misses {self.reconstruction:.0%} of the variance"
        if self.fmd is not None and self.noise_floor is not None:
            yield f"  FMD from the rest {self.fmd:.2f}: {describe_fmd(self.fmd, self.noise_floor)}"
