/** A chat's kernel: makes it ready, and asks it what only Python can tell about the text. */
import type { ISharedCodeCell } from '@jupyter/ydoc';
import type { ISessionContext } from '@jupyterlab/apputils';
import type { Kernel } from '@jupyterlab/services';
import { Debouncer } from '@lumino/polling';

import { callKernel, channelTo, hasSubshells, type Listeners, pythonKernel } from '../channel';
import { loadMagics } from '../magic/host';
import { messageOf } from '../view/dom';
import type { Chat } from './chat';

export interface Choices {
  models: string[];
  default: string | null;
  reason: string | null;
  /** The system's settings allow no other models. */
  locked?: boolean;
  /** A class gateway keeps this user's budget. */
  inClass?: boolean;
}

export interface Standing {
  summary: string;
  details: string[];
  /** What is left of the tightest budget, from 0 to 1. */
  share: number | null;
}

interface Review {
  /** How many assets that a move had left behind were copied in. */
  fetched: number;
  stale: number[];
  /** `block` is -1 in the preamble. */
  warnings: { block: number; text: string }[];
}

const REVIEW_MS = 600;

function reloadIfBroken(image: HTMLImageElement): void {
  if (!image.naturalWidth) {
    image.setAttribute('src', image.src);
  }
}

export class ChatKernel {
  choices: Choices = { models: [], default: null, reason: null };
  standing: Standing | null = null;
  /** The ids of the reply cells that answered something other than what now stands above them. */
  stale = new Set<string>();
  warnings = new Map<string, string[]>();

  private started: Kernel.IKernelConnection | null = null;
  private usable = false;
  private due = false;
  private standingsAsked = 0;
  private readonly reviewer = new Debouncer(() => this.reviewIfIdle(), REVIEW_MS);

  constructor(
    private readonly chat: Chat,
    private readonly session: ISessionContext,
    private readonly dialogs: ISessionContext.IDialogs
  ) {
    session.statusChanged.connect(this.onStatus, this);
    // A kernel that is found busy tells no status.
    void session.ready.then(() => chat.context.isDisposed || this.start());
    chat.context.disposed.connect(() => this.reviewer.dispose());
  }

  get current(): Kernel.IKernelConnection | null {
    return this.session.session?.kernel ?? null;
  }

  /** The kernel, which is started if there is none. */
  async get(): Promise<Kernel.IKernelConnection> {
    const kernel = await pythonKernel(this.session, this.dialogs);
    this.start();
    return kernel;
  }

  /** The ids of the cells that run, or are queued. `kernel.status` does not tell: our own messages flip it. */
  get running(): string[] {
    const cells = this.chat.model.all as ISharedCodeCell[];
    return cells.filter(cell => cell.executionState === 'running').map(({ id }) => id);
  }

  /** Whether a call would wait for a cell. */
  get isHeldUp(): boolean {
    return !!this.current && !hasSubshells(this.current) && this.running.length > 0;
  }

  async call<Result, Message = never>(
    op: string,
    args: object = {},
    listeners?: Listeners<Message>
  ): Promise<Result> {
    return callKernel(await this.get(), op, args, listeners);
  }

  /** Load the magics and warm the engine up, once in each life of the kernel, ahead of any cell. */
  start(): void {
    const { current, chat } = this;
    if (current && current !== this.started) {
      this.started = current;
      const loaded = loadMagics(current);
      loaded.catch(() => undefined); // The channel fails with it, and tells why.
      channelTo(current).opened.then(
        () => {
          this.usable = true;
          chat.notices.clear('kernel');
          this.reviewSoon();
          return this.loadChoices().then(() => this.warm());
        },
        error => {
          if (current !== this.started || current.isDisposed) {
            return;
          }
          this.usable = false;
          chat.notices.set('kernel', messageOf(error));
        }
      );
    }
  }

  /** Import what the chosen model needs ahead of the first question. */
  warm(): void {
    if (this.usable && this.current && !this.chat.context.isDisposed) {
      callKernel(this.current, 'chat.warm', { model: this.chat.chosenModel }).catch(() => undefined);
    }
  }

  async loadChoices(): Promise<void> {
    try {
      this.choices = await this.call<Choices>('models.choices');
      this.chat.notices.clear('settings');
    } catch (error) {
      this.chat.notices.set('settings', this.usable ? messageOf(error) : '');
    }
    this.chat.changed.emit();
    await this.loadStanding();
  }

  /** Not during a reply, for which the gateway has set aside more than it will cost. */
  async loadStanding(): Promise<void> {
    const { chat, current } = this;
    if (this.choices.inClass && this.usable && current && !this.isHeldUp && !chat.turns.length && !chat.compacting) {
      const asked = ++this.standingsAsked;
      const standing = await callKernel<Standing | null>(current, 'models.budget', {}).catch(() => this.standing);
      if (asked === this.standingsAsked) {
        this.standing = standing;
        chat.changed.emit();
      }
    }
  }

  /** The default can change under a chat: by `%chat model`, or by a model that was added elsewhere. */
  refreshChoices(): void {
    if (this.usable && this.current && !this.isHeldUp) {
      void this.loadChoices();
    }
  }

  reviewSoon(): void {
    this.due = true;
    this.reviewer.invoke().catch(() => undefined);
  }

  /** Find the stale replies and the format's warnings. */
  async review(): Promise<void> {
    const { model, context, disk, changed } = this.chat;
    const { text, owners, pieces } = model.version();
    this.due = false;
    if (text.includes('"fingerprint"')) {
      await disk.writePlots(text.slice(0, text.lastIndexOf('"fingerprint"')));
    }
    const review = await this.call<Review>('chat.review', { text, path: context.localPath });
    if (review.fetched) {
      document.querySelectorAll<HTMLImageElement>('img[src*="cmdassets"]').forEach(reloadIfBroken);
    }
    this.stale = new Set(review.stale.map(index => owners[index]));
    this.warnings = new Map();
    for (const warning of review.warnings) {
      const id = owners[warning.block] ?? pieces[0]?.id;
      this.warnings.set(id, [...(this.warnings.get(id) ?? []), warning.text]);
    }
    changed.emit();
  }

  private async reviewIfIdle(): Promise<void> {
    if (this.due && this.usable && this.current && !this.running.length && !this.chat.turns.length) {
      await this.review().catch(() => undefined); // Whatever is wrong is told when the user sends.
    }
  }

  private onStatus(_: ISessionContext, status: Kernel.Status): void {
    if (['restarting', 'autorestarting', 'dead'].includes(status)) {
      this.started = null;
      this.usable = false;
    } else if (status === 'idle') {
      this.start();
      if (this.due) {
        this.reviewSoon();
      }
    }
  }
}
