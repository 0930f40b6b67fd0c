/** JupyterLab adds a long notebook's cells from the top, in idle time. A chat that opens at its end cannot wait. */
import type { Notebook } from '@jupyterlab/notebook';

const AROUND = 20;
/** A gap is kept this many pixels from the screen, by drawing a few of its cells between one paint and the next. */
const GAP_MARGIN = 3000;
const CELLS_A_STEP = 10;
const STEP_MS = 30;

/** A new reply, or a cell that the user goes or scrolls to, would wait for all the cells above it. */
export function drawAhead(notebook: Notebook): void {
  const follow = () => {
    const above = notebook.isDisposed ? [] : notebook.widgets.slice(0, firstAround(notebook));
    if (above.some(cell => cell.isPlaceholder())) {
      drawAround(notebook);
    }
  };
  // Not in the middle of a change, after which JupyterLab numbers the drawn cells anew.
  const soon = () => queueMicrotask(follow);
  notebook.activeCellChanged.connect(soon, notebook);
  notebook.model?.cells.changed.connect(soon, notebook);

  let timer = 0;
  const step = () => (timer = narrowGap(notebook) ? window.setTimeout(step, STEP_MS) : 0);
  whileBuilding(notebook, () => (timer ||= window.setTimeout(step, STEP_MS)));
}

export function drawAround(notebook: Notebook): void {
  draw(notebook, firstAround(notebook), notebook.activeCellIndex + AROUND + 1);
}

function firstAround(notebook: Notebook): number {
  return Math.max(notebook.activeCellIndex - AROUND, 0);
}

function isAddedLate({ notebookConfig }: Notebook): boolean {
  return ['contentVisibility', 'defer'].includes(notebookConfig.windowingMode);
}

/** Add these cells, as JupyterLab would later. */
function draw(notebook: Notebook, start: number, end: number): void {
  const { widgets } = notebook;
  const drawnAbove = widgets.slice(0, start).filter(cell => !cell.isPlaceholder()).length;
  widgets.slice(start, end).forEach((cell, offset) => {
    if (cell.isPlaceholder() && isAddedLate(notebook)) {
      cell.dataset.windowedListIndex = `${start + offset}`;
      cell.node.style.overflowAnchor = 'auto';
      notebook.layout.insertWidget(drawnAbove + offset, cell);
    }
  });
}

/** Cells that are not drawn take no room, so the user would scroll past them unawares. Tells whether any was near. */
function narrowGap(notebook: Notebook): boolean {
  if (notebook.isDisposed || !notebook.isVisible || !isAddedLate(notebook)) {
    return false;
  }
  const { widgets } = notebook;
  const screen = notebook.outerNode.getBoundingClientRect();
  let start = 0;
  for (const [end, cell] of widgets.entries()) {
    if (cell.isPlaceholder()) {
      continue;
    }
    const y = start < end ? cell.node.getBoundingClientRect().top : Infinity;
    if (y > screen.top - GAP_MARGIN && y < screen.bottom + GAP_MARGIN) {
      const first = y < screen.bottom ? Math.max(start, end - CELLS_A_STEP) : start;
      draw(notebook, first, Math.min(first + CELLS_A_STEP, end));
      return true;
    }
    start = end + 1;
  }
  return false;
}

/**
 * Each cell that is added above shifts the scroll position, though nothing moves on the screen. Every editor would
 * answer each such event by having its style computed, at a cost that grows with the square of the chat's length.
 */
function whileBuilding(notebook: Notebook, onScroll: () => void): void {
  const { node, outerNode } = notebook;
  let fromEnd = 0;
  const hush = (event: Event) => {
    if (event.target !== outerNode || !isAddedLate(notebook) || !notebook.widgets.some(cell => cell.isPlaceholder())) {
      return;
    }
    onScroll();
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
  const listening = new AbortController();
  const release = () => {
    observer.disconnect();
    listening.abort();
    notebook.disposed.disconnect(release);
    notebook.activeCellChanged.disconnect(release);
  };
  observer.observe(notebook.viewportNode);
  notebook.disposed.connect(release);
  notebook.activeCellChanged.connect(release);
  for (const type of ['wheel', 'pointerdown', 'keydown']) {
    window.addEventListener(type, release, { capture: true, passive: true, signal: listening.signal });
  }
}
