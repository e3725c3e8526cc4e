// When the focused control is taken off the page, its nearest neighbour gets the focus.

// No fields: one would call up a phone's keyboard, or change at the next arrow key.
const CONTROLS = "a[href], button:enabled, summary";

export function keepFocus(root) {
  // `near` has the focused control, its ancestors and the list items beside them.
  let [focused, near] = [null, []];

  root.addEventListener("focusin", ({ target }) => {
    [focused, near] = [target, []];
    for (let each = target; each !== root; each = each.parentElement) {
      const beside = each.matches("li")
        ? [each.nextElementSibling, each.previousElementSibling]
        : [];
      near.push(each, ...beside);
    }
  });
  // A click on the background gives up the focus on purpose.
  root.addEventListener("pointerdown", ({ target }) => focused?.contains(target) || (near = []));

  new MutationObserver(() => {
    if (document.activeElement !== document.body) return;
    const next = near.find((each) => each?.isConnected && (each === focused || controlIn(each)));
    if (next) (next === focused ? next : controlIn(next)).focus({ preventScroll: true });
  }).observe(root, { childList: true, subtree: true });

  /** The control that does what the lost one did, or else the first. */
  function controlIn(element) {
    const controls = [...element.querySelectorAll(CONTROLS)];
    const nameOf = (control) => control.ariaLabel ?? control.textContent;
    return controls.find((each) => nameOf(each) === nameOf(focused)) ?? controls[0];
  }
}
