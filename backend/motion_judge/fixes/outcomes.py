"""What a fix did to each finding, and the sentence that reports it."""

from typing import Literal, NamedTuple

import numpy as np

from motion_judge.editing.correction import Correction
from motion_judge.motion.clip import Clip
from motion_judge.motion.intervals import find_runs
from motion_judge.schema.results import Finding

OutcomeStatus = Literal["fixed", "eased", "left", "unsupported"]
MAX_LISTED_RANGE_COUNT = 4  # in the message that gives the changed frames
MAX_NAMED_BONE_COUNT = 2  # keeps the sentence within two lines of Blender's sidebar


class Outcome(NamedTuple):
    """The result of fixing one finding."""

    finding: Finding
    status: OutcomeStatus
    detail: str = ""  # why the finding was left, or a side effect of its fix

    def format_message(self) -> str:
        finding, names = self.finding, self.finding.bones[:MAX_NAMED_BONE_COUNT]
        frames = f"frame {finding.start}" if finding.start == finding.end else f"frames {finding.start}-{finding.end}"
        bones = f" of {', '.join(names)}{' and more' * (names != finding.bones)}" * bool(names)
        predicate = "has no automatic fix" if self.status == "unsupported" else f"was {self.status}"
        return f"{finding.check}{bones} on {frames} {predicate}{f': {self.detail}' * bool(self.detail)}."


def describe_changed_frames(clip: Clip, correction: Correction) -> str:
    """Return a sentence that lists the source frames that `correction` changes."""
    is_changed = np.zeros(len(clip), dtype=bool)
    is_changed[correction.rows] = True
    ranges = [
        [round(clip.first_frame + sample_index * clip.frame_step) for sample_index in (run.start, run.end)]
        for run in find_runs(is_changed)
    ]
    if len(ranges) > MAX_LISTED_RANGE_COUNT:
        return f"The fix changed {len(ranges)} ranges within frames {ranges[0][0]}-{ranges[-1][1]}."
    texts = [f"{first}" if first == last else f"{first}-{last}" for first, last in ranges]
    return f"The fix changed frame{'s' * (ranges[0][0] != ranges[-1][1])} {', '.join(texts)}."
