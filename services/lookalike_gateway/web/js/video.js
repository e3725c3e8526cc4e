// Playing a video. A <video> cannot send the key, so it is given a signed address.

import { useAnswer } from "./answers.js";
import { get, pathOf } from "./api.js";
import { Button } from "./controls.js";
import { Warning } from "./notices.js";
import { pathTo } from "./route.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";

// Browsers read none of the other containers.
const PLAYABLE = ["MP4", "MOV", "MKV", "WEBM"];
const UNPLAYED =
  "This video did not play. If this browser cannot read it, download it to watch it.";

/** Whether the file `plays`, and from which `url`. Else there may be a `problem` to show. */
export function useVideo({ id, format }) {
  // An address expires, so each attempt asks for its own.
  const [[attempt, setAttempt], [failed, setFailed]] = [useState(Math.random), useState(null)];
  const [path, playable] = [pathTo("images", id), PLAYABLE.includes(format)];
  const load = (signal) => get(path, { query: { signed: true }, signal });
  const { value, error } = useAnswer(playable && `${path} ${attempt}`, load, null);
  const text = failed === attempt ? UNPLAYED : error?.message;
  const again = html`<${Button} kind="small" does=${() => setAttempt(Math.random())}>Try again<//>`;
  return {
    plays: playable && !text,
    url: !text && value && pathOf(value.original_url),
    problem: text && html`<div role="alert"><${Warning} text=${text}>${again}<//></div>`,
    giveUp: () => setFailed(attempt),
  };
}

/** Plays from `seconds`, and goes there whenever they change. `choose` is told as it moves on. */
export function Player({ url, giveUp, seconds, choose }) {
  const [element, told] = [useRef(), useRef()];
  const [playing, setPlaying] = useState(false);
  useLayoutEffect(() => {
    if (seconds !== told.current) element.current.currentTime = told.current = seconds;
  }, [seconds]);
  function follow({ target: { currentTime, isConnected } }) {
    if (!isConnected || Math.abs(currentTime - told.current) < 1) return;
    choose({ seconds: (told.current = Math.floor(10 * currentTime) / 10) });
  }
  // A browser that knows only the codec of the sound would play that alone.
  const check = ({ target }) => target.videoWidth || giveUp();
  return html`<video
    ref=${element}
    class=${playing ? "playing" : ""}
    src=${url}
    controls
    autoplay
    playsinline
    onLoadedMetadata=${check}
    onError=${giveUp}
    onPlaying=${() => setPlaying(true)}
    onPause=${() => setPlaying(false)}
    onTimeUpdate=${follow}
  />`;
}
