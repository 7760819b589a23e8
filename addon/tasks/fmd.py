"""Measures the Fréchet Motion Distance between an armature's actions and a reference set."""

from bpy.types import Object, Scene

from ..client.messages import FmdOptions, FmdReply
from ..runtime.scheduler import Steps
from ..scene.sampling import takes
from .request import open_job

fmd_reports: dict[int, FmdReply] = {}  # the latest report of each armature, by session_uid


def measure_fmd(scene: Scene, armature: Object, range_mode: takes.RangeMode, options: FmdOptions) -> Steps:
    """Measure the takes that `range_mode` selects as one set, and store the report in `fmd_reports`."""
    planned_takes = takes.filter_valid_takes(takes.plan_takes(scene, armature, range_mode))
    armature_uid = armature.session_uid
    fmd_reports.pop(armature_uid, None)
    with open_job(planned_takes[0]) as job:
        yield from job.sample_takes(scene, planned_takes)
        fmd_reports[armature_uid] = yield from job.send_request("Measuring", "fmd", options)
