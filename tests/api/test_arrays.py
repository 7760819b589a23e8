import numpy as np
import pytest
from numpy.testing import assert_array_equal

from motion_judge import JudgeError, fix_arrays, measure_fmd, score_arrays, score_files
from testkit.array_files import make_walk_arrays

POSES, CLEAN = make_walk_arrays(seconds=5, slide=False)
SLIDING = make_walk_arrays(seconds=5)[1]


def has_foot_skate(result):
    return any(finding.check == "foot_skate" and finding.severity != "info" for finding in result.findings)


def test_batch_keeps_its_order_and_matches_the_file(tmp_path):
    batch = np.stack([SLIDING, CLEAN * np.nan, CLEAN])
    batch[2, 100:] = np.nan  # padding
    sliding, invalid, clean = score_arrays(batch, fps=30, lengths=[150, 150, 100]).clips
    assert (has_foot_skate(sliding), has_foot_skate(clean), clean.last_frame) == (True, False, 99)
    assert (invalid.status, invalid.action) == ("refused", "array_1")
    assert "nan on frame 0 in sequence 1" in invalid.error
    np.savez(tmp_path / "x.npz", motion=batch, fps=30, lengths=[150, 150, 100])
    assert score_files(tmp_path / "x.npz", cache=False).clips[0].findings == sliding.findings


def test_list_may_mix_lengths_and_layouts():
    clips = score_arrays([CLEAN[:70], {"poses": POSES, "trans": CLEAN[:, 0]}, POSES[:40]], fps=30).clips
    assert [(clip.action, clip.last_frame) for clip in clips] == [("array_0", 69), ("array_1", 149), ("array_2", 39)]
    assert [any("axis-angles" in note for note in clip.notes) for clip in clips] == [False, False, True]


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.zeros((9, 17, 3)), {}, r"\(9, 17, 3\)"),
        ("walk.bvh", {}, "no SMPL 'poses'"),
        (CLEAN[None], {"lengths": [1, 2]}, "1 frame counts from 1 to 150"),
        ([CLEAN, CLEAN], {"lengths": [1, 2]}, "only to one padded batch"),
    ],
)
def test_invalid_argument_raises(array, options, message):
    with pytest.raises(JudgeError, match=message):
        score_arrays(array, fps=30, **options)


def test_fix_returns_a_tensor_and_does_not_modify_its_input():
    torch = pytest.importorskip("torch")
    batch = torch.tensor(np.stack([CLEAN, SLIDING]), dtype=torch.float64, requires_grad=True)
    fixed, report = fix_arrays({"motion": batch, "text": ["a", "b"]}, fps=30, only=["foot_skate"])
    assert [clip.status for clip in report.clips] == ["unchanged", "fixed"]
    assert (fixed["text"], fixed["motion"].dtype, fixed["motion"].shape) == (["a", "b"], torch.float64, batch.shape)
    assert_array_equal(batch.detach()[1], SLIDING)
    assert_array_equal(fixed["motion"][0], CLEAN)
    assert not any(map(has_foot_skate, score_arrays(fixed, fps=30).clips))


def test_fmd_ranks_arrays():
    reference = np.stack([CLEAN[start : start + 120] for start in range(0, 30, 10)])
    noisy = reference + np.random.default_rng(0).normal(0, 0.02, reference.shape)
    padded = {"motion": reference, "lengths": [120, 110, 100], "fps": 30}
    report = measure_fmd(reference, noisy, padded, np.zeros((3, 3)), fps=30, names=["noisy", "clean", "invalid"])
    assert [result.candidate for result in report.ranked_results] == ["clean", "noisy", "invalid"]
    assert (report.results[1].clips, report.results[2].fmd) == (3, None)
    assert "20 fps was assumed" in measure_fmd(reference, padded).notes[0]
