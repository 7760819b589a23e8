"""Panel mixins, layout helpers and text formatting."""

import re
from collections.abc import Iterator

import blf
from bpy.types import Context, UILayout

from ..client.messages import ClipEntry
from ..store.selection import selection

TEXT_MARGIN, ICON_WIDTH = 66, 24  # sidebar width that is unavailable for text, in pixels at a UI scale of 1
TABLE_LABEL_FRACTION = 0.3  # of the row's width
PARAGRAPH_LINE_SCALE = 0.85
_WORD_PATTERN = re.compile(r"\S*\d (?:cm|m|s)\b\S*|\S+")  # a number stays on the line of its unit
DEFAULT_CLOSED = {"DEFAULT_CLOSED"}


class SidebarPanel:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Motion Judge"


class Subpanel(SidebarPanel):
    """A child of the main panel. Blender would reorder top-level panels whose visibility changes."""

    bl_parent_id = "MOTION_JUDGE_PT_main"


class ArmatureSubpanel(Subpanel):
    """A subpanel that is visible only if an armature is selected or was scored."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return selection.get_armature(context) is not None


def create_form_column(layout: UILayout) -> UILayout:
    """Return a column that draws each property's label to the left of its field."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_table(layout: UILayout, rows: dict[str, str | None]) -> None:
    """Draw a label and a value for each item of `rows`, skipping empty values."""
    column = layout.column(align=True)
    for label, value in rows.items():
        if value:
            split = column.split(factor=TABLE_LABEL_FRACTION)
            draw_right_aligned(split, label)
            split.label(text=value, translate=False)


def draw_paragraph(context: Context, layout: UILayout, text: str, icon: str = "NONE", button_count: int = 0) -> None:
    """Draw `text` word-wrapped to the region's width, less that of `button_count` icon buttons in the same row."""
    ui_scale = context.preferences.system.ui_scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * ui_scale)
    max_width = context.region.width - (TEXT_MARGIN + ((icon != "NONE") + button_count) * ICON_WIDTH) * ui_scale
    lines: list[str] = []
    for word in (part for token in _WORD_PATTERN.findall(text) for part in _split_long_word(token, max_width)):
        if lines and blf.dimensions(0, f"{lines[-1]} {word}")[0] <= max_width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    column = layout.column(align=True)
    column.scale_y = PARAGRAPH_LINE_SCALE
    for index, line in enumerate(lines):
        column.label(text=line, icon=icon if index == 0 or icon == "NONE" else "BLANK1", translate=False)


def _split_long_word(word: str, max_width: float) -> Iterator[str]:
    """Yield parts of `word` that are at most `max_width` pixels wide. Bone and action names often have no spaces."""
    while word:
        length = len(word)
        while length > 1 and blf.dimensions(0, word[:length])[0] > max_width:
            length -= 1
        yield word[:length]
        word = word[length:]


def draw_contact_mode_button(context: Context, layout: UILayout, text: str = "Edit Contact Bars") -> None:
    is_editing = context.window_manager.motion_judge.is_editing_contacts
    layout.operator("motion_judge.edit_contact_bars", text=text, icon="MOD_DYNAMICPAINT", depress=is_editing)


def draw_right_aligned(layout: UILayout, text: str, *, is_dimmed: bool = True) -> None:
    row = layout.row()
    row.alignment, row.active = "RIGHT", not is_dimmed
    row.label(text=text, translate=False)


def get_status_label(clip: ClipEntry) -> tuple[str, str]:
    """Return the text and the icon for the pass, fail or error status of `clip`."""
    if clip["status"] == "refused":
        return "Not judged", "QUESTION"
    if not clip["passed"]:
        return "Failed", "CANCEL"
    return "Passed", "ERROR" if any(finding["severity"] != "info" for finding in clip["findings"]) else "CHECKMARK"


def format_check_name(check: str) -> str:
    return check.replace("_", " ").capitalize()


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_frame_range(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"
