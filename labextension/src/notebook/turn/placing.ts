/** Puts a reply into the notebook, so that one undo takes it out and brings back what it replaced. */
import type { ISharedCell, SharedCell, YNotebook } from '@jupyter/ydoc';

import type { Content } from '../../format';
import { cellOf, fill, isReply, newCell } from '../file/cells';
import type { ChatModel } from '../file/model';

/** The assistant and tool_execute cells that stand together from `start` on. */
export function replyAt(model: ChatModel, start: number): ISharedCell[] {
  const cells = model.all;
  let end = start;
  while (isReply(cells[end])) {
    end++;
  }
  return cells.slice(start, end);
}

/** The index after the cell at `index` and whatever reply stands below it. */
export function afterReplyTo(model: ChatModel, index: number): number {
  return index + 1 + replyAt(model, index + 1).length;
}

/** Where the reply that the cell at `index` is part of begins. */
export function replyStart(model: ChatModel, index: number): number {
  while (isReply(model.all[index - 1])) {
    index--;
  }
  return index;
}

/**
 * Put `cells` at `index` and take `old` out, as one step of undo, which is returned. If `joining` is still the latest
 * step, it becomes part of that.
 */
export function replaceCells(
  model: ChatModel,
  index: number,
  old: ISharedCell[],
  cells: SharedCell.Cell[],
  joining?: unknown
): unknown {
  const notebook = model.sharedModel as YNotebook;
  const { undoManager } = notebook;
  undoManager.lastChange = joining && undoManager.undoStack.at(-1) === joining ? Date.now() : 0;
  const doomed = old.map(cell => model.all.indexOf(cell)).filter(at => at >= 0);
  notebook.transact(() => {
    doomed.sort((a, b) => b - a).forEach(at => notebook.deleteCell(at));
    notebook.insertCells(index - doomed.filter(at => at < index).length, cells);
  });
  undoManager.stopCapturing();
  return undoManager.undoStack.at(-1);
}

/** Turn the cell that a reply streamed into, into its finished blocks. One block stays in that very cell. */
export function settle(model: ChatModel, cell: ISharedCell, blocks: Content[], step: unknown): void {
  const cells = blocks.map(block => cellOf(block));
  if (cells.length === 1 && cells[0].cell_type === cell.cell_type && !cell.getSource()) {
    cell.transact(() => cell.deleteMetadata('editable'), false);
    fill(cell, cells[0]);
  } else {
    const typed = cell.getSource() ? [newCell('note', cell.getSource())] : [];
    replaceCells(model, model.all.indexOf(cell), [cell], [...cells, ...typed], step);
  }
}
