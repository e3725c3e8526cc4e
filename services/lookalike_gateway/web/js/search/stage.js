// The query picture, on which a box is drawn or an object is picked.

import { BlobPicture, corners, overlay, spotlight } from "../pictures.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";

// In screen pixels: a shorter drag is a click, and a press this near a corner or an edge holds it.
const LEAST_DRAG = 8;
const GRIP = 14;
const KEY_STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const KEYS =
  "Arrow keys move the box, Shift and arrows resize it, Enter searches, Escape clears.";

/**
 * Shows a `box` or an object's `outline`, and the object that is `lit`. `onBox` is given a box in
 * the original's pixels, or null. `onObject` is given the object that was picked.
 */
export function Stage({ preview, box: chosen, outline, lit, onBox, onObject }) {
  const { width, height, objects } = preview;
  const [element, drag] = [useRef(), useRef(null)];
  const [sketch, draw] = useState(null);
  useLayoutEffect(() => draw(null), [`${chosen}`, `${outline}`]);
  const box = sketch ?? chosen;

  const scale = () => width / element.current.getBoundingClientRect().width;
  const moved = ([x, y, w, h], dx, dy) => [
    clamp(x + dx, 0, width - w),
    clamp(y + dy, 0, height - h),
    w,
    h,
  ];

  function pointOf(event) {
    const { left, top } = element.current.getBoundingClientRect();
    const [x, y] = [(event.clientX - left) * scale(), (event.clientY - top) * scale()];
    return [clamp(x, 0, width), clamp(y, 0, height)];
  }

  /** A drag from a corner resizes the box, one from an edge moves it, and any other draws anew. */
  function dragAction(start) {
    const [points, reach] = [box ? corners(box) : [], GRIP * scale()];
    const grip = points.findIndex((corner) => distance(corner, start) < reach);
    if (grip >= 0) return (point) => between(points[(grip + 2) % 4], point);
    const onEdge = box && contains(box, start, reach / 2) && !contains(box, start, -reach / 2);
    if (onEdge) return ([x, y]) => moved(box, x - start[0], y - start[1]);
    return (point) => between(start, point);
  }

  function commit(drawn) {
    const rounded = drawn.map(Math.round);
    draw(null);
    if (Math.min(rounded[2], rounded[3]) >= Math.max(1, LEAST_DRAG * scale())) onBox(rounded);
  }

  const events = {
    onPointerDown(event) {
      if (event.button !== 0) return;
      const start = pointOf(event);
      const object = objects[event.target.dataset.object];
      drag.current = { start, shape: dragAction(start), object };
      element.current.setPointerCapture(event.pointerId);
    },
    onPointerMove(event) {
      const [now, point] = [drag.current, pointOf(event)];
      if (now?.box || (now && distance(point, now.start) > LEAST_DRAG * scale())) {
        draw((now.box = now.shape(point)));
      }
    },
    onPointerUp() {
      if (drag.current?.box) commit(drag.current.box);
      else if (drag.current?.object) onObject(drag.current.object);
      drag.current = null;
    },
    onPointerCancel: () => draw((drag.current = null)),
    onKeyDown(event) {
      if (event.key === "Enter" && box) commit(box);
      if (event.key === "Escape") sketch ? draw(null) : onBox(null);
      if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      if (!box) return draw([width / 4, height / 4, width / 2, height / 2]);
      const [dx, dy] = [width, height].map((side, i) => side * KEY_STEP * ARROWS[event.key][i]);
      const [x, y, w, h] = box;
      const sides = [
        clamp(w + dx, width * KEY_STEP, width - x),
        clamp(h + dy, height * KEY_STEP, height - y),
      ];
      draw(event.shiftKey ? [x, y, ...sides] : moved(box, dx, dy));
    },
  };

  const marked = box ? corners(box) : outline;
  const shape = ({ number, outline }) =>
    html`<polygon
      class="object ${number === lit ? "lit" : ""}"
      points=${outline.join(" ")}
      data-object=${number}
    />`;
  return html`<div
    ref=${element}
    class="frame whole stage"
    style=${{ "--ratio": width / height }}
    tabindex="0"
    role="application"
    aria-label="Query. ${KEYS}"
    ...${events}
  >
    <${BlobPicture} blob=${preview.blob} alt="" />
    ${overlay(preview, [
      marked && spotlight(preview, marked),
      box && html`<path class="grips" d=${marked.map((point) => `M${point}h0`).join("")} />`,
      // The small ones go on top, where the pointer can reach them.
      objects.toSorted((a, b) => area(b) - area(a)).map(shape),
    ])}
  </div>`;
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const area = ({ box }) => box[2] * box[3];
const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);

function contains([x, y, w, h], [u, v], margin) {
  return u > x - margin && u < x + w + margin && v > y - margin && v < y + h + margin;
}

function between([x, y], [u, v]) {
  return [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
}
