"use strict";
// Draws skeletons. Positions are in body sizes, Y up, with the floor at zero.

const getElement = (id) => document.getElementById(id);
const getThemeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const LABELS_TOP = 24, LABEL_HEIGHT = 14, MAX_TRAILS = 4;
const HEAT_COLOUR_STOPS = [[0, 70, 130, 190], [0.17, 140, 180, 215], [0.26, 235, 220, 150], [0.35, 240, 190, 50], [0.7, 225, 60, 45], [1, 170, 15, 45]];

function getHeatColour(heat, alpha = 1) {
  const stopIndex = Math.max(1, HEAT_COLOUR_STOPS.findIndex((stop) => heat <= stop[0]));
  const [from, to] = [HEAT_COLOUR_STOPS[stopIndex - 1], HEAT_COLOUR_STOPS[stopIndex]];
  const fraction = (heat - from[0]) / (to[0] - from[0]);
  return `rgba(${[1, 2, 3].map((i) => Math.round(from[i] + fraction * (to[i] - from[i])))},${alpha})`;
}

/** Clear `canvas` and return its 2D context, scaled to CSS pixels, with its width and height. */
function resetCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.lineCap = context.lineJoin = "round";
  return { context, width, height };
}

function drawPolyline(context, points, colour, width) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  [context.strokeStyle, context.lineWidth] = [colour, width];
  context.stroke();
}

function decompressBase64(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** Return the values of the (channels, samples) int16 differences in `text`, divided by `steps`. */
async function decodeDeltas(text, channelCount, steps) {
  const deltas = new Int16Array(await decompressBase64(text).arrayBuffer());
  const samples = deltas.length / channelCount;
  let sum = 0;
  return Float32Array.from(deltas, (delta, i) => (sum = (i % samples ? sum : 0) + delta) / steps);
}

class Skeleton {
  static async decode(encoded, steps) {
    const jointCount = encoded.bones.length;
    const positions = await decodeDeltas(encoded.position_deltas, 3 * jointCount, steps);
    const axes = encoded.axes && (await decodeDeltas(encoded.axes, 6 * jointCount, 1));
    return Object.assign(new Skeleton(), encoded, { samples: positions.length / 3 / jointCount, positions, axes });
  }

  getPosition(joint, sample) {
    return [0, 1, 2].map((axis) => this.positions[(3 * joint + axis) * this.samples + sample]);
  }

  /** Return the left, up and forward unit vectors of a humanoid's joint. They are X, Y and Z when it stands with its arms down. */
  getAxes(joint, sample) {
    const [left, forward] = [0, 3].map((first) => normalizeVector([0, 1, 2].map((axis) => this.axes[(6 * joint + first + axis) * this.samples + sample])));
    return [left, crossVectors(forward, left), forward];
  }

  /** Return the heading about Y in radians at sample 0, from the first left and right leg or arm joints. */
  getHeading() {
    for (const limb of ["leg", "arm"]) {
      const joints = ["left", "right"].map((side) => this.lanes.indexOf(`${side}_${limb}`));
      if (joints.includes(-1)) continue;
      const [left, right] = joints.map((joint) => this.getPosition(joint, 0));
      return Math.atan2(right[2] - left[2], left[0] - right[0]);
    }
    return 0;
  }

  /** Return the camera target: the root position, smoothed horizontally, at a fixed height unless the root is far from it. */
  getCameraTarget(sample, smoothingRadius) {
    const radius = Math.min(smoothingRadius, sample, this.samples - 1 - sample); // symmetric, so that a loop wraps without a jump
    const [from, to, current] = [sample - radius, sample + radius, sample].map((index) => this.getPosition(0, index));
    const smoothed = [0, 2].map((axis) => Math.min(Math.max((from[axis] + to[axis]) / 2, current[axis] - 0.3), current[axis] + 0.3));
    return [smoothed[0], Math.min(Math.max(1, current[1] - 0.4), current[1] + 1.1), smoothed[1]];
  }
}

/** Draw `skeleton` at `sample` inside `box`. `getJointStyle(joint)` returns `{ colour, isHighlighted }`. */
function drawSkeleton(context, box, skeleton, sample, camera, getJointStyle) {
  const focus = skeleton.getCameraTarget(sample, camera.smoothingRadius);
  const scale = camera.zoom * Math.min(box.height / 2.45, box.width / 2.2);
  const [cos, sin, tiltCos, tiltSin] = [camera.yaw, camera.pitch].flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
  const project = (point) => {
    const [x, y, z] = point.map((value, axis) => value - focus[axis]);
    const depth = x * sin + z * cos;
    const [screenX, screenY] = [x * cos - z * sin, y * tiltCos - depth * tiltSin];
    return [box.left + box.width / 2 + scale * screenX, box.height / 2 - scale * screenY, depth * tiltCos + y * tiltSin];
  };
  context.save();
  context.beginPath();
  context.rect(box.left, 0, box.width, box.height);
  context.clip();

  const [gridX, gridZ, faint] = [Math.round(2 * focus[0]) / 2, Math.round(2 * focus[2]) / 2, getThemeColour("faint")];
  for (let x = gridX - 2.5; x <= gridX + 2.5; x += 0.5) {
    for (let z = gridZ - 2.5; z <= gridZ + 2.5; z += 0.5) {
      context.globalAlpha = Math.max(0, 0.45 - 0.2 * Math.hypot(x - focus[0], z - focus[2]));
      drawPolyline(context, [project([x - 0.25, 0, z]), project([x + 0.25, 0, z])], faint, 1);
      drawPolyline(context, [project([x, 0, z - 0.25]), project([x, 0, z + 0.25])], faint, 1);
    }
  }
  const positions = skeleton.bones.map((_, joint) => skeleton.getPosition(joint, sample));
  const bones = skeleton.parents.map((parent, joint) => [parent, joint]).filter(([parent]) => parent >= 0);
  const lineWidth = skeleton.bones.length > 40 ? 2 : 5;
  context.globalAlpha = 0.18;
  for (const bone of bones) drawPolyline(context, bone.map((j) => project([positions[j][0], 0, positions[j][2]])), faint, lineWidth);
  context.globalAlpha = 1;
  const screenPositions = positions.map(project);
  if (skeleton.axes) {
    drawFaces(context, createHumanoidFaces(skeleton, sample), project, (joint) => getJointStyle(joint).colour);
  } else {
    for (const [parent, joint] of bones.sort((a, b) => screenPositions[a[1]][2] - screenPositions[b[1]][2])) {
      drawPolyline(context, [screenPositions[parent], screenPositions[joint]], getJointStyle(joint).colour, lineWidth);
    }
  }

  const labels = [];
  skeleton.bones.forEach((name, joint) => {
    if (!getJointStyle(joint).isHighlighted) return;
    const trail = Array.from({ length: Math.min(sample, 2 * camera.smoothingRadius) + 1 }, (_, offset) => skeleton.getPosition(joint, sample - offset));
    labels.push({ name, point: screenPositions[joint], trail, isRightSide: isRightOfRoot(skeleton, joint, camera) });
  });
  for (const { trail } of labels.length > MAX_TRAILS ? [] : labels) drawPolyline(context, trail.map(project), getThemeColour("ink"), 1);
  drawLabels(context, layOutLabels(labels, box, 1.1 * scale, context));
  context.restore();
}

/** Return whether `joint` starts on the right of the screen. Its label keeps that side while the clip plays. */
function isRightOfRoot(skeleton, joint, camera) {
  const [side] = skeleton.lanes[joint].match(/^left|^right/) ?? [];
  const isSeenFromFront = Math.cos(camera.yaw - skeleton.getHeading()) > 0;
  if (side) return (side === "left") === isSeenFromFront;
  const [x, , z] = subtractVectors(skeleton.getPosition(joint, 0), skeleton.getPosition(0, 0));
  return x * Math.cos(camera.yaw) - z * Math.sin(camera.yaw) > 0;
}

/** Return `labels` with the `x` and `y` of their text, in two columns `offset` from the centre and without overlap. */
function layOutLabels(labels, box, offset, context) {
  const capacity = Math.floor((box.height - LABELS_TOP) / LABEL_HEIGHT);
  const columns = [false, true].map((side) => labels.filter((label) => label.isRightSide === side));
  columns[1].push(...columns[0].splice(capacity));
  columns[0].push(...columns[1].splice(capacity));
  return columns.flatMap((column, side) => {
    const visibleLabels = column.slice(0, capacity).sort((a, b) => a.point[1] - b.point[1]);
    let minY = LABELS_TOP + LABEL_HEIGHT / 2;
    return visibleLabels.map((label, index) => {
      const maxY = box.height - (visibleLabels.length - index - 0.5) * LABEL_HEIGHT;
      const y = Math.min(Math.max(label.point[1], minY), maxY);
      minY = y + LABEL_HEIGHT;
      const width = Math.min(context.measureText(label.name).width, box.width / 2 - 8);
      const distance = Math.min(offset, box.width / 2 - 4 - width);
      return { ...label, x: box.left + box.width / 2 + (side ? distance : -distance - width), y, width, isRightSide: Boolean(side) };
    });
  });
}

function drawLabels(context, labels) {
  const [ink, faint, shade] = ["ink", "faint", "shade"].map(getThemeColour);
  for (const { point, x, y, width, isRightSide } of labels) {
    drawPolyline(context, [point, [isRightSide ? x - 3 : x + width + 3, y]], faint, 0.7);
    drawPolyline(context, [point, [point[0], point[1] + 0.01]], ink, 5);
  }
  for (const { name, x, y, width } of labels) {
    Object.assign(context, { strokeStyle: shade, lineWidth: 4, fillStyle: ink });
    context.strokeText(name, x, y + 4, width);
    context.fillText(name, x, y + 4, width);
  }
}
