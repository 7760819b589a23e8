"""Runs the comparison checks on an aligned pair, with the target's settings."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from motion_judge.checks.context import Thresholds
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.checks import (
    contact_lost,
    finger_mismatch,
    hand_contact_lost,
    pose_mismatch,
    sides_swapped,
    timing_mismatch,
    travel_mismatch,
)
from motion_judge.compare.hand_contacts import HandContact, find_hand_contacts
from motion_judge.editing.paging import release_pages
from motion_judge.rig.roles import LIMBS
from motion_judge.schema.config import CheckName, CheckSettings
from motion_judge.schema.results import NotChecked
from motion_judge.scoring.findings import GradedDetection, get_suppression_mask, is_suppressed, resolve_thresholds

DEFAULT_THRESHOLDS: dict[CheckName, Thresholds] = {
    "contact_lost": contact_lost.THRESHOLDS,
    "pose_mismatch": pose_mismatch.THRESHOLDS,
    "travel_mismatch": travel_mismatch.THRESHOLDS,
    "timing_mismatch": timing_mismatch.THRESHOLDS,
    "sides_swapped": sides_swapped.THRESHOLDS,
}
_ARM_CHAIN_LIMBS = ("root", "torso", "left_arm", "right_arm")
_LEG_CHAIN_LIMBS = ("root", "left_leg", "right_leg")


@dataclass
class DifferenceCollector:
    """Collects the differences that reach a warning, each with its cause, and the skipped checks."""

    pair: AlignedPair
    detections: list[tuple[GradedDetection, Difference]] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    hand_contacts: list[HandContact] = field(default_factory=list)
    is_swapped: bool = False
    root_cause: str | None = None  # cause of the travel mismatch, if there is one

    def resolve_thresholds(self, check: CheckName) -> Thresholds:
        """Return the thresholds of `check` with the target's settings applied."""
        return resolve_thresholds(
            DEFAULT_THRESHOLDS.get(check, contact_lost.SLIDE_THRESHOLDS), self._get_settings(check)
        )

    def add_differences(self, differences: Iterable[Difference]) -> None:
        """Grade `differences`, and keep the enabled and unsuppressed warnings and errors."""
        for difference in differences:
            settings = self._get_settings(difference.check)
            graded = GradedDetection(difference.check, difference.detection, self.resolve_thresholds(difference.check))
            mask = get_suppression_mask(self.pair.target, settings)
            if settings.enabled and graded.severity_level and not is_suppressed(difference.detection, mask):
                self.detections.append((graded, difference))
        release_pages()

    def skip_checks(self, reason: str, *checks: CheckName) -> None:
        self.not_checked += [NotChecked(check=check, reason=reason) for check in checks]

    def get_cause(self, check: CheckName, limbs: Collection[str] = LIMBS) -> str | None:
        """Return the cause of the worst lasting difference of `check` in `limbs`, or None if there is none."""
        get_limb = self.pair.target.joint_motion.get_limb
        candidates = [
            (graded.heat, difference.cause)
            for graded, difference in self.detections
            if graded.check == check
            and difference.cause not in (None, "edited")
            and not difference.finger_bones
            and any(get_limb(joint) in limbs for joint in graded.detection.joints)
        ]
        return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None

    def add_contact_differences(self, differences: Iterable[Difference], limbs: Collection[str]) -> None:
        """Add lost contacts. A pose mismatch in `limbs` outranks the proportions as their cause."""
        pose_cause = self.get_cause("pose_mismatch", limbs)
        self.add_differences(
            replace(difference, cause=pose_cause)
            if pose_cause and difference.cause in (None, "proportions")
            else difference
            for difference in differences
        )

    def _get_settings(self, check: CheckName) -> CheckSettings:
        return self.pair.target.settings.checks.get(check, CheckSettings())


def find_differences(pair: AlignedPair) -> DifferenceCollector:
    """Run every comparison check on `pair`, skipping those that an earlier difference invalidates."""
    collector = DifferenceCollector(pair, hand_contacts=find_hand_contacts(pair))
    settings = pair.target.settings.checks
    collector.skip_checks(
        "turned off in the settings",
        *(check for check in DEFAULT_THRESHOLDS if not settings.get(check, CheckSettings()).enabled),
    )
    swapped = sides_swapped.find_swapped_limbs(pair)
    collector.is_swapped = bool(swapped)
    collector.add_differences(sides_swapped.detect_swapped_sides(pair, swapped))
    pose_thresholds = collector.resolve_thresholds("pose_mismatch")
    collector.add_differences(
        pose_mismatch.detect_pose_mismatch(pair, pose_thresholds, collector.hand_contacts, swapped)
    )
    if not swapped and collector.get_cause("pose_mismatch") != "other_motion":
        collector.add_differences(finger_mismatch.detect_finger_mismatch(pair, pose_thresholds))
    collector.add_differences(timing_mismatch.detect_timing_mismatch(pair))
    if swapped:
        collector.skip_checks(
            f"sides are swapped, so the {'s and '.join(swapped)}s and the trunk were left out", "pose_mismatch"
        )
    if "leg" in swapped or collector.get_cause("pose_mismatch") == "other_motion":
        collector.skip_checks("the legs do not follow the source's", "contact_lost", "travel_mismatch")
        return collector
    collector.add_differences(travel_mismatch.detect_travel_mismatch(pair))
    collector.root_cause = collector.get_cause("travel_mismatch")
    if not swapped:
        lost_hand_contacts = hand_contact_lost.detect_lost_hand_contacts(pair, collector.hand_contacts)
        collector.add_contact_differences(lost_hand_contacts, _ARM_CHAIN_LIMBS)
    if pair.source.contacts and pair.target.contacts and pair.contact_mask.any():
        thresholds = collector.resolve_thresholds("contact_lost")
        collector.add_contact_differences(contact_lost.detect_lost_foot_contacts(pair, thresholds), _LEG_CHAIN_LIMBS)
        if pair.target.settings.treadmill_speed is None or pair.source.root_velocity is not None:
            added_skate = contact_lost.detect_added_foot_skate(pair, collector.root_cause)
            collector.add_contact_differences(added_skate, _LEG_CHAIN_LIMBS)
    else:
        have_legs = pair.source.contacts and pair.target.contacts
        collector.skip_checks(
            "the source's feet never stand" if have_legs else "one of the rigs has no legs", "contact_lost"
        )
    return collector
