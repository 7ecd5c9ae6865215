// The Train step: training, predicting, and how good each model is.

import { prepare, stroke } from "../../report/assets/canvas.js";
import { $, countText, element } from "../../report/assets/dom.js";
import { onScreen, viewOf } from "../../report/assets/overlay.js";
import { get, getPicture } from "./api.js";
import { fillList } from "./controls.js";
import { boxAround, paintAnimal } from "./label_paint.js";
import { squareAround } from "./stage.js";
import { changeStudy, isBusy, jobName, startJob, study } from "./study.js";

const MISS = "#f43f5e";
const pixelText = (error) => `${error.toFixed(1)} px`;

function onSubmit(form, taskOf) {
  form.onsubmit = (event) => {
    event.preventDefault();
    return startJob(taskOf(form.elements));
  };
}

export class TrainStep {
  constructor() {
    onSubmit($("#train-form"), ({ minutes, start }) => ({
      kind: "train",
      minutes: minutes.valueAsNumber,
      start: start.value || null,
    }));
    onSubmit($("#predict-form"), ({ footage, animals, fps, overlays }) => ({
      kind: "predict",
      model: study.model,
      footage: footage.value ? Number(footage.value) : null,
      max_animals: animals.valueAsNumber || null,
      fps: fps.valueAsNumber || null,
      overlays: overlays.checked,
    }));
    onSubmit($("#export-form"), ({ format }) => ({ kind: "export labels", format: format.value }));
  }

  reload() {
    const { counts, models, model, footage, job } = study;
    const { done = 0, draft = 0 } = counts;
    const tooFew =
      done < study.fewestToTrain &&
      `Label at least ${study.fewestToTrain} frames first; ${done} are done. 20 make a start, and 50 to 100 a good model.`;
    const waiting = draft ? ` ${countText(draft, "frame")} with unaccepted points will be left out.` : "";
    const cannotTrain = study.cannotTrain || tooFew;
    $("#train-note").textContent = cannotTrain || `${countText(done, "frame")} are labelled.${waiting}`;
    const cannotPredict =
      (!footage.length && "Add photos or videos first, under Set up.") ||
      (!model && "Train a model first, or choose one.");
    $("#predict-note").textContent = cannotPredict || `With ${model}. The result opens under Proofread.`;
    $("#train-form button").disabled = Boolean(cannotTrain) || isBusy();
    $("#predict-form button").disabled = Boolean(cannotPredict) || isBusy();
    $("#export-form button").disabled = !done || isBusy();
    const { start } = $("#train-form").elements;
    fillList(
      start,
      [["", "a general image network"], ...models.map(({ name }) => [name, name])],
      model === this.model ? start.value : model,
    );
    this.model = model;
    fillList($("#predict-form").elements.footage, [["", `All ${footage.length}`], ...footage.entries()]);
    fillList(
      $("#export-form").elements.format,
      study.formats.map((name) => [name, name]),
    );
    $("#last-job").textContent = job && !isBusy() ? `${jobName(job)}: ${job.state}. ${job.message}` : "";
    this.showModels();
  }

  showModels() {
    const inUse = study.models.find(({ name }) => name === study.model);
    const shown = JSON.stringify([study.models, study.model]);
    if (shown === this.shown) return;
    this.shown = shown;
    const hadFocus = $("#models").contains(document.activeElement);
    $("#models tbody").replaceChildren(...[...study.models, { name: null }].map(modelRow));
    if (hadFocus) $("#models :checked")?.focus();
    $("#worst-title").hidden = !inUse?.worst?.length;
    $("#worst").replaceChildren(...(inUse?.worst ?? []).map(worstFrame));
  }
}

function modelRow({ name, own, trained_on, error_px, count, too_few }) {
  const radio = element("input", {
    type: "radio",
    name: "model",
    checked: name === study.model,
    onchange: () => changeStudy("use_model", { name }),
  });
  const cells = [
    element("label", {}, radio, ` ${name ?? "none"}${name && !own ? " (bundled)" : ""}`),
    trained_on ?? "",
    typeof error_px === "number" ? pixelText(error_px) : "",
    count ? `${count}${too_few ? ". Too few to rely on" : ""}` : "",
  ];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function worstFrame({ id, error_px, misses }) {
  const canvas = element("canvas", {});
  Promise.all([getPicture("label/picture", { id }), get("label/frame", { id })]).then(([picture, { labels }]) => {
    const box = boxAround(labels.animals) ?? [0, 0, picture.width, picture.height];
    const { pen, width, height } = prepare(canvas);
    const view = viewOf(squareAround(box, 1.5), width, height);
    pen.drawImage(picture, view.left, view.top, picture.width * view.scale, picture.height * view.scale);
    for (const [index, animal] of labels.animals.entries()) paintAnimal(pen, view, study, animal, index);
    for (const ends of misses)
      stroke(
        pen,
        ends.map((end) => onScreen(view, end)),
        MISS,
        2.5,
      );
    picture.close();
  });
  const onclick = () => location.assign(`#label/${id}`);
  return element(
    "button",
    { onclick, title: "Open the frame to check its labels" },
    canvas,
    `${pixelText(error_px)} off`,
  );
}
