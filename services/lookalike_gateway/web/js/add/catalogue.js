// A table among the chosen files, offered as their manifest, with a preview of what joins.

import { useAnswer } from "../answers.js";
import { form, post, within } from "../api.js";
import { Button, Select } from "../controls.js";
import { asText, count, dotted, plural } from "../format.js";
import { prose } from "../notices.js";
import { html, useMemo, useState } from "../ui.js";
import { isArchive, jsonFile } from "./upload.js";

const SHOWN = { joined: 4, loose: 4, columns: 5 };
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

/** `proceed({files, rows})` hears the files, each with its row's `fields`, and the other rows. */
export function Catalogue({ collection, files, proceed, dismiss }) {
  const [tables, pictures, visit] = useMemo(() => {
    const depth = ({ id }) => id.split("/").length;
    const found = files.filter(isTable).sort((a, b) => depth(a) - depth(b));
    return [found, files.filter((each) => !isTable(each)), Math.random()];
  }, [files]);
  const [asked, setAsked] = useState({ table: tables[0].id, column: "id", locale: "" });
  const ask = (name) => (value) => setAsked({ ...asked, [name]: value });
  const table = tables.find(({ id }) => id === asked.table);

  const load = (signal) => {
    const ids = jsonFile(pictures.map(({ id }) => id));
    const body = form({
      manifest: table.file,
      files: ids,
      id_column: asked.column,
      locale: asked.locale || null,
    });
    return post(within(collection, "manifests", "preview"), { body, signal });
  };
  const { value: preview, error } = useAnswer(
    JSON.stringify([visit, collection, asked]),
    load,
    null,
  );
  const packed = pictures.some(isArchive);

  function withRows() {
    const {
      file = [],
      stored = [],
      nothing = [],
    } = Object.groupBy(preview.rows, ({ joins }) => joins);
    const fields = new Map(file.map((row) => [row.id.normalize("NFC"), row.fields]));
    const joined = (each) => ({ ...each, fields: fields.get(each.id.normalize("NFC")) });
    const rows = [...stored, ...(packed ? nothing.map((row) => ({ ...row, id: row.name })) : [])];
    return proceed({ files: files.filter((each) => each !== table).map(joined), rows });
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
    ${preview && html`<${Preview} ...${preview} pictures=${pictures} packed=${packed} />`}
    ${!preview && !error && html`<p class="muted pending">Reading it…</p>`}
    <div class="row">
      <${Button} kind="primary" disabled=${!preview} does=${withRows}>Add with the catalogue<//>
      ${pictures.length > 0 &&
      html`<${Button} does=${() => proceed({ files, rows: [] })}>Add without it<//>`}
      <${Button} kind="quiet" does=${dismiss}>Cancel<//>
    </div>
  </section>`;
}

function Preview({ rows, notes, pictures, packed }) {
  const {
    file = [],
    stored = [],
    ambiguous = [],
    nothing = [],
  } = Object.groupBy(rows, ({ joins }) => joins);
  const joined = [...file, ...stored].slice(0, SHOWN.joined);
  const columns = [...new Set(joined.flatMap(({ fields }) => Object.keys(fields)))].slice(
    0,
    SHOWN.columns,
  );
  const loose = packed ? ambiguous : [...ambiguous, ...nothing];
  const bare = pictures.filter((each) => !isArchive(each)).length - file.length;
  const summary = dotted(
    plural(rows.length, "row"),
    `${count(file.length)} for chosen files`,
    stored.length && `${count(stored.length)} for stored pictures`,
    packed && nothing.length && `${count(nothing.length)} to be looked for in the archives`,
    bare > 0 && `${plural(bare, "file")} without a row`,
  );
  const cells = ({ id, fields }) =>
    html`<tr>
      <th scope="row">${id}</th>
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
    ${loose.length > 0 &&
    html`<div class="conflict">
      <p>${plural(loose.length, "row joins", "rows join")} nothing, and will be left out.</p>
      <ul>
        ${loose.slice(0, SHOWN.loose).map(miss)}
      </ul>
    </div>`}`;
}

/** The service's message, with the choices above in place of the command line's. */
function withoutFlags(message) {
  const choice = (flag, locale) => (LOCALES[locale] ? `“${LOCALES[locale]}”` : flag);
  return message.replace(" (--id-column)", "").replace(/--locale ([\w-]+)/g, choice);
}
