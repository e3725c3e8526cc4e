// Reviews: labels that are missing or look wrong, and pictures that are unlike the rest.

import { JobCard } from "../add/card.js";
import { useGet } from "../answers.js";
import { within } from "../api.js";
import { Form, PageHead, Segmented } from "../controls.js";
import { moment } from "../format.js";
import { Notice, loadFailure } from "../notices.js";
import { go, route } from "../route.js";
import { pollCount, write } from "../server.js";
import { html } from "../ui.js";
import { Findings } from "./findings.js";

const KINDS = {
  unlabelled: ["Suggestions", "Labels for the pictures that have none."],
  mislabelled: ["Doubts", "Labels that look wrong, each with a likelier one."],
  outliers: ["Outliers", "Pictures that are unlike the rest."],
};

export function ReviewView() {
  const { collection, kind: asked } = route.value;
  const kind = Object.hasOwn(KINDS, asked) ? asked : "unlabelled";
  const path = within(collection, "reviews");
  // A review begins and ends with no change to the collection, so it is read at every poll.
  const answer = useGet(path, { kind, limit: 1 }, pollCount.value);
  const { review, job: latest, total } = answer.value ?? {};
  const unfinished = latest && latest !== review?.job && `v1/jobs/${latest}`;
  const job = useGet(unfinished, {}, pollCount.value).value;

  async function start({ classes }) {
    const names = classes?.split(",").filter((name) => name.trim());
    await write("POST", path, { json: { kind, classes: names } });
  }

  const [title, text] = review
    ? ["Nothing to review", "Look again once more pictures are added or labelled."]
    : ["Not reviewed yet", "Looking changes nothing. You decide about each picture afterwards."];
  const none =
    total === 0 && !job && html`<${Notice} symbol="review" title=${title} text=${text} />`;
  const about = [KINDS[kind][1], review && ` As of ${moment(review.began_at)}.`];
  return html`<${PageHead} title="Review" about=${about}>
      <${Segmented}
        label="What to review"
        options=${Object.entries(KINDS).map(([name, [word]]) => [name, word])}
        value=${kind}
        onChange=${(name) => go({ view: "review", collection, kind: name })}
      />
    <//>
    <div class="reviewing">
      <${Form} key=${kind} action=${review ? "Look again" : "Look now"} does=${start}>
        ${
          kind === "unlabelled" &&
          html`<label class="field">
            Labels to choose from, with commas between them
            <input
              name="classes"
              placeholder="Those that are in use"
              defaultValue=${review?.classes.join(", ")}
            />
          </label>`
        }
      <//>
      ${
        job &&
        html`<ul>
          <${JobCard} job=${job} />
        </ul>`
      }
    </div>
    ${!answer.value && loadFailure("The review", answer)}
    ${review ? html`<${Findings} key=${review.job} summary=${answer.value}>${none}<//>` : none}`;
}
