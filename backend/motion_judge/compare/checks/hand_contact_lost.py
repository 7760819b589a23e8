"""Detects hands that miss a contact of the source: with each other, with the body or with the floor."""

from collections.abc import Iterator, Sequence

from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.hand_contacts import ContactKind, HandContact
from motion_judge.motion.intervals import Interval
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM

# Below 1, since wrist positions measure a contact inexactly, and a skeleton does not show how thick a body is.
GAP_WEIGHTS: dict[ContactKind, float] = {"touch": 0.6, "grip": 0.55, "floor": 0.5, "body": 0.4}
MIN_REPORTED_FRACTION = 0.7  # of the largest gap, above which a contact is included in the finding


def grade_hand_contact(contact: HandContact) -> float:
    """Return the weighted gap of `contact`, in centimetres at the standard size. Only the floor can be too near."""
    gap = abs(contact.gap) if contact.kind == "floor" else contact.gap
    return GAP_WEIGHTS[contact.kind] * gap * STANDARD_SIZE_CM


def detect_lost_hand_contacts(pair: AlignedPair, contacts: Sequence[HandContact]) -> Iterator[Difference]:
    """Yield the largest gap of each group of `contacts`: between the hands, to the body and to the floor."""
    for kinds in (("touch", "grip"), ("body",), ("floor",)):
        group = [contact for contact in contacts if contact.kind in kinds and grade_hand_contact(contact) > 0]
        if not group:
            continue
        worst = max(group, key=grade_hand_contact)
        magnitude = grade_hand_contact(worst)
        lost = [contact for contact in group if grade_hand_contact(contact) >= MIN_REPORTED_FRACTION * magnitude]
        interval = Interval(min(item.interval.start for item in lost), max(item.interval.end for item in lost))
        roles = sorted({hand for contact in lost for hand in contact.hands})
        gap_cm = abs(worst.gap) * pair.target.joint_motion.body_size_cm
        detection = pair.create_detection(interval, roles, magnitude, gap_cm, "cm", _describe_gap(pair, worst, gap_cm))
        yield Difference("contact_lost", detection, pair.get_proportions_cause())


def _describe_gap(pair: AlignedPair, contact: HandContact, gap_cm: float) -> str:
    names = " and ".join(map(pair.get_bone_name, contact.hands))
    if contact.kind == "touch":
        return f"{names} stay {gap_cm:.0f} cm apart where the source's hands meet"
    if contact.kind == "grip":
        return f"{names} are {gap_cm:.0f} cm further apart than in the source's two-handed grip"
    if contact.partner:
        return (
            f"{names} stays {gap_cm:.0f} cm from {pair.get_bone_name(contact.partner)}, where the source's hand rests"
        )
    return (
        f"{names} is {gap_cm:.0f} cm {'above' if contact.gap > 0 else 'below'} the floor, where the source's hand rests"
    )
