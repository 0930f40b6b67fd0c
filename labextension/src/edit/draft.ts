/** The cell as it would be if the code that has streamed so far were all that changes. */
import type { Op } from '../protocol';
import type { Lines } from './request';

/** How far down a line that begins in the same way is taken for the one being changed. */
const NEAR = 3;

export class Draft {
  private code: string | null = null;
  private isOpen = false;

  constructor(
    private readonly source: string,
    private readonly lines: Lines | null
  ) {}

  /** Takes the reply's first block of Python, and leaves the other ops. Which block counts, the kernel says later. */
  readonly takes = (op: Op): boolean => {
    if (op.op === 'open' && this.code === null && [null, 'python'].includes(op.block.language)) {
      [this.code, this.isOpen] = ['', true];
    } else if (op.op === 'code' && this.isOpen) {
      this.code += op.c;
    } else if (op.op === 'close' && this.isOpen) {
      this.isOpen = false;
    } else {
      return false;
    }
    return true;
  };

  /** The old lines that the model has not reached yet stay, or each would show as removed until it came again. */
  get text(): string | null {
    // A SEARCH/REPLACE edit is no draft of the cell.
    if (!this.code || /^<{5}/m.test(this.code)) {
      return null;
    }
    const all = this.source ? this.source.split('\n') : [];
    const [start, end] = this.lines ?? [0, all.length];
    const [old, written] = [all.slice(start, end), this.code.split('\n')];
    const growing = written.pop()!;
    let reached = 0;
    for (const line of written.filter(one => one.trim())) {
      const half = line.slice(0, line.length - Math.floor(line.trim().length / 2));
      const changed = old.findIndex((one, at) => at >= reached && at < reached + NEAR && one.startsWith(half));
      reached = old.indexOf(line, reached) + 1 || changed + 1 || reached;
    }
    const rest = this.isOpen ? old.slice(reached) : [];
    const isCopying = rest.find(line => line.trim())?.startsWith(growing);
    const last = growing && !isCopying ? [growing] : [];
    return [...all.slice(0, start), ...written, ...last, ...rest, ...all.slice(end)].join('\n');
  }
}
