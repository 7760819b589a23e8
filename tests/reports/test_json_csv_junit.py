import csv
import json
from pathlib import Path

import jsonschema
import junitparser
import pytest

from motion_judge.common.csv_io import write_csv
from motion_judge.compare.comparison import compare_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.reports.json_csv_junit import build_json_schema, write_csv_report, write_json, write_junit
from motion_judge.reports.result_set import BatchResults
from motion_judge.schema.results import ClipResult, SetDistance

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "report.schema.json").read_text())
NAME = '=cmd|"<a>&]]>\x01,歩く'


@pytest.fixture(scope="module")
def results():
    clean, sliding = (create_demo_clip(4, slide=slide) for slide in (False, True))
    clips = [
        compare_clips(clean, sliding).model_copy(update={"source": "slide.bvh", "action": NAME}),
        compare_clips(clean, clean),
        ClipResult(source="a.bvh", status="refused", error="a.bvh: the file is empty"),
        ClipResult(source="b.bvh", status="refused", error="b.bvh: the file is empty", known=True),
    ]
    return BatchResults(clips, fmd=SetDistance(fmd=1, low=0, high=2, windows=9), notes=["a note with [] in it"])


def test_published_schema_is_current():
    assert build_json_schema() == SCHEMA, "run: motion-judge schema > docs/report.schema.json"


def test_json_equals_report_and_validates_against_schema(results, tmp_path):
    write_json(results, path := tmp_path / "report.json")
    report = json.loads(path.read_text(encoding="utf-8"))
    assert report == results.to_report().model_dump(mode="json")
    jsonschema.validate(report, SCHEMA)
    report["clips"][0]["findings"][0]["severity"] = "dire"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, SCHEMA)


def test_csv_has_one_row_per_clip(results, tmp_path):
    write_csv_report(results, path := tmp_path / "report.csv")
    with path.open(encoding="utf-8", newline="") as file:
        failed, passed, refused, _ = csv.DictReader(file)
    assert [failed[key] for key in ("source", "action", "passed")] == ["slide.bvh", f"'{NAME}", "false"]
    assert failed["checks"].startswith("foot_skate")
    assert (passed["passed"], passed["errors"], float(passed["score"])) == ("true", "0", results.clips[1].score)
    assert (refused["status"], refused["score"], refused["error"]) == ("refused", "", "a.bvh: the file is empty")


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    write_csv(
        path := tmp_path / "a.csv", ["name"], [[cell] for cell in ("=1", "+1", "-a", "@a", " =1", "a;=1", "a-b", -1.5)]
    )
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    assert lines == ["name", "'=1", "'+1", "'-a", "'@a", "' =1", "a;'=1", "a-b", "-1.5"]


def test_junit_round_trips_with_escaped_names(results, tmp_path):
    write_junit(results, path := tmp_path / "report.xml")
    [suite] = junitparser.JUnitXml.fromfile(str(path))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    assert [[type(result).__name__ for result in case.result] for case in suite] == [
        ["Failure"],
        [],
        ["Error"],
        ["Skipped"],
    ]
    failed = next(iter(suite))
    assert failed.name == "demo > " + NAME.replace("\x01", r"\x01")
    assert "LeftFoot slides" in failed.result[0].message
