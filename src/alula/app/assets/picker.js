// The dialog in which the user looks through the footage and picks frames to label.

import { prepare } from "../../report/assets/canvas.js";
import { $ } from "../../report/assets/dom.js";
import { viewOf } from "../../report/assets/overlay.js";
import { get, getPicture, latestOnly, post } from "./api.js";
import { fillList } from "./controls.js";
import { study } from "./study.js";

const UNKNOWN_LENGTH = 1000; // the slider's reach in a video that states none; the number box goes further
const dialog = $("#picker");
const { file, slider, frame, note, done } = dialog.firstElementChild.elements;
const chosen = () => ({ file: Number(file.value), frame: Number(frame.value) });

let tally = "";

/** The dialog covers the page's notices, so it shows its own faults. */
const reporting = (work) => async (event) => {
  try {
    await work(event);
    note.value = tally;
  } catch (error) {
    note.value = error.message;
  }
};

const showFrame = latestOnly(
  reporting(async () => {
    const picture = await getPicture("label/footage_picture", chosen());
    const { pen, width, height } = prepare(dialog.querySelector("canvas"));
    const { left, top, scale } = viewOf({ x: 0, y: 0, width: picture.width, height: picture.height }, width, height);
    pen.drawImage(picture, left, top, picture.width * scale, picture.height * scale);
    picture.close();
  }),
);

async function openFile() {
  slider.value = frame.value = 0;
  const length = await get("label/footage_length", { file: file.value }).catch(() => null); // the picture will say why
  Object.assign(slider, { max: (length ?? UNKNOWN_LENGTH) - 1, value: frame.value });
  await showFrame();
}

/** Gives the id of the first frame that was added, if any, once the dialog closes. */
export function pickFrames() {
  const added = [];
  tally = "";
  fillList(file, [...study.footage.entries()]);
  file.onchange = openFile;
  slider.oninput = frame.oninput = ({ target }) => {
    slider.value = frame.value = target.value;
    showFrame();
  };
  done.onclick = () => dialog.close();
  dialog.onsubmit = reporting(async (event) => {
    event.preventDefault();
    const picked = chosen();
    added.push(await post("label/pick", picked));
    tally = `Added frame ${picked.frame}. Picked so far: ${new Set(added).size}`;
  });
  dialog.showModal();
  openFile();
  return new Promise((answer) => dialog.addEventListener("close", () => answer(added[0]), { once: true }));
}
