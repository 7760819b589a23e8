"""Derives what the findings list shows and navigates to: groups, body parts, sizes and worst frames."""

from collections.abc import Iterable

from ..client.messages import ClipEntry, Finding, Slide

_ANIMATOR_PART_NAMES = {"lower_arm": "forearm", "upper_leg": "thigh", "lower_leg": "shin"}
_UNIT_SUFFIXES = {"°": "°", "deg": "°", "%": "%"}  # any other unit follows a space


def group_by_check(clip: ClipEntry, indices: Iterable[int]) -> dict[str, list[int]]:
    """Return the finding `indices` of each check. Both the groups and their members keep the order of `indices`."""
    groups: dict[str, list[int]] = {}
    for index in indices:
        groups.setdefault(clip["findings"][index]["check"], []).append(index)
    return groups


def format_body_part(clip: ClipEntry, finding: Finding) -> str:
    """Return the side and the role of the finding's worst bone, such as "Left forearm", or its name if it has none."""
    if not finding["bones"]:
        return "Whole body"
    role_by_bone = {bone: role for role, bone in clip["rig"].items()}
    roles = [role_by_bone.get(bone) for bone in finding["bones"]]
    if not roles[0]:
        return finding["bones"][0].rpartition(":")[2]
    side, _, part = roles[0].partition("_")
    if side not in ("left", "right"):
        return roles[0].replace("_", " ").capitalize()
    is_bilateral = f"left_{part}" in roles and f"right_{part}" in roles
    return f"{'L+R' if is_bilateral else side.title()} {_ANIMATOR_PART_NAMES.get(part, part).replace('_', ' ')}"


def format_size(finding: Finding) -> str:
    """Return the finding's value with its unit, such as "23 cm". A value without a unit is omitted."""
    value, unit = finding["value"], finding["unit"]
    number = f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"
    return number + _UNIT_SUFFIXES.get(unit, f" {unit}") if unit else ""


def list_slides(clip: ClipEntry, finding: Finding) -> list[Slide]:
    """Return the slide paths that belong to `finding`."""
    return [
        slide
        for slide in (clip["view"]["slides"] if finding["check"] == "foot_skate" else ())
        if slide["bone"] in finding["bones"] and finding["start"] <= sum(slide["frames"]) / 2 <= finding["end"]
    ]


def get_worst_frame(finding: Finding) -> int:
    """Return the result frame at which `finding` is worst, or its middle if it has no `peak`."""
    peak = finding.get("peak")
    return (finding["start"] + finding["end"]) // 2 if peak is None else peak
