/** Keeps an open chat and its file in step: follows changes on disk, and saves without overwriting any. */
import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { Contents } from '@jupyterlab/services';

import { stampOf, Whereabouts } from '../../moves/whereabouts';
import { messageOf } from '../../view/dom';
import { copyAssets } from './assets';
import type { ChatModel, Version } from './model';
import { offerUntilEdited } from './offer';
import type { Notices } from '../notices';

const POLL_MS = 1000;
const MARKUP = /^(# %% \w+|<!-- chatmd.*-->)\s*$/gm;

export class Disk {
  private queue: Promise<unknown> = Promise.resolve();
  /** The time and size of the version that was last looked at. */
  private seen: string | null = null;
  private seenEmpty = '';
  private failing = false;
  private gone = false;
  private readonly whereabouts: Whereabouts;
  private isSaving = false;
  /** What JupyterLab is writing for this chat. Other documents are saved at the same time. */
  private writing: 'file' | 'copy' | null = null;
  private timer = 0;

  constructor(
    private readonly context: DocumentRegistry.IContext<ChatModel>,
    private readonly contents: Contents.IManager,
    private readonly notices: Notices,
    private readonly autosaves: () => boolean
  ) {
    this.whereabouts = new Whereabouts(context, contents);
    // A save by the user, by autosave and at the end of a turn can overlap, and JupyterLab then takes one for a
    // stranger's. It has no hook that can hold a save back, so this context's saves are put in line here.
    const save = context.save.bind(context);
    context.save = () => this.inTurn(() => this.save(save));
    context.saveState.connect((_, state) => {
      this.writing = state !== 'started' ? null : this.isSaving ? 'file' : 'copy';
    }, this);
    contents.fileChanged.connect(this.onFileChanged, this);
    context.disposed.connect(() => {
      clearTimeout(this.timer);
      contents.fileChanged.disconnect(this.onFileChanged, this);
    });
    void context.ready.then(() => {
      context.model.recallVersions(Date.parse(context.contentsModel?.last_modified ?? ''));
      return this.poll();
    });
  }

  /** Take in what has changed on disk. */
  follow(): Promise<void> {
    return this.inTurn(() => this.look());
  }

  /** Save what a model wrote, unless the user has turned autosave off or saving does not work. */
  async keep(): Promise<void> {
    const { context } = this;
    if (context.isDisposed || this.failing || !this.autosaves() || !context.contentsModel?.writable) {
      return;
    }
    context.model.checkDirty();
    if (context.model.dirty && (await this.follow().then(() => !this.gone))) {
      await context.save().catch(() => undefined); // JupyterLab has shown the error.
    }
  }

  /** Write the plots that `text` links, so that the kernel finds them. */
  writePlots(text: string): Promise<void> {
    return this.context.model.assets.write(this.contents, this.context.path, text);
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.queue.then(work);
    this.queue = done.catch(() => undefined);
    return done;
  }

  private async poll(): Promise<void> {
    if (!document.hidden) {
      await this.follow();
    }
    if (!this.context.isDisposed) {
      this.timer = window.setTimeout(() => void this.poll(), POLL_MS);
    }
  }

  private async save(save: () => Promise<void>): Promise<void> {
    const { model } = this.context;
    await this.context.ready;
    await this.look();
    if (this.gone && !(await mayWriteAgain(this.context.path))) {
      throw Object.assign(new Error('Cancel'), { name: 'ModalCancelError' }); // As JupyterLab's own questions do.
    }
    await this.writePlots(model.version().text).then(
      () => this.notices.clear('plots'),
      error => this.notices.set('plots', `The plots could not be saved in cmdassets: ${messageOf(error)}`)
    );
    try {
      this.isSaving = true;
      await save();
    } catch (error) {
      this.failing = true;
      throw error;
    } finally {
      this.isSaving = false;
    }
    this.failing = false;
    model.markSaved();
    this.notices.clear('disk');
  }

  private async look(): Promise<void> {
    const { context, contents, notices } = this;
    const { path } = context;
    try {
      const found = await contents.get(path, { content: false });
      this.gone = false;
      const readOnly = 'This file is read-only. You can go on chatting, and keep the result with File > Save As.';
      notices.set('read-only', found.writable === false ? readOnly : '');
      const stamp = stampOf(found);
      this.seen ??= found.last_modified === context.contentsModel?.last_modified ? stamp : '';
      if (stamp === this.seen || context.isDisposed) {
        return;
      }
      // An editor that writes in place leaves the file empty for a moment, so that has to be seen twice.
      if (found.size === 0 && this.seenEmpty !== stamp) {
        this.seenEmpty = stamp;
        return;
      }
      const { content } = await contents.get(path, { type: 'file', format: 'base64', content: true });
      this.seen = stamp;
      if (path === context.path && !context.isDisposed) {
        await this.take(content as string);
      }
    } catch (error) {
      // A server that is out of reach is JupyterLab's to report.
      if (path === context.path && (await this.whereabouts.isGone(error))) {
        [this.seen, this.gone] = ['', true];
        notices.set('disk', 'The file is gone from the disk. Saving writes it again.');
      }
    }
  }

  private async take(content: string): Promise<void> {
    const { model } = this.context;
    try {
      const { text } = model.read(content);
      this.notices.clear('disk');
      if (text === model.savedText) {
        return;
      }
    } catch (error) {
      this.notices.set('disk', `The file changed on disk and cannot be shown. ${messageOf(error)}`);
      return;
    }
    const before = model.version();
    model.following = true;
    try {
      await this.context.revert();
      if (!content) {
        model.fromString('');
      }
    } finally {
      model.following = false;
      model.checkDirty();
    }
    this.offerWayBack(before);
  }

  private offerWayBack(before: Version): void {
    const { model } = this.context;
    const words = (source: string) => source.replace(MARKUP, '').trim();
    const now = new Map(model.version().pieces.map(({ id, source }) => [id, words(source)]));
    if (model.tookStaleCopy && model.dirty) {
      const run = () => {
        const kept = model.version();
        model.restore(model.savedText);
        this.offerUndo('The chat now has the file’s text.', kept);
      };
      const text = 'An older copy was saved over this file. What it lacks is kept here.';
      offerUntilEdited(model, this.notices, { text, action: { label: 'Use the file’s text', run } });
    } else if (before.pieces.some(({ id, source }) => !(now.get(id) ?? '').includes(words(source)))) {
      this.offerUndo('A change on disk has replaced or removed some text.', before);
    }
  }

  /** What is typed in the meantime stays, so the offer can stand until it is dismissed. */
  private offerUndo(text: string, before: Version): void {
    const { notices, context } = this;
    const { pieces } = context.model.version();
    const run = () => {
      notices.clear('offer');
      context.model.restore(before.text, pieces);
    };
    notices.clear('offer');
    notices.set('offer', text, { label: 'Undo', run });
  }

  private onFileChanged(_: Contents.IManager, { type, newValue }: Contents.IChangedArgs): void {
    const { path, model } = this.context;
    if (type !== 'save' || !newValue?.path || !this.writing || (this.writing === 'file' && newValue.path !== path)) {
      return;
    }
    if (newValue.path === path) {
      this.seen = stampOf(newValue);
    } else if (newValue.path.toLowerCase().endsWith('.md')) {
      const [to, { text }] = [newValue.path, model.version()];
      model.assets
        .write(this.contents, to, text)
        .then(() => copyAssets(this.contents, path, to, text))
        .catch(error => this.notices.set('plots', `cmdassets could not be copied: ${messageOf(error)}`));
    } else if (newValue.path.toLowerCase().endsWith('.ipynb')) {
      const cure = 'Rename it to end in .chat.md. To make a notebook of a chat, run chatmd convert.';
      Notification.warning(`The copy holds the chat's text, not a notebook. ${cure}`, { autoClose: false });
    }
  }
}

/** Autosave cannot be told from the user's own save, and must not undo a move or a deletion. */
async function mayWriteAgain(path: string): Promise<boolean> {
  const { button } = await showDialog({
    title: 'The file is gone',
    body: `${path} was moved or deleted by another program. Write it again under this name?`,
    buttons: [Dialog.cancelButton({ label: 'Not Now' }), Dialog.okButton({ label: 'Write It Again' })],
    defaultButton: 0
  });
  return button.accept;
}
