// Laying pictures out in rows. A row has the pictures `from` one place up `to` another, and its
// `top`, `height` and `bottom` in pixels.

// A strip would take a whole row, or leave no room for its name, so it is cropped.
const RATIOS = { least: 0.75, most: 2.2 };

/** What its thumbnail and its preview show: a `region`, or else all of it. */
export const shownBox = ({ width, height, region }) => region ?? [0, 0, width, height];

export function ratioOf(image) {
  const [, , width, height] = shownBox(image);
  return Math.min(Math.max(width / height, RATIOS.least), RATIOS.most);
}

/**
 * A layout: `rows` that fill the width, each as near to the wanted height as its pictures allow.
 * Those of an `earlier` layout are kept, up to the first picture that differs.
 * Where `headingOf(image)` changes, a row begins that has this `heading` above it.
 */
export function arrange(images, sizes, earlier, headingOf = () => null) {
  const { width, row, gap, below } = sizes;
  const rows = earlier?.sizes === sizes ? unchangedRows(earlier, images) : [];
  let { to: from, bottom: top } = rows.at(-1) ?? { to: 0, bottom: 0 };
  while (from < images.length) {
    let [to, ratios, height] = [from, 0, Infinity];
    const section = headingOf(images[from]);
    const heading = (!from || section !== headingOf(images[from - 1])) && section;
    const goesOn = () => to < images.length && headingOf(images[to]) === section;
    if (heading) top += sizes.above;
    for (; goesOn(); to++) {
      ratios += ratioOf(images[to]);
      const lower = (width - gap * (to - from)) / ratios;
      // With one more, the row would fall further below the wanted height than it is above it.
      if (row / lower > height / row) break;
      height = lower;
    }
    // A section's last row has too few pictures to fill the width.
    if (!goesOn()) height = Math.min(height, 1.25 * row);
    rows.push({ from, to, heading, top, height, bottom: top + height + below });
    from = to;
    top += height + below;
  }
  return { images, sizes, rows };
}

/** A row's end depends on the picture after it, so that one must be the same too. */
function unchangedRows({ rows, images: before }, images) {
  let same = 0;
  while (same < before.length && before[same] === images[same]) same++;
  return rows.slice(0, rowWith(rows, same - 1));
}

/** The number of the row that has the picture at this place, or of the nearest row. */
export const rowWith = (rows, place) => bisect(rows, ({ from }) => from <= place);

/** The number of the row that lies at this height, or of the nearest row. */
export const rowAt = (rows, y) => bisect(rows, ({ top }) => top <= y);

function bisect(rows, hasBegun) {
  let [low, high] = [0, rows.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (hasBegun(rows[middle])) low = middle;
    else high = middle;
  }
  return low;
}
