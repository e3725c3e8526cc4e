// When the control that has the keyboard is taken off the page, its nearest neighbour gets it.

// No fields: one would call up a phone's keyboard, or change at the next arrow key.
const CONTROLS = "a[href], button:enabled, summary";

export function keepFocus(root) {
  let [focused, heirs] = [null, []];

  root.addEventListener("focusin", ({ target }) => {
    [focused, heirs] = [target, []];
    for (let each = target; each !== root; each = each.parentElement) {
      const beside = each.matches("li")
        ? [each.nextElementSibling, each.previousElementSibling]
        : [];
      heirs.push(each, ...beside);
    }
  });
  // A click on the background gives the keyboard up on purpose.
  root.addEventListener("pointerdown", ({ target }) => focused?.contains(target) || (heirs = []));

  new MutationObserver(() => {
    if (document.activeElement !== document.body) return;
    const heir = heirs.find((each) => each?.isConnected && (each === focused || controlIn(each)));
    if (heir) (heir === focused ? heir : controlIn(heir)).focus({ preventScroll: true });
  }).observe(root, { childList: true, subtree: true });

  /** The control that does what the lost one did, or else the first. */
  function controlIn(element) {
    const controls = [...element.querySelectorAll(CONTROLS)];
    const nameOf = (control) => control.ariaLabel ?? control.textContent;
    return controls.find((each) => nameOf(each) === nameOf(focused)) ?? controls[0];
  }
}
