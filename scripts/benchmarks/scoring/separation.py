"""Measures how well the real flow's sigma and the verdict separate mocap from the output of networks and sensors."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from motion_judge.motion.clip import Clip
from motion_judge.schema.results import ClipResult
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import ScoreFunction


def _get_window_sigmas(results: Sequence[ClipResult]) -> list[float]:
    return [window.real.sigma for result in results for window in result.windows]


def _get_clip_sigmas(results: Sequence[ClipResult]) -> list[float]:
    return [float(np.mean(_get_window_sigmas([result]))) for result in results]


def _format_auroc(negatives: list[float], positives: list[float]) -> str:
    return f"{roc_auc_score([0] * len(negatives) + [1] * len(positives), negatives + positives):.2f}"


def report_separation(
    mocap: Mapping[str, list[Clip]], others: Mapping[str, list[Clip]], score_clip: ScoreFunction
) -> None:
    """Print a row for each set. Its AUROC is that of sigma against all of `mocap`, per clip and per window."""
    results = {
        name: [result for result in map(score_clip, clips) if result.windows]
        for name, clips in {**mocap, **others}.items()
    }
    reference = [result for name in mocap for result in results[name]]
    rows = [
        [
            f"{name} ({len(set_results)})",
            f"{np.median(_get_clip_sigmas(set_results)):.1f}",
            *(
                _format_auroc(get_sigmas(reference), get_sigmas(set_results))
                for get_sigmas in (_get_clip_sigmas, _get_window_sigmas)
            ),
            *(
                compute_fraction(result.verdict == verdict for result in set_results)
                for verdict in ("real", "corrupted")
            ),
            compute_fraction(
                min(window.real.sigma, window.synthetic.sigma) > 2
                for result in set_results
                for window in result.windows
            ),
            compute_fraction(
                any(finding.check == "unlikely_motion" and finding.severity != "info" for finding in result.findings)
                for result in set_results
            ),
        ]
        for name, set_results in {"all mocap": reference, **results}.items()
    ]
    header = [
        "Motion (clips)",
        "Median sigma",
        "AUROC, clips",
        "AUROC, windows",
        "Real",
        "Corrupted",
        "Windows over 2 sigma under both flows",
        "Unlikely motion",
    ]
    print_table("Sigma of the real flow; verdicts and findings, per cent", header, rows)
