/** An open chat's tie to the notebook that its preamble names. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { Session } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';

import { pythonKernel } from '../channel';
import { notebookOf, withNotebook } from '../format/preamble';
import { isChatNotebook } from '../magic/outputs';
import { isMissing } from '../moves/whereabouts';
import type { Asker, Beside, Chat } from '../notebook/chat';
import { rewrite, roleOf } from '../notebook/file/cells';
import { messageOf } from '../view/dom';
import { Borrowing } from './borrowing';
import { loadHistory, saveHistory, undo, type Work } from './history';
import { type Link, links, linksChanged, saveLink } from './links';
import { type Permission, SideTurn } from './turn';
import { reportOf, summaryOf } from './words';

const SETTLE_MS = 150;

export function isOneDocumentAPage(app: JupyterFrontEnd): boolean {
  return 'expandRight' in app.shell && !('mode' in app.shell);
}

export function relativePath(chat: string, notebook: string): string {
  return PathExt.relative(PathExt.dirname(chat), notebook);
}

export class SideChat implements Beside {
  readonly allowed = new Set<Permission>();
  private readonly borrowing: Borrowing;
  private history: Work[] = [];
  /** The id of the link that `history` and `allowed` belong to. */
  private loaded = '';
  private timer = 0;

  constructor(
    private readonly chat: Chat,
    private readonly app: JupyterFrontEnd,
    private readonly notebooks: INotebookTracker
  ) {
    this.borrowing = new Borrowing(chat.context.sessionContext, {
      session: () => this.session(),
      context: () => this.panel?.sessionContext
    });
    chat.model.contentChanged.connect(this.refreshSoon, this);
    chat.context.pathChanged.connect(this.refreshSoon, this);
    linksChanged.connect(this.refreshSoon, this);
    notebooks.widgetAdded.connect(this.refreshSoon, this);
    chat.context.disposed.connect(() => {
      linksChanged.disconnect(this.refreshSoon, this);
      notebooks.widgetAdded.disconnect(this.refreshSoon, this);
    });
    void chat.context.ready.then(() => this.refresh());
  }

  get canUndo(): boolean {
    return this.history.length > 0 && !!this.link;
  }

  get isLinked(): boolean {
    return !!this.link;
  }

  get sharesKernel(): boolean {
    const own = this.chat.context.sessionContext.session?.kernel;
    return !!own && own.id === this.panel?.sessionContext.session?.kernel?.id;
  }

  async reveal(): Promise<NotebookPanel> {
    const link = this.link!;
    await this.open(link);
    await this.panel?.context.ready;
    const panel = this.notebook(link);
    if (panel.isHidden) {
      this.app.shell.activateById(panel.id);
    }
    return panel;
  }

  join(asker: Asker): ReturnType<Beside['join']> {
    const { link } = this;
    if (!link) {
      return {};
    }
    const changed = () => {
      if (turn.steps.length && !isListed) {
        isListed = true;
        this.history.push({ prompt: asker.prompt.trim().split('\n')[0], steps: turn.steps });
        this.chat.notices.clear('undone');
      }
      this.keep();
    };
    let isListed = false;
    const turn = new SideTurn({ notebook: () => this.notebook(link), allowed: this.allowed, changed }, asker);
    return { notebook: PathExt.basename(link.notebook), answerers: turn.answerers };
  }

  /** Take back the latest turn that did anything. If that is still going on, it is stopped first. */
  async undo(): Promise<void> {
    try {
      await this.chat.stop();
      const work = this.history.at(-1);
      if (work && this.link) {
        const said = reportOf(undo(this.notebook(this.link).content, work));
        this.history.pop();
        this.chat.notices.clear('undone');
        this.chat.notices.set('undone', said);
        this.keep();
      }
    } catch (error) {
      void showErrorMessage('Undo this turn', messageOf(error));
    }
  }

  private get preamble() {
    return this.chat.model.all.find(cell => roleOf(cell) === 'preamble');
  }

  private get written(): string {
    return notebookOf(this.preamble?.getSource() ?? '');
  }

  private get named(): string {
    return PathExt.join(PathExt.dirname(this.chat.context.localPath), this.written);
  }

  private get link(): Link | undefined {
    const { written, chat } = this;
    const link = written ? links().find(one => one.chat === chat.context.localPath) : undefined;
    return link?.written === written || link?.notebook === this.named ? link : undefined;
  }

  private get panel(): NotebookPanel | undefined {
    const path = this.link?.notebook;
    return this.notebooks.find(one => !one.isDisposed && !isChatNotebook(one) && one.context.localPath === path);
  }

  private notebook({ id, notebook }: Link): NotebookPanel {
    const { panel, link } = this;
    if (link?.id !== id) {
      throw new Error(`This chat is no longer beside ${PathExt.basename(notebook)}.`);
    } else if (!panel?.context.isReady) {
      throw new Error(`The notebook ${PathExt.basename(link.notebook)} is not open in this page. Open it first.`);
    }
    return panel;
  }

  private async open({ notebook: path }: Link): Promise<void> {
    const { app } = this;
    if (!this.panel && !isOneDocumentAPage(app)) {
      await app.restored;
      await app.serviceManager.contents.get(path, { content: false }).catch(error => {
        throw isMissing(error) ? new Error(`There is no notebook ${path}. Correct notebook= in the preamble.`) : error;
      });
      await app.commands.execute('docmanager:open', { path, options: { mode: 'split-left', activate: false } });
    }
  }

  private async attach(): Promise<void> {
    const { context, notices } = this.chat;
    saveLink({ chat: context.localPath, notebook: this.named, written: this.written, id: UUID.uuid4() });
    await this.reveal().catch(error => notices.set('unopened', messageOf(error)));
  }

  private async session(): Promise<Session.IModel | null> {
    const { app, link } = this;
    const running = link && !this.panel ? await app.serviceManager.sessions.findByPath(link.notebook) : undefined;
    if (link && !running) {
      await this.open(link).catch(() => undefined); // The chat then has a kernel of its own.
    }
    const { panel } = this;
    if (panel) {
      await panel.context.ready;
      await pythonKernel(panel.sessionContext, this.chat.services.dialogs);
    }
    return panel?.sessionContext.session?.model ?? running ?? null;
  }

  private refreshSoon(): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.refresh(), SETTLE_MS);
  }

  private refresh(): void {
    const { chat } = this;
    if (chat.context.isDisposed || !chat.context.isReady) {
      return;
    }
    const { link, written, named, preamble, panel } = this;
    const question = `This chat asks to see \`${named}\`, and to use its kernel instead of its own.`;
    chat.notices.set('attach', written && !link ? question : '', { label: 'Attach', run: () => this.attach() });
    if (panel || !link) {
      chat.notices.clear('unopened');
    }
    if (link && preamble && link.notebook !== named) {
      const mended = relativePath(link.chat, link.notebook);
      rewrite(preamble, withNotebook(preamble.getSource(), mended));
      saveLink({ ...link, written: mended });
      void chat.disk.keep();
    }
    if ((link?.id ?? '') !== this.loaded) {
      void this.load(link?.id ?? '');
    }
    panel?.sessionContext.kernelChanged.connect(this.follow, this);
    panel?.sessionContext.statusChanged.connect(this.onStatus, this);
    this.follow();
  }

  private onStatus(_: unknown, status: string): void {
    if (status === 'restarting') {
      this.follow();
    }
  }

  private follow(): void {
    this.borrowing.follow(() => !!this.link);
  }

  private async load(id: string): Promise<void> {
    [this.loaded, this.history] = [id, []];
    this.allowed.clear();
    this.chat.changed.emit();
    const earlier = id ? await loadHistory(id).catch(() => []) : [];
    if (this.loaded === id) {
      this.history.unshift(...earlier);
      this.tell();
    }
  }

  private keep(): void {
    saveHistory(this.loaded, this.history).catch(() =>
      this.chat.notices.set('history', 'The browser could not store the undo history, so a reload will lose it.')
    );
    this.tell();
  }

  private tell(): void {
    const { notices } = this.chat;
    const work = this.history.at(-1);
    notices.set('undo', work ? summaryOf(work) : '', { label: 'Undo this turn', run: () => this.undo() });
    const allowed = [...this.allowed].map(one => `${one}s`).join(' and ');
    const revoke = () => {
      this.allowed.clear();
      this.tell();
    };
    const action = { label: 'Ask me', run: revoke, isOnlyWay: true };
    notices.set('allowed', allowed && `The model ${allowed} cells without asking.`, action);
  }
}
