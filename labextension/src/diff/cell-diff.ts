/**
 * A proposed source, shown as a diff in the place of a cell's editor.
 *
 * The diff is an editor of its own. The cell keeps its source until `apply`, so nothing that the user has not accepted
 * is saved, run or sent to a collaborator.
 */
import { language } from '@codemirror/language';
import { presentableDiff, unifiedMergeView } from '@codemirror/merge';
import { EditorState } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import type { YCodeCell } from '@jupyter/ydoc';
import { type Cell, MarkdownCell } from '@jupyterlab/cells';
import { type CodeMirrorEditor, jupyterTheme } from '@jupyterlab/codemirror';

import { element } from '../view/dom';

export const CHANGED = 'The cell has changed since this was written, and is left as it is.';

const shown = new WeakMap<Cell, CellDiff>();

export interface DiffOptions {
  /** The source that the change was written for. The default is the cell's present one. */
  expected?: string;
  /** Shows a new cell next to this one, highlighted `like` another. Such a diff is never applied. */
  adds?: { side: 'above' | 'below'; like?: Cell };
  /** Called when the cell's source changes, and with it perhaps `isStale`. */
  onChange?(): void;
  /** Called once, also when the cell is deleted or moved, or another diff takes its place. */
  onClose?(): void;
}

export class CellDiff {
  /** Stands under the diff, for the caller's buttons. */
  readonly controls = element('div', 'cell-diff-controls');
  readonly node = element('div', 'cell-diff', this.controls);
  /** Resolves once `node` is in the cell. A cell far from the screen has no editor until it is scrolled to. */
  readonly ready: Promise<void>;
  expected: string;
  isClosed = false;
  private proposed: string | null = null;
  private view: EditorView | null = null;

  constructor(
    readonly cell: Cell,
    private readonly options: DiffOptions = {}
  ) {
    const { adds } = options;
    if (!adds) {
      shown.get(cell)?.close();
      shown.set(cell, this);
    }
    this.expected = adds ? '' : (options.expected ?? cell.model.sharedModel.getSource());
    cell.model.contentChanged.connect(this.onContent, this);
    cell.disposed.connect(this.close, this);
    // For a focus inside the editor's box the notebook would enter edit mode, and hand the focus to the editor.
    this.node.addEventListener('focusin', event => {
      event.stopPropagation();
      cell.node.dispatchEvent(new FocusEvent('focusin', { bubbles: true }));
    });
    this.ready = cell.ready.then(() => {
      if (this.isClosed) {
        return;
      }
      if (adds) {
        const edge = cell.node.querySelector(adds.side === 'above' ? '.jp-CellHeader' : '.jp-CellFooter');
        this.node.classList.add('chatmd-new-cell');
        edge?.append(this.node);
        return this.draw();
      }
      cell.inputHidden = false;
      if (cell instanceof MarkdownCell) {
        cell.rendered = false;
      }
      cell.editorWidget?.node.append(this.node);
      this.draw();
    });
  }

  get isStale(): boolean {
    return this.isClosed || (!this.options.adds && this.cell.model.sharedModel.getSource() !== this.expected);
  }

  /** May be called again and again, as a source grows. Null brings the cell's own editor back. */
  show(source: string | null): void {
    this.proposed = source?.replace(/\r\n?/g, '\n') ?? null;
    this.draw();
  }

  /** Writes what is shown as one step of the cell's undo history, and closes. Throws if it would overwrite anything. */
  apply(): void {
    if (this.isStale || this.cell.readOnly) {
      throw new Error(this.isStale ? CHANGED : 'The cell is read-only.');
    }
    const [shared, source] = [this.cell.model.sharedModel as YCodeCell, this.proposed ?? this.expected];
    this.close();
    shared.undoManager?.stopCapturing();
    // Only what differs is written, which keeps the cursors in the rest where they are.
    shared.transact(() => {
      for (const { fromA, toA, fromB, toB } of presentableDiff(this.expected, source).toReversed()) {
        shared.updateSource(fromA, toA, source.slice(fromB, toB));
      }
    });
    shared.undoManager?.stopCapturing();
  }

  close(): void {
    if (this.isClosed) {
      return;
    }
    const focused = this.node.contains(document.activeElement);
    this.isClosed = true;
    if (shown.get(this.cell) === this) {
      shown.delete(this.cell);
    }
    this.cell.model?.contentChanged.disconnect(this.onContent, this);
    this.cell.disposed.disconnect(this.close, this);
    this.node.removeAttribute('data-covers');
    if (focused && !this.cell.isDisposed) {
      (this.options.adds ? this.cell.node : this.cell.editor)?.focus();
    }
    this.view?.destroy();
    this.node.remove();
    this.markCell();
    this.options.onClose?.();
  }

  private onContent(): void {
    this.draw();
    this.options.onChange?.();
  }

  private draw(): void {
    const { proposed, view } = this;
    if (this.isClosed || !this.node.parentNode) {
      return;
    }
    // What the user has typed since stays in sight, above the diff.
    this.node.toggleAttribute('data-covers', proposed !== null && !this.isStale);
    this.markCell();
    if (proposed === null) {
      view?.destroy();
      this.view = null;
    } else if (!view) {
      this.view = new EditorView({ state: this.stateOf(proposed) });
      this.node.prepend(this.view.dom);
    } else if (view.state.doc.toString() !== proposed) {
      view.setState(this.stateOf(proposed));
    }
  }

  /** With `:has()` in place of these classes, each frame of a streaming reply would walk all of its cell. */
  private markCell(): void {
    const { node } = this.cell;
    node.classList.toggle('chatmd-has-diff', !!node.querySelector('.chatmd-cell-diff'));
    node.classList.toggle('chatmd-covered', !!node.querySelector('.chatmd-cell-diff[data-covers]'));
  }

  private stateOf(doc: string): EditorState {
    const like = this.options.adds ? this.options.adds.like : this.cell;
    const own = (like?.editor as CodeMirrorEditor | null | undefined)?.editor.state.facet(language);
    return EditorState.create({
      doc,
      extensions: [
        own ?? [],
        jupyterTheme,
        EditorState.readOnly.of(true),
        EditorView.editable.of(false),
        // No part of a change may hide beyond the right edge.
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ 'aria-label': 'The proposed change' }),
        EditorView.editorAttributes.of(this.expected ? {} : { class: 'chatmd-all-new' }),
        unifiedMergeView({ original: this.expected, mergeControls: false, gutter: false })
      ]
    });
  }
}
