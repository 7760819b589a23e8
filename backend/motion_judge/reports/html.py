"""Self-contained HTML pages. Templates escape every value, so that names cannot inject markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from motion_judge.common.atomic_write import write_atomically

_TEMPLATES = Environment(
    loader=PackageLoader("motion_judge.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_COLOURS = ("#3b82d6", "#e8833a", "#2fa374", "#d1508f", "#8b6fd6", "#b59a1c", "#2aa9bd", "#d64a45")
_WIDTH, _HEIGHT, _MARGIN = 720, 480, 16
_CHARACTER_WIDTH, _LINE_HEIGHT, _LABEL_GAP = 7.3, 16, 10  # pixels, for the labels' 12 px monospaced font
_MAX_LINE_OFFSET = 12


class _Label(NamedTuple):
    text: str
    left: float
    y: float
    width: float
    point_x: float
    point_y: float


@dataclass(frozen=True)
class ScatterSeries:
    """The (x, y) points of one colour in a scatter plot. `labels` holds a tooltip for each point."""

    name: str
    points: Sequence[Sequence[float]]
    labels: Sequence[str] = ()
    shows_labels: bool = False  # whether the labels are also printed beside the points


def write_page(path: Path, template: str, **values: Any) -> None:
    """Render `template` with `values` to `path`. The output is streamed, so a value may be a long iterator."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(_TEMPLATES.get_template(template).generate(values))


def render_scatter_plot(series_list: Sequence[ScatterSeries], description: str) -> Markup:
    """Return an SVG scatter plot with equal axis scales and a legend that highlights a series on hover."""
    xs, ys = ([point[axis] for series in series_list for point in series.points] or [0.0] for axis in (0, 1))
    scale = min(
        (size - 2 * _MARGIN) / (max(coordinates) - min(coordinates) or 1e-9)
        for size, coordinates in ((_WIDTH, xs), (_HEIGHT, ys))
    )
    center_x, center_y = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2

    def to_pixels(point: Sequence[float]) -> tuple[float, float]:
        x, y = point
        return round(_WIDTH / 2 + (x - center_x) * scale, 1), round(_HEIGHT / 2 - (y - center_y) * scale, 1)

    series_contexts = [
        {
            "name": series.name,
            "colour": _COLOURS[index % len(_COLOURS)],
            "shape": index // len(_COLOURS) % 3,
            "dots": [
                (*to_pixels(point), label)
                for point, label in zip(series.points, series.labels or [series.name] * len(series.points), strict=True)
            ],
        }
        for index, series in enumerate(series_list)
    ]
    plot = {"series": series_contexts, "width": _WIDTH, "height": _HEIGHT, "radius": 5 if len(xs) < 300 else 3}
    labels = _lay_out_labels(
        (*to_pixels(point), label)
        for series in series_list
        if series.shows_labels
        for point, label in zip(series.points, series.labels, strict=True)
    )
    return Markup(_TEMPLATES.get_template("scatter.html").render(plot, labels=labels, description=description))


def _lay_out_labels(points: Iterable[tuple[float, float, str]]) -> list[_Label]:
    """Put each text on the free line nearest to its (x, y) point. A text for which no line is free is omitted."""
    labels: list[_Label] = []
    for x, y, text in points:
        width = _CHARACTER_WIDTH * sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
        left = x + _LABEL_GAP if x + _LABEL_GAP + width < _WIDTH else max(x - _LABEL_GAP - width, 0)
        occupied_ys = [other.y for other in labels if other.left < left + width and left < other.left + other.width]
        candidate_ys = (
            y + _LINE_HEIGHT * offset for offset in sorted(range(-_MAX_LINE_OFFSET, _MAX_LINE_OFFSET), key=abs)
        )
        for label_y in candidate_ys:
            is_inside = _LINE_HEIGHT / 2 < label_y < _HEIGHT - _LINE_HEIGHT / 2
            if is_inside and all(abs(label_y - other_y) > _LINE_HEIGHT - 1 for other_y in occupied_ys):
                labels.append(_Label(text, round(left, 1), round(label_y, 1), width, x, y))
                break
    return labels
