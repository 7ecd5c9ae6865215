// The 3D skeleton, which can be turned. x is right, y is down and z points away from the camera.

class Scene {
  azimuth = 30;
  elevation = 18;
  points = [];
  radius = 1;

  constructor(canvas) {
    this.canvas = canvas;
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (event.buttons) this.turnTo(this.azimuth - event.movementX * 0.6, this.elevation + event.movementY * 0.6);
    };
    canvas.onkeydown = (event) => {
      const turn = { ArrowLeft: [10, 0], ArrowRight: [-10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] }[event.key];
      if (!turn) return;
      event.preventDefault();
      this.turnTo(this.azimuth + turn[0], this.elevation + turn[1]);
    };
  }

  turnTo(azimuth, elevation) {
    Object.assign(this, { azimuth, elevation: Math.max(-90, Math.min(90, elevation)) });
    this.paint();
  }

  /** Show a pose at the scale of the largest of its `neighbours` in time, so that a wingbeat does not zoom. */
  show(pose, neighbours) {
    for (const each of neighbours) {
      each.radius ??= Math.max(...pointsOf(each).map(({ solid }) => (solid ? Math.hypot(...solid) : 0)));
    }
    this.points = pose ? pointsOf(pose) : [];
    this.radius = Math.max(1e-9, ...neighbours.map((each) => each.radius));
    this.paint();
  }

  paint() {
    const { pen, width, height } = prepare(this.canvas);
    const [turn, tilt] = [this.azimuth, this.elevation].map((degrees) => (degrees * Math.PI) / 180);
    const scale = 0.4 * Math.min(width, height);
    const project = ([x, y, z]) => {
      const [right, away] = [x * Math.cos(turn) + z * Math.sin(turn), z * Math.cos(turn) - x * Math.sin(turn)];
      const [down, depth] = [y * Math.cos(tilt) - away * Math.sin(tilt), y * Math.sin(tilt) + away * Math.cos(tilt)];
      return [width / 2 + right * scale, height * 0.45 + down * scale, depth];
    };
    const places = this.points.map(({ solid }) => solid?.map((value) => value / this.radius));

    // A floor and a shadow give the eye its depth. The floor is level with the camera, not with the real ground.
    const floor = 0.8;
    for (let line = -0.75; line < 0.8; line += 0.25) {
      stroke(pen, [project([line, floor, -0.75]), project([line, floor, 0.75])], "#93a1b126", 1);
      stroke(pen, [project([-0.75, floor, line]), project([0.75, floor, line])], "#93a1b126", 1);
    }
    for (const ends of run.edges.map((edge) => edge.map((end) => places[end]))) {
      if (ends.every(Boolean)) stroke(pen, ends.map(([x, , z]) => project([x, floor, z])), "#34404f", 3);
    }
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "center", textBaseline: "top" });
    pen.fillText("camera side", ...project([0, floor, -0.8]).slice(0, 2));

    const spots = places.map((place, index) => place && { at: project(place), seen: this.points[index].state === "seen" });
    paintSkeleton(pen, spots, 3);
  }
}
