/** One turn of a chat notebook; `NotebookStore` in `stores/page.py` is the other end. */
import type { ISharedCell } from '@jupyter/ydoc';
import { Notification } from '@jupyterlab/apputils';
import { PromiseDelegate, UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { uploading } from '../../attachments/uploads';
import { KernelError, Questions } from '../../channel';
import { type BlockRecord, type Content, split } from '../../format';
import type { Frame, Op } from '../../protocol';
import { TurnView, type ViewHost } from '../../view';
import { messageOf } from '../../view/dom';
import { changeState, isEmpty, newCell, roleOf, stateOf } from '../file/cells';
import type { Chat } from '../chat';
import { historyOf, type Outcome } from './comparison';
import { replaceCells, replyAt, settle } from './placing';
import { Progress } from './progress';

export interface Job {
  /** The last cell that is sent. The reply goes below it; if it is a reply itself, it is carried on. */
  anchor: string;
  /** Two to four, to compare them. */
  models?: string[];
}

type Message =
  | Frame
  | { waiting: string }
  | { begun: { fingerprint: string } & Record<'vars' | 'error_vars', Record<string, BlockRecord>> }
  | { lane: number; finished: string; continuing: boolean };

interface Finish {
  outcomes: { model: string; text: string; whole: boolean; error: string | null }[];
}

const CELL_RAN = 'A cell above was still running, so the model saw only what it had printed by then.';
/** A quick cell that was run just before the prompt is waited for. */
const QUICK_CELL_MS = 1500;
const LONGEST_STOP_MS = 3000;
const SAY_WAITING_MS = 400;
const SAVE_MS = 5000;
const LONGEST_SAVE_WAIT_MS = 3000;

export class Turn {
  /** Stands in the metadata of the cell that the reply streams into. */
  readonly name = UUID.uuid4();
  readonly view: TurnView;
  /** Whether the view still shows what the finished cell holds, and so need not be drawn again. */
  viewIsFinal = false;
  /** The user has answered a question in the view. */
  readonly answered = new Signal<this, void>(this);
  /** The view is about to give way to a cell for each step. */
  readonly splitting = new Signal<this, void>(this);

  private phase: 'waiting' | 'running' | 'over' = 'waiting';
  private readonly ended = new PromiseDelegate<boolean>();
  private readonly stopping = new AbortController();
  private readonly questions = new Questions();
  private readonly progress = new Progress();
  private saved: Promise<void> = Promise.resolve();
  private replaced: string[] = [];
  private owners: string[] = [];
  private snapshots: Record<string, Record<string, BlockRecord>> = {};
  /** The step of undo that put the reply's cell in; null until there is something to show. */
  private placed: { step: unknown } | null = null;
  private outcome: Content[] | null = null;
  private timer = 0;

  constructor(
    private readonly chat: Chat,
    readonly job: Job,
    /** Shows the reply, among several views of the chat. */
    readonly owner: unknown,
    host: (turn: Turn) => ViewHost
  ) {
    const answer = (id: string, value: string) => {
      this.progress.take({ lane: 0, ops: [{ op: 'answered' }] });
      this.questions.answer(id, value);
      this.answered.emit();
    };
    this.view = new TurnView({ ...host(this), stop: () => this.stop(), answer });
  }

  /** Resolves to whether the reply is whole. */
  get done(): Promise<boolean> {
    return this.ended.promise;
  }

  get cell(): ISharedCell | undefined {
    return this.placed ? this.chat.model.all.find(cell => stateOf(cell).turn === this.name) : undefined;
  }

  /** Until its first word the turn is shown under its anchor, and an earlier reply stays as it is. */
  get isPlaced(): boolean {
    return this.placed !== null;
  }

  async run(): Promise<boolean> {
    const { chat } = this;
    chat.turns.push(this);
    chat.failures.delete(this.job.anchor);
    chat.model.cells.changed.connect(this.onCellsChanged, this);
    chat.changed.emit();
    this.show({ op: 'status', text: '' });
    this.timer = window.setTimeout(() => this.sayWaiting(), SAY_WAITING_MS);
    void this.converse();
    return this.done;
  }

  stop(): void {
    this.stopping.abort();
    if (this.phase === 'waiting') {
      this.end([], false);
    } else if (this.phase === 'running') {
      // The kernel may not hear it for long, and the text so far is all here.
      setTimeout(() => this.fail(new KernelError('Stopped.', true)), this.chat.kernel.isHeldUp ? 0 : LONGEST_STOP_MS);
    }
  }

  /** The page or the document is going away. Nobody should pay for the rest of a reply that nobody gets. */
  abandon(): void {
    this.stopping.abort();
    this.phase = 'over';
    clearTimeout(this.timer);
    this.ended.resolve(false);
  }

  private get stopped(): boolean {
    return this.stopping.signal.aborted;
  }

  private async converse(): Promise<void> {
    const { chat, job } = this;
    const prompt = chat.model.all.slice(0, chat.indexOf(job.anchor) + 1).findLast(cell => roleOf(cell) === 'user');
    const { signal } = this.stopping;
    const beside = chat.beside?.join({ prompt: prompt?.getSource() ?? '', signal, ask: this.ask.bind(this) });
    try {
      await chat.kernel.call<null, Message>(
        'answering.answer',
        { path: chat.context.localPath, models: job.models ?? [], notebook: beside?.notebook },
        {
          signal,
          onMessage: message => this.take(message),
          answerers: {
            ...beside?.answerers,
            text: () => this.handOver(),
            choice: this.questions.choice,
            finish: (finish: Finish) => this.finish(finish)
          }
        }
      );
      this.fail(new KernelError('Stopped.', true));
    } catch (error) {
      this.fail(error);
    }
    this.stopping.abort();
  }

  private async ask(text: string, labels: Record<string, string>, elsewhere: Promise<string>): Promise<string> {
    const [id, call] = [UUID.uuid4(), this.view.replies[0]?.steps.at(-1)?.calls.at(-1)?.id];
    const choices = Object.entries(labels).map(([value, label]) => ({ value, label }));
    this.take({ lane: 0, ops: [{ op: 'ask', question: { id, text, call, choices } }] });
    const choice = await Promise.race([this.questions.choice({ id }), elsewhere]);
    this.take({ lane: 0, ops: [{ op: 'answered' }] });
    return choice;
  }

  /** End the turn with what has come so far. */
  fail(error: unknown): void {
    const text = error instanceof KernelError && error.stopped ? undefined : messageOf(error);
    const outcomes = this.progress.outcomes();
    if (this.phase !== 'over') {
      outcomes.forEach((_, lane) =>
        this.view.apply({ lane, ops: [{ op: 'end', record: { stop: 'incomplete' }, error: text }] })
      );
      this.end(
        outcomes.length
          ? outcomes.map(outcome => ({ ...outcome, error: text }))
          : [{ model: '', blocks: [], error: text }],
        false
      );
    }
  }

  private sayWaiting(): void {
    const { turns, kernel } = this.chat;
    const cell = kernel.isHeldUp || this.runningAbove().length;
    const what = turns[0] !== this ? 'the reply before it' : cell ? 'the running cell' : 'the kernel';
    this.show({ op: 'status', text: `Waiting for ${what}…` });
    this.timer = window.setTimeout(() => this.sayWaiting(), SAY_WAITING_MS);
  }

  private show(op: Op): void {
    this.view.apply({ lane: 0, ops: [op] });
  }

  private runningAbove(): string[] {
    const { chat, job } = this;
    return chat.kernel.running.filter(id => chat.indexOf(id) < chat.indexOf(job.anchor));
  }

  /** The kernel holds the file's lock until this is answered, so a watcher finds the reply already there. */
  private async finish({ outcomes }: Finish): Promise<void> {
    if (this.phase === 'running') {
      const read = outcomes.map(({ model, text, error }) => ({ model, blocks: split(text).blocks, error: error ?? undefined }));
      this.end(
        read,
        outcomes.some(outcome => outcome.whole)
      );
    }
    await Promise.race([this.saved, new Promise(go => setTimeout(go, LONGEST_SAVE_WAIT_MS))]);
  }

  /** The text to answer, or null if the turn is called off. */
  private async handOver(): Promise<object | null> {
    const { chat, job } = this;
    for (const end = Date.now() + QUICK_CELL_MS; this.runningAbove().length && Date.now() < end; ) {
      await new Promise(go => setTimeout(go, 20));
    }
    if ((await uploading()) === false) {
      throw new Error('A file was not attached, so the prompt was not sent.');
    }
    const replyText = () =>
      this.toReplace()
        .map(cell => cell.getSource())
        .join('');
    const before = replyText();
    await chat.disk.follow();
    if (replyText() !== before) {
      throw new Error('Another program has just answered this, so it was not sent. Send it again for a new reply.');
    }
    const { text, owners } = chat.model.version(chat.indexOf(job.anchor) + 1);
    const notices = this.runningAbove().length ? [CELL_RAN] : [];
    await chat.disk.writePlots(text);
    if (this.phase !== 'waiting') {
      return null;
    }
    [this.phase, this.owners, this.replaced] = ['running', owners, this.toReplace().map(cell => cell.id)];
    clearTimeout(this.timer);
    this.show({ op: 'status', text: '' });
    this.timer = window.setInterval(() => void chat.disk.keep(), SAVE_MS);
    return { text, notices };
  }

  private toReplace(): ISharedCell[] {
    const index = this.chat.indexOf(this.job.anchor);
    const anchor = this.chat.model.all[index];
    const below = replyAt(this.chat.model, index + 1);
    if (roleOf(anchor) === 'assistant') {
      return [anchor, ...below.slice(0, 1).filter(isEmpty)];
    }
    return roleOf(anchor) === 'tool_execute' && isEmpty(anchor) ? [anchor, ...below] : below;
  }

  private take(message: Message): void {
    if (this.phase !== 'running') {
      return;
    } else if ('waiting' in message) {
      this.show({ op: 'status', text: message.waiting });
    } else if ('begun' in message) {
      this.snapshots = { vars: message.begun.vars, error_vars: message.begun.error_vars };
      this.progress.record = { fingerprint: message.begun.fingerprint };
    } else if ('finished' in message) {
      this.progress.finish(message.lane, message.finished, message.continuing);
      this.place();
    } else {
      this.progress.take(message);
      if (!this.placed && !this.progress.isEmpty) {
        this.place();
      }
      this.view.apply(message);
    }
  }

  private place(): void {
    const { chat } = this;
    if (this.placed) {
      return;
    }
    for (const [key, byBlock] of Object.entries(this.snapshots)) {
      for (const [block, links] of Object.entries(byBlock)) {
        const prompt = chat.cell(this.owners[Number(block)]);
        if (prompt) {
          changeState(prompt, { record: { ...stateOf(prompt).record, [key]: links } });
        }
      }
    }
    chat.model.streaming.set(this.name, () => this.outcome ?? historyOf(this.progress.outcomes()));
    const cell = newCell('assistant', '', { turn: this.name });
    const below = chat.indexOf(this.job.anchor) + 1 || chat.model.all.length;
    const old = this.replaced.flatMap(id => chat.cell(id) ?? []);
    this.placed = { step: null };
    this.placed.step = replaceCells(chat.model, below, old, [
      { ...cell, metadata: { ...cell.metadata, editable: false } } as typeof cell
    ]);
  }

  private onCellsChanged(): void {
    const present = this.placed ? this.cell : this.chat.cell(this.job.anchor);
    if (this.outcome && present) {
      // The cell was deleted or cut, and is back. The change that brought it must end before the next begins.
      queueMicrotask(() => this.fillCell());
    } else if (!present && this.phase !== 'over' && !this.stopped) {
      this.stop();
      if (this.placed) {
        Notification.info('The reply was stopped, since its cell is gone. Undo brings it back.', { autoClose: 6000 });
      }
    }
  }

  private end(outcomes: Outcome[], whole: boolean): void {
    const { chat } = this;
    const blocks = historyOf(outcomes);
    this.phase = 'over';
    clearTimeout(this.timer);
    if (blocks.length || this.placed) {
      this.place();
      this.outcome = blocks.length ? blocks : historyOf(this.progress.outcomes());
      this.viewIsFinal = blocks.length === 1;
      if (blocks.length > 1) {
        this.splitting.emit();
      }
      chat.changed.emit();
      this.fillCell();
    } else {
      const errors = new Set(outcomes.flatMap(outcome => outcome.error ?? []));
      chat.model.cells.changed.disconnect(this.onCellsChanged, this);
      this.view.dispose();
      if (errors.size) {
        chat.failures.set(this.job.anchor, [...errors].join('\n'));
      }
    }
    const error = outcomes.length === 1 && blocks.length > 1 ? outcomes[0].error : undefined;
    if (error) {
      const last = replyAt(chat.model, chat.indexOf(this.job.anchor) + 1).at(-1);
      chat.failures.set(last?.id ?? this.job.anchor, error);
    }
    chat.turns.splice(chat.turns.indexOf(this), 1);
    chat.changed.emit();
    chat.kernel.reviewSoon();
    chat.kernel.refreshChoices();
    // With no reply there is nothing to hurry for, and the reason may be that another program is writing.
    this.saved = this.placed ? chat.disk.keep() : this.saved;
    this.ended.resolve(whole);
  }

  private fillCell(): void {
    const { cell, outcome, chat } = this;
    if (cell && outcome) {
      chat.model.cells.changed.disconnect(this.onCellsChanged, this);
      for (const one of chat.model.all.filter(other => stateOf(other).turn === this.name)) {
        settle(chat.model, one, outcome, this.placed?.step);
      }
      chat.model.streaming.delete(this.name);
    }
  }
}
