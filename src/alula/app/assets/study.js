// What the server says of the study, kept up to date, and the job that is running.

import { $ } from "../../report/assets/dom.js";
import { get, post } from "./api.js";
import { resolve, tell, warn } from "./notices.js";

const POLL_MS = 1000;
const JOBS = { suggest: "Picking frames", train: "Training", predict: "Predicting", measure: "Measuring" };

export const study = { job: null };
const listeners = [];

export const onStudyChange = (listener) => listeners.push(listener);
export const isBusy = () => study.job?.state === "running";
export const jobName = ({ kind }) => JOBS[kind] ?? "Exporting";

export async function refreshStudy() {
  Object.assign(study, await get("study/state"));
  await Promise.all(listeners.map((listener) => listener()));
}

/** Post a change, and show its effect. */
export async function changeStudy(name, body) {
  try {
    const result = await post(`study/${name}`, body);
    resolve();
    return result;
  } finally {
    await refreshStudy();
  }
}

export async function startJob(task) {
  showJob(await post("study/start", { task }));
  resolve();
  await refreshStudy();
}

export async function watchJobs() {
  try {
    const before = study.job;
    showJob(await get("study/job"));
    resolve("server");
    if (before?.state === "running" && !isBusy()) {
      await refreshStudy();
      announce(study.job);
    }
  } finally {
    setTimeout(watchJobs, POLL_MS);
  }
}

function announce(job) {
  if (job.state === "failed") warn(`${jobName(job)} failed: ${job.message}`);
  else if (job.state === "cancelled") tell(`${jobName(job)} was cancelled`);
  else if (job.kind.startsWith("export"))
    warn(job.message); // it names a folder, so it stays to be read
  else tell(job.message);
}

function showJob(job) {
  study.job = job;
  $("#job").hidden = !isBusy();
  if (!isBusy()) return;
  const left = job.seconds_left > 90 ? `${Math.round(job.seconds_left / 60)} min` : `${Math.ceil(job.seconds_left)} s`;
  const isMeasured = job.share !== null && job.share < 1;
  const stage = job.share === 1 ? "finishing this step" : job.stage;
  $("#job-text").textContent = `${jobName(job)}: ${stage}${isMeasured && job.seconds_left ? `, ${left} left` : ""}`;
  if (isMeasured) $("#job-bar").value = job.share;
  else $("#job-bar").removeAttribute("value");
}

$("#cancel").onclick = async () => {
  await post("study/cancel");
  tell("Stopping…");
};
