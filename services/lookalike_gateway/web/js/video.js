// Playing a video. A <video> cannot send the key, so the file is fetched whole, when asked for.

import { Button } from "./controls.js";
import { clock, fileSize } from "./format.js";
import { getOriginal } from "./pictures.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";

// Browsers read MOV as MP4, and MKV as WebM. They read none of the other containers.
const TYPES = { MP4: "video/mp4", MOV: "video/mp4", MKV: "video/webm" };
const UNPLAYABLE = "This browser cannot play this video. Download it to watch it.";

/** Nothing, unless the file may play. Else the `share` fetched, then its `url` or a `problem`. */
export function useVideo(image) {
  const [state, setState] = useState({});
  const fetching = useRef(null);
  useLayoutEffect(() => () => fetching.current?.abort(), []);
  useLayoutEffect(() => () => state.url && URL.revokeObjectURL(state.url), [state.url]);

  function play() {
    const { signal } = (fetching.current = new AbortController());
    const settle = (next) => signal.aborted || setState(next);
    const onProgress = (bytes) => settle({ share: bytes / image.bytes });
    onProgress(0);
    getOriginal(image, TYPES[image.format], { signal, onProgress }).then(
      (blob) => signal.aborted || setState({ url: URL.createObjectURL(blob) }),
      (error) => settle({ problem: error.message }),
    );
  }

  function cancel() {
    fetching.current.abort();
    setState({});
  }

  const giveUp = () => setState({ problem: UNPLAYABLE });
  return TYPES[image.format] && { ...state, bytes: image.bytes, play, cancel, giveUp };
}

/** The offer to play, with what it will cost, and then the wait. */
export function PlayBar({ video: { share, problem, bytes, play, cancel }, seconds }) {
  const waiting = share !== undefined;
  const offer = seconds >= 1 ? `Play from ${clock(seconds)}` : "Play";
  return html`<div class="row play-bar">
    ${problem !== UNPLAYABLE &&
    html`<${Button} symbol=${waiting ? "close" : "play"} does=${waiting ? cancel : play}>
      ${waiting ? "Cancel" : offer}
    <//>`}
    ${waiting && html`<progress aria-label="Fetching the video" value=${share} />`}
    ${problem
      ? html`<p class="problem" role="alert">${problem}</p>`
      : html`<p class="hint">Fetches the whole video, ${fileSize(bytes)}</p>`}
  </div>`;
}

/** Plays from `seconds`, and goes there whenever they change. */
export function Player({ video: { url, giveUp }, seconds }) {
  const element = useRef();
  useLayoutEffect(() => void (element.current.currentTime = seconds), [seconds]);
  // A browser that knows only the codec of the sound would play that alone.
  const begin = ({ target }) => (target.videoWidth ? target.focus() : giveUp());
  return html`<video
    ref=${element}
    src=${url}
    controls
    autoplay
    playsinline
    onLoadedMetadata=${begin}
    onError=${giveUp}
  />`;
}
