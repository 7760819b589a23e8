"""Evaluates transfer and generation for style, path accuracy, faults, amount of movement and novelty."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.scoring.scorer import score_clips
from motion_judge.style.decomposition import decompose_clips, validate_style_clip
from motion_judge.style.generation import generate_motion
from motion_judge.style.trajectory import compute_pelvis_position
from motion_judge.style.trajectory_planner import compute_path_length
from motion_judge.style.transfer import transfer_style
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.fixes.metrics import LEG_LENGTH_CM
from scripts.benchmarks.style.classifier import StyleClassifier, compute_local_positions, compute_window_statistics
from scripts.benchmarks.style.contact_sheets import write_sheet
from scripts.benchmarks.style.dataset import LabelledClip

GENERATION_DURATION_S = 60
SEGMENT_FRAMES = 15  # 0.5 s
END_FRAMES, END_WINDOW_COUNT = 300, 13  # the first or last 10 s, in frames and in windows of the classifier


def _find_failed_checks(clip: Clip) -> set[str]:
    """Return the checks that report an error on `clip`, and "corrupted" if that is its verdict."""
    (result,) = score_clips([clip])
    errors = {finding.check for finding in result.findings if finding.severity == "error"}
    return errors | ({"corrupted"} if result.verdict == "corrupted" else set())


def _sample_pairs(clips: Sequence[LabelledClip], pair_count: int) -> Iterator[tuple[LabelledClip, LabelledClip]]:
    """Yield up to `pair_count` (content, style) pairs for each content label that has more than four clips.

    The style clip is a forward walk in a different style.
    """
    rng = np.random.default_rng(0)
    for content, count in sorted(Counter(clip.content for clip in clips).items()):
        content_clips = [clip for clip in clips if clip.content == content]
        for index in rng.permutation(count)[: pair_count if count > 4 else 0]:
            walks = [clip for clip in clips if clip.content == "walk" and clip.style != content_clips[index].style]
            yield content_clips[index], walks[rng.integers(len(walks))]


def report_transfers(clips: Sequence[LabelledClip], pair_count: int, sheet_directory: Path | None) -> None:
    """Print the results of style transfer. Each pair's classifier is trained without both of its clips."""
    statistics = {clip: compute_window_statistics(clip.analysis) for clip in clips}
    rows: dict[str, list[list[float]]] = {}
    faults, sheet_rows, max_path_error = Counter[str](), [], 0.0
    for content, style in _sample_pairs(clips, pair_count):
        styled = transfer_style(content.analysis, style.analysis)
        output_analysis = validate_style_clip(styled.clip, None)
        training_clips = [clip for clip in clips if clip not in (content, style)]
        classifier = StyleClassifier(
            [statistics[clip] for clip in training_clips], [clip.style for clip in training_clips]
        )
        before, after = (
            classifier.predict_log_odds(statistics[content]),
            classifier.predict_log_odds(compute_window_statistics(output_analysis)),
        )
        assert content.analysis.joint_motion.canonical and output_analysis.joint_motion.canonical
        content_path, output_path = (
            compute_pelvis_position(canonical)[:, ::2]
            for canonical in (content.analysis.joint_motion.canonical, output_analysis.joint_motion.canonical)
        )
        path_error = (
            float(rot.compute_norm(output_path - content_path).max() / compute_path_length(content_path))
            if np.ptp(content_path, axis=0).max() > 1
            else np.nan
        )
        max_path_error = np.fmax(max_path_error, path_error)
        faults.update(failed_checks := _find_failed_checks(styled.clip))
        is_nearer_style = [log_odds[style.style] > log_odds[content.style] for log_odds in (before, after)]
        is_clean = not _find_failed_checks(content.analysis.clip), not failed_checks
        row = [
            *is_nearer_style,
            max(after, key=after.__getitem__) == style.style,
            path_error < 0.05 if path_error >= 0 else np.nan,
            *is_clean,
        ]
        rows.setdefault(content.content, []).append([*row, _compute_motion_correlation(content, output_analysis)])
        if len(rows[content.content]) == 1:
            step = max(0.1, len(content_path) / output_analysis.joint_motion.fps / 14) if np.isnan(path_error) else 0.1
            sheet_rows += [
                (f"content: {content.style} {content.content}", content.analysis.clip, 0.3, step),
                (f"style: {style.style}", style.analysis.clip, 1.0, 0.1),
                ("transfer", styled.clip, 0.3, step),
            ]
    rows["all"] = [row for content_rows in rows.values() for row in content_rows]
    header = "Content", "Pairs", "Content nearer the style", "Transfer nearer the style", "Style is the first choice"
    print_table(
        "Transfers, in per cent",
        [
            *header,
            "Path within 5%",
            "Content without errors",
            "Transfer without errors",
            "Movement correlates with the content's",
        ],
        (
            [
                name,
                len(group_rows),
                *(compute_fraction(column[~np.isnan(column)]) for column in np.array(group_rows, float).T),
            ]
            for name, group_rows in rows.items()
        ),
    )
    print(f"\nFurthest from the path: {max_path_error:.1%} of its length. Errors: {dict(faults)}")
    for page in range(0, len(sheet_rows) if sheet_directory else 0, 9):
        write_sheet(Path(sheet_directory or "", f"transfers-{page // 9}.png"), sheet_rows[page : page + 9])


def _compute_motion_correlation(content: LabelledClip, output_analysis: ClipAnalysis) -> float:
    content_offsets, output_offsets = (
        positions - positions.mean(axis=0)
        for positions in map(compute_local_positions, (content.analysis, output_analysis))
    )
    return float(np.corrcoef(content_offsets.ravel(), output_offsets.ravel())[0, 1])


def report_generations(clips: Sequence[LabelledClip], contents: Sequence[str], sheet_directory: Path | None) -> None:
    """Generate and evaluate one minute along a winding path for each style, at the style clip's speed."""
    statistics = {clip: compute_window_statistics(clip.analysis) for clip in clips}
    style_clips = {(clip.style, clip.content): clip for clip in clips if clip.content in contents}
    rows, faults, sheet_rows, cpu_seconds = [], Counter[str](), [], 0.0
    for seed, style in enumerate(style_clips.values()):
        (decomposed,) = decompose_clips([style.analysis])
        speed = max(float(np.median(rot.compute_norm(decomposed.trajectory.velocity))), 0.3)
        headings = 1.2 * np.sin(np.linspace(0, 6 * np.pi, 300))
        path = (
            np.cumsum(np.column_stack([np.sin(headings), 0 * headings, np.cos(headings)]), axis=0)
            * speed
            * GENERATION_DURATION_S
            / 300
        )
        start_time = time.process_time()
        clip = generate_motion(
            style.analysis, path=path * decomposed.canonical.body_size, seconds=GENERATION_DURATION_S, seed=seed
        ).clip
        cpu_seconds += time.process_time() - start_time
        output_analysis, failed_checks = validate_style_clip(clip, None), _find_failed_checks(clip)
        faults.update(failed_checks)
        training_clips = [labelled for labelled in clips if labelled is not style]
        predict_log_odds = StyleClassifier(
            [statistics[labelled] for labelled in training_clips], [labelled.style for labelled in training_clips]
        ).predict_log_odds
        windows, positions, style_positions = (
            compute_window_statistics(output_analysis),
            compute_local_positions(output_analysis),
            compute_local_positions(style.analysis),
        )
        is_start_correct, is_end_correct = (
            max(log_odds, key=log_odds.__getitem__) == style.style
            for log_odds in (
                predict_log_odds(windows[:END_WINDOW_COUNT]),
                predict_log_odds(windows[-END_WINDOW_COUNT:]),
            )
        )
        assert output_analysis.joint_motion.canonical
        ground_path = (
            compute_pelvis_position(output_analysis.joint_motion.canonical)[::10, None, ::2]
            * output_analysis.joint_motion.body_size
            / decomposed.canonical.body_size
        )
        path_error = rot.compute_norm(ground_path - path[:, ::2]).min(axis=1).max() / compute_path_length(path)
        movement_ratio = positions[-END_FRAMES:].std(axis=0).mean() / style_positions.std(axis=0).mean()
        rows.append(
            [
                not failed_checks,
                path_error < 0.05,
                is_start_correct,
                is_end_correct,
                movement_ratio,
                _measure_nearest_segment_distance(positions[-END_FRAMES:], style_positions),
                _measure_nearest_segment_distance(style_positions, style_positions),
            ]
        )
        sheet_rows += [
            (f"style: {style.style} {style.content}", style.analysis.clip, 1.0, 0.1),
            ("generated", clip, 55.0, 0.1),
        ]
    means = np.nanmean(np.array(rows, float), axis=0)
    print_table(
        "Generations, in per cent",
        [
            "Clips",
            "Without errors",
            "Path within 5%",
            "Style is the first choice: first 10 s",
            "Last 10 s",
            "Movement, last 10 s",
        ],
        [[len(rows), *means[:5]]],
    )
    print(f"\nLeast movement: {min(row[4] for row in rows):.0%} of the style clip's. Errors: {dict(faults)}")
    generated_cm, style_cm = LEG_LENGTH_CM * means[5:]
    print(f"Nearest style clip segment: {generated_cm:.1f} cm per joint; within that clip: {style_cm:.1f}")
    print(f"{len(rows) * GENERATION_DURATION_S / cpu_seconds:.0f} times real time on one core")
    for page in range(0, len(sheet_rows) if sheet_directory else 0, 10):
        write_sheet(Path(sheet_directory or "", f"generated-{page // 10}.png"), sheet_rows[page : page + 10])


def _measure_nearest_segment_distance(positions: FloatArray, reference: FloatArray) -> float:
    """Return the median distance from each 0.5 s segment of `positions` to the nearest one of `reference`.

    If both are the same array, overlapping segments are excluded. A copy of `reference` gives 0.
    """
    from scipy.spatial.distance import cdist

    segments, reference_segments = (
        np.lib.stride_tricks.sliding_window_view(values, SEGMENT_FRAMES, axis=0) for values in (positions, reference)
    )
    distances = cdist(
        segments.reshape(len(segments), -1), reference_segments.reshape(len(reference_segments), -1)
    ) / np.sqrt(SEGMENT_FRAMES * positions.shape[1])
    if positions is reference:
        distances[np.abs(np.arange(len(segments))[:, None] - np.arange(len(segments))) < SEGMENT_FRAMES] = np.inf
    median_distance = float(np.median(distances.min(axis=1)))
    return median_distance if np.isfinite(median_distance) else np.nan
