/** Keeps a reply whose stream lost its kernel or its page. */
import type { ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { callKernel } from '../bridge';
import { type Frame, REPLY_MIME_TYPE, type SavedTurn } from '../protocol';
import { TurnView } from '../view';
import { cellById, putOutput, widgetIndex } from './outputs';

const LOST_KERNEL = 'The kernel stopped or restarted before the reply was finished.';
const LOST_REPLY = 'This notebook was saved during a reply, which the kernel no longer has. Run the cell again.';
const VALUED = '-m|-s|--(?:model|system|name|to|max-tokens|effort|file|rewrite|tool|allow)';
const OPTIONS = new RegExp(
  `^\\s*%%chat(?:[ \\t]+(?:(?:${VALUED})[ \\t=]+(?:(?:"[^"\\n]*")+|(?:'[^'\\n]*')+|\\S+)|--[\\w-]*(?!\\S)))*`
);

/** The output for what `frames` showed before the kernel went, or null if they showed nothing. */
export function incompleteOutput(source: string, frames: Frame[]): object | null {
  const view = new TurnView({});
  frames.forEach(frame => view.apply(frame));
  const replies = view.replies.map(reply =>
    reply.record.stop
      ? reply
      : { ...reply, record: { ...reply.record, stop: 'incomplete' as const }, error: LOST_KERNEL }
  );
  view.dispose();
  if (!replies.some(({ steps }) => steps.length)) {
    return null;
  }
  const options = OPTIONS.exec(source)?.[0] ?? '';
  const turn: SavedTurn = {
    version: 1,
    prompt: { text: source.slice(options.length).trim(), record: {} },
    replies,
    kept: 0,
    context: /\s--context\b/.test(options),
    // Shown but no part of the history: only a plain question's prompt can be read from the cell.
    aside: !options || /\s--(file|proofread|rewrite)\b/.test(options)
  };
  // Plain text only: making the reply's Markdown safe for other viewers is the kernel's work.
  const plain = [...replies[0].steps.map(step => step.text), `[${LOST_KERNEL}]`].join('\n\n');
  return { [REPLY_MIME_TYPE]: turn, 'text/plain': plain };
}

/** Replaces a widget that was saved in mid-stream with the reply that the kernel finished meanwhile. */
export async function recover(panel: NotebookPanel, { id }: ICellModel, isRunning: () => boolean): Promise<void> {
  await panel.sessionContext.ready;
  const kernel = panel.sessionContext.session?.kernel;
  if (!kernel) {
    return;
  }
  const bundle = await callKernel<object | null>(kernel, 'turns.latest', { cell: id });
  const cell = cellById(panel, id);
  if (cell && widgetIndex(cell) >= 0 && !isRunning()) {
    putOutput(cell, widgetIndex(cell), bundle ?? { 'text/plain': LOST_REPLY });
  }
}
