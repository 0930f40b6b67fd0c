/** The notebook panel of a chat, and the factories that make it from a .chat.md file. */
import type { ISharedNotebook } from '@jupyter/ydoc';
import { Cell, MarkdownCell } from '@jupyterlab/cells';
import type { DocumentRegistry, DocumentWidget } from '@jupyterlab/docregistry';
import {
  type INotebookModel,
  type Notebook,
  NotebookModelFactory,
  NotebookPanel,
  NotebookWidgetFactory
} from '@jupyterlab/notebook';
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { CommandRegistry } from '@lumino/commands';
import type { Message } from '@lumino/messaging';

import { stopBeforeClosing } from '../closing';
import { isEmpty, roleOf, stateOf } from './file/cells';
import type { Chat } from './chat';
import { holdCursor } from './cell/cursor';
import { Frames } from './cell/frames';
import { hostFor } from './cell/host';
import { drawAhead, drawAround, keepInView } from './cell/tail';
import { PANEL_CLASS } from './ids';
import { ChatModel, type Environment } from './file/model';
import { Banner } from './notices';
import { proseFactory } from './cell/prose';
import { holdNextPrompt } from './turn/next-prompt';
import { type Job, Turn } from './turn/turn';

export const MODEL_NAME = 'chatmd';
/** One with no prompt to type in is for reading, as a lesson is. */
const MOST_CELLS_TO_OPEN_AT_TOP = 40;
const LONGEST_HEADING = 80;

export class ChatModelFactory extends NotebookModelFactory {
  constructor(private readonly environment: Environment) {
    super({ collaborative: false });
  }

  override get name(): string {
    return MODEL_NAME;
  }

  override get contentType(): string {
    return 'file';
  }

  /** As text, JupyterLab would rewrite mixed line ends and refuse UTF-16. */
  override get fileFormat(): 'base64' {
    return 'base64';
  }

  override createNew(options: DocumentRegistry.IModelOptions<ISharedNotebook> = {}): ChatModel {
    return new ChatModel({ languagePreference: options.languagePreference }, this.environment);
  }

  override preferredLanguage(): string {
    return 'python';
  }
}

class ChatCell extends MarkdownCell {
  /** JupyterLab 4.4 asks this, and later versions `getHeadings`. */
  override get headings(): Cell.IHeading[] {
    return this.hasSections() ? super.headings : this.asHeading();
  }

  override async getHeadings(): Promise<Cell.IHeading[]> {
    return this.hasSections() ? super.getHeadings() : this.asHeading();
  }

  /** A prompt is in the outline, but is no section that folds. */
  override get headingInfo(): { text: string; level: number } {
    return this.hasSections() ? super.headingInfo : { text: '', level: -1 };
  }

  /** The outline renders `raw` to find its element, so that holds none of the prompt. */
  private asHeading(): Cell.IHeading[] {
    const shared = this.model?.sharedModel;
    const words = shared && roleOf(shared) === 'user' ? shared.getSource().trim().slice(0, 1000) : '';
    const line = words.split('\n')[0];
    const text = line.length > LONGEST_HEADING ? `${line.slice(0, LONGEST_HEADING)}…` : line;
    return text ? [{ text, level: 4, type: Cell.HeadingType.Markdown, line: 0, raw: '' } as Cell.IHeading] : [];
  }

  /** A heading in a message is no section of the notebook. One with an image would load it to find its id. */
  private hasSections(): boolean {
    const shared = this.model?.sharedModel;
    return !!shared && ['note', 'preamble'].includes(stateOf(shared).role) && !/!\[|</.test(shared.getSource());
  }
}

export class ChatContentFactory extends NotebookPanel.ContentFactory {
  private readonly registries = new WeakMap<IRenderMimeRegistry, IRenderMimeRegistry>();

  override createMarkdownCell(options: MarkdownCell.IOptions): MarkdownCell {
    let rendermime = this.registries.get(options.rendermime);
    if (!rendermime) {
      rendermime = options.rendermime.clone();
      rendermime.addFactory(proseFactory);
      this.registries.set(options.rendermime, rendermime);
    }
    return new ChatCell({ ...options, rendermime }).initializeState();
  }
}

function forChat(config: NotebookPanel.IConfig['notebookConfig']): typeof config {
  return { ...config, defaultCell: 'markdown', showEditorForReadOnlyMarkdown: false };
}

export class ChatPanel extends NotebookPanel {
  private readonly frames: Frames;

  constructor(
    options: DocumentWidget.IOptions<Notebook, INotebookModel>,
    readonly chat: Chat,
    private readonly commands: CommandRegistry
  ) {
    super(options);
    this.addClass(PANEL_CLASS);
    this.contentHeader.addWidget(new Banner(chat.notices));
    holdCursor(this.content);
    this.leaveRestartsToNotebook();
    this.content.node.addEventListener('dblclick', event => this.editIfOpened(event));
    this.frames = new Frames(this, commands);
    void this.revealed.then(() => this.onRevealed());
  }

  override setConfig(config: NotebookPanel.IConfig): void {
    super.setConfig({ ...config, notebookConfig: forChat(config.notebookConfig) });
  }

  widgetOf(id: string | undefined): Cell | undefined {
    return this.content.widgets.find(cell => cell.model.id === id);
  }

  /** Resolves to whether the reply is whole. A cell that is being answered is not asked a second time. */
  ask(job: Job): Promise<boolean> {
    const running = this.chat.turns.find(turn => turn.job.anchor === job.anchor);
    const host = (turn: Turn) =>
      hostFor(this, this.commands, () =>
        this.content.widgets.find(cell => turn.view && this.frames.get(cell)?.shows(turn))
      );
    if (running) {
      return running.done;
    }
    const turn = new Turn(this.chat, job, this, host);
    holdNextPrompt(this, turn);
    return turn.run();
  }

  /** Put the cursor in the cell at `index`. */
  async edit(index: number): Promise<void> {
    const { content } = this;
    content.deselectAll();
    content.activeCellIndex = index;
    const cell = content.activeCell;
    content.mode = 'edit';
    await content.scrollToItem(index).catch(() => undefined);
    await cell?.ready;
    if (!this.isDisposed && content.activeCell === cell && this.holdsFocus()) {
      content.mode = 'edit';
      cell?.editor?.focus();
    }
  }

  /** Coming to a chat from elsewhere, with its empty prompt selected, one is ready to type. */
  protected override onActivateRequest(message: Message): void {
    // Each cell command activates the panel too, and deleting a cell leaves the focus nowhere.
    const arriving = !this.holdsFocus();
    super.onActivateRequest(message);
    const cell = this.content.activeCell?.model.sharedModel;
    if (arriving && this.isRevealed && cell && roleOf(cell) === 'user' && isEmpty(cell)) {
      void this.edit(this.content.activeCellIndex);
    }
  }

  /** Restoring the layout takes a panel out and puts it back, which scrolls it to its top. */
  protected override onAfterAttach(message: Message): void {
    super.onAfterAttach(message);
    if (this.isRevealed) {
      requestAnimationFrame(() => this.isDisposed || this.content.activeCell?.node.scrollIntoView({ block: 'nearest' }));
    }
  }

  protected override onAfterShow(message: Message): void {
    super.onAfterShow(message);
    this.chat.kernel.reviewSoon();
  }

  /** JupyterLab's double click shows a cell's source but can stay in command mode, where typing deletes cells. */
  private editIfOpened({ target }: Event): void {
    const { activeCell, activeCellIndex } = this.content;
    const onText = (target as Element).closest('.chatmd-rendered');
    setTimeout(() => {
      if (onText && activeCell instanceof MarkdownCell && !activeCell.isDisposed && !activeCell.rendered) {
        void this.edit(activeCellIndex);
      }
    });
  }

  /** Each panel tells of its kernel's death in a dialog, and JupyterLab has no option against that. */
  private leaveRestartsToNotebook(): void {
    const tell = this['_onSessionStatusChanged'] as (sender: unknown, status: string) => void;
    const { statusChanged } = this.sessionContext;
    statusChanged.disconnect(tell, this);
    statusChanged.connect((sender, status) => this.chat.beside?.sharesKernel || tell?.call(this, sender, status), this);
  }

  private holdsFocus(): boolean {
    return document.activeElement === document.body || this.node.contains(document.activeElement);
  }

  private onRevealed(): void {
    if (this.isDisposed) {
      return;
    }
    const { chat } = this;
    const isBusy = () => chat.turns.some(turn => turn.owner === this);
    const settle = () => {
      [...chat.turns].forEach(turn => turn.fail(new Error('The kernel did not answer.')));
      return chat.disk.keep();
    };
    stopBeforeClosing(this, isBusy, () => chat.stop(), settle);
    const cells = this.chat.model.all;
    const prompt = cells.findLastIndex(cell => roleOf(cell) === 'user' && isEmpty(cell));
    const last = prompt < 0 && cells.length > MOST_CELLS_TO_OPEN_AT_TOP ? cells.length - 1 : prompt;
    drawAhead(this.content);
    if (last >= 0) {
      const { node } = this.content.widgets[last];
      this.content.activeCellIndex = last;
      drawAround(this.content);
      if (prompt >= 0) {
        void this.edit(prompt);
      } else if (this.holdsFocus()) {
        node.focus({ preventScroll: true });
      }
      keepInView(this.content, node);
    }
  }
}

export class ChatWidgetFactory extends NotebookWidgetFactory {
  constructor(
    options: NotebookWidgetFactory.IOptions<NotebookPanel>,
    /** Holds the user's notebook settings. */
    private readonly stock: NotebookWidgetFactory.IFactory,
    private readonly chatOf: (context: DocumentRegistry.IContext<ChatModel>) => Chat,
    private readonly commands: CommandRegistry
  ) {
    super(options);
  }

  protected override createNewWidget(
    context: DocumentRegistry.IContext<INotebookModel>,
    source?: NotebookPanel
  ): ChatPanel {
    const content = this.contentFactory.createNotebook({
      rendermime: source?.content.rendermime ?? this.rendermime.clone({ resolver: context.urlResolver }),
      contentFactory: this.contentFactory,
      mimeTypeService: this.mimeTypeService,
      editorConfig: this.stock.editorConfig,
      notebookConfig: forChat(this.stock.notebookConfig)
    });
    const { kernelPreference } = context.sessionContext;
    context.sessionContext.kernelPreference = { ...kernelPreference, shutdownOnDispose: this.stock.shutdownOnClose };
    return new ChatPanel(
      { context, content },
      this.chatOf(context as DocumentRegistry.IContext<ChatModel>),
      this.commands
    );
  }
}
