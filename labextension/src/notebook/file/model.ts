/** A notebook model whose saved form is a .chat.md file. Whatever was not edited keeps its bytes. */
import type { ISharedCell, ISharedCodeCell, ISharedNotebook, NotebookChange } from '@jupyter/ydoc';
import { NotebookModel } from '@jupyterlab/notebook';
import { JSONExt } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { type Content, decode, encode, type Encoding, fromBase64, gapAfter, newlineOf, toBase64 } from '../../format';
import { Ancestry } from './ancestry';
import { Assets } from './assets';
import { changeState, contentsOf, isEmpty, newCell, roleOf, stateOf } from './cells';
import { merge, type Piece } from './merge';
import { cellOfUnit, type Origin, type Unit, unitsOf, writeBlocks, writePreamble } from './units';

/** The file's text at one moment. */
export interface Version {
  text: string;
  pieces: Piece[];
  /** The id of each block's cell. */
  owners: string[];
}

export interface Environment {
  kernelName(): string;
  maxMegabytes(): number;
}

const DIRTY_CHECK_MS = 100;

export class ChatModel extends NotebookModel {
  readonly assets = new Assets();
  /** What each running turn has so far, by the name that its cell carries. */
  readonly streaming = new Map<string, () => Content[]>();
  /** Tells the ids of the cells that were edited both here and on disk. */
  readonly conflicted = new Signal<this, string[]>(this);
  /** While true, a version that is loaded is merged with the unsaved edits, instead of replacing them. */
  following = false;
  /** Whether the version that was loaded last had been made from an older one than the file had. */
  tookStaleCopy = false;

  private encoding: Encoding = 'utf-8';
  private newline = '\n';
  private lead = '';
  private disk: Version = { text: '', pieces: [], owners: [] };
  private saving: Version | null = null;
  /** The prompt of a chat with no blocks, which is not written until something is typed in it. */
  private blank = '';
  private readonly ancestry = new Ancestry();
  private readonly origins = new Map<string, Origin>();
  private readonly cache = new WeakMap<ISharedCell, Content[] | null>();
  private dirtyCheck = 0;
  private loading = false;

  constructor(
    options: NotebookModel.IOptions,
    private readonly environment: Environment
  ) {
    super(options);
    // An empty file never reaches `fromString`.
    this.ensurePrompt();
    this.dirty = false;
    this.sharedModel.changed.connect(this.onCellsChanged, this);
    this.cells.changed.connect((_, { newValues }) =>
      // A thread or a widget can write to a cell that has ended.
      newValues.forEach(({ contentChanged, sharedModel }) => contentChanged.connect(() => this.forget(sharedModel)))
    );
    this.contentChanged.connect(this.checkDirtySoon, this);
  }

  override get defaultKernelName(): string {
    return this.environment.kernelName();
  }

  override get defaultKernelLanguage(): string {
    return 'python';
  }

  get all(): ISharedCell[] {
    return this.sharedModel.cells as ISharedCell[];
  }

  /** The text that the file is known to have. */
  get savedText(): string {
    return this.disk.text;
  }

  /** The kernel's name and language are not in the file, so they are nothing to save. */
  override setMetadata(key: string, value: unknown): void {
    const { dirty } = this;
    super.setMetadata(key, value);
    this.dirty = dirty;
  }

  /** Throws an error for the user if these bytes are no chat. */
  read(base64: string): { text: string; encoding: Encoding } {
    const limit = this.environment.maxMegabytes();
    if (base64.length * 0.74 > limit * 2 ** 20) {
      throw new Error(
        `This file is larger than the limit of ${limit} MB for a chat. ` +
          `Split it, or raise "Largest chat file" under Settings > Chat Notebook.`
      );
    }
    return decode(fromBase64(base64));
  }

  override fromString(base64: string): void {
    const { text, encoding } = this.read(base64);
    this.encoding = encoding;
    this.saving = null;
    const base = this.following ? this.ancestry.baseOf(unitsOf(text).units, this.disk.pieces) : undefined;
    this.tookStaleCopy = !!base && base !== this.disk.pieces;
    const pieces = this.adopt(text, base, !this.following);
    this.ancestry.replaced(this.disk.pieces);
    this.disk = { text, pieces, owners: [] };
    this.checkDirty();
  }

  override toString(): string {
    this.saving = this.version();
    return this.encoded(this.saving.text);
  }

  encoded(text: string): string {
    return toBase64(encode(text, this.encoding));
  }

  /** The version last given out by `toString` is now the file's. */
  markSaved(): void {
    this.ancestry.replaced(this.disk.pieces);
    this.disk = this.saving ?? this.disk;
    this.checkDirty();
  }

  /** Show `text` as unsaved edits. Those made `since` a version stay. */
  restore(text: string, since?: Piece[]): void {
    this.adopt(text, since);
    this.checkDirty();
  }

  /** For a file that has just been opened, and was last written at `time`. */
  recallVersions(time: number): void {
    this.ancestry.recall(this.disk.pieces, time);
  }

  checkDirty(): void {
    if (!this.isDisposed) {
      this.dirty = this.version().text !== this.disk.text;
    }
  }

  /** The file that the first `count` cells make. The preamble stands first wherever its cell was moved. */
  version(count = Infinity): Version {
    const written = this.all.map(cell => ({ cell, contents: this.contents(cell) }));
    const isPreamble = ({ contents }: (typeof written)[number]) => (contents[0]?.role as string) === 'preamble';
    const version: Version = { text: this.lead, pieces: [], owners: [] };
    let afterNew = false;
    for (const entry of [...written.filter(isPreamble), ...written.slice(0, count).filter(one => !isPreamble(one))]) {
      const { id } = entry.cell;
      const origin = this.origins.get(id);
      const blocks = isPreamble(entry) ? [] : writeBlocks(entry.contents, this.newline, origin);
      const source = isPreamble(entry)
        ? writePreamble(entry.contents[0].text, this.newline, origin?.unit)
        : blocks.join('');
      if (source) {
        const before = version.pieces.at(-1)?.source ?? this.lead;
        version.text += gapAfter(before, this.newline, afterNew || !origin) + source;
        version.pieces.push({ id, source });
        version.owners.push(...blocks.map(() => id));
        afterNew = !origin;
      }
    }
    return version;
  }

  override dispose(): void {
    clearTimeout(this.dirtyCheck);
    super.dispose();
  }

  /** The blocks that a cell stands for just now. */
  contents(cell: ISharedCell): Content[] {
    const live = this.streaming.size ? this.streaming.get(stateOf(cell).turn ?? '') : undefined;
    if (live || (cell.id === this.blank && isEmpty(cell))) {
      return live?.() ?? [];
    }
    if (!this.cache.has(cell)) {
      cell.changed.connect(() => this.forget(cell));
    }
    // A running cell's outputs change with no signal.
    const runs = (cell as ISharedCodeCell).executionState === 'running';
    const contents = (!runs && this.cache.get(cell)) || contentsOf(cell, this.assets.store);
    this.cache.set(cell, contents);
    return contents;
  }

  private forget(cell: ISharedCell): void {
    if (this.cache.has(cell)) {
      this.cache.set(cell, null);
    }
  }

  /** Make the cells hold `text`. Edits made since `base` are kept; with no base, none are. */
  private adopt(text: string, base?: Piece[], isOpening = false): Piece[] {
    const { lead, units } = unitsOf(text);
    const ours = this.version().pieces;
    const notebook = this.sharedModel;
    let result: { cells: (ISharedCell | undefined)[]; conflicts: string[] } = { cells: [], conflicts: [] };
    this.loading = true;
    notebook.transact(() => {
      const isMerged = ours.length || base?.length;
      result = isMerged ? merge(notebook, base ?? ours, ours, units) : this.insertAll(units, isOpening);
    }, false);
    this.loading = false;
    [this.lead, this.newline] = [lead, newlineOf(text)];
    const unchanged = new Map((base ?? []).map(piece => [piece.id, piece.source.trimEnd()]));
    const edited = new Set(
      ours.filter(piece => base && unchanged.get(piece.id) !== piece.source.trimEnd()).map(p => p.id)
    );
    units.forEach((unit, at) => {
      const cell = result.cells[at];
      if (cell) {
        this.origins.set(cell.id, { unit, contents: edited.has(cell.id) ? unit.blocks : this.contents(cell) });
      }
    });
    this.ensurePrompt();
    if (result.conflicts.length) {
      this.conflicted.emit(result.conflicts);
    }
    return units.map(({ source }, at) => ({ id: result.cells[at]?.id ?? '', source }));
  }

  /**
   * The blank prompt is the active cell, and for each cell that goes above that, JupyterLab looks through all of them.
   * So a file that opens goes below it, unless it may be a mere preamble, under which the prompt stays.
   */
  private insertAll(units: Unit[], isOpening: boolean): { cells: ISharedCell[]; conflicts: string[] } {
    const at = isOpening && units.length > 1 ? this.all.length : 0;
    return { cells: this.sharedModel.insertCells(at, units.map(cellOfUnit)) as ISharedCell[], conflicts: [] };
  }

  private ensurePrompt(): void {
    const blank = this.all.findIndex(cell => cell.id === this.blank && isEmpty(cell));
    const needed = this.all.every((cell, at) => at === blank || roleOf(cell) === 'preamble');
    this.sharedModel.transact(() => {
      if (needed && blank < 0) {
        this.blank = this.sharedModel.addCell(newCell('user')).id;
      } else if (!needed && blank >= 0) {
        this.sharedModel.deleteCell(blank);
      }
    }, false);
  }

  private checkDirtySoon(): void {
    clearTimeout(this.dirtyCheck);
    this.dirtyCheck = window.setTimeout(() => this.checkDirty(), DIRTY_CHECK_MS);
  }

  /** Give each cell that JupyterLab adds its role, and undo what splitting a reply has copied. */
  private onCellsChanged(_: ISharedNotebook, { cellsChange }: NotebookChange): void {
    for (const cell of this.loading
      ? []
      : (cellsChange ?? []).flatMap(delta => (delta.insert ?? []) as ISharedCell[])) {
      const state = stateOf(cell);
      const next = this.all[this.all.indexOf(cell) + 1];
      const copied =
        state.record?.model && next && JSONExt.deepEqual(cell.getMetadata('chatmd')!, next.getMetadata('chatmd') ?? {});
      if (copied && cell.getSource() !== next.getSource()) {
        changeState(cell, { record: { trailing: '\n\n' }, thinking: undefined });
      } else if (state.turn && !this.streaming.has(state.turn)) {
        // A copy of a cell that was streaming, pasted after the turn's end.
        changeState(cell, { turn: undefined });
        cell.transact(() => cell.deleteMetadata('editable'), false);
      } else {
        changeState(cell, {});
      }
    }
  }
}
