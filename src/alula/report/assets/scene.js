// The 3D skeleton, which can be turned. x is right, y is down and z points away from the camera.

import { paintSkeleton, prepare, stroke, theme } from "./canvas.js";

export class Scene {
  azimuth = 30;
  elevation = 18;
  points = [];
  radius = 1;

  constructor(canvas, run) {
    Object.assign(this, { canvas, run });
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

  /** Show a pose's points at the scale of the largest of its `neighbours` in time, so that a wingbeat does not zoom. */
  show(points, neighbours) {
    for (const each of neighbours) {
      each.radius ??= Math.max(...this.run.pointsOf(each).map(({ xyz }) => (xyz ? Math.hypot(...xyz) : 0)));
    }
    this.points = points;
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
    const places = this.points.map(({ xyz }) => xyz?.map((value) => value / this.radius));

    // A floor and a shadow give the eye its depth. The floor is level with the camera, not with the real ground.
    const floor = 0.8;
    for (let line = -0.75; line < 0.8; line += 0.25) {
      stroke(pen, [project([line, floor, -0.75]), project([line, floor, 0.75])], "#93a1b126", 1);
      stroke(pen, [project([-0.75, floor, line]), project([0.75, floor, line])], "#93a1b126", 1);
    }
    for (const ends of this.run.skeleton.edges.map((edge) => edge.map((end) => places[end]))) {
      if (ends.every(Boolean)) stroke(pen, ends.map(([x, , z]) => project([x, floor, z])), "#34404f", 3);
    }
    Object.assign(pen, { fillStyle: theme("muted"), textAlign: "center", textBaseline: "top" });
    pen.fillText("camera side", ...project([0, floor, -0.8]).slice(0, 2));

    const joints = this.points.map(({ state, corrected }, index) => {
      if (!places[index]) return null;
      const [x, y, depth] = project(places[index]);
      return { x, y, depth, seen: state === "seen", corrected };
    });
    paintSkeleton(pen, this.run, joints, 3);
  }
}
