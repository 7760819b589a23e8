"""States once, for a batch of comparisons, what is wrong with each pair of rigs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from motion_judge.compare.causes import CAUSES
from motion_judge.compare.checks.pose_mismatch import PLURAL_NAMES
from motion_judge.compare.checks.role_frames import get_part_name
from motion_judge.schema.results import BoneOffset, ClipResult

MIN_CLIP_COUNT = 2
MIN_CLIP_FRACTION = 0.5  # of a rig pair's clips; a rarer fault belongs to its clips, not to the retargeting set-up
_CLIP_CAUSES = (None, "source", "edited", "other_motion")  # these say nothing about the set-up


@dataclass
class _RigPairFaults:
    """The faults in the clips of one pair of rigs."""

    first_target: str
    clip_count: int = 0
    # by (part, description), and then by bone
    offsets: dict[tuple[str, str], dict[str, list[BoneOffset]]] = field(default_factory=dict)
    cause_counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # clips by (check, cause)

    def is_systematic(self, clip_count: int) -> bool:
        return clip_count >= max(MIN_CLIP_COUNT, MIN_CLIP_FRACTION * self.clip_count)

    def format_clip_count(self, clip_count: int) -> str:
        return (
            f"all {clip_count} clips" if clip_count == self.clip_count else f"{clip_count} of {self.clip_count} clips"
        )


def summarize_rig_pairs(clips: Iterable[ClipResult]) -> list[str]:
    """Return one sentence for each fault that most clips of a pair of rigs have."""
    faults_by_pair: dict[str, _RigPairFaults] = {}
    for clip in clips:
        if clip.comparison is None or clip.error:
            continue
        faults = faults_by_pair.setdefault(clip.comparison.rig_pair, _RigPairFaults(clip.source))
        faults.clip_count += 1
        for offset in clip.comparison.offsets:
            key = get_part_name(offset.role), offset.description
            faults.offsets.setdefault(key, defaultdict(list))[offset.bone].append(offset)
        offset_bones = {offset.bone for offset in clip.comparison.offsets}
        faults.cause_counts.update(
            {
                (finding.check, str(finding.cause))
                for finding in clip.findings
                if finding.cause not in _CLIP_CAUSES
                and not (finding.check == "pose_mismatch" and offset_bones.issuperset(finding.bones))
            }
        )
    return [
        f"On the rig of {faults.first_target}: {sentence}" if len(faults_by_pair) > 1 else sentence
        for faults in faults_by_pair.values()
        for sentence in (*_describe_offsets(faults), *_describe_causes(faults))
    ]


def _describe_offsets(faults: _RigPairFaults) -> Iterator[str]:
    for (part, description), offsets_by_bone in faults.offsets.items():
        bones = {bone: offsets for bone, offsets in offsets_by_bone.items() if faults.is_systematic(len(offsets))}
        if not bones:
            continue
        subject = f"both {PLURAL_NAMES[part]} are" if len(bones) > 1 else f"{next(iter(bones))} is"
        degrees = round(float(np.median([offset.degrees for offsets in bones.values() for offset in offsets])))
        clips = faults.format_clip_count(min(map(len, bones.values())))
        corrections = ", and ".join(_format_correction(bone, offsets) for bone, offsets in bones.items())
        yield f"In {clips} {subject} {description.format(degrees)}. To correct it, rotate {corrections}."


def _format_correction(bone: str, offsets: list[BoneOffset]) -> str:
    """Return the typical correction of `bone` as an angle and an axis."""
    vectors = np.array([offset.correction for offset in offsets])
    vectors *= np.where(vectors @ vectors[0] < 0, -1, 1)[:, None]  # a half turn has two opposite rotation vectors
    vector = np.median(vectors, axis=0)
    degrees = max(float(np.linalg.norm(vector)), 1e-9)
    axis = ", ".join(f"{round(component / degrees, 2) + 0:.2f}" for component in vector)
    return f"{bone} by {degrees:.0f}° about its local axis ({axis})"


def _describe_causes(faults: _RigPairFaults) -> Iterator[str]:
    described_causes = {"rest_pose", "a_pose"} if faults.offsets else set()
    for (check, cause), clip_count in sorted(faults.cause_counts.items(), key=lambda item: (-item[1], item[0])):
        if faults.is_systematic(clip_count) and cause not in described_causes:
            described_causes.add(cause)
            yield f"In {faults.format_clip_count(clip_count)}, {check} has the same likely cause: {CAUSES[cause]}."
