/** What each turn did to the notebook, and taking that back. It is kept in IndexedDB, since plots are large. */
import type { SharedCell } from '@jupyter/ydoc';
import type { Cell, ICodeCellModel } from '@jupyterlab/cells';
import type { ICell, ICodeCell } from '@jupyterlab/nbformat';
import type { Notebook } from '@jupyterlab/notebook';
import * as idb from 'lib0/indexeddb';

import { CellDiff } from '../diff';
import { isRunning } from '../magic/outputs';
import { sourceOf } from './cells';

export interface Step {
  kind: 'insert' | 'edit' | 'delete' | 'run';
  id: string;
  before: ICell;
  /** The cell's source after the step. */
  source: string;
  /** The execution count that a run ended with. */
  count?: number | null;
  /** The ids of the cells above a deleted one, nearest first. */
  above?: string[];
}

export interface Work {
  prompt: string;
  steps: Step[];
}

/** Counts of cells. Those `left` have been changed or run by the user since. */
export interface Undone {
  restored: number;
  left: number;
}

const MOST_TURNS = 20;
const STORE = 'turns';
let database: Promise<IDBDatabase> | undefined;

async function store(): Promise<IDBObjectStore> {
  database ??= idb.openDB('chatmd-side', opened => idb.createStores(opened, [[STORE]]));
  return idb.transact(await database, [STORE])[0];
}

export async function loadHistory(key: string): Promise<Work[]> {
  return ((await idb.get(await store(), key)) as unknown as Work[] | undefined) ?? [];
}

export async function saveHistory(key: string, turns: Work[]): Promise<void> {
  await idb.put(await store(), turns.slice(-MOST_TURNS) as never, key);
}

export function snapshotOf({ model }: Cell): ICell {
  const cell = structuredClone(model.toJSON());
  return { ...cell, source: model.sharedModel.getSource(), metadata: { ...cell.metadata, trusted: model.trusted } };
}

function restore(cell: Cell, before: ICell): void {
  const diff = new CellDiff(cell);
  diff.show(before.source as string);
  diff.apply();
  if (cell.model.type === 'code' && before.cell_type === 'code') {
    const model = cell.model as ICodeCellModel;
    // A run makes a cell trusted, which the outputs from before it must not inherit.
    model.trusted = before.metadata.trusted === true;
    model.outputs.clear();
    model.outputs.fromJSON((before as ICodeCell).outputs);
    model.executionCount = (before as ICodeCell).execution_count;
  }
}

/** A notebook from before cells had ids gets new ones each time that it is opened. */
function cellOf(notebook: Notebook, { id, source }: Step): Cell | undefined {
  const alike = notebook.model!.nbformatMinor < 5 ? notebook.widgets.filter(one => sourceOf(one) === source) : [];
  return notebook.widgets.find(one => one.model.id === id) ?? (alike.length === 1 ? alike[0] : undefined);
}

/** A cell may be as it was `already`, since a notebook may have been closed unsaved. */
function takeBack(notebook: Notebook, step: Step): 'restored' | 'already' | 'changed' | 'run again' {
  const { sharedModel } = notebook.model!;
  const cell = cellOf(notebook, step);
  if (step.kind === 'delete') {
    const places = step.above!.map(id => notebook.widgets.findIndex(one => one.model.id === id));
    if (!cell) {
      const index = (places.find(place => place >= 0) ?? -1) + 1;
      sharedModel.insertCell(index, { ...step.before, id: step.id } as SharedCell.Cell);
    }
    return cell ? 'already' : 'restored';
  }
  if (!cell || sourceOf(cell) !== step.source || cell.readOnly) {
    return (cell ? sourceOf(cell) === step.before.source : step.kind === 'insert') ? 'already' : 'changed';
  }
  const { executionCount } = cell.model as ICodeCellModel;
  if (step.kind === 'insert') {
    sharedModel.deleteCell(notebook.widgets.indexOf(cell));
  } else if (step.kind === 'edit' || (step.count ?? null) === executionCount) {
    restore(cell, step.before);
  } else {
    return executionCount === step.before.execution_count ? 'already' : 'run again';
  }
  return 'restored';
}

export function undo(notebook: Notebook, { steps }: Work): Undone {
  if (steps.some(step => notebook.widgets.some(one => one.model.id === step.id && isRunning(one)))) {
    throw new Error('One of the turn’s cells is running. Interrupt it, or wait for its end.');
  }
  const results = new Map<string, ReturnType<typeof takeBack>>();
  for (const step of steps.toReversed()) {
    // An edit is taken back with its outputs, however often the cell has run since.
    const result = results.get(step.id) === 'changed' ? 'changed' : takeBack(notebook, step);
    results.set(step.id, result === 'already' ? (results.get(step.id) ?? result) : result);
  }
  const count = (...wanted: string[]) => [...results.values()].filter(one => wanted.includes(one)).length;
  return { restored: count('restored'), left: count('changed', 'run again') };
}
