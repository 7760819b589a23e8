"""The settings of a fix. The Fix panel and Adjust Last Operation draw the same operator properties."""

from collections.abc import Collection
from typing import Any

from bpy.props import EnumProperty, FloatProperty
from bpy.types import UILayout

from ..client.messages import FixOptions

_CHECKS_BY_SETTING = {
    "cutoff_hz": {"jitter"},
    "blend_s": {"pop", "ground_penetration", "floating", "loop_seam", "gravity", "balance", "overextension"},
}


def _create_pin_property(name: str, description: str) -> Any:
    items = [
        ("AUTO", "Auto", "On for a game clip: one with a game or stylised preset, or a short one of several", 0),
        ("ON", "On", description, 1),
        ("OFF", "Off", "Let the fix change it", 2),
    ]
    return EnumProperty(name=name, description=description, items=items)


class FixSettings:
    """A mixin with the operator properties that correspond to fields of `FixOptions`."""

    strength: FloatProperty(
        name="Strength", description="How much of the correction is applied", default=1, min=0, max=1, subtype="FACTOR"
    )
    pin_ends: _create_pin_property("Pin Ends", "Keep the first and the last pose")
    pin_hips: _create_pin_property("Pin Hips", "Keep the horizontal path of the hips")
    cutoff_hz: FloatProperty(
        name="Cutoff", description="Dejitter removes movement above this many hertz. 0 is automatic", min=0, max=15
    )
    blend_s: FloatProperty(
        name="Blend",
        description="Seconds over which Despike, Ground, Close Loop and the weight fixes blend in. 0 is automatic",
        min=0,
        max=4,
    )


def read_fix_options(settings: Any) -> FixOptions:
    """Convert the `FixSettings` properties in `settings` to options of the backend."""
    pins = {"AUTO": None, "ON": True, "OFF": False}
    return FixOptions(
        strength=settings.strength,
        pin_ends=pins[settings.pin_ends],
        pin_hips=pins[settings.pin_hips],
        cutoff_hz=settings.cutoff_hz or None,
        blend_s=settings.blend_s or None,
    )


def draw_fix_settings(layout: UILayout, settings: Any, checks: Collection[str]) -> None:
    """Draw the `FixSettings` properties in `settings` that affect the fixes of `checks`."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    for name in ("strength", "pin_ends", "pin_hips", *_CHECKS_BY_SETTING):
        if name not in _CHECKS_BY_SETTING or _CHECKS_BY_SETTING[name].intersection(checks):
            column.prop(settings, name)
