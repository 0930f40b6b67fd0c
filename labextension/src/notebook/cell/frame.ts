/** What a chat adds to a cell: its role and marks above it, and below it Send, a waiting turn or what went wrong. */
import type { ISharedCell, ISharedCodeCell } from '@jupyter/ydoc';
import { type Cell, MarkdownCell } from '@jupyterlab/cells';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import type { PanelLayout } from '@lumino/widgets';

import { editCell } from '../../edit/edit';
import { readResult } from '../../format/calls';
import { badge, button, element, withCode } from '../../view/dom';
import { type CellRole, isEmpty, isReply, roleOf, stateOf } from '../file/cells';
import { hostFor } from './host';
import { CHOOSABLE_ROLES, Commands, ROLE_NAMES } from '../ids';
import type { ChatPanel } from '../panel';
import { ProseRenderer } from './prose';
import { partOf, shownRecord } from './steps';
import { storedTurn } from './stored';
import { isSummary } from '../turn/compact';
import type { Turn } from '../turn/turn';

const ACTIONS: [command: string, label: string][] = [
  [Commands.continue, 'Continue'],
  [Commands.askAgain, 'Ask again'],
  [Commands.dropOthers, 'Drop the others'],
  [Commands.compare, 'Compare'],
  [Commands.showRequest, 'Show request'],
  [Commands.branch, 'Branch'],
  [Commands.hide, 'Hide']
];
const NOT_SENT: CellRole[] = ['note', 'preamble', 'settings'];

export class Frame {
  private readonly role = element('select', 'role');
  /** Stands in for the dropdown until the cell is pointed at or active: a dropdown in each doubles the time to open. */
  private readonly roleName = element('span', 'role');
  private readonly marks = element('span', 'marks');
  private readonly actions = element('span', 'actions');
  private readonly below = element('div', 'below');
  private readonly drawn = new Map<HTMLElement, string>();
  private streamed: Turn | null = null;
  private wasEmpty = false;

  constructor(
    private readonly panel: ChatPanel,
    private readonly cell: Cell,
    private readonly commands: CommandRegistry
  ) {
    const parts = (cell.layout as PanelLayout).widgets;
    parts
      .find(part => part.hasClass('jp-CellHeader'))
      ?.node.append(element('div', 'head', this.roleName, this.marks, this.actions));
    parts.find(part => part.hasClass('jp-CellFooter'))?.node.append(this.below);
    this.role.setAttribute('aria-label', 'Role of the cell');
    this.role.dataset.lmSuppressShortcuts = 'true';
    this.role.onchange = () => this.execute(Commands.setRole, { role: this.role.value });
    cell.node.addEventListener('pointerenter', () => this.update());
    for (const node of [this.role, this.below]) {
      node.addEventListener('dblclick', event => event.stopPropagation());
    }
    cell.model.sharedModel.changed.connect(() => this.update(), cell);
    if (cell instanceof MarkdownCell && cell.renderer instanceof ProseRenderer) {
      cell.renderer.onRender = () => this.update();
      cell.renderedChanged.connect(() => this.update());
    }
  }

  update(index = this.panel.content.widgets.indexOf(this.cell)): void {
    const { cell, panel } = this;
    const { chat } = panel;
    if (cell.isDisposed || cell.model.isDisposed || chat.model.all[index] !== cell.model.sharedModel) {
      return;
    }
    const shared = chat.model.all[index];
    const { role, hidden } = stateOf(shared);
    const active = panel.content.activeCell === cell;
    const filledFromDisk = this.wasEmpty && !isEmpty(shared) && !(active && panel.content.mode === 'edit');
    this.wasEmpty = isEmpty(shared);
    if (filledFromDisk && cell instanceof MarkdownCell) {
      cell.rendered = true; // JupyterLab shows an empty cell as an editor.
    }
    cell.node.dataset.chatmdRole = role;
    cell.node.toggleAttribute('data-chatmd-empty', !shared.getSource());
    cell.node.toggleAttribute('data-chatmd-hidden', !!hidden);
    cell.node.dataset.chatmdPart = (this.isCompact(role) && partOf(this.stateAt, index)) || '';
    const inUse = active || cell.node.matches(':hover');
    this.drawRole(role, active, inUse);
    this.drawMarks(shared, role, !!hidden);
    this.drawActions(inUse, !!hidden);
    this.drawBelow(shared, index, active);
    this.drawProse(shared, index);
    if (role === 'tool_execute') {
      this.drawGist(shared);
    }
  }

  shows(turn: Turn): boolean {
    return this.cell instanceof MarkdownCell && this.cell.renderer.node.contains(turn.view.node);
  }

  private isCompact(role: CellRole): boolean {
    return (role === 'assistant' || role === 'tool_execute') && !!this.panel.chat.beside?.isLinked;
  }

  private readonly stateAt = (index: number) => {
    const shared = this.panel.chat.model.all[index];
    return shared && stateOf(shared);
  };

  private execute(command: string, args: ReadonlyPartialJSONObject = {}): Promise<unknown> {
    return this.commands.execute(command, { ...args, panel: this.panel.id, cell: this.cell.model.id });
  }

  /** Build a part anew only when what it depends on has changed. */
  private draw(node: HTMLElement, facts: unknown[], build: () => (Node | string)[]): void {
    const key = JSON.stringify(facts);
    if (this.drawn.get(node) !== key) {
      const focused = node !== this.role && node.contains(document.activeElement);
      this.drawn.set(node, key);
      node.replaceChildren(...build());
      if (focused) {
        this.cell.node.focus({ preventScroll: true });
      }
    }
  }

  private drawRole(role: CellRole, active: boolean, inUse: boolean): void {
    if (inUse) {
      this.roleName.replaceWith(this.role);
    }
    if (this.roleName.parentNode) {
      return this.draw(this.roleName, [role], () => [ROLE_NAMES[role]]);
    }
    this.role.tabIndex = active ? 0 : -1;
    this.draw(this.role, [role], () => {
      const roles = new Set<CellRole>([...CHOOSABLE_ROLES, role]);
      return [...roles].map(one => new Option(ROLE_NAMES[one], one, false, one === role));
    });
  }

  private drawMarks(shared: ISharedCell, role: CellRole, hidden: boolean): void {
    const { id } = shared;
    const { kernel, conflicts } = this.panel.chat;
    const marks: Parameters<typeof badge>[] = [];
    if (kernel.stale.has(id) && role === 'assistant') {
      marks.push(['Stale', 'warning', 'A cell above or an attached file has changed since this reply was written.']);
    }
    if (conflicts.has(id)) {
      marks.push(['Your version', 'error', 'This block changed on disk while you edited it.']);
    }
    if (isSummary(shared)) {
      marks.push(['Summary: sent in place of the turns above', 'good', 'Edit it, or delete it to send them again.']);
    } else if (NOT_SENT.includes(role) || hidden) {
      marks.push([hidden ? 'Hidden from the model' : 'Not sent', 'plain']);
    }
    this.draw(this.marks, marks, () => marks.map(mark => badge(...mark)));
  }

  private drawActions(shown: boolean, hidden: boolean): void {
    const args = { panel: this.panel.id, cell: this.cell.model.id };
    const offered = shown ? ACTIONS.filter(([command]) => this.commands.isEnabled(command, args)) : [];
    this.draw(this.actions, [offered, hidden], () =>
      offered.map(([command, label]) => {
        const node = button(command, command === Commands.hide && hidden ? 'Unhide' : label, null, () =>
          this.execute(command)
        );
        node.title = this.commands.caption(command, args);
        return node;
      })
    );
  }

  private drawBelow(shared: ISharedCell, index: number, active: boolean): void {
    const { chat } = this.panel;
    const role = roleOf(shared);
    const turn = chat.turns.find(one => one.job.anchor === shared.id);
    const waiting = turn && !turn.isPlaced && turn.owner === this.panel ? turn : undefined;
    const failure = chat.failures.get(shared.id);
    const warnings = chat.kernel.warnings.get(shared.id) ?? [];
    const editing = this.cell instanceof MarkdownCell && !this.cell.rendered;
    const answered = isReply(chat.model.all[index + 1]);
    let offer: [command: string, label: string] | undefined;
    if (failure) {
      offer = [Commands.send, 'Try again'];
    } else if (role === 'user' && (editing || (!answered && (active || index >= chat.model.all.length - 2)))) {
      offer = [Commands.send, 'Send'];
    } else if (role === 'python' && (shared as ISharedCodeCell).outputs.some(one => one.output_type === 'error')) {
      offer = [Commands.explain, 'Explain and fix'];
    } else if (isReply(shared) && isEmpty(shared) && !stateOf(shared).turn && !stateOf(shared).thinking) {
      offer = [Commands.send, role === 'assistant' ? 'Answer' : 'Run the call'];
    }
    offer = turn ? undefined : offer;
    this.draw(this.below, [waiting?.name, failure, warnings, offer, answered], () => {
      const parts: HTMLElement[] = warnings.map(text => element('div', 'warning', ...withCode(text)));
      if (failure) {
        parts.push(element('div', 'failure', ...withCode(failure)));
        parts.at(-1)!.setAttribute('role', 'alert');
      }
      if (offer) {
        const [command, label] = offer;
        const send = button(command, label, command === Commands.send ? 'next' : null, () => this.execute(command));
        // Taking the focus from the editor would redraw the cell under the pointer before the click ends.
        send.onmousedown = event => {
          event.preventDefault();
          event.stopPropagation();
        };
        if (label === 'Send') {
          send.toggleAttribute('data-primary', true);
          send.title = answered ? 'Send again, and replace the reply (Shift+Enter)' : 'Send (Shift+Enter)';
        }
        const fix = () => button('fix', 'Fix', 'spark', () => editCell(this.panel, this.cell, true));
        const buttons = command === Commands.explain ? [fix(), send] : [send];
        parts.push(element('div', label === 'Send' ? 'send' : 'offer', ...buttons));
      }
      return waiting ? [...parts, element('div', 'waiting', waiting.view.node)] : parts;
    });
  }

  /** A folded cell shows its first line, which here is only the wrapping. JupyterLab rewrites that at each folding. */
  private drawGist(shared: ISharedCell): void {
    const { text, images } = readResult(shared.getSource(), false);
    const gist = /\S.{0,199}/u.exec(text)?.[0] ?? (images.length ? 'An image' : '');
    this.cell.node.style.setProperty('--chatmd-gist', `"${CSS.escape(gist)}"`);
  }

  private drawProse(shared: ISharedCell, index: number): void {
    const { cell, panel } = this;
    if (!(cell instanceof MarkdownCell && cell.renderer instanceof ProseRenderer)) {
      return;
    }
    const { role, turn: name } = stateOf(shared);
    const turn = name && panel.chat.turns.find(one => one.name === name && one.owner === panel);
    if (turn) {
      this.streamed = turn;
      cell.rendered = true;
      cell.renderer.showLive(turn.view);
    } else if (cell.rendered) {
      const results = [];
      for (let at = index + 1; role === 'assistant' && roleOf(panel.chat.model.all[at]) === 'tool_execute'; at++) {
        const result = panel.chat.model.all[at];
        const error = stateOf(result).record?.error === true;
        results.push(isEmpty(result) ? undefined : readResult(result.getSource(), error));
      }
      const { record: own = {}, thinking = '' } = stateOf(shared);
      const record = this.isCompact(role) ? shownRecord(this.stateAt, index) : own;
      const block = { role: 'assistant' as const, text: shared.getSource(), thinking, record };
      const host = () => hostFor(panel, this.commands, () => cell);
      cell.renderer.showStored(storedTurn(role, block, results), host, !!this.streamed?.viewIsFinal);
      this.streamed = null;
    }
  }
}
