/** Keeps the prompt below a reply ready to type in, where a turn with tools would take it away. */
import { keepInView } from '../cell/tail';
import { isEmpty, roleOf } from '../file/cells';
import type { ChatPanel } from '../panel';
import { afterReplyTo } from './placing';
import type { Turn } from './turn';

export function holdNextPrompt(panel: ChatPanel, turn: Turn): void {
  const { chat, content } = panel;
  const find = (): number | undefined => {
    const next = afterReplyTo(chat.model, chat.indexOf(turn.job.anchor));
    const cell = chat.model.all[next];
    return roleOf(cell) === 'user' && (isEmpty(cell) || next === chat.model.all.length - 1) ? next : undefined;
  };
  // A click on Allow selects the reply, where the letters of the next question would be shortcuts.
  turn.answered.connect(() => {
    const next = find();
    void (next !== undefined && panel.edit(next));
  });
  turn.splitting.connect(() => {
    const node = !panel.isDisposed && content.activeCellIndex === find() ? content.activeCell?.node : undefined;
    if (node && node.getBoundingClientRect().top < content.outerNode.getBoundingClientRect().bottom) {
      void turn.done.then(() => panel.isDisposed || keepInView(content, node));
    }
  });
}
