"""Scores the demo walk in a loop, and prints the score or the error after each request."""

import bpy

from .helpers import get_displayed_result, get_panel_state, import_walk, set_up


def score_until_killed():
    set_up()
    import_walk()
    while True:
        has_succeeded = bpy.ops.motion_judge.score() == {"FINISHED"}
        print(
            "request:", get_displayed_result().clip["score"] if has_succeeded else get_panel_state().error, flush=True
        )
