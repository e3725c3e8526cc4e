// Two pictures of a group at full resolution: side by side, or as their difference. Both panes zoom
// and scroll as one.

import { Button, Facts, Segmented, stepButtons } from "../controls.js";
import { percent } from "../format.js";
import { Dialog, Warning } from "../notices.js";
import { PartSlider, useParts } from "../parts.js";
import { BlobPicture, FULL_SIDE, Picture, usePreview } from "../pictures.js";
import { fileFacts, ownFacts } from "../record.js";
import { closeOpened, correct, route } from "../route.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { Extras, turnName } from "./differences.js";
import { Keep, whyBest } from "./group.js";
import { Conflicts, doubtOf } from "./resolving.js";

const ZOOM = { step: 2, most: 4 }; // The most is in screen pixels to one of the picture's.
const LOOKS = Object.entries({ sides: "Side by side", difference: "Difference" });
const ABOUT_DIFFERENCE =
  "Black is the same in both. Thin outlines come from resizing and compression.";

export function Comparison({ group, kind }) {
  const { images, ids, turns, conflicts = [] } = group;
  const place = Math.max(ids.lastIndexOf(route.value.open), 1);
  const [[look, setLook], [number, setNumber]] = [useState("sides"), useState(0)];
  const [first, other] = [useSide(group, 0, number), useSide(group, place, number)];
  const aligned = kind === "duplicates";
  const turn = aligned ? turns[place] : 0;
  const zoom = useZoom(first.shown.width);

  const canMove = (step) => place + step > 0 && ids[place + step];
  const move = (step) => correct({ open: ids[place + step] });
  const pane = (label, size, ...layers) =>
    html`<div
      key=${label}
      class="viewport"
      role="img"
      aria-label=${label}
      tabindex="0"
      ...${zoom.events}
    >
      <div
        class="sheet ${layers.length > 1 ? "difference" : ""}"
        style=${{ "--ratio": size.width / size.height }}
      >
        ${layers}
      </div>
    </div>`;
  const description = ({ image, name }, side) =>
    html`<section>
      <div class="section-head">
        <h3>${name}</h3>
        ${aligned && html`<${Keep} group=${group} image=${image} />`}
      </div>
      ${side > 0 && turn > 0 && html`<p>${turnName(turn)}. Here it is shown as the other lies.</p>`}
      ${aligned && html`<${Extras} image=${image} others=${[(side ? first : other).image]} />`}
      <p class="doubt">${doubtOf(group, image)}</p>
      <${Facts} rows=${[...fileFacts(image), ...ownFacts(image), ["Location", image.location]]} />
    </section>`;
  const [a, b] = [layer(first, 0), layer(other, turn)];
  const failed = [first, other].find(({ full }) => full.error)?.full;
  const waiting = !failed && !(first.full.value && other.full.value);

  return html`<${Dialog} class="details comparison" aria-label="Comparison" close=${closeOpened}>
    <header>
      <h2>Compare</h2>
      ${aligned &&
      html`<${Segmented} label="Show" options=${LOOKS} value=${look} onChange=${setLook} />`}
      <div class="zoom">
        <${Button} symbol="minus" label="Zoom out" does=${() => zoom.by(1 / ZOOM.step)} />
        <${Button}
          kind="small quiet"
          title="Actual pixels, or the whole picture"
          does=${zoom.toggle}
        >
          ${percent(zoom.scale)}
        <//>
        <${Button} symbol="plus" label="Zoom in" does=${() => zoom.by(ZOOM.step)} />
      </div>
      ${images.length > 2 && stepButtons("picture", canMove, move)}
      <${Button} symbol="close" label="Close" autofocus does=${closeOpened} />
    </header>
    <div ref=${zoom.element} class="viewports" style=${{ "--zoom": zoom.factor }}>
      ${look === "difference"
        ? pane("The difference", first.shown, a, b)
        : [
            pane(first.name, first.shown, a),
            pane(other.name, aligned ? first.shown : other.shown, b),
          ]}
    </div>
    <${PartSlider} parts=${first.parts} number=${number} choose=${setNumber} />
    <div class="judging">
      <p class="hint" role="status">
        ${waiting
          ? "Loading the pictures at full resolution…"
          : look === "difference"
            ? ABOUT_DIFFERENCE
            : aligned && whyBest(group)}
      </p>
      ${failed &&
      html`<${Warning} text="Only a thumbnail is shown. ${failed.error.message}">
        <${Button} kind="small" does=${failed.retry}>Try again<//>
      <//>`}
      <${Conflicts} conflicts=${conflicts} />
      ${[first, other].map(description)}
    </div>
  <//>`;
}

/** A picture of the group, its `parts`, the one `shown`, and the answer that has it in `full`. */
function useSide({ images, collections }, place, number) {
  const [image, collection] = [images[place], collections[place]];
  const name = route.value.against ? `${image.id} in ${collection}` : image.id;
  const parts = useParts(collection, image);
  const shown = parts[number] ?? image;
  return { image, name, parts, shown, full: usePreview(shown, FULL_SIDE) };
}

/** `turn` is quarter turns anticlockwise, after mirroring if it is 4 or more. */
function layer({ shown, full }, turn) {
  const transform = `rotate(${-90 * turn}deg) scaleX(${turn < 4 ? 1 : -1})`;
  return html`<div class="layer ${turn % 2 ? "sideways" : ""}" style=${{ transform }}>
    ${full.value
      ? html`<${BlobPicture} blob=${full.value} alt="" data-sharp="true" />`
      : html`<${Picture} image=${shown} />`}
  </div>`;
}

/** `factor` is 1 where the picture fits its pane. `scale` is 1 at its actual pixels. */
function useZoom(width) {
  const [element, centre] = [useRef(), useRef([0.5, 0.5])];
  const [[factor, setFactor], [fitted, setFitted]] = [useState(1), useState(1)];
  const panes = () => [...element.current.children];
  const set = (next) => setFactor(Math.max(Math.min(next, ZOOM.most / fitted), 1));
  const toggle = () => set(factor > 1 ? 1 : Math.max(1 / fitted, ZOOM.step));

  function follow(leader) {
    const [x, y] = centre.current;
    for (const pane of panes().filter((each) => each !== leader)) {
      pane.scrollTo(
        x * pane.scrollWidth - pane.clientWidth / 2,
        y * pane.scrollHeight - pane.clientHeight / 2,
      );
      pane.followed = `${pane.scrollLeft} ${pane.scrollTop}`;
    }
  }

  function centreOn(pane, x, y) {
    centre.current = [
      (pane.scrollLeft + x) / pane.scrollWidth,
      (pane.scrollTop + y) / pane.scrollHeight,
    ];
  }

  useLayoutEffect(() => {
    // The dialog opens after this, and until then nothing in it has a size.
    const frame = requestAnimationFrame(() => {
      const sheet = panes()[0].firstChild;
      setFitted(Number((sheet.getBoundingClientRect().width / factor / width).toPrecision(3)));
    });
    follow();
    return () => cancelAnimationFrame(frame);
  });

  const events = {
    onScroll({ currentTarget: pane }) {
      if (pane.followed === `${pane.scrollLeft} ${pane.scrollTop}`) return;
      pane.followed = null;
      centreOn(pane, pane.clientWidth / 2, pane.clientHeight / 2);
      follow(pane);
    },
    // A finger and the arrow keys scroll a pane by themselves.
    onPointerMove({ currentTarget: pane, pointerType, buttons, movementX, movementY }) {
      if (pointerType === "mouse" && buttons === 1) pane.scrollBy(-movementX, -movementY);
    },
    onDblClick({ currentTarget: pane, clientX, clientY }) {
      const { left, top } = pane.getBoundingClientRect();
      centreOn(pane, clientX - left, clientY - top);
      toggle();
    },
  };
  return {
    element,
    events,
    factor,
    scale: factor * fitted,
    toggle,
    by: (step) => set(factor * step),
  };
}
