"""Detects whether a take has changed since it was scored, and which frames an edit can affect.

Digests are stored in .blend files. A change to the hashed values makes every saved result stale.
"""

import hashlib
import math
import re
import time
from collections.abc import Generator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from bpy.types import ID, Action, FCurve, NlaStrip, Object, Scene
from numpy.typing import NDArray

from ..scene import actions, dependencies, ground, stored_settings
from ..scene.sampling import meshes, takes
from ..scene.sampling.isolation import Isolation
from ..scene.sampling.sampler import TIME_SLICE_SECONDS
from ..scene.transforms import REST_VALUES
from . import rig_state

_CHECKSUM_MULTIPLIERS = np.frombuffer(hashlib.shake_128().digest(128), "<u8") | np.uint64(1)  # odd, pseudorandom
_NON_MOTION_PROPERTIES = {"name", "select", "active", "show_expanded", "is_active", "is_valid", "execution_time"}
_DIGEST_LENGTH = 20  # hexadecimal digits


class CurveFingerprint(NamedTuple):
    header: str  # everything about the F-curve except its keyframes
    frames: NDArray[np.float32]  # (keyframes,)
    checksums: NDArray[np.uint64]  # (keyframes,)
    has_local_support: bool  # a keyframe affects only the frames between its neighbours


@dataclass
class ActionFingerprint:
    """The F-curves of an action for one owner. `digest` is empty until all of them have been read."""

    curves: list[CurveFingerprint]
    digest: str = ""


@dataclass(frozen=True)
class Fingerprint:
    """Identifies the motion of a take. It is independent of data-block names and stable across a reload."""

    context_digest: str  # of everything except the rig, the contacts, the skin and the keyframes of the take's action
    action: ActionFingerprint
    rig_digest: str  # of the rest poses and the constraints
    contacts_digest: str  # of the corrected foot contacts, which do not affect the samples; empty if there are none
    skin_digest: str  # of the meshes, which do not affect the samples either; empty if there are none

    @property
    def digest(self) -> str:
        return f"{self.context_digest}{self.action.digest}[{self.rig_digest}{self.contacts_digest}{self.skin_digest}]"


def remove_rig_digests(digest: str) -> str:
    """Return `digest` in the format of release 0.1.0, which had none of the digests in brackets."""
    return re.sub(r"\[\w*\]", "", digest)


_action_cache: dict[tuple[int, int], ActionFingerprint] = {}  # by the session_uid of the action and of its owner


def invalidate_cache(action_uid: int | None = None) -> None:
    """Discard the cached fingerprints of the action with `action_uid`, or of all actions if it is None."""
    for key in [key for key in _action_cache if action_uid in (None, key[0])]:
        del _action_cache[key]


def is_unchanged(fingerprint: Fingerprint) -> bool:
    """Return whether Blender has reported no edit to the take's action since `fingerprint` was computed."""
    return any(cached is fingerprint.action for cached in _action_cache.values())


def compute_fingerprints(scene: Scene, planned_takes: list[takes.Take]) -> Generator[None, None, list[Fingerprint]]:
    """Return a fingerprint for each take. All takes must have the same armature. Yields between time slices."""
    armature, fingerprints = planned_takes[0].armature, []
    inputs = sorted(dependencies.build_graph(armature), key=lambda data_block: data_block != armature)
    static_transforms = sorted(repr(_get_static_transform(owner)) for owner in inputs if isinstance(owner, Object))
    input_layers = []
    for owner in inputs[1:]:
        if layers := (yield from _describe_layers(owner, include_active_action=True)):
            input_layers.append(repr(layers))
    unit_scale, profile = stored_settings.get_metres_per_unit(scene), stored_settings.get_profile(armature)
    common_parts = unit_scale, profile, static_transforms, sorted(input_layers)
    skin_digest = yield from _compute_skin_digest(scene, armature)
    for take, rig_digest in zip(planned_takes, _compute_rig_digests(planned_takes, inputs), strict=True):
        layers = [] if take.is_solo else (yield from _describe_layers(armature, include_active_action=False))
        # If the action is the only animation, moving its strip shifts the frames but does not change the motion.
        first_frame = take.times.first
        if take.action and not layers and not input_layers:
            first_frame = takes.get_action_to_scene_mapping(scene, armature, take.is_solo).inverse(first_frame)
        timing = round(first_frame, 2) + 0.0, round(take.times.step, 5), take.times.count, round(take.fps, 4)
        overrides = {name: value for name, value in take.overrides.items() if name != "contacts"}
        parts: tuple[Any, ...] = common_parts, layers, timing, take.cyclic, overrides
        if take.isolation.changes_scene:
            parts += ((yield from _describe_isolation(scene, take.isolation)),)
        if names := take.overrides.get("ground"):
            parts += ((yield from _describe_ground(scene, names)),)
        context_digest = _compute_digest(repr(parts).encode())
        if action := take.action or actions.get_active_action(armature):
            action_fingerprint = yield from _compute_action_fingerprint(action, armature)
        else:
            action_fingerprint = ActionFingerprint([], "none")
        contacts = stored_settings.get_contacts(take.action or armature)
        contacts_digest = _compute_digest(repr(contacts).encode()) if contacts else ""
        fingerprints.append(Fingerprint(context_digest, action_fingerprint, rig_digest, contacts_digest, skin_digest))
    return fingerprints


def find_changed_range(old: Fingerprint, new: Fingerprint) -> tuple[float, float] | None:
    """Return the first and last action frame that can differ, (inf, -inf) if none can, or None if any can."""
    old_headers, new_headers = ([curve.header for curve in version.action.curves] for version in (old, new))
    if (old.context_digest, old.rig_digest) != (new.context_digest, new.rig_digest) or old_headers != new_headers:
        return None
    first, last = math.inf, -math.inf
    for old_curve, new_curve in zip(old.action.curves, new.action.curves, strict=True):
        if np.array_equal(old_curve.checksums, new_curve.checksums):
            continue
        if not (old_curve.has_local_support and new_curve.has_local_support):
            return None
        prefix_length, suffix_length = (
            _count_common_prefix(old_curve.checksums[::step], new_curve.checksums[::step]) for step in (1, -1)
        )
        # The first two and the last two keyframes also determine the extrapolation.
        bounds = [
            new_curve.frames[prefix_length - 1] if prefix_length > 1 else -math.inf,
            new_curve.frames[-suffix_length] if suffix_length > 1 else math.inf,
        ]
        first, last = min(first, *bounds), max(last, *bounds)
    return float(first), float(last)


def _count_common_prefix(first: NDArray[Any], second: NDArray[Any]) -> int:
    length = min(len(first), len(second))
    return int(np.append(first[:length] != second[:length], True).argmax())


def _compute_rig_digests(planned_takes: list[takes.Take], inputs: list[ID]) -> list[str]:
    """Return `Fingerprint.rig_digest` for each take. `inputs` are the takes' armature and its dependencies."""
    armature, describe_target = planned_takes[0].armature, cache(_get_static_transform)
    animated_paths = {
        owner: rig_state.list_animated_constraint_paths(owner, actions.list_assigned_actions(owner))
        for owner in inputs
        if isinstance(owner, Object) and dependencies.list_constraints(owner)
    }

    @cache
    def compute_object_digest(owner: Object, take_paths: frozenset[str]) -> str:
        paths = animated_paths.get(owner, frozenset()) | take_paths
        parts = rig_state.describe_rest_pose(owner), rig_state.describe_constraints(owner, paths, describe_target)
        return _compute_digest(repr(parts).encode())

    other_objects = (owner for owner in inputs if isinstance(owner, Object) and owner != armature)
    other_digests = sorted(compute_object_digest(owner, frozenset()) for owner in other_objects)
    digests = []
    for take in planned_takes:
        take_actions = [take.action] if take.action and armature in animated_paths else []
        own_digest = compute_object_digest(armature, rig_state.list_animated_constraint_paths(armature, take_actions))
        digests.append(_compute_digest(repr((own_digest, other_digests)).encode()))
    return digests


def _compute_skin_digest(scene: Scene, armature: Object) -> Generator[None, None, str]:
    descriptions = []
    for mesh_object, shape in meshes.describe_meshes(scene, armature):
        descriptions.append(repr((shape, _get_static_transform(mesh_object))).encode())
        yield
    return _compute_digest(*sorted(descriptions)) if descriptions else ""


def _describe_layers(owner: ID, include_active_action: bool) -> Generator[None, None, list[Any]]:
    """Return the settings and action digests of the NLA strips of `owner`, excluding a strip in tweak mode."""
    animation = actions.get_animation_data(owner)
    if not animation:
        return []
    strips = [strip for strip in actions.iter_leaf_strips(owner) if not (animation.use_tweak_mode and strip.active)]
    layers: list[Any] = [_get_property_values(strip) for strip in strips]
    if strips or animation.action_influence < 1:
        layers.append((animation.action_blend_type, animation.action_extrapolation, animation.action_influence))
    for action in [strip.action for strip in strips] + [animation.action] * include_active_action:
        if action:
            layers.append((yield from _compute_action_fingerprint(action, owner)).digest)
    return layers


def _describe_isolation(scene: Scene, isolation: Isolation) -> Generator[None, None, list[Any]]:
    digests = []
    for owner, companion in isolation.assignments.items():
        digests.append((yield from _compute_action_fingerprint(companion.action, owner)).digest if companion else "")
    return [len(isolation.excluded), bool(isolation.excluded) and scene.frame_start, sorted(digests)]


def _describe_ground(scene: Scene, names: list[str]) -> Generator[None, None, list[str]]:
    """Return the transforms, the animation, the modifier settings and the vertices of the ground's objects."""
    descriptions = []
    for member in ground.find_ground_objects(scene, names):
        parts: list[Any] = [*map(_get_property_values, member.modifiers)]
        for owner in ground.list_motion_inputs(member):
            parts.append((yield from _describe_layers(owner, include_active_action=True)))
            parts.append(_get_static_transform(owner) if isinstance(owner, Object) else None)
        vertices = actions.read_property_array(member.data.vertices, "co", 3) if member.type == "MESH" else np.zeros(0)
        descriptions.append(_compute_digest(*sorted(repr(part).encode() for part in parts), vertices.tobytes()))
    return sorted(descriptions)


def _get_static_transform(owner: Object) -> list[Any]:
    """Return the values of the transform properties of `owner` that have no F-curve and no driver."""
    curves = [curve for action in actions.list_assigned_actions(owner) for curve in actions.list_fcurves(action, owner)]
    animated_paths = {curve.data_path for curve in (*curves, *dependencies.list_drivers(owner))}
    return [getattr(owner, name)[:] for name in REST_VALUES if name not in animated_paths]


def _compute_action_fingerprint(action: Action, owner: ID) -> Generator[None, None, ActionFingerprint]:
    """Return the cached fingerprint, or compute it. Each time slice lists the F-curves again, as one may be deleted."""
    key = action.session_uid, owner.session_uid
    while not (fingerprint := _action_cache.setdefault(key, ActionFingerprint([]))).digest:
        deadline = time.perf_counter() + TIME_SLICE_SECONDS / 2
        for fcurve in actions.list_fcurves(action, owner)[len(fingerprint.curves) :]:
            fingerprint.curves.append(_compute_curve_fingerprint(fcurve))
            if time.perf_counter() > deadline:
                break
        else:
            fingerprint.digest = _compute_digest(
                *(part for curve in fingerprint.curves for part in (curve.header.encode(), curve.checksums.tobytes()))
            )
        yield
        key = action.session_uid, owner.session_uid  # raises ReferenceError if either was deleted meanwhile
    return fingerprint


def _compute_curve_fingerprint(curve: FCurve) -> CurveFingerprint:
    points = curve.keyframe_points or curve.sampled_points

    def read_bits(name: str, width: int = 1, dtype: type = np.float32) -> NDArray[np.uint32]:
        return actions.read_property_array(points, name, width, dtype).view(np.uint32)

    columns = [read_bits("co", 2)]
    if curve.keyframe_points:
        columns.append(interpolations := read_bits("interpolation", dtype=np.int32))
        if (interpolations == actions.BEZIER).any():
            columns += [read_bits("handle_left", 2), read_bits("handle_right", 2)]
        if (interpolations > actions.BEZIER).any():
            columns += [read_bits("easing", dtype=np.int32), *map(read_bits, ("back", "amplitude", "period"))]
    table = np.hstack(columns).astype(np.uint64)
    is_muted = curve.mute or bool(curve.group and curve.group.mute)
    modifiers = [*map(_get_property_values, curve.modifiers)]
    header = curve.data_path, curve.array_index, is_muted, curve.extrapolation, modifiers
    frames = columns[0][:, 0].copy().view(np.float32)
    return CurveFingerprint(repr(header), frames, table @ _CHECKSUM_MULTIPLIERS[: table.shape[1]], not curve.modifiers)


def _get_property_values(struct: Any) -> list[Any]:
    """Return the numeric and enum values of a strip or modifier, with keyframes in place of frame-dependent values."""
    names = (prop.identifier for prop in struct.bl_rna.properties if prop.type in ("BOOLEAN", "INT", "FLOAT", "ENUM"))
    excluded = _NON_MOTION_PROPERTIES | ({"strip_time", "influence"} if isinstance(struct, NlaStrip) else set())
    values = (getattr(struct, name) for name in names if name not in excluded)
    keyframes = [point.co[:] for curve in getattr(struct, "fcurves", ()) for point in curve.keyframe_points]
    return [value if isinstance(value, str | int | float) else value[:] for value in values] + keyframes


def _compute_digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:_DIGEST_LENGTH]
