"""Reads a user's ratings of the candidates and computes their rank correlation with FMD."""

import math
from collections.abc import Sequence
from pathlib import Path, PurePath

from motion_judge.common.csv_io import read_csv
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.results import RankCorrelation


def read_ratings(path: Path, candidates: Sequence[str]) -> list[float]:
    """Return the rating of each of `candidates` from a CSV file of (name, number) rows, with an optional header."""
    rows = read_csv(path)
    if rows and [cell.casefold() for cell in rows[0][1]] == ["rating", "name"]:
        rows = [(line, row[::-1]) for line, row in rows]
    rating_by_name: dict[PurePath, float] = {}
    for line, row in rows:
        name, rating = PurePath(row[0]), _parse_number(row[1]) if len(row) > 1 else None
        if rating is None and line == rows[0][0]:
            continue
        if rating is None or name in rating_by_name or len(row) > len(rows[0][1]):
            raise JudgeError(f"{path}: line {line} must hold a unique name and a number. Give each candidate one row.")
        rating_by_name[name] = rating
    names = [_find_rated_name(PurePath(candidate), rating_by_name, path) for candidate in candidates]
    if len(set(names)) < max(len(names), 2):
        raise JudgeError(f"{path}: ratings need at least two candidates, each with a separate row.")
    return [rating_by_name[name] for name in names]


def _parse_number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _find_rated_name(candidate: PurePath, rating_by_name: dict[PurePath, float], path: Path) -> PurePath:
    for name in (candidate, PurePath(candidate.name), PurePath(candidate.stem)):
        if name in rating_by_name:
            return name
    raise JudgeError(f"{path} has no rating for {candidate}. Add a row with its name and a number.")


def compute_rank_correlation(fmd_values: Sequence[float], ratings: Sequence[float]) -> RankCorrelation:
    from scipy.stats import kendalltau

    if len(set(fmd_values)) < 2 or len(set(ratings)) < 2:
        return RankCorrelation(tau=None, p_value=None, candidates=len(fmd_values))
    tau, p_value = kendalltau(fmd_values, ratings)
    return RankCorrelation(tau=round(tau, 4), p_value=float(f"{p_value:.3g}"), candidates=len(fmd_values))
