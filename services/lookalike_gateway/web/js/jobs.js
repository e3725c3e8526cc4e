// What all jobs have in common: being shown, being cancelled, and how they read while they run.

import { post } from "./api.js";
import { capital, dotted, duration } from "./format.js";
import { refresh } from "./server.js";
import { signal } from "./ui.js";

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** The job that this tab started last. It is `seen` once its card has been brought into sight. */
export const lastStarted = signal({});

export async function showJob(job) {
  lastStarted.value = job;
  await refresh();
}

export async function cancelJob(id) {
  await post(`v1/jobs/${id}/cancel`);
  await refresh();
}

export function progressText({ stage, rate, seconds_left: left }) {
  const speed = rate && `${rate.toFixed(rate < 10 ? 1 : 0)} a second`;
  return dotted(capital(stage), speed, left && `about ${duration(left)} left`);
}
