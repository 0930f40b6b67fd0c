/** Does in the notebook what one turn's tools ask, each change on the user's word; `kernel/side/tools.py` asks. */
import { type Cell, type CodeCell, MarkdownCell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { PromiseDelegate } from '@lumino/coreutils';

import type { Answerers } from '../channel/messages';
import { CellDiff, CHANGED, type DiffOptions } from '../diff';
import type { Asker } from '../notebook/chat';
import { button, element } from '../view/dom';
import { described, sourceOf, visibleCell } from './cells';
import { snapshotOf, type Step } from './history';
import { requireIdle, runCell } from './running';

export type Permission = 'edit' | 'run';

export interface Workplace {
  /** Throws if the notebook is not open. */
  notebook(): NotebookPanel;
  /** What needs no approval in this chat. */
  readonly allowed: Set<Permission>;
  /** Called when `allowed` or the steps have changed. */
  changed(): void;
}

interface Change {
  id: string;
  source: string;
  /** The source as the model last saw it. */
  expected: string | null;
}

const REJECTED = 'The call was not approved, so it did not run.';
const CHOICES: Record<Permission, Record<string, string>> = {
  edit: { y: 'Accept', turn: 'Accept all this turn', chat: 'Accept all in this chat', n: 'Reject' },
  run: { y: 'Run', turn: 'Run all this turn', chat: 'Run all in this chat', n: 'Deny' }
};

export class SideTurn {
  readonly steps: Step[] = [];
  private readonly allowed = new Set<Permission>();

  constructor(
    private readonly place: Workplace,
    private readonly asker: Asker
  ) {}

  get answerers(): Answerers {
    const content = () => this.place.notebook().content;
    return {
      'notebook.list': ({ outputs }: { outputs: boolean }) =>
        content().widgets.map(cell => described(content(), cell, outputs)),
      'notebook.read': ({ id }: Change) => described(content(), visibleCell(content(), id), true),
      'notebook.idle': () => requireIdle(this.place.notebook()),
      'notebook.insert': this.insert.bind(this),
      'notebook.edit': this.edit.bind(this),
      'notebook.delete': this.delete.bind(this),
      'notebook.run': this.run.bind(this)
    };
  }

  /** The cell is made only once it is accepted, so that no save can hold an empty one. */
  private async insert({ source, after, type }: { source: string; after: string; type: string }): Promise<object> {
    const { content } = this.writable();
    const { sharedModel } = content.model!;
    const side = after === 'top' ? 'above' : 'below';
    const next = after && after !== 'top' ? visibleCell(content, after) : content.widgets.at(after ? 0 : -1);
    if (next) {
      const like = content.widgets.find(one => one.model.type === type && one.editor);
      await this.approve('edit', next, 'Add this cell?', source, { side, like });
    }
    const index = next ? content.widgets.indexOf(next) + Number(side === 'below') : 0;
    const metadata = type === 'code' ? { trusted: true } : {};
    const { id } = sharedModel.insertCell(index, { cell_type: type, metadata });
    return this.write('insert', visibleCell(content, id), source);
  }

  private async edit(change: Change): Promise<object> {
    const cell = this.changeable(change);
    if (change.source === change.expected) {
      throw new Error(`The cell ${change.id} has that source already.`);
    }
    await this.approve('edit', cell, 'Make this change?', change.source);
    return this.write('edit', cell, change.source);
  }

  private write(kind: Step['kind'], cell: Cell, source: string): object {
    const [before, diff] = [snapshotOf(cell), new CellDiff(cell)];
    diff.show(source);
    diff.apply();
    if (cell instanceof MarkdownCell) {
      cell.rendered = true;
    }
    this.note({ kind, id: cell.model.id, before, source: sourceOf(cell) });
    return described(this.place.notebook().content, cell, false);
  }

  private async delete(change: Change): Promise<void> {
    const cell = this.changeable(change);
    if (cell.model.getMetadata('deletable') === false) {
      throw new Error(`The cell ${change.id} is protected from deletion.`);
    }
    await this.approve('edit', cell, 'Delete this cell?', '');
    const { content } = this.place.notebook();
    const index = content.widgets.indexOf(cell);
    const above = content.widgets.slice(0, index).map(one => one.model.id).reverse();
    this.note({ kind: 'delete', id: change.id, before: snapshotOf(cell), source: sourceOf(cell), above });
    content.model!.sharedModel.deleteCell(index);
  }

  private async run({ id }: Change): Promise<object> {
    const panel = this.place.notebook();
    const cell = visibleCell(panel.content, id);
    if (cell.model.type !== 'code') {
      throw new Error(`The cell ${id} holds ${cell.model.type}, and only code can be run.`);
    }
    const source = sourceOf(cell);
    await requireIdle(panel);
    if (await this.approve('run', cell, 'Run this cell?', null)) {
      await requireIdle(panel);
    }
    this.requireUnchanged(cell, source);
    const step: Step = { kind: 'run', id, before: snapshotOf(cell), source };
    this.note(step);
    await runCell(panel, cell, this.asker.signal, () => {
      step.count = (cell as CodeCell).model?.executionCount;
      this.place.changed();
    });
    return described(panel.content, cell, true);
  }

  private note(step: Step): void {
    this.steps.push(step);
    this.place.changed();
  }

  private writable(): NotebookPanel {
    const panel = this.place.notebook();
    if (panel.context.contentsModel?.writable === false) {
      throw new Error('The notebook is read-only.');
    }
    return panel;
  }

  private changeable({ id, expected }: Change): Cell {
    const cell = visibleCell(this.writable().content, id);
    if (cell.model.getMetadata('editable') === false) {
      throw new Error(`The cell ${id} is read-only.`);
    } else if (expected === null) {
      throw new Error(`You have not seen all of the cell ${id}. Read it first.`);
    }
    this.requireUnchanged(cell, expected);
    return cell;
  }

  /** With no `source`, the cell need only be there. */
  private requireUnchanged(cell: Cell, source: string | null): void {
    this.asker.signal.throwIfAborted();
    this.place.notebook();
    if (cell.isDisposed || (source !== null && sourceOf(cell) !== source)) {
      const what = cell.isDisposed ? 'moved or deleted' : 'changed';
      throw new Error(`The user has ${what} the cell meanwhile, so it was left as it is. Read it again.`);
    }
  }

  /** Asks in the cell and in the chat, and throws unless the user agrees. Resolves to whether they were asked. */
  private async approve(
    permission: Permission,
    cell: Cell,
    text: string,
    proposed: string | null,
    adds?: DiffOptions['adds']
  ): Promise<boolean> {
    const { asker, place } = this;
    const source = adds ? null : sourceOf(cell);
    this.requireUnchanged(cell, source);
    if (this.allowed.has(permission) || place.allowed.has(permission)) {
      return false;
    }
    const { content } = place.notebook();
    const answer = new PromiseDelegate<string>();
    const withdraw = () => answer.resolve('');
    const message = element('span', 'cell-diff-message', `The chat asks: ${text}`);
    const { y, n } = CHOICES[permission];
    const yes = button('accept', y, proposed === null ? 'run' : 'check', () => answer.resolve('y'));
    const onChange = () => diff.isStale && message.replaceChildren(CHANGED);
    const diff = new CellDiff(cell, { adds, onChange, onClose: withdraw });
    yes.dataset.primary = '';
    const no = button('reject', n, null, () => answer.resolve('n'));
    diff.controls.append(element('div', 'cell-diff-bar', message, yes, no));
    diff.show(proposed);
    content
      .scrollToItem(content.widgets.indexOf(cell))
      .then(() => diff.ready)
      .then(() => adds && diff.node.scrollIntoView({ block: 'nearest' }))
      .catch(() => undefined);
    asker.signal.addEventListener('abort', withdraw);
    const where = `Cell ${content.widgets.indexOf(cell) + (adds?.side === 'below' ? 2 : 1)} of the notebook: ${text}`;
    const choice = await asker.ask(where, CHOICES[permission], answer.promise);
    diff.close();
    if (choice === 'n') {
      throw new Error(REJECTED);
    }
    // A notebook that is closing disposes of its cells first.
    await new Promise(go => setTimeout(go));
    this.requireUnchanged(cell, source);
    if (!choice) {
      throw new Error('The user began another change to that cell, so this one was dropped.');
    } else if (choice !== 'y') {
      (choice === 'chat' ? place.allowed : this.allowed).add(permission);
      place.changed();
    }
    return true;
  }
}
