/** The panel under a cell that is being proofread or rewritten: it waits, shows the changes, and can undo them. */
import type { Cell } from '@jupyterlab/cells';
import type { Kernel } from '@jupyterlab/services';
import { type PanelLayout, Widget } from '@lumino/widgets';

import { callKernel } from '../channel';
import { price } from '../view/facts';
import { button, withCode } from '../view/dom';
import { drawChanges } from './changes';

interface Revision {
  original: string;
  text: string;
  problems: string[];
  model: string | null;
  origin: 'recorded' | 'example' | null;
  cost: number | null;
}

type State = 'waiting' | 'working' | 'proposed' | 'accepted' | 'ended';

const ORIGINS = { recorded: 'recorded', example: 'written example' };
const reviews = new WeakMap<Cell, Review>();

function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, name: string, ...children: (Node | string)[]) {
  const node = document.createElement(tag);
  node.className = `chatmd-Review-${name}`;
  node.append(...children);
  return node;
}

export class Review extends Widget {
  state: State = 'waiting';
  private revision?: Revision;
  private readonly stop = new AbortController();
  private readonly summary = element('span', 'summary');
  private readonly buttons = element('span', 'buttons');
  private readonly problems = element('div', 'problems');
  private readonly changes = element('div', 'changes');

  static of(cell: Cell | null | undefined): Review | undefined {
    const review = cell ? reviews.get(cell) : undefined;
    return review?.isDisposed ? undefined : review;
  }

  /** `instruction` is null for proofreading. */
  constructor(
    private readonly cell: Cell,
    private readonly instruction: string | null
  ) {
    super();
    Review.of(cell)?.dispose();
    reviews.set(cell, this);
    const name = instruction === null ? 'Proofread' : `Rewrite: ${instruction}`;
    this.addClass('chatmd-Review');
    this.node.setAttribute('role', 'group');
    this.node.setAttribute('aria-label', name);
    // Keeps the notebook's one-letter shortcuts, and its Enter, away from these buttons.
    this.node.dataset.lmSuppressShortcuts = 'true';
    this.summary.setAttribute('role', 'status');
    this.changes.tabIndex = 0;
    this.node.append(
      element('div', 'bar', element('span', 'name', name), this.summary, this.buttons),
      this.problems,
      this.changes
    );
    this.node.addEventListener('keydown', event => {
      if (event.key === 'Escape') {
        event.stopPropagation();
        this.reject();
      }
    });
    this.enter('waiting', 'Waiting for the kernel…', { Cancel: () => this.reject() });
    (cell.layout as PanelLayout).addWidget(this);
  }

  get busy(): boolean {
    return this.state === 'waiting' || this.state === 'working';
  }

  async run(kernel: Promise<Kernel.IKernelConnection>, preamble: string): Promise<void> {
    const stop = { Stop: () => this.reject() };
    try {
      const text = () => {
        this.enter('working', 'Working…', stop);
        return this.cell.model.sharedModel.getSource();
      };
      const revision = await callKernel<Revision, { done: number; total: number }>(
        await kernel,
        'revise.cell',
        { instruction: this.instruction, preamble },
        {
          signal: this.stop.signal,
          answerers: { text },
          onMessage: ({ done, total }) => {
            this.summary.textContent = total > 1 ? `Working on section ${done + 1} of ${total}…` : 'Working…';
          }
        }
      );
      if (!this.isDisposed) {
        this.revision = revision;
        this.propose(revision);
      }
    } catch (error) {
      this.end('', [(error as Error).message]);
    }
  }

  accept(): void {
    const { revision } = this;
    if (revision && this.swap(revision.original, revision.text, 'accepting')) {
      this.enter('accepted', 'Changes accepted.', { Undo: () => this.undo(), Close: () => this.reject() });
    }
  }

  undo(): void {
    const { revision } = this;
    if (revision && this.swap(revision.text, revision.original, 'undoing')) {
      this.propose(revision);
    }
  }

  /** Stops the work, or closes the panel. */
  reject(): void {
    if (this.state === 'working') {
      this.stop.abort();
      return;
    }
    const focused = this.node.contains(document.activeElement);
    this.dispose();
    if (focused) {
      this.cell.node.focus();
    }
  }

  override dispose(): void {
    this.stop.abort(); // Nobody would see the answer.
    super.dispose();
  }

  private propose({ original, text, problems, model, origin, cost }: Revision): void {
    const source = [origin === 'example' ? null : model, origin && ORIGINS[origin], cost && price(cost)];
    const summary = (outcome: string) => [outcome, ...source].filter(Boolean).join(' · ');
    if (text === original) {
      this.end(summary(problems.length ? '' : 'No changes'), problems);
      return;
    }
    const { nodes, count } = drawChanges(original, text);
    this.changes.replaceChildren(...nodes);
    const actions = { Accept: () => this.accept(), Reject: () => this.reject() };
    this.enter('proposed', summary(`${count} change${count === 1 ? '' : 's'}`), actions, problems);
    if (this.node.contains(document.activeElement)) {
      this.node.scrollIntoView({ block: 'nearest' });
    }
  }

  private end(summary: string, problems: string[]): void {
    this.enter('ended', summary, { Close: () => this.reject() }, problems);
  }

  private swap(from: string, to: string, doing: string): boolean {
    const model = this.cell.model.sharedModel;
    if (model.getSource() !== from || this.cell.readOnly) {
      const cause = this.cell.readOnly ? 'The cell is read-only now.' : `The cell was edited, and ${doing} would lose that.`;
      this.problems.replaceChildren(element('p', 'problem', `${cause} Run the command again.`));
      return false;
    }
    model.setSource(to);
    return true;
  }

  private enter(state: State, summary: string, actions: Record<string, () => void>, problems: string[] = []): void {
    // The focus follows only if the user has not gone on to something else.
    const active = document.activeElement;
    const follow = this.node.contains(active) || active === this.cell.node;
    this.node.dataset.state = this.state = state;
    this.summary.replaceChildren(...withCode(summary));
    this.problems.replaceChildren(...problems.map(problem => element('p', 'problem', problem)));
    this.changes.hidden = state !== 'proposed';
    const buttons = Object.entries(actions).map(([label, action]) => {
      const node = button(label.toLowerCase(), label, null, action);
      node.className = 'chatmd-Review-button';
      node.classList.toggle('chatmd-mod-primary', label === 'Accept');
      return node;
    });
    this.buttons.replaceChildren(...buttons);
    if (follow) {
      buttons[0].focus({ preventScroll: true });
    }
  }
}
