/** Tells the kernel what stands above a `%%chat` cell, in the metadata of that cell's execute request. */
import type { Cell, ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import type { IOutputModel } from '@jupyterlab/rendermime';
import type { CellAbove, CellRequest } from '../protocol';
import { isHidden, outputsOf, savedTurn } from './outputs';

const LONGEST_TEXT = 40_000;
/** The server closes a connection that sends it 10 MB at once. The nearest outputs are served first. */
const ALL_OUTPUTS = 4_000_000;
const KINDS = ['text/plain', 'image/png', 'image/jpeg'];

let runningSeveral = false;

function shortened(value: unknown): string {
  const text = Array.isArray(value) ? value.join('') : String(value ?? '');
  const half = LONGEST_TEXT / 2;
  const cut = text.length > LONGEST_TEXT ? `${text.slice(0, half)}\n[...]\n${text.slice(-half)}` : text;
  return cut.replace(/\p{Surrogate}/gu, '\ufffd');
}

function bounded(model: IOutputModel): object {
  const { output_type, name, text, ename, evalue, traceback } = model.toJSON() as Record<string, unknown>;
  if (output_type === 'stream') {
    return { output_type, name, text: shortened(text) };
  }
  if (output_type === 'error') {
    const lines = Array.isArray(traceback) ? traceback.join('\n') : '';
    return { output_type, ename, evalue: shortened(evalue), traceback: [shortened(lines)] };
  }
  const kinds = KINDS.filter(kind => kind in model.data);
  const data = kinds.map(kind => [kind, kind === 'text/plain' ? shortened(model.data[kind]) : model.data[kind]]);
  return { output_type, data: Object.fromEntries(data), metadata: {} };
}

function describe(cells: ICellModel[], room: number): CellAbove[] {
  const fits = (output: object) => {
    const size = JSON.stringify(output).length;
    return size <= room && (room -= size) >= 0;
  };
  const described = cells.toReversed().map((cell): CellAbove => {
    const about = { id: cell.id, type: cell.type as CellAbove['type'] };
    if (isHidden(cell)) {
      return { ...about, source: '', hidden: true };
    }
    const source = cell.sharedModel.getSource();
    if ((cell as ICodeCellModel).executionState === 'running') {
      return { ...about, source, pending: true };
    }
    const turn = savedTurn(cell);
    return {
      ...about,
      source,
      ...(turn ? { turn } : { outputs: room ? outputsOf(cell).map(bounded).filter(fits) : [] })
    };
  });
  return described.reverse();
}

function requestFor(panel: NotebookPanel, cell: Cell): CellRequest {
  const notebook = panel.content;
  const cells = notebook.widgets.map(widget => widget.model);
  const index = cells.indexOf(cell.model);
  const several = runningSeveral || notebook.activeCell !== cell || notebook.selectedCells.length > 1;
  const saved = several && savedTurn(cell.model);
  const asks = /^\s*%%chat/.test(cell.model.sharedModel.getSource());
  return {
    version: 1,
    path: panel.context.localPath,
    above: describe(cells.slice(0, index), ALL_OUTPUTS),
    ...(saved && { saved }),
    ...(!asks && { below: describe(cells.slice(index + 1), 0) })
  };
}

/**
 * Call this when the cell is scheduled: JupyterLab copies its metadata into the request before the next microtask.
 * The model's property is shadowed and not set, so the request is never saved, shared or put on the undo stack.
 */
export function attachRequest(panel: NotebookPanel, cell: Cell): void {
  const { model } = cell;
  const value = { ...model.metadata, chatmd: requestFor(panel, cell) };
  Object.defineProperty(model, 'metadata', { value, configurable: true });
  queueMicrotask(() => Reflect.deleteProperty(model, 'metadata'));
}

/** No signal tells that the active cell is the first of many, and taking it for a lone one would pay for it again. */
export function noticeRunsOfSeveralCells(): void {
  for (const name of ['runAll', 'runAllBelow', 'runCells'] as const) {
    const stock = NotebookActions[name] as (...args: unknown[]) => Promise<boolean>;
    NotebookActions[name] = (...args: unknown[]) => {
      runningSeveral = !Array.isArray(args[1]) || args[1].length > 1;
      try {
        return stock(...args);
      } finally {
        runningSeveral = false;
      }
    };
  }
}
