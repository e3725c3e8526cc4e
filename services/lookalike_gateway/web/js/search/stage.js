// The query picture, on which a box is drawn or an object is picked.

import { fill, h, svg } from "../dom.js";
import { corners, overlay, showPreview, spotlight } from "../pictures.js";

// In screen pixels: a shorter drag is a click, and a press this near a corner takes hold of it.
const LEAST_DRAG = 8;
const GRIP = 14;
const KEY_STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "Arrow keys move the box, Shift and arrows resize it, Enter searches, Escape clears.";

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const area = ({ box }) => box[2] * box[3];

/** `onBox` hears a box in the original's pixels, or null; `onObject` hears an object's number. */
export function stage(preview, { onBox, onObject }) {
  const { width, height, objects } = preview;
  const selection = svg("g");
  // The small ones go on top, where the pointer can reach them.
  const shapes = objects
    .toSorted((a, b) => area(b) - area(a))
    .map((each) =>
      svg("polygon.object", { points: each.outline.join(" "), "data-object": each.number }),
    );
  const element = h(
    "div.frame.whole.stage",
    { "--ratio": width / height, tabindex: 0, role: "application", "aria-label": `Query. ${KEYS}` },
    showPreview(h("img.picture", { alt: "", draggable: "false" }), preview.blob),
    overlay(preview, selection, shapes),
  );
  let chosen = {};
  let box = null;
  let drag = null;

  function draw(newBox, outline = newBox && corners(newBox)) {
    box = newBox;
    const grips = box && svg("path.grips", { d: outline.map((point) => `M${point}h0`).join("") });
    fill(selection, outline && spotlight(preview, outline), grips);
  }

  const middle = () => [width / 4, height / 4, width / 2, height / 2];
  const restore = () => draw(chosen.box, chosen.outline);
  const scale = () => width / element.getBoundingClientRect().width;
  const moved = ([x, y, w, h], dx, dy) => [
    clamp(x + dx, 0, width - w),
    clamp(y + dy, 0, height - h),
    w,
    h,
  ];

  function pointOf(event) {
    const { left, top } = element.getBoundingClientRect();
    const [x, y] = [(event.clientX - left) * scale(), (event.clientY - top) * scale()];
    return [clamp(x, 0, width), clamp(y, 0, height)];
  }

  /** How a drag from `start` turns the pointer's place into a box: by resizing, moving or anew. */
  function shaper(start) {
    const held = box;
    const points = held ? corners(held) : [];
    const grip = points.findIndex((corner) => distance(corner, start) < GRIP * scale());
    if (grip >= 0) return (point) => between(points[(grip + 2) % 4], point);
    if (held && contains(held, start)) return ([x, y]) => moved(held, x - start[0], y - start[1]);
    return (point) => between(start, point);
  }

  function commit() {
    const rounded = box.map(Math.round);
    if (Math.min(rounded[2], rounded[3]) >= Math.max(1, LEAST_DRAG * scale())) onBox(rounded);
    else restore();
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const start = pointOf(event);
    drag = { start, shape: shaper(start), object: event.target.dataset.object };
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.begun ||= distance(pointOf(event), drag.start) > LEAST_DRAG * scale();
    if (drag.begun) draw(drag.shape(pointOf(event)));
  });
  element.addEventListener("pointerup", () => {
    if (drag?.begun) commit();
    else if (drag?.object) onObject(Number(drag.object));
    drag = null;
  });
  element.addEventListener("pointercancel", () => {
    drag = null;
    restore();
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && box) commit();
    if (event.key === "Escape") onBox(null);
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [dx, dy] = [width, height].map((side, i) => side * KEY_STEP * ARROWS[event.key][i]);
    if (!box) return draw(middle());
    const [x, y, w, h] = box;
    const sides = [
      clamp(w + dx, width * KEY_STEP, width - x),
      clamp(h + dy, height * KEY_STEP, height - y),
    ];
    draw(event.shiftKey ? [x, y, ...sides] : moved(box, dx, dy));
  });

  return {
    element,
    keys: KEYS,
    /** Show a `box`, an object's `outline`, or neither. */
    select(newChoice) {
      chosen = newChoice;
      restore();
    },
    light(number) {
      for (const shape of shapes)
        shape.classList.toggle("lit", shape.dataset.object === `${number}`);
    },
  };
}

const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);
const contains = ([x, y, w, h], [u, v]) => u > x && u < x + w && v > y && v < y + h;

function between([x, y], [u, v]) {
  return [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
}
