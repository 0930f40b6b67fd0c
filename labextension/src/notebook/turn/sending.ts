/** What it means to send a cell, and where the cursor goes afterwards. */
import type { ISharedCell } from '@jupyter/ydoc';
import { MarkdownCell } from '@jupyterlab/cells';

import { isEmpty, isReply, newCell, roleOf, stateOf } from '../file/cells';
import type { ChatModel } from '../file/model';
import type { ChatPanel } from '../panel';
import { afterReplyTo, replaceCells, replyStart } from './placing';

function isOpen(cell: ISharedCell): boolean {
  const { turn, thinking } = stateOf(cell);
  return isReply(cell) && isEmpty(cell) && !turn && !thinking;
}

/** Whether running the cell asks a model: a filled prompt, an open turn, or a call that waits to be run. */
export function asks(cell: ISharedCell): boolean {
  return roleOf(cell) === 'user' ? !isEmpty(cell) : isOpen(cell);
}

/** The last cell to send when the cell at `index` is asked. For a reply, that asks its question again. */
export function anchorOf(model: ChatModel, index: number): ISharedCell | undefined {
  const cell = model.all[index];
  if (!isReply(cell)) {
    return cell;
  }
  if (isOpen(cell)) {
    return roleOf(cell) === 'tool_execute' ? cell : model.all[index - 1];
  }
  return model.all[replyStart(model, index) - 1];
}

/** Ask at `anchor`. With `advance`, the cursor goes to an empty prompt below the reply if the chat ends there. */
export function send(panel: ChatPanel, anchor: ISharedCell, models?: string[], advance = true): Promise<boolean> {
  const { chat, content } = panel;
  const { model } = chat;
  if (stateOf(anchor).hidden && roleOf(anchor) !== 'python') {
    chat.failures.set(anchor.id, 'This cell is hidden from the model. Unhide it to send it.');
    chat.changed.emit();
    return Promise.resolve(false);
  }
  const index = chat.indexOf(anchor.id);
  const widget = content.widgets[index];
  if (widget === content.activeCell) {
    content.mode = 'command';
  }
  if (widget instanceof MarkdownCell) {
    widget.rendered = true;
  }
  const next = afterReplyTo(model, index);
  const firstReplyAboveNotes =
    advance && next === index + 1 && roleOf(anchor) === 'user' && roleOf(model.all[next]) === 'note';
  if (next === model.all.length || firstReplyAboveNotes) {
    model.sharedModel.transact(() => model.sharedModel.insertCell(next, newCell('user')), false);
  }
  if (advance && roleOf(model.all[next]) === 'user' && isEmpty(model.all[next])) {
    void panel.edit(next);
  }
  return panel.ask({ anchor: anchor.id, models });
}

/** Ask `prompt` in a new cell below the one at `index`, or in the cell there if it holds that prompt. */
export function askBelow(panel: ChatPanel, index: number, prompt: string): Promise<boolean> {
  const { model } = panel.chat;
  const below = model.all[index + 1];
  if (roleOf(below) !== 'user' || below.getSource() !== prompt) {
    replaceCells(model, index + 1, [], [newCell('user', prompt)]);
  }
  return send(panel, model.all[index + 1]);
}
