/** Replace cell: a card's code as a change to a cell above its reply, or to one of the notebook beside its chat. */
import type { Cell } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';

import { callKernel, pythonKernel } from '../channel';
import { reviewChange } from '../diff';
import { isHidden } from '../magic/outputs';
import type { Proposal } from './request';

const OURS_ALONE = /^\s*%%chat|^(\s*(%chat\b|%(re)?load_ext +chatmd_jupyter).*)*\s*$/;

const sourceOf = ({ model }: Cell) => model.sharedModel.getSource();

export function replaceAbove(panel: NotebookPanel, reply: Cell, code: string): Promise<void> {
  const { widgets } = panel.content;
  return replace(panel, widgets.slice(0, widgets.indexOf(reply)), code, 'above this reply', 'From the reply below');
}

export function replaceIn(panel: NotebookPanel, code: string): Promise<void> {
  const { widgets, activeCellIndex } = panel.content;
  const cells = [...widgets.slice(activeCellIndex + 1).reverse(), ...widgets.slice(0, activeCellIndex + 1)];
  return replace(panel, cells, code, 'in the notebook', 'From the chat');
}

/** Code that resembles none of the cells `among` goes to the last. */
async function replace(panel: NotebookPanel, among: Cell[], code: string, where: string, from: string): Promise<void> {
  const notebook = panel.content;
  const cells = among.filter(one => one.model.type === 'code' && !isHidden(one.model) && !OURS_ALONE.test(sourceOf(one)));
  if (!cells.length) {
    throw new Error(`There is no code cell ${where}. Insert adds the code as a new one.`);
  }
  const sources = cells.map(sourceOf);
  const kernel = await pythonKernel(panel.sessionContext);
  const found = await callKernel<Proposal & { index: number }>(kernel, 'cell_edit.replacement', { code, sources });
  const [cell, title] = [cells[found.index], found.notes.join(' ').replaceAll('`', '')];
  if (found.source === null || cell.isDisposed) {
    throw new Error(found.source === null ? title : 'The cell was moved or deleted. Try again.');
  }
  notebook.deselectAll();
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  await notebook.scrollToCell(cell).catch(() => undefined);
  const alsoAccept = { 'accept-run': 'Accept and Run' };
  const options = { expected: sources[found.index], title: title || from, alsoAccept, focus: true };
  if ((await reviewChange(cell, found.source, options)) === 'accept-run') {
    void NotebookActions.runCells(notebook, [cell], panel.sessionContext);
    notebook.mode = 'edit';
  }
}
