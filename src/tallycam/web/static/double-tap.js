// The second half of a double tap neither repeats the first, nor hits whatever has just come to lie under it.

const CONTROLS = "button, a, label.button";
const SINGLE_USE_CONTROLS = "form[data-api] button, .primary, .danger";
const DOUBLE_TAP_MS = 350; // Safari on a phone does not count a double tap's clicks.
let firstTap = null;

function isSecondTap(control, { detail, timeStamp, clientX: x, clientY: y }) {
  const isQuick = detail > 1 || (matchMedia("(pointer: coarse)").matches && timeStamp - firstTap.at < DOUBLE_TAP_MS);
  const { left, right, top, bottom } = firstTap.box;
  if (!isQuick || scrollY !== firstTap.scrollY || x < left || x > right || y < top || y > bottom) return false;
  const isSame = control === firstTap.control || (control.id && control.id === firstTap.control.id);
  return !isSame || control.matches(SINGLE_USE_CONTROLS);
}

document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest?.(CONTROLS);
    // A label passes its click on to its input, as a second event.
    if (!control || !event.isTrusted || event.target.matches("input")) return;
    if (control.matches("[aria-busy=true] button:not([data-close])") || (firstTap && isSecondTap(control, event))) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else firstTap = { control, scrollY, at: event.timeStamp, box: control.getBoundingClientRect() };
  },
  { capture: true },
);
