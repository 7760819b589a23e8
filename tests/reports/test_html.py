from itertools import combinations

from motion_judge.reports.html import ScatterSeries, render_scatter_plot
from tests.support.browser import browser, open_page  # noqa: F401


def test_labels_of_coincident_points_do_not_overlap_and_stay_text(tmp_path, open_page):  # noqa: F811
    names = [f"<b>misfit_{index}" for index in range(6)]
    series = [ScatterSeries("fits", [(0, 0)], ["walk"]), ScatterSeries("misfits", [(3, 2)] * 6, names, True)]
    (tmp_path / "plot.html").write_text(
        f"<style>text {{ font: 12px monospace }}</style>{render_scatter_plot(series, '')}"
    )
    labels = open_page(tmp_path / "plot.html").locator("svg text")
    assert labels.all_text_contents() == names
    boxes = labels.evaluate_all(
        "(nodes) => nodes.map((node) => node.getBBox()).map((b) => [b.y, b.height, b.x + b.width])"
    )
    assert all(abs(first[0] - second[0]) >= first[1] for first, second in combinations(boxes, 2))
    assert max(box[2] for box in boxes) <= 720
