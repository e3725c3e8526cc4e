// One picture, opened: its record and, for a search result, the evidence beside the query.

import { deleteImages, setLabel } from "./collections.js";
import { fill, h, submitted } from "./dom.js";
import { asText, dimensions, fileSize, moment } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { attempt, toast } from "./notices.js";
import { download, fetchPreview, overlay, showPreview, spotlight, thumbnail } from "./pictures.js";
import { change, closePicture, href } from "./route.js";
import { can } from "./session.js";

const STEPS = { ArrowLeft: "previous", ArrowRight: "next" };

const dialog = h("dialog.details", {
  "aria-labelledby": "details-title",
  oncancel(event) {
    event.preventDefault();
    closePicture();
  },
  onclick: (event) => event.target === dialog && closePicture(),
  onkeydown(event) {
    if (event.target.matches("input") || event.altKey || event.metaKey) return;
    dialog.querySelector(`[data-key="${STEPS[event.key]}"]`)?.click();
  },
});
document.body.append(dialog);

export const hideDetails = () => dialog.close();

/**
 * Open `image`, one of `images`. A `comparison` adds the `query` (a preview) beside it, an outline
 * on each, a `badge` and a `reason`.
 */
export function showDetails(collection, image, images, signal, comparison = {}) {
  const { query, queryOutline, imageOutline, badge, reason } = comparison;
  const picture = thumbnail(image, image.id);
  fetchPreview(collection, image, signal).then(
    ({ blob }) => showPreview(picture, blob),
    () => {}, // The thumbnail stays.
  );
  const queryPicture = query && showPreview(h("img.picture", { alt: "The query" }), query.blob);
  const title = h("h2", { id: "details-title" }, image.id);
  const close = iconButton("close", "Close", closePicture, {
    "data-key": "close",
    autofocus: true,
  });
  const panes = h(
    "div.panes",
    {},
    query && pane("Your query", query, queryPicture, queryOutline),
    pane(query && "Found", image, picture, imageOutline),
  );
  fill(
    dialog,
    h("header", {}, badge, title, steps(image, images), close),
    panes,
    h(
      "div.record",
      {},
      h("div", {}, reason && h("p.reason", {}, reason), facts(image)),
      h("div", {}, labelForm(collection, image), actions(collection, image)),
    ),
  );
  if (!dialog.open) dialog.showModal();
  else if (!dialog.contains(document.activeElement)) close.focus();
}

function pane(caption, size, picture, outline) {
  const marks = outline && overlay(size, spotlight(size, outline));
  const frame = h("div.frame.whole", {}, picture, marks);
  return h(
    "figure",
    { "--ratio": size.width / size.height },
    frame,
    caption && h("figcaption", {}, caption),
  );
}

function steps(image, images) {
  const place = images.indexOf(image);
  const step = (name, label, other) => {
    const open = () => change({ open: other.id }, { replace: true });
    return iconButton(name, label, open, { "data-key": name, disabled: !other });
  };
  return (
    place >= 0 && [
      step("previous", "Previous picture", images[place - 1]),
      step("next", "Next picture", images[place + 1]),
    ]
  );
}

function facts(image) {
  const rows = [
    ["Dimensions", dimensions(image)],
    ["File", `${image.format}, ${fileSize(image.bytes)}`],
    ["Added", moment(image.created_at)],
    ...(image.label && !can("write") ? [["Label", image.label]] : []),
    ...Object.entries(image.metadata),
  ];
  const row = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, asText(value)));
  return h("dl.facts", {}, rows.map(row));
}

function labelForm(collection, image) {
  if (!can("write")) return null;
  const input = h("input", { value: image.label, maxlength: 256, placeholder: "None" });
  const save = attempt(async () => {
    await setLabel(collection, image, input.value.trim());
    toast(image.label ? "Label saved." : "Label removed.");
  });
  return h(
    "form.label-form",
    { onsubmit: submitted(save) },
    h("label.field", {}, "Label", input),
    h("button.button", {}, "Save"),
  );
}

function actions(collection, image) {
  const search = href({ view: "search", collection, id: image.id });
  const remove = async () => (await deleteImages(collection, [image.id])) && closePicture();
  return h(
    "div.row",
    {},
    h("a.button.primary", { href: search }, icon("search"), "Search with this"),
    h("button.button", { onclick: attempt(() => download(image)) }, icon("download"), "Download"),
    can("write") && iconButton("trash", "Delete this picture", attempt(remove)),
  );
}
