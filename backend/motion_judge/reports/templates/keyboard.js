// Keyboard shortcuts, which work wherever the focus is.

const ACTION_BY_KEY = {
  " ": () => player.togglePlayback(),
  ArrowLeft: () => player.stepFrames(-1),
  ArrowRight: () => player.stepFrames(1),
  ArrowUp: () => openAdjacentClip(-1),
  ArrowDown: () => openAdjacentClip(1),
};

/** Return the action for `event`, unless it has a modifier or edits the text in the search field. */
function getKeyAction(event) {
  const isEditingText = event.target === getElement("search") && event.target.value && !["ArrowUp", "ArrowDown"].includes(event.key);
  return isEditingText || event.isComposing || event.altKey || event.ctrlKey || event.metaKey ? undefined : ACTION_BY_KEY[event.key];
}

document.onkeydown = (event) => {
  const action = getKeyAction(event);
  if (!action) return;
  event.preventDefault();
  action();
};
document.onkeyup = (event) => void (getKeyAction(event) && event.preventDefault()); // a button clicks when Space is released
