// Adding pictures, and watching the collection's jobs.

import { Button, Chooser, PageHead, moreButton } from "../controls.js";
import { DropTarget } from "../files.js";
import { plural } from "../format.js";
import { icon } from "../icons.js";
import { useList } from "../lists.js";
import { Warning, loadFailure, prose, toast } from "../notices.js";
import { go, hrefIn, route } from "../route.js";
import { collection, collections, pollCount } from "../server.js";
import { isOwner, me } from "../session.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { JobCard } from "./card.js";
import { Catalogue, isTable } from "./catalogue.js";
import { pendingResend, resend } from "./resume.js";
import { Upload } from "./upload.js";

const JOBS_PAGE = 20;
const NAME_RULE = "Letters, digits, dots, dashes and underscores. A new name makes a collection.";
const PURPOSES = { resume: "go on with", replace: "replace", keep: "keep both of" };

export function AddView() {
  return html`<div class="narrow">
    <${PageHead} title="Add pictures" about="They can be searched as soon as they are indexed." />
    <div class="adding">
      <${Intake} />
      <${Jobs} />
    </div>
  </div>`;
}

function Intake() {
  const [name, setName] = useState(route.value.collection ?? "pictures");
  const [[labels, setLabels], [problem, setProblem]] = [useState(false), useState(null)];
  const [chosen, setChosen] = useState(null);
  const field = useRef();
  const resending =
    pendingResend.value?.job.collection === route.value.collection ? pendingResend.value : null;

  /** Says whether the upload has begun. */
  async function proceed(options) {
    setProblem(null);
    try {
      await (resending
        ? resend(resending, options)
        : new Upload({ ...options, collection: name, labels }).start());
      setChosen(null);
      const { view, collection } = route.value;
      if (!resending && view === "add" && collection !== name) go({ view, collection: name });
      return true;
    } catch (error) {
      setProblem(error.message);
      return false;
    }
  }

  function take(files) {
    setProblem(null);
    if (!files.length) return toast("There are no files in that folder.");
    if (!field.current.reportValidity()) return;
    if (files.some(isTable)) setChosen({ files, key: Math.random() });
    else proceed({ files });
  }

  return html`<div class="intake">
    <label class="field">
      Collection
      <input
        ref=${field}
        value=${name}
        required
        readonly=${Boolean(me.value.collection || resending)}
        pattern=${"[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}"}
        title=${NAME_RULE}
        list="collection-names"
        onInput=${(event) => setName(event.target.value)}
      />
      ${!me.value.collection && html`<span class="hint">${NAME_RULE}</span>`}
    </label>
    <datalist id="collection-names">
      ${collections.value.map((each) => html`<option value=${each.name} />`)}
    </datalist>
    ${
      resending
        ? html`<${ChooseAgain} ...${resending} />`
        : html`<label class="check">
            <input type="checkbox" checked=${labels} onChange=${() => setLabels(!labels)} />
            Label each picture with its folder's name
          </label>`
    }
    ${
      chosen
        ? html`<${Catalogue}
            ...${chosen}
            collection=${name}
            proceed=${proceed}
            dismiss=${() => setChosen(null)}
          />`
        : html`<${DropZone} take=${take} />`
    }
    <p class="problem" role="alert">${problem && prose(problem)}</p>
    ${
      isOwner() &&
      html`<a
        class="link"
        href=${hrefIn("settings", { collection: name })}
        onClick=${(event) => field.current.reportValidity() || event.preventDefault()}
      >
        Or read a folder on the server, where it lies
      </a>`
    }
    <${DropTarget} prompt="Drop to add these files" take=${take} />
  </div>`;
}

function DropZone({ take }) {
  return html`<div class="drop-zone">
    <div class="emblem">${icon("add")}</div>
    <h2>Drop files, a folder or an archive</h2>
    <p class="muted">
      Photos, raw files, PDFs and videos. A spreadsheet among them can be their catalogue.
    </p>
    <div class="row">
      <${Chooser} kind="primary" symbol="picture" input=${{ multiple: true }} take=${take}>
        Choose files
      <//>
      <${Chooser} symbol="folder" input=${{ webkitdirectory: true }} take=${take}>
        Choose a folder
      <//>
    </div>
  </div>`;
}

function ChooseAgain({ kind, ids }) {
  const element = useRef();
  useLayoutEffect(() => element.current.focus(), [ids]);
  const which = ids.length
    ? ` to ${PURPOSES[kind]} ${plural(ids.length, "file")}, such as ${ids[0]}`
    : "";
  const text = `Choose the same files or folder again${which}. The others are not sent again.`;
  return html`<div ref=${element} tabindex="-1">
    <${Warning} symbol="folder" text=${text}>
      <${Button} kind="small" does=${() => (pendingResend.value = null)}>Never mind<//>
    <//>
  </div>`;
}

// The service's own upkeep is listed last, and only while it runs or if it has failed.
const UPKEEP = ["retrain", "duplicates", "review"];
const categoryOf = ({ kind }) => (UPKEEP.includes(kind) ? "upkeep" : "own");
const needsAttention = ({ status }) => status !== "succeeded" && status !== "cancelled";

function Jobs() {
  const name = collection.value?.name;
  const options = { query: { collection: name }, limit: JOBS_PAGE, version: pollCount.value };
  const list = useList(name && "v1/jobs", options);
  const { items } = list;
  const { upkeep = [], own = [] } = Object.groupBy(items ?? [], categoryOf);
  const jobs = [...own, ...upkeep.filter(needsAttention)];
  return html`<section>
    <div class="section-head"><h2>Jobs</h2></div>
    ${!items && loadFailure("The jobs", list)}
    ${
      !jobs.length &&
      (items || !name) &&
      html`<p class="card blank">
        Nothing yet. Each upload appears here, with its progress and any failures.
      </p>`
    }
    <ul class="jobs">
      ${jobs.map((job) => html`<${JobCard} key=${job.id} job=${job} />`)}
    </ul>
    ${moreButton(list, "Earlier jobs")}
  </section>`;
}
