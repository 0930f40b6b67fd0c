/** JupyterLab adds a long notebook's cells from the top, in idle time. A chat that opens at its end cannot wait. */
import type { Notebook } from '@jupyterlab/notebook';

const TAIL = 20;

/** Add the cells that end in `last`, as JupyterLab would later. */
export function drawTail(notebook: Notebook, last: number): void {
  if (!['contentVisibility', 'defer'].includes(notebook.notebookConfig.windowingMode)) {
    return;
  }
  for (let index = Math.max(last - TAIL, 0); index <= last; index++) {
    const cell = notebook.widgets[index];
    if (cell.isPlaceholder()) {
      cell.dataset.windowedListIndex = `${index}`;
      cell.node.style.overflowAnchor = 'auto';
      notebook.layout.insertWidget(index, cell);
    }
  }
  hushWhileBuilding(notebook);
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
