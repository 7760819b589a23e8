// Plays the selected clip in the skeleton view and draws its heat lanes.

const LANES_LEFT = 64, LANE_HEIGHT = 14, LANES_TOP = 8;
const LEAD_IN_SECONDS = 1 / 3, SEAM_MARGIN_SECONDS = 0.6;

const player = {
  clip: null,
  skeletons: [],
  finding: null,
  frame: 0,
  animationRequest: 0,
  camera: { yaw: 0, pitch: 0.28, zoom: 1, smoothingRadius: 8 },

  openClip(clip, playback, skeletons) {
    this.pause();
    Object.assign(this, { clip, playback, skeletons, finding: null, laneImage: null });
    getElement("player").hidden = !skeletons.length;
    if (!skeletons.length) return;
    Object.assign(this.camera, { yaw: skeletons[0].getHeading() + 0.9, smoothingRadius: Math.ceil(clip.fps / playback.frame_step / 4) });
    this.selectFinding(null);
    this.seek(clip.first_frame);
  },

  /** Play `finding` in a loop, from just before its worst frame. Null restores the whole clip as the range. */
  selectFinding(finding) {
    this.finding = finding;
    for (const button of getElement("findings").children) button.ariaPressed = button.finding === finding;
    getElement("whole").hidden = !finding;
    getElement("whole").textContent = finding ? `Looping ${finding.check} ✕` : "";
    if (!finding || !this.skeletons.length) return this.seek(this.frame);
    const [[first]] = this.getLoopRanges();
    const peak = finding.peak ?? finding.start;
    this.seek(finding.check === "loop_seam" ? first : Math.max(first, peak - LEAD_IN_SECONDS * this.clip.fps));
    this.play();
    getElement("stage").scrollIntoView({ block: "nearest" });
  },

  /** Return the inclusive frame ranges that playback cycles through. A seam is the clip's end, then its start. */
  getLoopRanges() {
    const { finding, clip: { first_frame: first, last_frame: last, fps } } = this;
    if (!finding) return [[first, last]];
    if (finding.check === "loop_seam") {
      const margin = SEAM_MARGIN_SECONDS * fps;
      return last - first > 2 * margin + 1 ? [[last - margin, last], [first, first + margin]] : [[first, last]];
    }
    const margin = LEAD_IN_SECONDS * fps;
    return [[Math.max(first, finding.start - margin), Math.min(last, finding.end + margin)]];
  },

  seek(frame) {
    if (!this.skeletons.length) return;
    this.frame = Math.min(Math.max(frame, this.clip.first_frame), this.clip.last_frame);
    getElement("frame").value = Math.round(this.frame);
    this.drawStage();
    this.drawLanes();
  },

  play() {
    this.pause();
    let previousTime = performance.now(), position = this.frame;
    const advanceFrame = (now) => {
      const ranges = this.getLoopRanges();
      const index = ranges.findIndex(([first, last]) => position >= first && position < last + 1);
      position += (Math.min(Math.max(now - previousTime, 0), 100) / 1000) * this.clip.fps * getElement("speed").value;
      if (index < 0 || position >= ranges[index][1] + 1) position = ranges[(index + 1) % ranges.length][0];
      previousTime = now;
      this.seek(position);
      this.animationRequest = requestAnimationFrame(advanceFrame);
    };
    this.animationRequest = requestAnimationFrame(advanceFrame);
    getElement("play").textContent = "Pause";
  },

  togglePlayback() {
    if (this.animationRequest) this.pause();
    else if (this.skeletons.length) this.play();
  },

  stepFrames(count) {
    this.pause();
    this.seek(Math.round(this.frame) + count);
  },

  pause() {
    cancelAnimationFrame(this.animationRequest);
    this.animationRequest = 0;
    getElement("play").textContent = "Play";
  },

  drawStage() {
    const { context, width, height } = resetCanvas(getElement("stage"));
    const { clip, playback, skeletons } = this;
    const sample = Math.min(Math.max(Math.round((this.frame - playback.first_frame) / playback.frame_step), 0), skeletons[0].samples - 1);
    const getTargetStyle = (joint) => ({
      colour: getHeatColour((clip.heat[skeletons[0].lanes[joint]] ?? clip.heat.body)[Math.round(this.frame) - clip.first_frame]),
      isHighlighted: this.finding?.bones.includes(skeletons[0].bones[joint]),
    });
    const sourceStyle = { colour: getThemeColour("faint") };
    skeletons.forEach((skeleton, index) => {
      const box = { left: (width * (skeletons.length - 1 - index)) / skeletons.length, width: width / skeletons.length, height };
      drawSkeleton(context, box, skeleton, sample, this.camera, index ? () => sourceStyle : getTargetStyle);
      context.fillStyle = sourceStyle.colour;
      if (skeletons.length > 1) context.fillText(index ? "Source" : "Target", box.left + 10, 20);
    });
  },

  /** Render the heat lanes `width` pixels wide. The caller caches the image, since a clip may have 100,000 frames. */
  paintLanes(width) {
    const laneImage = new OffscreenCanvas(width, Object.keys(this.clip.heat).length * LANE_HEIGHT);
    const context = laneImage.getContext("2d");
    Object.values(this.clip.heat).forEach((heat, lane) => {
      for (let x = 0; x < width; x++) {
        const start = Math.floor((x * heat.length) / width);
        const peak = Math.max(...heat.slice(start, Math.max(Math.floor(((x + 1) * heat.length) / width), start + 1)));
        context.fillStyle = getHeatColour(peak, Math.min(1, 0.25 + 3 * peak));
        context.fillRect(x, lane * LANE_HEIGHT, 1, LANE_HEIGHT - 2);
      }
    });
    return laneImage;
  },

  drawLanes() {
    const { context, width, height } = resetCanvas(getElement("lanes"));
    const { clip } = this;
    const laneWidth = Math.max(width - LANES_LEFT, 1);
    if (this.laneImage?.width !== laneWidth) this.laneImage = this.paintLanes(laneWidth);
    const x = (frame) => LANES_LEFT + (laneWidth * (frame - clip.first_frame)) / (clip.last_frame - clip.first_frame + 1);
    context.drawImage(this.laneImage, LANES_LEFT, LANES_TOP);
    context.fillStyle = getThemeColour("faint");
    Object.keys(clip.heat).forEach((name, lane) => context.fillText(name.replace("_", " "), 0, LANES_TOP + lane * LANE_HEIGHT + 10));
    context.fillText(clip.first_frame, LANES_LEFT, height - 3);
    context.textAlign = "right";
    context.fillText(clip.last_frame, width, height - 3);
    context.fillStyle = getThemeColour("ink");
    if (this.finding) context.fillRect(x(this.finding.start), 2, Math.max(x(this.finding.end + 1) - x(this.finding.start), 2), 3);
    context.fillRect(x(Math.round(this.frame) + 0.5) - 1, 0, 2, LANES_TOP + this.laneImage.height);
  },
};

/** Call `callback` on pointer down on `element`, and on each move while a button is held. */
function addDragHandler(element, callback) {
  element.onpointerdown = (event) => (element.setPointerCapture(event.pointerId), callback(event));
  element.onpointermove = (event) => event.buttons && callback(event);
}

addDragHandler(getElement("lanes"), (event) => {
  const { first_frame: first, last_frame: last } = player.clip;
  player.pause();
  player.seek(Math.floor(first + ((event.offsetX - LANES_LEFT) / player.laneImage.width) * (last - first + 1)));
});
addDragHandler(getElement("stage"), (event) => {
  player.camera.yaw -= event.movementX / 120;
  player.camera.pitch = Math.min(Math.max(player.camera.pitch + event.movementY / 120, 0), 1.5);
  player.drawStage();
});
getElement("stage").onwheel = (event) => {
  if (!event.ctrlKey) return; // without Ctrl, the wheel scrolls the page
  event.preventDefault();
  player.camera.zoom = Math.min(Math.max(player.camera.zoom * Math.exp(-event.deltaY / 400), 0.3), 5);
  player.drawStage();
};
getElement("play").onclick = () => player.togglePlayback();
getElement("back").onclick = () => player.stepFrames(-1);
getElement("ahead").onclick = () => player.stepFrames(1);
getElement("whole").onclick = () => player.selectFinding(null);
new ResizeObserver(() => player.clip && player.seek(player.frame)).observe(getElement("stage"));
