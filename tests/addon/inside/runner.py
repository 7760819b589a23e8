"""A minimal test runner for use inside Blender, where pytest is not installed."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

import bpy


def run_cases(*names):
    """Run each `case_` function of the modules `names`. Write its traceback, or null, to outcomes.json."""
    failures = {}
    for name in names:
        members = vars(importlib.import_module(f"{__package__}.{name}"))
        if "set_up" in members:
            members["set_up"]()
        for key in [key for key in members if key.startswith("case_")]:
            try:
                bpy.ops.wm.read_homefile(use_empty=True)
                members[key]()
                failures[key.removeprefix("case_")] = None
            except Exception:
                failures[key.removeprefix("case_")] = traceback.format_exc()
            Path("outcomes.json").write_text(json.dumps(failures))
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang or crash while it shuts down
