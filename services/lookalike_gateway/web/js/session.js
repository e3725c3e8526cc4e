// Who is signed in, and what their key may do.

import { get, post, storedKey } from "./api.js";

const ROLES = ["search", "write", "admin"];

export let me = null;

export const can = (role) => ROLES.indexOf(me.role) >= ROLES.indexOf(role);

export async function identify() {
  me = await get("/v1/me");
}

/** Spend a link's code. Gives the query picture that came with it, if any. */
export async function signInWithCode(code) {
  const { key, image } = await post("/sign-in", { json: { code } });
  storedKey.set(key);
  return image && new File([fromBase64(image)], "Your picture");
}

/** A typed key is traded for a session's, so that the browser never stores a lasting secret. */
export async function signInWithKey(key) {
  await signInWithCode((await post("/v1/links", { key })).code);
}

export function signOut() {
  storedKey.forget();
  location.replace("/");
}

export function fromBase64(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
}
