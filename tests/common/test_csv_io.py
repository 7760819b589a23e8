"""Tests of the CSV files that users write: pairs and ratings."""

import pytest

from motion_judge.batch.name_matching import normalize_name, read_pairs
from motion_judge.fmd.rating_correlation import read_ratings


@pytest.mark.parametrize("text", ["name,rating\na,4.5\nb,2\n", ",,\n,a,4.5\n,b,2\n", "Rating;Name\n4,5;a\n2;b\n"])
def test_ratings_are_read_with_empty_or_swapped_columns(tmp_path, text):
    (path := tmp_path / "ratings.csv").write_text(text)
    assert read_ratings(path, ["a", "b"]) == [4.5, 2]


def test_pairs_are_read_with_an_empty_column_and_no_break_spaces(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("Sprint,,Run\N{NO-BREAK SPACE}Fast\n", encoding="utf-8")
    [(source, target)] = read_pairs(path)
    assert (source, normalize_name(target)) == ("Sprint", "run fast")
