/** Asks the kernel which saved replies of a notebook no longer fit the cells above them. */
import type { ICodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Debouncer } from '@lumino/polling';
import { callKernel } from '../channel';
import { FILES_WRITTEN } from '../view/code/change';
import { savedTurn } from './outputs';
import { describe } from './request';

const REVIEW_MS = 1000;

/** `tell` gets the cells' ids. No kernel is started for this, and a running one is left alone. */
export function followStaleReplies(panel: NotebookPanel, tell: (ids: string[]) => void): void {
  const review = async () => {
    const kernel = panel.sessionContext.session?.kernel;
    const cells = panel.content.widgets.map(cell => cell.model);
    const turns = cells.flatMap(cell => savedTurn(cell) ?? []);
    if (!kernel || !turns.length) {
      tell([]);
    } else if (!cells.some(cell => (cell as ICodeCellModel).executionState === 'running')) {
      const above = describe(cells, turns.some(turn => turn.context) ? undefined : 0);
      tell(await callKernel(kernel, 'magic.review', { path: panel.context.localPath, above }));
    }
  };
  // Whatever is wrong is told when a cell is run.
  const reviewer = new Debouncer(() => review().catch(() => undefined), REVIEW_MS);
  const soon = () => void reviewer.invoke().catch(() => undefined);
  panel.context.model.contentChanged.connect(soon, panel);
  panel.sessionContext.kernelChanged.connect(soon, panel);
  window.addEventListener(FILES_WRITTEN, soon);
  panel.disposed.connect(() => {
    window.removeEventListener(FILES_WRITTEN, soon);
    reviewer.dispose();
  });
  soon();
}
