import io

from rich.console import Console

from motion_judge.reports.terminal import print_report
from motion_judge.schema.results import ClipFmd, ClipResult, Finding, NotChecked, Report


def render_report(*clips, encoding="utf-8", **console_options):
    file = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    print_report(Report(clips=list(clips)), Console(file=file, width=80, **console_options))
    return file.buffer.getvalue().decode(encoding)


def make_result(source, score=80, severity=None, message="LeftFoot slides 11 cm", **fields):
    finding = {
        "check": "foot_skate",
        "start": 88,
        "end": 103,
        "bones": [],
        "value": 11,
        "unit": "cm",
        "message": message,
    }
    findings = [Finding(severity=severity, **finding)] if severity else []
    return ClipResult(
        source=source, score=score, verdict="real", passed=severity != "error", findings=findings, **fields
    )


def test_clips_are_sorted_by_state_then_severity_then_score():
    refused = ClipResult(source="e.bvh", status="refused", error="e.bvh: the file is empty")
    text = render_report(
        make_result("a", 95),
        make_result("b", 70),
        make_result("c", 90, "warning"),
        make_result("d", 99, "error"),
        refused,
    )
    assert [line for line in text.splitlines() if line[:1].strip()] == [
        "REFUSED  e.bvh: the file is empty",
        "FAIL  d  score 99, real",
        "PASS  c  score 90, real",
        "PASS  b  score 70, real",
        "PASS  a  score 95, real",
        "5 clips: 3 passed, 1 failed, 1 refused",
    ]
    assert "error    88:103  foot_skate  LeftFoot slides 11 cm" in text


def test_single_frame_peak_is_visible_in_heat_strip_in_any_encoding():
    clip = make_result("a", heat={"body": [0.0] * 5000 + [1.0] + [0.0] * 4999}, first_frame=0, last_frame=9999)
    assert f"0 {'▁' * 29}█{'▁' * 28} 9999" in render_report(clip)
    assert f"0 {'_' * 29}#{'_' * 28} 9999" in render_report(clip, encoding="cp1252")


def test_table_layout_summarizes_findings_and_skipped_checks():
    skipped = [NotChecked(check="loop_seam", reason="not a loop")]
    passed_clips = [
        make_result(f"good{index}", 90 + index, heat={"body": [0.0, 0.0]}, not_checked=skipped) for index in range(5)
    ]
    failed_clip = make_result("bad", 41, "error", heat={"body": [0.0, 1.0]}, fmd=ClipFmd(fmd=3.24, reading="sound"))
    lines = render_report(*passed_clips, failed_clip).splitlines()
    assert lines[:4] == [
        "      score  verdict      FMD  heat                  clip",
        "FAIL     41  real         3.2  ▁▁▁▁▁▁▁▁▁▁██████████  bad",
        "      error    88:103  foot_skate  LeftFoot slides 11 cm",
        "PASS     90  real           -  ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁  good0",
    ]
    assert lines[-2:] == ["Found: foot_skate in 1", "Not checked: loop_seam in 5"]
    assert "FMD 3.24: sound" in render_report(failed_clip)


def test_markup_and_control_characters_in_names_are_escaped():
    name = "[red]:smile:\x1b]0;title\x07\n歩く"
    skipped = [NotChecked(check="pop", reason=name)]
    clip = make_result(name, severity="error", message=name, action=name + "!", notes=[name], not_checked=skipped)
    text = render_report(clip, ClipResult(source="b", status="refused", error=name), force_terminal=True)
    assert text.count(r"[red]:smile:\x1b]0;title\x07\n歩く") == 6
    assert "\x07" not in text
