"""Describes the learned models' figures in words, in a closed section. Figures that need more motion are omitted."""

from typing import Any

from bpy.types import Context, Panel

from ..client.messages import ClipEntry
from ..store.selection import selection
from . import widgets

MIN_FMD_SECONDS = 10  # below this, the noise floor is too high to separate clean motion from faulty motion
_VERDICT_PHRASES = {
    "real": "moves like motion capture",
    "synthetic": "moves like keyframed or retargeted animation, which is not a fault",
    "corrupted": "moves like neither clean motion capture nor keyframed animation",
}


class MOTION_JUDGE_PT_statistics(widgets.Subpanel, Panel):
    bl_label = "Statistics"
    bl_options = widgets.DEFAULT_CLOSED

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(result and describe_clip(result.clip))

    def draw(self, context: Context) -> None:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        column = self.layout.column()
        column.active = not result.is_stale
        for sentence in describe_clip(result.clip):
            widgets.draw_paragraph(context, column, sentence, "DOT")


def describe_clip(clip: ClipEntry) -> list[str]:
    """Return one sentence for each figure of `clip` that is meaningful for its duration."""
    sentences, verdict, fmd, comparison = [], clip["verdict"], clip["fmd"], clip["comparison"]
    if verdict:
        has_faults = verdict != "corrupted" and any(finding["severity"] != "info" for finding in clip["findings"])
        subject = "Apart from its findings, the clip" if has_faults else "The clip"
        sentences.append(f"{subject} {_VERDICT_PHRASES[verdict]}.")
    if fmd and fmd["fmd"] is not None and fmd["noise_floor"] is not None:  # noqa: SIM102
        if (clip["last_frame"] - clip["first_frame"] + 1) / clip["fps"] >= MIN_FMD_SECONDS:
            sentences.append(describe_distance(fmd["fmd"], fmd["noise_floor"]))
    if comparison and (distance := comparison["style_distance"]) is not None:
        sentences.append(f"Its style is {distance:.2f} from the source's. Two different styles are about 1 apart.")
    return sentences


def describe_distance(fmd: float, noise_floor: float) -> str:
    relation = "As a whole it is as close to" if fmd <= noise_floor else "As a whole it is further from"
    conjunction = "as" if fmd <= noise_floor else "than"
    return (
        f"{relation} the reference {conjunction} the reference's own motion is "
        f"(FMD {fmd:.1f}; up to {noise_floor:.1f} is chance)."
    )


CLASSES = (MOTION_JUDGE_PT_statistics,)
