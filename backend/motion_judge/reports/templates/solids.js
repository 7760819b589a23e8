// Builds and draws a humanoid as oriented solids, so that a twist is visible. Lengths are in body sizes.

const subtractVectors = (a, b) => a.map((value, axis) => value - b[axis]);
const dotVectors = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const crossVectors = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const normalizeVector = (vector) => vector.map((value) => value / (Math.hypot(...vector) || 1));
const computeNormal = (quad) => crossVectors(subtractVectors(quad[2], quad[0]), subtractVectors(quad[3], quad[1]));

const LIGHT = "rgba(255,255,255,0.55)", DARK = "rgba(0,0,0,0.5)", NEUTRAL = "transparent", BLACK = "rgba(0,0,0,0.85)";
// The half width and half depth of the bone that starts at a role.
const CROSS_SECTIONS = {
  hips: [0.11, 0.065], spine: [0.11, 0.065], chest: [0.13, 0.07], neck: [0.035, 0.035], shoulder: [0.03, 0.03],
  upper_arm: [0.04, 0.04], lower_arm: [0.032, 0.032], upper_leg: [0.058, 0.058], lower_leg: [0.045, 0.045],
};
const CONNECTOR_SECTION = [0.025, 0.025]; // from the torso to a limb
const DEFAULT_BALL_OFFSET = [0, -0.065, 0.15]; // from the ankle, for a rig without toes

/** Return the corners of a rectangle as a ring, from two opposite corners that share their coordinate on `axis`. */
function createRectangle(axis, from, to) {
  const [first, second] = [0, 1, 2].filter((index) => index !== axis);
  return [from, from.with(first, to[first]), to, from.with(second, to[second])];
}

/** Return the faces between two rings of four corners. `tints` has one for each side, then one for each cap. */
function connectRings(startRing, endRing, tints) {
  const sides = startRing.map((corner, i) => [corner, startRing[(i + 1) % 4], endRing[(i + 1) % 4], endRing[i]]);
  const centre = [0, 1, 2].map((axis) => [...startRing, ...endRing].reduce((sum, point) => sum + point[axis] / 8, 0));
  return [...sides, startRing, endRing].map((points, i) => {
    const isCounterclockwise = dotVectors(computeNormal(points), subtractVectors(points[0], centre)) > 0; // from outside
    return { points: isCounterclockwise ? points : points.toReversed(), tint: tints[i] ?? NEUTRAL };
  });
}

/** Return a bone from the joint's origin to `end`. Its light face is the one that is forward in the neutral pose. */
function createBoneFaces(end, [halfWidth, halfDepth]) {
  const direction = normalizeVector(end);
  const side = normalizeVector(Math.abs(direction[2]) < 0.95 ? crossVectors(direction, [0, 0, 1]) : [1, 0, 0]);
  const front = crossVectors(side, direction);
  const createRing = (centre, scale) =>
    [[-1, 1], [1, 1], [1, -1], [-1, -1]].map(([u, v]) => centre.map((value, axis) => value + scale * (u * halfWidth * side[axis] + v * halfDepth * front[axis])));
  return connectRings(createRing([0, 0, 0], 1), createRing(end, 0.75), [LIGHT, NEUTRAL, DARK, NEUTRAL]);
}

function createHeadFaces() {
  const skull = connectRings(createRectangle(1, [-0.065, -0.03, -0.07], [0.065, -0.03, 0.1]), createRectangle(1, [-0.085, 0.2, -0.1], [0.085, 0.2, 0.1]), [DARK, NEUTRAL, LIGHT]);
  const nose = connectRings(createRectangle(2, [-0.02, 0.04, 0.1], [0.02, 0.11, 0.1]), createRectangle(2, [-0.005, 0.04, 0.17], [0.005, 0.05, 0.17]), []);
  skull[2].decals = [-0.058, 0.026].map((x) => createRectangle(2, [x, 0.115, 0.1], [x + 0.032, 0.145, 0.1]));
  return [...skull, ...nose];
}

/** Return a hand that hangs with its thumb forward. `inward` is the sign of X on the side of its palm. */
function createHandFaces(inward) {
  const tints = [NEUTRAL, inward > 0 ? BLACK : LIGHT, NEUTRAL, inward > 0 ? LIGHT : BLACK];
  const palm = connectRings(createRectangle(1, [-0.016, 0, -0.04], [0.016, 0, 0.04]), createRectangle(1, [-0.01, -0.19, -0.05], [0.01, -0.19, 0.05]), tints);
  const thumb = connectRings(createRectangle(2, [-0.012, -0.07, 0.04], [0.012, -0.02, 0.04]), createRectangle(2, [-0.01, -0.11, 0.11], [0.01, -0.085, 0.11]), []);
  return [...palm, ...thumb];
}

/** Return a wedge along Z with its sole at `soleY`. `start` and `end` are each a Z coordinate and a height. */
function createSoleFaces(soleY, start, end) {
  const [startRing, endRing] = [start, end].map(([z, height]) => createRectangle(2, [-0.048, soleY, z], [0.048, soleY + height, z]));
  return connectRings(startRing, endRing, [BLACK, NEUTRAL, LIGHT]);
}

/** Return the faces that move with a joint, in its axes. `children` holds the role and the local offset of each child. */
function createJointFaces(role, children) {
  const part = role.replace(/^(left|right)_/, "");
  if (part === "head") return createHeadFaces();
  if (part === "hand") return createHandFaces(role.startsWith("left") ? -1 : 1);
  if (part === "toes") return createSoleFaces(-0.02, [0, 0.045], [0.08, 0.02]);
  if (part === "foot") {
    const [, ballY, ballZ] = children[0]?.offset ?? DEFAULT_BALL_OFFSET;
    const soleY = Math.min(ballY, -0.02) - 0.02;
    return createSoleFaces(soleY, [-0.06, 0.02 - soleY], [Math.max(ballZ, 0.05) + (children.length ? 0 : 0.08), 0.045]);
  }
  const isConnector = (child) => part === role && /^(left|right)_/.test(child.role);
  return children.flatMap((child) => createBoneFaces(child.offset, isConnector(child) ? CONNECTOR_SECTION : CROSS_SECTIONS[part]));
}

/** Return the faces of the humanoid `skeleton` at `sample` in world space, each with its joint. */
function createHumanoidFaces(skeleton, sample) {
  return skeleton.roles.flatMap((role, joint) => {
    const origin = skeleton.getPosition(joint, sample), axes = skeleton.getAxes(joint, sample);
    const toLocal = (point) => axes.map((axis) => dotVectors(axis, subtractVectors(point, origin)));
    const toWorld = ([x, y, z]) => origin.map((value, i) => value + x * axes[0][i] + y * axes[1][i] + z * axes[2][i]);
    const children = skeleton.parents.flatMap((parent, child) => (parent === joint ? [{ role: skeleton.roles[child], offset: toLocal(skeleton.getPosition(child, sample)) }] : []));
    return createJointFaces(role, children).map(({ points, tint, decals = [] }) => ({ joint, tint, points: points.map(toWorld), decals: decals.map((decal) => decal.map(toWorld)) }));
  });
}

/** Draw `faces` from the farthest to the nearest. `project` returns the screen position and the nearness of a point. */
function drawFaces(context, faces, project, getJointColour) {
  const fillPolygon = (points, ...colours) => {
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    context.closePath();
    for (const colour of colours) (context.fillStyle = colour), context.fill();
  };
  const projectedFaces = faces.map((face) => {
    const points = face.points.map(project);
    return { ...face, points, nearness: points.reduce((sum, point) => sum + point[2], 0) };
  });
  const frontFaces = projectedFaces.filter((face) => computeNormal(face.points)[2] < 0); // the screen's Y points down
  Object.assign(context, { strokeStyle: "rgba(0,0,0,0.3)", lineWidth: 0.5 });
  for (const { joint, points, tint, decals } of frontFaces.sort((a, b) => a.nearness - b.nearness)) {
    fillPolygon(points, getJointColour(joint), tint);
    context.stroke();
    for (const decal of decals) fillPolygon(decal.map(project), BLACK);
  }
}
