/** Compact: adds a summary below the last reply. `NotebookStore` in `stores/page.py` is the other end. */
import type { ISharedCell } from '@jupyter/ydoc';
import { Dialog, showDialog } from '@jupyterlab/apputils';

import { KernelError } from '../../channel';
import { split } from '../../format';
import type { Frame, Question } from '../../protocol';
import { messageOf } from '../../view/dom';
import { cellOf, isEmpty, isReply, roleOf, stateOf } from '../file/cells';
import type { ChatPanel } from '../panel';
import { replaceCells } from './placing';

type Message = Frame | { waiting: string; progress: number | null };

export function isSummary(cell: ISharedCell): boolean {
  const { role, record, hidden } = stateOf(cell);
  return role === 'note' && record?.summary === true && !hidden && !!cell.getSource().trim();
}

/** The reply cells that no summary stands for. */
export function unsummarised(cells: readonly ISharedCell[]): ISharedCell[] {
  return cells.slice(cells.findLastIndex(isSummary) + 1).filter(cell => isReply(cell) && !isEmpty(cell));
}

async function choose({ text, choices }: Question): Promise<string> {
  const buttons = choices.toReversed().map(({ label }, at) => (at ? Dialog.okButton : Dialog.cancelButton)({ label }));
  const { button } = await showDialog({ title: 'Compact', body: text, buttons, defaultButton: 0 });
  return choices.find(({ label }) => label === button.label)?.value ?? '';
}

export async function compact(panel: ChatPanel): Promise<void> {
  const { chat } = panel;
  const stopping = new AbortController();
  const stop = () => stopping.abort();
  const say = (text: string) => chat.notices.set('compact', text, { label: 'Stop', run: stop });
  let owners: string[] = [];
  let question: Question;
  const answerers = {
    async text() {
      await chat.disk.follow();
      const version = chat.model.version();
      owners = version.owners;
      await chat.disk.writePlots(version.text);
      return { text: version.text, notices: [] };
    },
    choice: () => choose(question),
    insert({ above, text }: { above: number; text: string }) {
      const last = chat.indexOf(owners[above - 1]);
      // If its place is gone the summary is kept, but must not stand in for other turns.
      const [block] = split(text).blocks;
      const cell = cellOf(last < 0 ? { ...block, record: { ...block.record, hidden: true } } : block);
      replaceCells(chat.model, last + 1 || chat.model.all.length, [], [cell]);
      // A prompt that was refused as too long or too dear is now another request.
      const below = last < 0 ? [] : chat.model.all.slice(last + 1);
      below.filter(one => roleOf(one) === 'user').forEach(one => chat.failures.delete(one.id));
      return true;
    },
    finish: () => chat.disk.keep()
  };
  const onMessage = (message: Message) => {
    if ('waiting' in message) {
      say(`${message.waiting}…${message.progress ? ` ${Math.round(message.progress * 100)}%` : ''}`);
    } else if (message.ops[0].op === 'ask') {
      question = message.ops[0].question;
    }
  };

  if (panel.toolbar.node.contains(document.activeElement)) {
    panel.content.activate(); // Its button is about to be disabled, and the keys would go nowhere.
  }
  chat.compacting = stopping;
  chat.changed.emit();
  chat.context.disposed.connect(stop);
  say('Summarising…');
  try {
    const args = { path: chat.context.localPath };
    await chat.kernel.call<null, Message>('answering.compact', args, { signal: stopping.signal, onMessage, answerers });
    chat.notices.clear('compact');
  } catch (error) {
    chat.notices.set('compact', error instanceof KernelError && error.stopped ? '' : messageOf(error));
  } finally {
    chat.context.disposed.disconnect(stop);
    chat.compacting = null;
    chat.changed.emit();
  }
}
