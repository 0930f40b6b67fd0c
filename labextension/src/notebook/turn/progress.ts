/** What a running turn has produced so far, as blocks: this is what a save in mid-stream writes, and a crash leaves. */
import { type BlockRecord, type Content, normalise, split } from '../../format';
import { CUT_SHORT } from '../../format/calls';
import { fenced } from '../../format/python';
import type { Frame } from '../../protocol';
import type { Outcome } from './comparison';

interface Lane {
  model: string;
  text: string;
  thinking: string;
  error?: string;
  finished: Content[];
  continuing: boolean;
  /** Of the call that has no result yet. */
  call?: 'running' | 'asking';
}

const CUT_SHORT_RESULT: Content = {
  role: 'tool_execute',
  text: `<tool_result>\n${fenced(CUT_SHORT, '')}\n</tool_result>`,
  thinking: '',
  record: { error: true }
};

export class Progress {
  /** Goes into the record of an unfinished block. */
  record: BlockRecord = {};
  private readonly lanes: Lane[] = [];

  take({ lane: index, ops }: Frame): void {
    const lane = (this.lanes[index] ??= { model: '', text: '', thinking: '', finished: [], continuing: false });
    for (const op of ops) {
      if (op.op === 'start') {
        lane.model = op.model;
        this.record = { ...this.record, ...(op.origin && { origin: op.origin }) };
      } else if (op.op === 'thinking') {
        lane.thinking += op.s;
      } else if (op.op === 'text' || op.op === 'open' || op.op === 'close') {
        lane.text += op.s;
      } else if (op.op === 'code') {
        lane.text += op.s ?? op.c;
      } else if (op.op === 'call') {
        lane.call = 'running';
      } else if (lane.call && (op.op === 'ask' || op.op === 'answered')) {
        lane.call = op.op === 'ask' ? 'asking' : 'running';
      } else if (op.op === 'end') {
        lane.error = op.error;
      }
    }
  }

  /** The kernel's word on all that came until now. With `continuing`, what comes next extends the last block. */
  finish(lane: number, text: string, continuing: boolean): void {
    const finished = split(text).blocks;
    Object.assign(this.lanes[lane], { finished, continuing, text: '', thinking: '', call: undefined });
  }

  get isEmpty(): boolean {
    return !this.lanes.some(lane => lane.finished.length || lane.text.trim() || lane.thinking.trim());
  }

  /** For each model, in order. */
  outcomes(): Outcome[] {
    return Array.from(this.lanes, lane => ({
      model: lane?.model ?? '',
      error: lane?.error,
      blocks: lane ? this.blocks(lane) : []
    }));
  }

  private blocks(lane: Lane): Content[] {
    const { finished } = lane;
    if (!lane.text.trim() && !lane.thinking.trim()) {
      return lane.call === 'running' ? [...finished, CUT_SHORT_RESULT] : finished;
    }
    const earlier = lane.continuing ? finished.at(-1) : undefined;
    const text = (earlier ? earlier.text + String(earlier.record.trailing ?? '') : '') + lane.text;
    const kept = normalise(text);
    const trailing = kept ? /[ \t\n]*$/.exec(text.slice(-1000))![0].replace(/^[ \t]*/, '') : '';
    const record = {
      model: lane.model,
      ...this.record,
      ...earlier?.record,
      stop: 'incomplete',
      trailing: trailing || undefined
    };
    const thinking = normalise([earlier?.thinking, lane.thinking].filter(Boolean).join('\n\n'));
    return [...finished.slice(0, earlier ? -1 : undefined), { role: 'assistant', text: kept, thinking, record }];
  }
}
