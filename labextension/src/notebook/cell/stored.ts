/** A Markdown cell's content in the form that the reply view shows. */
import type { Content } from '../../format';
import { type Result, stepsOf } from '../../format/calls';
import { preambleMarkdown } from '../../format/preamble';
import type { ReplyRecord, SavedTurn, StoredReply } from '../../protocol';
import { outcomesOf } from '../turn/comparison';
import type { CellRole } from '../file/cells';
import { withTyped } from '../../view/typed';

/** `results` are those of the tool_execute cells right below. */
export function storedTurn(role: CellRole, block: Content, results: (Result | undefined)[]): SavedTurn {
  const turn = { version: 1 as const, prompt: { text: '', record: {} } };
  if (role !== 'assistant') {
    const text = role === 'preamble' ? preambleMarkdown(block.text) : block.text;
    return { ...turn, kept: 0, replies: [{ steps: [{ thinking: block.thinking, text, calls: [] }], record: {} }] };
  }
  const { outcomes, kept } = outcomesOf([block]);
  const replies = outcomes.map(({ model, blocks, error }, lane): StoredReply => {
    const said = blocks.filter(one => one.role === 'assistant');
    const steps = said.flatMap(one => stepsOf(one, lane === kept ? results : []));
    const record = (said.at(-1)?.record ?? { model, stop: error ? 'error' : 'stopped' }) as ReplyRecord;
    const failure = error ?? (typeof record.error === 'string' ? record.error : undefined);
    return { steps: withTyped(steps, record), record, error: failure };
  });
  return { ...turn, kept, replies };
}
