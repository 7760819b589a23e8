"""The models of the JSON report of `motion-judge fix`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from motion_judge.schema.results import ClipResult, compute_exit_code


class FixedClip(BaseModel):
    """The report entry of one clip. A rejected clip has only `source`, `error` and, if available, its names."""

    source: str
    armature: str | None = None
    action: str | None = None
    status: Literal["fixed", "unchanged", "refused"]
    error: str | None = None
    output: str | None = None
    messages: list[str] = []  # the outcome of each finding
    before: ClipResult | None = None
    after: ClipResult | None = None  # the result of the clip in the output


class FixReport(BaseModel):
    """The entries of all clips, with the schema version."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="schema")
    clips: list[FixedClip]

    @property
    def exit_code(self) -> int:
        """The exit code that scoring the output files would give."""
        return compute_exit_code(clip.after or ClipResult(source=clip.source, error=clip.error) for clip in self.clips)
