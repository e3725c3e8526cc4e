// How any job reads while it runs.

import { post } from "./api.js";
import { capital, dotted, duration } from "./format.js";
import { refresh } from "./server.js";

export const isActive = (job) => job.status === "queued" || job.status === "running";

export async function cancelJob(id) {
  await post(`v1/jobs/${id}/cancel`);
  await refresh();
}

export function progressText({ stage, rate, seconds_left: left }) {
  const speed = rate && `${rate.toFixed(rate < 10 ? 1 : 0)} a second`;
  return dotted(capital(stage), speed, left && `about ${duration(left)} left`);
}
