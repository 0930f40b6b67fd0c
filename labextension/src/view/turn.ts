/** A turn: one reply, or several side by side with a choice of which to keep. */
import type { Frame, SavedTurn, StoredReply } from '../protocol';
import { badge, button, element } from './dom';
import type { ViewHost } from './host';
import { ReplyView } from './reply';
import { readReplies } from './stored';

export class TurnView {
  readonly node = element('div', 'turn');
  private lanes: { view: ReplyView; header: HTMLElement; model: string }[] = [];
  private kept = 0;

  constructor(private readonly host: ViewHost) {}

  /** What each lane shows so far. */
  get replies(): StoredReply[] {
    return this.lanes.map(({ view }) => view.reply);
  }

  get ended(): boolean {
    return this.lanes.every(({ view }) => view.ended);
  }

  apply({ lane: index, ops }: Frame): void {
    const lane = this.lane(index);
    lane.view.apply(ops);
    for (const op of ops) {
      if (op.op === 'start' || op.op === 'end') {
        lane.model = op.op === 'start' ? op.model : (op.record.model ?? lane.model);
        this.markKept(this.kept);
      }
    }
  }

  show(turn: SavedTurn): void {
    const replies = readReplies(turn);
    if (replies.length !== this.lanes.length) {
      this.clear();
    }
    replies.forEach((reply, index) => {
      const lane = this.lane(index);
      lane.view.show(reply);
      lane.model = String(reply.record.model ?? '');
    });
    this.markKept(turn?.kept);
  }

  /** Shows which lane is history, and offers the others once all have ended. */
  markKept(kept: number): void {
    this.kept = kept;
    if (this.lanes.length < 2) {
      return;
    }
    this.lanes.forEach(({ view, header, model }, index) => {
      const focused = header.contains(document.activeElement);
      header.parentElement?.toggleAttribute('data-kept', index === kept);
      header.replaceChildren(element('span', 'lane-model', model));
      if (index === kept) {
        header.append(badge('Kept', 'good', 'Later turns continue from this reply.'));
      } else if (this.host.keep && this.ended && view.reply.steps.length) {
        header.append(button('keep', 'Keep this one', 'check', () => this.keep(index)));
      }
      if (focused) {
        this.node.parentElement?.closest<HTMLElement>('[tabindex]')?.focus({ preventScroll: true });
      }
    });
  }

  dispose(): void {
    this.clear();
    this.node.remove();
  }

  private keep(index: number): void {
    this.markKept(index);
    this.host.keep?.(index);
  }

  private clear(): void {
    this.lanes.forEach(({ view }) => view.dispose());
    this.lanes = [];
    this.node.replaceChildren();
  }

  private lane(index: number): (typeof this.lanes)[number] {
    while (this.lanes.length <= index) {
      const lane = { view: new ReplyView(this.host), header: element('div', 'lane-header'), model: '' };
      this.lanes.push(lane);
      this.node.append(element('div', 'lane', lane.header, lane.view.node));
      this.node.dataset.lanes = String(this.lanes.length);
    }
    return this.lanes[index];
  }
}
