"""The user's selection of what to fix."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.schema.results import Finding

FIXES = {check: fix.label for check, fix in FIX_REGISTRY.items()}


class FixRequest(BaseModel):
    """What to fix; by default, every finding of the clip. Frame ranges are inclusive and in source frames."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    finding: Finding | None = None  # fix only this finding
    frames: tuple[int, int] | None = None  # blending extends less than 0.5 s outside this range, or outside `finding`
    checks: list[str] = []  # only these keys of FIXES
    force: bool = False  # apply the fixes of `checks` to `frames` even without findings
    strength: float = Field(default=1.0, ge=0, le=1)  # the fraction of the correction that is applied
    pin_ends: bool | None = None  # keep the first and the last pose; None does so for a game clip
    pin_hips: bool | None = None  # keep the hips' horizontal path; None keeps a game clip's root motion
    has_sibling_clips: bool = False  # the armature has other actions, which makes a short clip a game clip
    cutoff_hz: float | None = Field(default=None, gt=0)  # of Dejitter; None tries several values
    blend_s: float | None = Field(default=None, gt=0)  # of the fixes that blend in; None uses their defaults

    @field_validator("checks")
    @classmethod
    def _validate_checks(cls, checks: list[str]) -> list[str]:
        if unknown := [check for check in checks if check not in FIXES]:
            raise ValueError(f"'{unknown[0]}' has no fix. Checks with a fix: {', '.join(FIXES)}")
        return checks
