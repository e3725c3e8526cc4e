// How any job reads while it runs.

import { post } from "./api.js";
import { capital, dotted, duration } from "./format.js";

export const isActive = (job) => job.status === "queued" || job.status === "running";

export const cancelJob = (job) => post(`/v1/jobs/${job.id}/cancel`);

export function progressText({ stage, rate, seconds_left: left }) {
  const speed = rate && `${rate.toFixed(rate < 10 ? 1 : 0)} a second`;
  return dotted(capital(stage), speed, left && `about ${duration(left)} left`);
}
