"""Determines the rig mapping, floor height and intended use of each clip before checks and inference run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from motion_judge.analysis import action_keywords
from motion_judge.analysis.airborne import get_ground_skip_reason
from motion_judge.analysis.anatomy import Anatomy, measure_anatomy
from motion_judge.analysis.contact_points import ContactPoints, compute_contact_points
from motion_judge.analysis.deformation import Deformation, measure_deformation
from motion_judge.analysis.floor import find_floor_height, has_bind_pose_on_origin_plane
from motion_judge.analysis.ground import Ground, attach_ground
from motion_judge.analysis.in_place import ImpliedRootMotion, compute_facing_direction, estimate_root_motion
from motion_judge.analysis.loops import LoopSeam, is_loop_candidate, measure_seam
from motion_judge.analysis.reference_pose import count_reference_pose_samples
from motion_judge.analysis.skin_measures import compute_skin_heights, measure_skin, replace_sole_heights
from motion_judge.analysis.skin_pose import PosedSkin
from motion_judge.analysis.skin_shape import get_skin_shape
from motion_judge.analysis.stepped_keys import SteppingKind, detect_pose_changes, interpolate_stepped_keys
from motion_judge.analysis.terrain import create_terrain
from motion_judge.analysis.tilt import BodyUp, estimate_body_up
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.rig.creature import Creature
from motion_judge.rig.features import compute_part_mask
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.joint_motion import JointMotion, clip_to_joint_motion
from motion_judge.rig.mapping.mapper import RigMap, map_rig
from motion_judge.rig.roles import ROLE_INDEX, SIDES
from motion_judge.rig.up_axis import detect_up_axis
from motion_judge.schema.config import Config, Settings
from motion_judge.schema.results import Treadmill

_FOOT_ROLES = [ROLE_INDEX[f"{side}_foot"] for side in SIDES]
_MAX_LOOP_GROUND_RISE = 0.02  # body sizes; a clip that ends on other ground is a loop only if it is declared as one
_STATIC_POSITION_TOLERANCE = 1e-4  # fraction of the largest coordinate; smaller changes are rounding noise
_STATIC_ROTATION_TOLERANCE = 1e-3  # range of a quaternion component; about 0.1 degrees, which is not visible


@dataclass(frozen=True, eq=False)
class ClipAnalysis:
    """The analysis of one clip. For an in-place clip, `joint_motion` includes the implied root motion."""

    clip: Clip  # unmodified input
    settings: Settings
    rig: RigMap
    reference_pose_sample_count: int  # leading reference-pose samples, excluded from `joint_motion`
    stepping: SteppingKind | None
    joint_motion: JointMotion
    contacts: ContactPoints | None
    up_axis: str  # the source's axis that `joint_motion` has as +Y
    floor_height: float = 0.0  # in body sizes
    ground: Ground | None = None  # None for a flat floor; otherwise `joint_motion` and `contacts` are relative to it
    is_pose: bool = False
    seam: LoopSeam | None = None  # None unless the clip is a loop
    is_declared_loop: bool = False  # by setting, source flag or action name, rather than by a closed seam
    treadmill: Treadmill | None = None
    root_velocity: FloatArray | None = None  # (3,) body sizes per second added to an in-place clip
    ground_skip_reason: str | None = None  # reason for skipping the checks against the floor
    foot_skip_reason: str | None = None  # reason for skipping the foot contact checks

    def sample_to_frame(self, sample: float) -> int:
        """Convert a sample index of `joint_motion` to a source frame number."""
        return round(self.clip.first_frame + (sample + self.reference_pose_sample_count) * self.clip.frame_step)

    @cached_property
    def source_frames(self) -> FloatArray:
        """The (samples,) source frame numbers of `joint_motion`."""
        return (
            self.clip.first_frame
            + (np.arange(len(self.joint_motion)) + self.reference_pose_sample_count) * self.clip.frame_step
        )

    def frames_to_mask(self, ranges: Sequence[tuple[int, int]]) -> BoolArray:
        """Return a (samples,) mask that is true in the inclusive source frame `ranges`."""
        mask = np.zeros(len(self.joint_motion), dtype=bool)
        for first, last in ranges:
            mask[slice(*self.source_frames.searchsorted([first - 0.5, last + 0.5]))] = True
        return mask

    @cached_property
    def anatomy(self) -> Anatomy:
        """The joint angles of this humanoid."""
        return measure_anatomy(self.clip, self.rig.bones, self.up_axis, self.joint_motion)

    @cached_property
    def deformation(self) -> Deformation | None:
        """The stretch and scale of a humanoid's bones; None if they are rigid or the rig is not humanoid."""
        return measure_deformation(self.clip, self.rig.bones, self.joint_motion) if self.rig.bones else None

    @cached_property
    def body_up(self) -> BodyUp | None:
        """The up direction that would balance a humanoid; None if it has no legs."""
        canonical = self.joint_motion.canonical
        if canonical is None or self.contacts is None:
            return None
        soles = np.repeat(self.anatomy.frames[:, _FOOT_ROLES], self.anatomy.stride, axis=0)[: len(canonical)]
        return estimate_body_up(canonical, self.contacts, soles, self.treadmill is not None)

    @cached_property
    def skin(self) -> PosedSkin | None:
        """The collision shape on the bones of `clip`; None unless the rig is a humanoid with a mesh."""
        shape = get_skin_shape(self.clip.skeleton, self.rig.bones)
        body_size, first_sample = self.joint_motion.body_size, self.reference_pose_sample_count
        return PosedSkin(shape, self.clip, self.up_axis, body_size, first_sample) if shape else None

    @cached_property
    def skin_clearances(self) -> FloatArray | None:
        """The (samples, joints) height of each body part's lowest skin above the floor; None without `skin`."""
        if self.skin and self.ground:
            return (
                compute_skin_heights(self.skin, self.joint_motion, self.ground.terrain)
                + self.ground.level
                - self.floor_height
            )
        return compute_skin_heights(self.skin, self.joint_motion) - self.floor_height if self.skin else None

    @property
    def part_mask(self) -> FloatArray:
        """The mask over `OPTIONAL_PARTS` of the feature groups available for this humanoid."""
        assert self.joint_motion.canonical
        return compute_part_mask(
            self.joint_motion.canonical, self.clip.has_twist, not (self.ground_skip_reason or self.foot_skip_reason)
        )


def analyze_clips(
    clips: Sequence[Clip], config: Config, creature: Creature | None = None
) -> list[ClipAnalysis | JudgeError]:
    """Return a ClipAnalysis for each of `clips`, or a JudgeError if its settings or rig are invalid.

    Actions of one armature share an up axis and a floor height. `creature` is the skeleton of a non-humanoid profile.
    """
    results: dict[int, ClipAnalysis | JudgeError] = {}
    actions_by_rig: dict[tuple[str, str], list[tuple[int, Settings, RigMap]]] = defaultdict(list)
    for index, clip in enumerate(clips):
        try:
            settings = config.get_clip_settings(clip)
            rig = creature.create_rig_map(clip) if creature else map_rig(clip, settings.rig)
            actions_by_rig[clip.source, clip.armature].append((index, settings, rig))
        except JudgeError as error:
            results[index] = error
    for actions in actions_by_rig.values():
        up = detect_up_axis([clips[index] for index, _, _ in actions], actions[0][2].bones)
        analyses = {
            index: _apply_ground(_analyze_motion(clips[index], settings, rig, settings.up or up, creature))
            for index, settings, rig in actions
        }
        contacts_and_sizes = [
            (
                replace_sole_heights(analysis.contacts, analysis.skin, analysis.joint_motion),
                analysis.joint_motion.body_size,
            )
            for analysis in analyses.values()
            if analysis.contacts and not analysis.ground
        ]
        first = analyses[actions[0][0]]
        is_origin_plane = first.up_axis == first.clip.up_axis and has_bind_pose_on_origin_plane(
            first.clip, first.rig.bones, first.joint_motion.body_size
        )
        is_known = is_origin_plane and first.skin is not None  # the soles are measured, so they need no calibration
        floor = find_floor_height(contacts_and_sizes, is_origin_plane) if contacts_and_sizes and not is_known else 0.0
        results |= {index: _infer_intent(analysis, floor) for index, analysis in analyses.items()}
    return [results[index] for index in range(len(clips))]


def _analyze_motion(clip: Clip, settings: Settings, rig: RigMap, up: str, creature: Creature | None) -> ClipAnalysis:
    reference_pose_sample_count = count_reference_pose_samples(clip, rig.bones)
    trimmed_clip = trim_clip(clip, clip.first_frame + reference_pose_sample_count * clip.frame_step, np.inf)
    is_pose = not detect_pose_changes(trimmed_clip).any() and _is_root_static(trimmed_clip)
    trimmed_clip, stepping = interpolate_stepped_keys(trimmed_clip)
    joint_motion = (
        creature.create_joint_motion(trimmed_clip, up)
        if creature
        else clip_to_joint_motion(trimmed_clip, rig.bones, up)
    )
    if joint_motion.canonical and (shape := get_skin_shape(clip.skeleton, rig.bones)):
        measures = measure_skin(shape, clip.skeleton, rig.bones, joint_motion.body_size)
        joint_motion = joint_motion.replace_poses(replace(joint_motion.canonical, skin_measures=measures))
    return ClipAnalysis(
        clip,
        settings,
        rig,
        reference_pose_sample_count,
        stepping,
        joint_motion,
        compute_contact_points(joint_motion),
        up,
        is_pose=is_pose,
    )


def _apply_ground(analysis: ClipAnalysis) -> ClipAnalysis:
    """Return `analysis` relative to the scene's ground, with its floor height, if the clip has a ground and feet."""
    joint_motion, body_size = analysis.joint_motion, analysis.joint_motion.body_size
    if not analysis.clip.ground or analysis.contacts is None:
        return analysis
    plane_height, ceilings = (analysis.settings.floor or 0) / body_size, joint_motion.positions[..., 1].max(axis=1)
    terrain = create_terrain(
        analysis.clip.ground, analysis.source_frames, analysis.up_axis, body_size, plane_height, ceilings
    )
    ground, joint_motion, contacts = attach_ground(terrain, joint_motion, analysis.contacts)
    clearances = replace(
        contacts, heights=contacts.heights - ground.level, sole_top_heights=contacts.sole_top_heights - ground.level
    )
    sole_error = 0.0 if analysis.skin else find_floor_height([(clearances, 1.0)], is_origin_plane=True)
    return replace(
        analysis, joint_motion=joint_motion, contacts=contacts, ground=ground, floor_height=ground.level + sole_error
    )


def _is_root_static(clip: Clip) -> bool:
    max_coordinate = max(float(np.abs(clip.positions[0]).max()), 1e-9)
    return bool(
        np.ptp(clip.positions, axis=0).max() < _STATIC_POSITION_TOLERANCE * max_coordinate
        and np.ptp(np.abs(clip.rotations), axis=0).max() < _STATIC_ROTATION_TOLERANCE
    )


def _infer_intent(analysis: ClipAnalysis, shared_floor: float) -> ClipAnalysis:
    """Add the floor height, loop seam, implied root motion and skip reasons. `shared_floor` is in source units."""
    clip, settings, joint_motion, contacts = analysis.clip, analysis.settings, analysis.joint_motion, analysis.contacts
    floor = (shared_floor if settings.floor is None else settings.floor) / joint_motion.body_size
    floor = analysis.floor_height if analysis.ground else floor
    if analysis.is_pose:
        return replace(analysis, floor_height=floor)
    is_declared_loop = (
        settings.loop if settings.loop is not None else clip.is_cyclic or action_keywords.has_loop_keyword(clip.action)
    )
    ground_offsets = np.atleast_1d(contacts.ground_offsets if contacts else 0)
    may_loop = settings.loop is None and abs(ground_offsets[-1] - ground_offsets[0]) < _MAX_LOOP_GROUND_RISE
    seam = measure_seam(joint_motion) if is_declared_loop or (may_loop and is_loop_candidate(joint_motion)) else None
    is_loop = seam is not None and (is_declared_loop or seam.is_closed)
    analysis = replace(analysis, floor_height=floor, seam=seam if is_loop else None, is_declared_loop=is_declared_loop)
    if contacts is None:
        return analysis
    if not clip.has_root_translation:
        return replace(
            analysis, ground_skip_reason="the file has rotations only; save the root's translation as 'trans'"
        )
    root_motion = estimate_root_motion(joint_motion, contacts, is_loop)
    forward = compute_facing_direction(joint_motion)
    left = rot.cross(UP, forward)
    configured = settings.treadmill_speed, settings.treadmill_direction
    estimated = (0.0, 0.0)
    if root_motion and root_motion.velocity is not None:
        heading = np.arctan2(root_motion.velocity @ left, root_motion.velocity @ forward)
        estimated = (
            float(rot.compute_norm(root_motion.velocity)) * joint_motion.body_size_cm / 100,
            float(np.degrees(heading)),
        )
    speed, direction = (
        inferred if value is None else value for value, inferred in zip(configured, estimated, strict=True)
    )
    if configured[0] is not None or speed:
        angle = np.radians(direction)
        root_motion = ImpliedRootMotion(
            speed * 100 / joint_motion.body_size_cm * (np.cos(angle) * forward + np.sin(angle) * left)
        )
    ground_skip_reason = get_ground_skip_reason(clip.action, settings.airborne, contacts, floor, root_motion)
    if ground_skip_reason or root_motion is None or root_motion.velocity is None:
        return replace(
            analysis,
            ground_skip_reason=ground_skip_reason,
            foot_skip_reason=root_motion.skip_reason if root_motion and root_motion.skip_reason else None,
        )
    joint_motion = joint_motion.add_root_velocity(root_motion.velocity)
    treadmill = Treadmill(speed=round(speed, 3), direction=round(direction, 1), inferred=configured == (None, None))
    contacts, ground = compute_contact_points(joint_motion), analysis.ground
    if contacts and ground:
        ground = ground.add_implied_travel(np.arange(len(joint_motion))[:, None] / clip.fps * root_motion.velocity)
        contacts = ground.measure_contact_points(joint_motion, contacts)
    return replace(
        analysis,
        joint_motion=joint_motion,
        contacts=contacts,
        ground=ground,
        treadmill=treadmill,
        root_velocity=root_motion.velocity,
    )
