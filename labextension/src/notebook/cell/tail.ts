/** JupyterLab adds a long notebook's cells from the top, in idle time. A chat that opens at its end cannot wait. */
import type { Notebook } from '@jupyterlab/notebook';

const AROUND = 20;

/** A new reply, or a cell that the user goes to, would wait for all the cells above it. */
export function drawAhead(notebook: Notebook): void {
  const draw = () => {
    const above = notebook.isDisposed ? [] : notebook.widgets.slice(0, firstAround(notebook));
    if (above.some(cell => cell.isPlaceholder())) {
      drawAround(notebook);
    }
  };
  // Not in the middle of a change, after which JupyterLab numbers the drawn cells anew.
  const soon = () => queueMicrotask(draw);
  notebook.activeCellChanged.connect(soon, notebook);
  notebook.model?.cells.changed.connect(soon, notebook);
  hushWhileBuilding(notebook);
}

/** Add the cells around the active one, as JupyterLab would later. */
export function drawAround(notebook: Notebook): void {
  if (!['contentVisibility', 'defer'].includes(notebook.notebookConfig.windowingMode)) {
    return;
  }
  const { widgets, activeCellIndex } = notebook;
  const first = firstAround(notebook);
  const drawnAbove = widgets.slice(0, first).filter(cell => !cell.isPlaceholder()).length;
  widgets.slice(first, activeCellIndex + AROUND + 1).forEach((cell, offset) => {
    if (cell.isPlaceholder()) {
      cell.dataset.windowedListIndex = `${first + offset}`;
      cell.node.style.overflowAnchor = 'auto';
      notebook.layout.insertWidget(drawnAbove + offset, cell);
    }
  });
}

function firstAround(notebook: Notebook): number {
  return Math.max(notebook.activeCellIndex - AROUND, 0);
}

/**
 * Each cell that is added above shifts the scroll position, though nothing moves on the screen. Every editor would
 * answer each such event by having its style computed, at a cost that grows with the square of the chat's length.
 */
function hushWhileBuilding(notebook: Notebook): void {
  const { node, outerNode } = notebook;
  let fromEnd = 0;
  const hush = (event: Event) => {
    if (event.target !== outerNode) {
      return;
    }
    if (!notebook.widgets.some(cell => cell.isPlaceholder())) {
      return node.removeEventListener('scroll', hush, true);
    }
    const before = fromEnd;
    fromEnd = outerNode.scrollHeight - outerNode.scrollTop;
    if (Math.abs(fromEnd - before) <= 1) {
      event.stopPropagation();
    }
  };
  node.addEventListener('scroll', hush, true);
}

/** Until the user does anything. From then on the browser's scroll anchoring holds what is on the screen. */
export function keepInView(notebook: Notebook, node: HTMLElement): void {
  const observer = new ResizeObserver(() => node.scrollIntoView({ block: 'nearest' }));
  const release = () => observer.disconnect();
  observer.observe(notebook.viewportNode);
  notebook.disposed.connect(release);
  notebook.activeCellChanged.connect(release);
  for (const type of ['wheel', 'pointerdown', 'keydown']) {
    window.addEventListener(type, release, { once: true, capture: true, passive: true });
  }
}
