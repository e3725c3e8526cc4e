// A table among the chosen files, offered as their manifest, with a preview of what joins.

import { useAnswer } from "../answers.js";
import { form, send, within } from "../api.js";
import { Button, Select } from "../controls.js";
import { asText, count, dotted, plural } from "../format.js";
import { prose } from "../notices.js";
import { html, useMemo, useState } from "../ui.js";
import { isArchive, jsonFile } from "./upload.js";

const SHOWN = { rows: 4, columns: 5 };
const LOCALES = {
  "": "Tell from the values",
  en: "1,200.50",
  de: "1.200,50 and 30.06.2019",
  fr: "1 200,50 and 30/06/2019",
  "en-GB": "1,200.50 and 30/06/2019",
  "en-US": "1,200.50 and 06/30/2019",
  ja: "1,200.50 and 2019/06/30",
};

/** Spreadsheet programs keep a file of their own, `~$name`, beside an open workbook. */
export const isTable = ({ id, file }) =>
  Boolean(file) && /(^|\/)(?!\.|~\$)[^/]+\.(csv|tsv|jsonl|ndjson|xlsx|xlsm)$/i.test(id);

/** `proceed({files, plan})` starts the upload. `plan` names the preview on the server. */
export function Catalogue({ collection, files, proceed, dismiss }) {
  const [tables, pictures, visit] = useMemo(() => {
    const depth = ({ id }) => id.split("/").length;
    const found = files.filter(isTable).sort((a, b) => depth(a) - depth(b));
    return [found, files.filter((each) => !isTable(each)), Math.random()];
  }, [files]);
  const [asked, setAsked] = useState({ table: tables[0].id, column: "id", locale: "" });
  const ask = (name) => (value) => setAsked({ ...asked, [name]: value });
  const table = tables.find(({ id }) => id === asked.table);

  const load = async (signal) => {
    const loose = pictures.filter((each) => !isArchive(each));
    const body = form({
      manifest: table.file,
      files: jsonFile(loose.map(({ id }) => id)),
      archives: loose.length < pictures.length,
      id_column: asked.column,
      locale: asked.locale || null,
      keep: true,
      drop_unjoined: true,
      limit: SHOWN.rows,
    });
    const path = within(collection, "manifests", "preview");
    const answer = await send(path, { method: "POST", body, signal });
    return JSON.parse(await answer.text(), keepLongNumbers);
  };
  const key = JSON.stringify([visit, collection, asked]);
  const { value: preview, error, retry } = useAnswer(key, load, null);

  async function withRows() {
    const others = files.filter((each) => each !== table);
    // The preview may have expired, so a new one is shown.
    if (!(await proceed({ files: others, plan: preview.plan }))) retry();
  }

  return html`<section class="card catalogue" aria-label="Catalogue">
    <h2>Use ${tables.length > 1 ? "a table" : table.id} as the catalogue?</h2>
    <p class="muted">Its rows give the pictures their labels and fields.</p>
    <div class="row">
      ${tables.length > 1 &&
      html`<label class="field">
        Table
        <${Select}
          options=${tables.map(({ id }) => [id, id])}
          value=${asked.table}
          onChange=${ask("table")}
        />
      </label>`}
      <label class="field">
        Column of file names
        <input
          defaultValue="id"
          list="columns"
          onChange=${(event) => ask("column")(event.target.value.trim() || "id")}
        />
        <datalist id="columns">
          ${preview?.columns.map((name) => html`<option value=${name} />`)}
        </datalist>
      </label>
      <label class="field">
        Numbers and dates
        <${Select}
          options=${Object.entries(LOCALES)}
          value=${asked.locale}
          onChange=${ask("locale")}
        />
      </label>
    </div>
    ${error && html`<p class="problem" role="alert">${prose(withoutFlags(error.message))}</p>`}
    ${preview && html`<${Preview} ...${preview} />`}
    ${!preview && !error && html`<p class="muted pending">Reading it…</p>`}
    <div class="row">
      <${Button} kind="primary" disabled=${!preview} does=${withRows}>Add with the catalogue<//>
      ${pictures.length > 0 &&
      html`<${Button} does=${() => proceed({ files })}>Add without it<//>`}
      <${Button} kind="quiet" does=${dismiss}>Cancel<//>
    </div>
  </section>`;
}

/** JavaScript would round a long number, and so show another value than is stored. */
const keepLongNumbers = (name, value, parsed) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER
    ? (parsed?.source ?? value)
    : value;

function Preview({ counts, rows, notes, files_without_row: withoutRow }) {
  const listed = (...kinds) =>
    rows.filter(({ joins }) => kinds.includes(joins)).slice(0, SHOWN.rows);
  const joined = listed("file", "stored", "archive");
  const columns = [...new Set(joined.flatMap(({ fields }) => Object.keys(fields)))].slice(
    0,
    SHOWN.columns,
  );
  const loose = counts.ambiguous + counts.nothing;
  const summary = dotted(
    plural(counts.file + counts.stored + counts.archive + loose, "row"),
    `${count(counts.file)} for chosen files`,
    counts.stored && `${count(counts.stored)} for stored pictures`,
    counts.archive && `${count(counts.archive)} to be looked for in the archives`,
    withoutRow.length && `${plural(withoutRow.length, "file")} without a row`,
  );
  const cells = ({ id, name, fields }) =>
    html`<tr>
      <th scope="row">${id ?? name}</th>
      ${columns.map((name) => html`<td>${asText(fields[name] ?? "")}</td>`)}
    </tr>`;
  const miss = ({ line, name, reason }) =>
    html`<li>Row ${line}, ${name}: ${reason ?? "No file has this name."}</li>`;
  return html`<p role="status"><strong>${summary}</strong></p>
    ${joined.length > 0 &&
    html`<div class="table" tabindex="0">
      <table>
        <thead>
          <tr>
            <th>File</th>
            ${columns.map((name) => html`<th>${name}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${joined.map(cells)}
        </tbody>
      </table>
    </div>`}
    ${notes.map((text) => html`<p class="hint">${text}</p>`)}
    ${loose > 0 &&
    html`<div class="row conflict">
      <p>${plural(loose, "row joins", "rows join")} nothing, and will be left out.</p>
      <ul>
        ${listed("ambiguous", "nothing").map(miss)}
      </ul>
    </div>`}`;
}

/** The service's message, with the choices above in place of the command line's. */
function withoutFlags(message) {
  const choice = (flag, locale) => (LOCALES[locale] ? `“${LOCALES[locale]}”` : flag);
  return message.replace(" (--id-column)", "").replace(/--locale ([\w-]+)/g, choice);
}
