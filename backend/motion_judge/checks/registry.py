"""The registry of checks, in the order in which they run."""

from motion_judge.checks.balance import BALANCE
from motion_judge.checks.bone_length import BONE_LENGTH
from motion_judge.checks.floating import FLOATING
from motion_judge.checks.foot_skate import FOOT_SKATE
from motion_judge.checks.freeze import FREEZE
from motion_judge.checks.gravity import GRAVITY
from motion_judge.checks.ground_penetration import GROUND_PENETRATION
from motion_judge.checks.jitter import JITTER
from motion_judge.checks.joint_limit import JOINT_LIMIT
from motion_judge.checks.loop_seam import LOOP_SEAM
from motion_judge.checks.mesh_intersection import MESH_INTERSECTION
from motion_judge.checks.orientation import ORIENTATION
from motion_judge.checks.over_smoothing import OVER_SMOOTHING
from motion_judge.checks.overextension import OVEREXTENSION
from motion_judge.checks.pop import POP
from motion_judge.checks.self_intersection import SELF_INTERSECTION
from motion_judge.checks.unanimated import UNANIMATED
from motion_judge.checks.unlikely_motion import UNLIKELY_MOTION

CHECKS = (
    FOOT_SKATE,
    GROUND_PENETRATION,
    FLOATING,
    POP,
    JITTER,
    FREEZE,
    OVER_SMOOTHING,
    JOINT_LIMIT,
    BONE_LENGTH,
    ORIENTATION,
    UNANIMATED,
    GRAVITY,
    BALANCE,
    OVEREXTENSION,
    SELF_INTERSECTION,
    MESH_INTERSECTION,
    LOOP_SEAM,
    UNLIKELY_MOTION,
)
