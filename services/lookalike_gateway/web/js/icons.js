// Line icons on a 24-unit grid.

import { html } from "./ui.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const square = (x, y, side) => {
  const edge = side - 4;
  return `M${x + 2} ${y}h${edge}q2 0 2 2v${edge}q0 2-2 2h${-edge}q-2 0-2-2v${-edge}q0-2 2-2`;
};

const PATHS = {
  add: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v3q0 2 2 2h12q2 0 2-2v-3",
  alert: `${circle(12, 12, 9)}M12 7.5v5.5M12 16.4v.1`,
  alerts: "M4.5 17q2-2 2-7.5a5.5 5.5 0 0 1 11 0q0 5.5 2 7.5zM10 20.5h4",
  browse: square(4, 4, 6.5) + square(13.5, 4, 6.5) + square(4, 13.5, 6.5) + square(13.5, 13.5, 6.5),
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "m6 6 12 12M18 6 6 18",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M4 15v3q0 2 2 2h12q2 0 2-2v-3",
  duplicates: `${square(8, 8, 12)}M4 15V6q0-2 2-2h9`,
  filter: "M4 7h16M7 12h10M10 17h4",
  folder: "M3 7q0-2 2-2h4l2 2.5h8q2 0 2 2V17q0 2-2 2H5q-2 0-2-2z",
  info: `${circle(12, 12, 9)}M12 11v5.5M12 7.5v.1`,
  leave: "M10 4H6Q4 4 4 6v12q0 2 2 2h4M10 12h10M16 8l4 4-4 4",
  like: "M8 11l4-7q2.5 0 2 3l-.5 3H18q2.4 0 2 2.4l-1 5.6q-.4 2-2.4 2H8zM8 11H4v9h4",
  link: "m9.5 14.5 5-5M11 6.5l1-1a4.6 4.6 0 0 1 6.5 6.5l-1 1M13 17.5l-1 1A4.6 4.6 0 0 1 5.5 12l1-1",
  minus: "M5 12h14",
  more: circle(5, 12, 0.8) + circle(12, 12, 0.8) + circle(19, 12, 0.8),
  next: "m9 5 7 7-7 7",
  picture: `${square(3.5, 3.5, 17)}${circle(9, 9, 1.5)}M5 20l10-8.5 5.5 4.5`,
  play: "M7.5 4.5v15l12-7.5z",
  plus: "M5 12h14M12 5v14",
  previous: "m15 5-7 7 7 7",
  review: `M4 5v6.5l9 9 7.5-7.5-9-9H5q-1 0-1 1${circle(8.5, 8.5, 0.6)}`,
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5 20 20`,
  settings: `M4 8h9M17 8h3M4 16h3M11 16h9${circle(15, 8, 2)}${circle(9, 16, 2)}`,
  sync: "M19.5 10A7.7 7.7 0 0 0 5.5 8M5 4v4.5h4.5M4.5 14a7.7 7.7 0 0 0 14 2M19 20v-4.5h-4.5",
  trash: "M4 7h16M9.5 7V4h5v3M6 7l1 11q.2 2 2 2h6q1.8 0 2-2l1-11",
  unlike: "M8 13l4 7q2.5 0 2-3l-.5-3H18q2.4 0 2-2.4L19 6q-.4-2-2.4-2H8zM8 13H4V4h4",
  wait: `${circle(12, 12, 9)}M12 7v5l3 2`,
};

export const icon = (name) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg> `;
