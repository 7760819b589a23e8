"""The operators. Each reads its input, calls one function and reports. An operator's docstring is its tooltip."""

import bpy

from . import contact_bars, findings, fix, score, scrub, setup, style

register, unregister = bpy.utils.register_classes_factory(
    [operator for module in (score, findings, fix, contact_bars, scrub, style, setup) for operator in module.CLASSES]
)
