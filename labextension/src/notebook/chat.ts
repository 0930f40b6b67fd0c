/** One open chat, however many views show it: its file, its kernel and its running turns. */
import type { ISharedCell } from '@jupyter/ydoc';
import type { ISessionContext } from '@jupyterlab/apputils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import type { Answerers } from '../channel/messages';
import { modelOf } from '../format/preamble';
import { FILES_WRITTEN } from '../view/code/change';
import { roleOf } from './file/cells';
import { Disk } from './file/disk';
import { storeDraft } from './file/unsaved';
import { ChatKernel } from './kernel';
import type { ChatModel } from './file/model';
import { Notices } from './notices';
import type { Turn } from './turn/turn';

export interface Services {
  contents: Contents.IManager;
  dialogs: ISessionContext.IDialogs;
  autosaves(): boolean;
}

/** What a turn lends to the tools that work for it in the page. */
export interface Asker {
  prompt: string;
  /** Aborts when the turn is stopped or over. */
  signal: AbortSignal;
  /** Asks under the running call, until the user chooses there or `elsewhere` resolves. `choices` are labels by value. */
  ask(text: string, choices: Record<string, string>, elsewhere: Promise<string>): Promise<string>;
}

/** The notebook that the chat works in, if any. */
export interface Beside {
  readonly isLinked: boolean;
  /** Whether the notebook is open in this page, on the chat's kernel. */
  readonly sharesKernel: boolean;
  /** Brings the linked notebook into sight, opened if need be. Throws if that cannot be done. */
  reveal(): Promise<NotebookPanel>;
  join(asker: Asker): { notebook?: string; answerers?: Answerers };
}

export class Chat {
  /** Something that the cells or the toolbar show has changed. */
  readonly changed = new Signal<this, void>(this);
  readonly notices = new Notices();
  readonly disk: Disk;
  readonly kernel: ChatKernel;
  readonly turns: Turn[] = [];
  /** Why the turn that was asked at a cell gave no reply. */
  readonly failures = new Map<string, string>();
  /** The cells that were edited here while their block changed on disk. */
  readonly conflicts = new Set<string>();
  /** Stops the summary that is being written. */
  compacting: AbortController | null = null;
  beside: Beside | null = null;

  constructor(
    readonly context: DocumentRegistry.IContext<ChatModel>,
    readonly services: Services
  ) {
    this.disk = new Disk(context, services.contents, this.notices, services.autosaves);
    this.kernel = new ChatKernel(this, context.sessionContext, services.dialogs);
    const review = () => this.kernel.reviewSoon();
    const leave = () => this.leavePage();
    this.model.contentChanged.connect(review);
    this.model.conflicted.connect((_, ids) => this.tellConflict(ids));
    // The views make their widgets after this hears of a change, and one move is told as two changes.
    this.model.cells.changed.connect(() => queueMicrotask(() => context.isDisposed || this.changed.emit()));
    // An attached file may have changed.
    services.contents.fileChanged.connect(review);
    window.addEventListener('focus', review);
    window.addEventListener(FILES_WRITTEN, review);
    window.addEventListener('pagehide', leave);
    context.disposed.connect(() => {
      services.contents.fileChanged.disconnect(review);
      window.removeEventListener('focus', review);
      window.removeEventListener(FILES_WRITTEN, review);
      window.removeEventListener('pagehide', leave);
      [...this.turns].forEach(turn => turn.abandon());
    });
  }

  get model(): ChatModel {
    return this.context.model;
  }

  /** The model that the file names; empty if it leaves that to the settings. */
  get chosenModel(): string {
    return modelOf(this.model.all.find(cell => roleOf(cell) === 'preamble')?.getSource() ?? '');
  }

  indexOf(id: string): number {
    return this.model.all.findIndex(cell => cell.id === id);
  }

  cell(id: string): ISharedCell | undefined {
    return this.model.all[this.indexOf(id)];
  }

  /** Stop every turn, those that wait first, so that none starts in the meantime. */
  async stop(): Promise<void> {
    this.compacting?.abort();
    const turns = this.turns.toReversed();
    turns.forEach(turn => turn.stop());
    await Promise.all(turns.map(turn => turn.done));
  }

  private leavePage(): void {
    if (this.context.isReady) {
      storeDraft(this);
      [...this.turns].forEach(turn => turn.abandon());
    }
  }

  private tellConflict(ids: string[]): void {
    ids.forEach(id => this.conflicts.add(id));
    const run = () => {
      this.conflicts.clear();
      this.notices.clear('conflict');
      this.changed.emit();
    };
    const text = 'A cell that you edited has changed on disk too. Yours is marked, and the version on disk follows it.';
    this.notices.set('conflict', text, { label: 'Clear marks', run });
    this.changed.emit();
  }
}
