"""Stairs, slopes and platforms as the ground."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from motion_judge.analysis.ray_casting import intersect_lines
from motion_judge.analysis.terrain import create_terrain
from motion_judge.compare.comparison import compare_clips
from motion_judge.compare.repair.pipeline import repair_clip
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.motion.ground import GroundMesh, GroundSurface
from motion_judge.schema.config import Config
from testkit.keyed_motion import KeyedRig
from tests.support.edits import get_check_names, make_envelope, rotate_root, score_clip, translate_root
from tests.support.weight import IDLE, get_position

RIG = KeyedRig(IDLE, leg_length=1.0)  # so that leg lengths are metres
STEP_LENGTH, STEP_RISE = 0.4, 0.15
WALK = RIG.create_walk(STEP_LENGTH, 0.12)
STANCE = RIG.create_hold((0, 0.03), 0)
STATIC = np.eye(4)[None, :3]


def make_solid(points):
    """Return the convex hull of `points`, with normals that point outwards."""
    hull = ConvexHull(points)
    first, second, third = np.moveaxis(hull.points[hull.simplices], 1, 0)
    is_outward = (np.cross(second - first, third - first) * hull.equations[:, :3]).sum(axis=1) > 0
    return GroundMesh(hull.points, np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1]))


def make_box(bottom, top, back=-1, front=1):
    return make_solid([(x, y, z) for x in (-1, 1) for y in (bottom, top) for z in (back, front)])


def get_stair_heights(positions):
    return STEP_RISE * np.maximum(np.floor(positions / STEP_LENGTH - 0.25), 0)


STAIRS = tuple(
    GroundSurface(make_box(0, STEP_RISE * step, STEP_LENGTH * (step + 0.25), 6), STATIC) for step in range(1, 11)
)
RAMP = (GroundSurface(make_solid([(x, y, z) for x in (-1, 1) for y, z in ((0, 0.9), (0, 5.9), (1.25, 5.9))]), STATIC),)
CLIMB = RIG.create_walk(STEP_LENGTH, 0.15, get_height=get_stair_heights)


def ride_platform(clip, degrees_per_second=0):
    """Return `clip` on a platform that rises, travels and turns. The second value is that platform."""
    times = np.arange(len(clip)) / clip.fps
    rotations = Rotation.from_euler("y", degrees_per_second * times[:, None], degrees=True)
    path = np.column_stack([0.8 * times, 0.5 + 0.4 * np.sin(times), 0.3 * np.sin(2 * times)])
    matrices = np.concatenate([rotations.as_matrix(), path[..., None]], axis=2)
    riding_clip = translate_root(rotate_root(clip, rotations), path)
    return riding_clip, (GroundSurface(make_box(-0.1, 0, front=5), matrices),)


def measure_clearances(surfaces, points, ceiling=2.0):
    terrain = create_terrain(surfaces, np.zeros(1), "y", 1.0, 0.0, np.array([ceiling]))
    return terrain.measure_points(np.array([points], float), np.zeros(1, int)).clearances[0]


def test_lines_hit_a_convex_solid_where_its_half_spaces_say():
    rng = np.random.default_rng(0)
    points = Rotation.random(300, random_state=0).apply([1.0, 0, 0])
    origins, directions = rng.uniform(-0.4, 0.4, (200, 3)), rng.normal(size=(200, 3))
    hits, planes = intersect_lines(make_solid(points), origins, directions), ConvexHull(points).equations
    distances = -(origins @ planes[:, :3].T + planes[:, 3]) / (directions @ planes[:, :3].T)
    expected = [
        np.where(distances < 0, distances, -9e9).max(axis=1),
        np.where(distances > 0, distances, 9e9).min(axis=1),
    ]
    np.testing.assert_allclose(hits.distances[np.lexsort((hits.distances, hits.line_indices))], np.ravel(expected, "F"))


def test_clearance_is_measured_from_the_surface_that_can_carry_a_point():
    table, inside_out_table = make_box(0.7, 0.8), make_box(0.7, 0.8)
    inside_out_table.triangles[:] = table.triangles[:, ::-1]
    points = [(0, 0.3, 0), (0, 0.75, 0), (0, 0.9, 0), (3, 0.9, 0)]  # under, inside, above and beside it
    for mesh in (table, inside_out_table):
        assert measure_clearances([GroundSurface(mesh, STATIC)], points) == pytest.approx([0.3, -0.05, 0.1, 0.9])
    assert measure_clearances(RAMP, [(0, 0.55, 2.9), (0, 0.45, 2.9)]) == pytest.approx([0.05, -0.05], abs=1e-4)


def test_edge_of_a_step_has_a_tolerance():
    edge = 1.25 * STEP_LENGTH
    points = [(0, STEP_RISE, edge - 0.02), (0, 0.02, edge + 0.02), (0, 0.02, edge + 0.1)]
    assert measure_clearances(STAIRS, points) == pytest.approx([0, 0, 0.02 - STEP_RISE])


def test_climb_passes_on_its_stairs_and_floats_without_them():
    assert not score_clip(replace(CLIMB, ground=STAIRS)).findings
    assert "floating" in get_check_names(score_clip(replace(CLIMB, ground=STAIRS[:2])))


@pytest.mark.parametrize(("clip", "degrees_per_second"), [(STANCE, 0), (STANCE, 50), (WALK, 20)])
def test_ride_passes_only_with_its_platform_as_the_ground(clip, degrees_per_second):
    riding_clip, platform = ride_platform(clip, degrees_per_second)
    assert not score_clip(riding_clip).passed
    assert not score_clip(replace(riding_clip, ground=platform)).findings


def test_slide_on_a_turning_platform_is_found_and_locked_to_it():
    sliding_clip = translate_root(STANCE, make_envelope(STANCE, 30, 200, 30)[:, None] * [0.2, 0, 0])
    riding_clip, platform = ride_platform(sliding_clip, 30)
    result = fix_clip(replace(riding_clip, ground=platform), Config(preset="mocap"), device="cpu")
    (finding,) = result.before.findings
    assert (finding.check, finding.value) == ("foot_skate", pytest.approx(20, abs=4))
    matrices = platform[0].matrices
    local_path = np.einsum("sji,sj->si", matrices[..., :3], get_position(result.clip, "LeftFoot") - matrices[..., 3])
    assert np.ptp(local_path, axis=0).max() < 0.02


@pytest.mark.parametrize(
    ("ground", "get_heights"), [(STAIRS, get_stair_heights), (RAMP, lambda z: np.maximum(z - 0.9, 0) / 4)]
)
def test_flat_walk_is_fixed_onto_the_surface(ground, get_heights):
    result = fix_clip(replace(WALK, ground=ground), Config(preset="mocap", loop=False), device="cpu")
    assert get_check_names(result.before)[0] == "ground_penetration"
    assert not result.after.findings
    for bone in ("LeftFoot", "LeftToeBase", "RightFoot"):
        before, after = get_position(WALK, bone), get_position(result.clip, bone)
        is_planted = np.linalg.norm(np.gradient(before, axis=0), axis=1) < 1e-4
        np.testing.assert_allclose(
            (after[:, 1] - get_heights(after[:, 2]))[is_planted], before[is_planted, 1], atol=0.02
        )


def test_jump_from_an_accelerating_platform_is_judged_in_the_world():
    riding_clip, platform = ride_platform(RIG.create_jump(0.7, 9.81, distance=0))
    assert "gravity" not in get_check_names(score_clip(replace(riding_clip, ground=platform)))
    riding_clip, platform = ride_platform(RIG.create_jump(1, 3, distance=0))
    assert "gravity" in get_check_names(score_clip(replace(riding_clip, ground=platform)))


def test_ground_setting_without_a_scene_gives_a_note():
    assert "ground setting was not used" in score_clip(STANCE, ground="Stairs").notes[0]


@pytest.mark.parametrize("sides", [(True, True), (False, True), (True, False)])
def test_copy_of_a_climb_has_no_differences_whichever_side_has_the_ground(sides):
    source, target = (replace(CLIMB, ground=STAIRS if has_ground else ()) for has_ground in sides)
    assert not [finding for finding in compare_clips(source, target).findings if finding.severity != "info"]


@pytest.mark.parametrize("has_source_ground", [True, False])
def test_copy_of_a_ride_passes_on_its_platform(has_source_ground):
    riding_clip, platform = ride_platform(WALK, 20)
    target = replace(riding_clip, ground=platform)
    assert not compare_clips(target if has_source_ground else riding_clip, target).findings


@pytest.mark.parametrize("source_ground", [STAIRS, ()])
def test_retarget_that_sinks_into_its_stairs_is_reported_and_repaired(source_ground):
    target = replace(translate_root(CLIMB, [0, -0.1, 0]), ground=STAIRS)
    result = repair_clip(replace(CLIMB, ground=source_ground), target)
    (finding,) = (finding for finding in result.before.findings if finding.check == "contact_lost")
    assert finding.value == pytest.approx(10, abs=2) and "below" in finding.message
    np.testing.assert_allclose(get_position(result.clip, "LeftFoot"), get_position(CLIMB, "LeftFoot"), atol=0.02)
