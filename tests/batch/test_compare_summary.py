"""Tests of the sentences that a batch of comparisons gives for each pair of rigs."""

from motion_judge import compare_files
from motion_judge.formats.bvh import write_bvh
from tests.support.edits import make_walk, rotate_bone, translate_root


def bend_forearms(clip):
    return rotate_bone(rotate_bone(clip, "LeftForeArm", [0, -25, 0]), "RightForeArm", [0, 25, 0])


def get_notes(directory, edits):
    for side in ("source", "target"):
        (directory / side).mkdir()
    for index, edit in enumerate(edits):
        walk = make_walk(2 + index / 2)
        write_bvh(walk, directory / f"source/walk{index}.bvh")
        write_bvh(edit(walk), directory / f"target/walk{index}.bvh")
    return compare_files(directory / "source", directory / "target", cache=False).notes


def test_shared_offset_is_stated_once_with_each_correction(tmp_path):
    assert get_notes(tmp_path, [bend_forearms] * 2) == [
        "In all 2 clips both forearms are 25° too far forward. To correct it, rotate LeftForeArm by 25° about its "
        "local axis (0.00, 1.00, 0.00), and RightForeArm by 25° about its local axis (0.00, -1.00, 0.00)."
    ]


def test_shared_cause_is_stated_and_a_fault_of_one_clip_is_not(tmp_path):
    notes = get_notes(tmp_path, [bend_forearms, *[lambda clip: translate_root(clip, [0, 20, 0])] * 2])
    assert notes == [
        "In 2 of 3 clips, contact_lost has the same likely cause: the hips' height was not fitted to the legs."
    ]
