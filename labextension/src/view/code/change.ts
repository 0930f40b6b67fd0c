/** Takes a block's code, or all of a reply's, to the files: Diff, then Apply, then Undo. */
import { button, element, messageOf } from '../dom';
import type { ViewHost } from '../host';

interface Touched {
  path: string;
  action: 'change' | 'create' | 'delete';
}

interface Difference {
  files: (Touched & { diff: string })[];
  unchanged: string[];
  token: unknown;
  /** Why the change is written only on a second word. */
  objection: string | null;
  /** The prompt that tells the model so. */
  feedback: string;
}

/** An edit that has no certain place. `nearest` is the file's numbered lines that come closest. */
interface Refusal {
  refusal: string;
  nearest: string;
  feedback: string;
}

/** A change that the kernel can undo. It is not the block's `own` if another block made it to the same file. */
interface WayBack {
  undo: string;
  files: Touched[];
  own: boolean;
}

const DONE = { change: 'Changed', create: 'Created', delete: 'Deleted' };
const UNDONE = { change: 'Restored', create: 'Removed', delete: 'Restored' };
const DUE = { change: '', create: 'new', delete: 'deleted' };

function inWords(files: Touched[], verbs: typeof DONE): string {
  const paths = (verb: string) => files.filter(file => verbs[file.action] === verb).map(file => file.path);
  const used = [...new Set(Object.values(verbs))].filter(verb => paths(verb).length);
  return used.map(verb => `${verb} ${paths(verb).join(', ')}.`).join(' ');
}

function heading([{ path, action }, ...others]: Touched[]): string {
  const alone = { change: `Changes to ${path}`, create: `${path} is a new file.`, delete: `${path} is deleted.` };
  return others.length ? `Changes to ${others.length + 1} files` : alone[action];
}

function diffs(files: Difference['files']): HTMLElement[] {
  const name = ({ path, action }: Touched) =>
    element('div', 'change-file', element('span', 'card-path', path), DUE[action]);
  return files.flatMap(file => [...(files.length > 1 ? [name(file)] : []), diffLines(file.diff)]);
}

function diffLines(diff: string): HTMLElement {
  const node = element('div', 'diff');
  const lines = diff.replace(/\n$/, '').split(/\r?\n/);
  const firstHunk = lines.findIndex(line => line.startsWith('@@'));
  for (const line of firstHunk < 0 ? [] : lines.slice(firstHunk)) {
    const row = node.appendChild(element('div', '', `${line}\n`));
    row.dataset.change = { '+': 'added', '-': 'removed', '@': 'place' }[line[0]] ?? 'none';
  }
  return node;
}

/** An event of the window: the kernel has written files, which JupyterLab does not hear of. */
export const FILES_WRITTEN = 'chatmd-files-written';

export class FileChange {
  readonly node = element('div', 'change');
  private readonly message = element('span', 'change-message');
  private busy = false;
  private wayBack: WayBack | null = null;

  /** `which` tells the kernel what blocks are meant. `applyLabel` names the button that writes. */
  constructor(
    private readonly host: ViewHost,
    private readonly which: () => object,
    private readonly applyLabel = 'Apply'
  ) {
    this.message.setAttribute('role', 'status');
    this.node.tabIndex = -1;
  }

  /** The kernel remembers what was applied, since a reload, a move or Run All makes a new card. */
  async recall(): Promise<void> {
    const wayBack = await this.undoable();
    if (wayBack?.own && !this.busy && !this.node.firstChild) {
      this.wayBack = wayBack;
      this.showApplied();
    }
  }

  diff(): Promise<void> {
    return this.attempt(async () => {
      this.wayBack = await this.undoable();
      const found = (await this.call('blocks.diff')) as Difference | Refusal;
      if ('refusal' in found) {
        return this.refuse(found);
      }
      const { files, unchanged, token, objection } = found;
      if (!files.length) {
        const same = `${unchanged.join(', ')} already ${unchanged.length > 1 ? 'have' : 'has'} this content.`;
        return this.show(objection ?? same);
      }
      const cancel = button('cancel', 'Cancel', null, () => this.showApplied());
      if (objection) {
        this.show(`Apply refuses: ${objection}`, [...this.undoButton(), cancel]);
        this.message.dataset.tone = 'warning';
        const verb = { change: 'Overwrite', create: 'Create', delete: 'Delete' }[files[0].action];
        const words = files.length > 1 ? this.applyLabel : `${verb} ${files[0].path}`;
        // Below the diff, and so never where the pointer has just clicked.
        const force = button('force', `${words} anyway`, null, () => this.apply(token, true));
        const cure = element('span', 'change-cure', 'Ask for the edit again, unless this is meant.');
        return this.node.append(...diffs(files), element('div', 'change-bar', cure, ...this.sendButton(found), force));
      }
      const apply = button('apply', this.applyLabel, 'check', () => this.apply(token, false));
      apply.dataset.primary = '';
      this.show(heading(files), [...this.undoButton(), apply, cancel]);
      this.node.append(...diffs(files));
    });
  }

  private async call(op: string, args?: object): Promise<unknown> {
    return this.host.call?.(op, { ...this.which(), ...args });
  }

  private refuse(found: Refusal): void {
    this.show(found.refusal);
    this.message.dataset.tone = 'error';
    if (found.nearest) {
      this.node.append(element('div', 'diff', found.nearest));
    }
    if (this.host.followUp) {
      const cure = element('span', 'change-cure', 'No file was changed.');
      this.node.append(element('div', 'change-bar', cure, ...this.sendButton(found)));
    }
  }

  private sendButton({ feedback }: { feedback: string }): HTMLElement[] {
    const press = async () => {
      this.show('Sent back to the model.');
      try {
        await this.host.followUp?.(feedback);
      } catch (error) {
        this.fail(error);
      }
    };
    const send = button('send-back', 'Send back to the model', 'spark', press);
    send.title = feedback;
    return this.host.followUp ? [send] : [];
  }

  private apply(token: unknown, force: boolean): Promise<void> {
    return this.attempt(async () => {
      this.wayBack = (await this.call('blocks.apply', { token, force })) as WayBack;
      window.dispatchEvent(new Event(FILES_WRITTEN));
      this.showApplied();
    });
  }

  /** Null also where there is no kernel to ask. A cell that fails in Run All takes the call behind it along. */
  private async undoable(): Promise<WayBack | null> {
    const ask = () => this.call('blocks.undoable') as Promise<WayBack | null>;
    return ask()
      .catch(ask)
      .catch(() => null);
  }

  private undoButton(): HTMLElement[] {
    if (!this.wayBack) {
      return [];
    }
    const { undo, files, own } = this.wayBack;
    const press = async () => {
      await this.call('blocks.undo', { undo });
      window.dispatchEvent(new Event(FILES_WRITTEN));
      this.wayBack = null;
      this.show(inWords(files, UNDONE));
    };
    return [button('undo', own ? 'Undo' : 'Undo the last Apply', 'undo', () => this.attempt(press))];
  }

  private showApplied(): void {
    if (this.wayBack?.own) {
      this.show(inWords(this.wayBack.files, DONE));
    } else {
      this.node.replaceChildren();
    }
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (this.busy) {
      return;
    }
    this.busy = true;
    const slow = setTimeout(() => this.show('Waiting for the kernel…'), 400);
    try {
      await work();
    } catch (error) {
      this.fail(error);
    } finally {
      clearTimeout(slow);
      this.busy = false;
    }
  }

  fail(error: unknown): void {
    this.show(messageOf(error));
    this.message.dataset.tone = 'error';
  }

  private show(text: string, buttons = this.undoButton()): void {
    const focused = this.node.contains(document.activeElement);
    this.message.textContent = text;
    delete this.message.dataset.tone;
    this.node.replaceChildren(element('div', 'change-bar', this.message, ...buttons));
    if (focused) {
      this.node.focus({ preventScroll: true });
    }
  }
}
