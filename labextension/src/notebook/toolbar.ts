/** The chat notebook's toolbar. What comes first is the last to go into the overflow of a narrow window. */
import type { IToolbarWidgetRegistry, ToolbarRegistry } from '@jupyterlab/apputils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookActions } from '@jupyterlab/notebook';
import type { CommandRegistry } from '@lumino/commands';
import { Throttler } from '@lumino/polling';
import { Widget } from '@lumino/widgets';

import type { ReplyRecord } from '../protocol';
import { button, element } from '../view/dom';
import { price } from '../view/facts';
import { stateOf } from './file/cells';
import type { Chat } from './chat';
import { unsummarised } from './turn/compact';
import { outcomesOf } from './turn/comparison';
import { Commands } from './ids';
import type { ChatPanel } from './panel';

/** No model's name has a blank in it. */
const [OTHER, ADD] = ['other model', 'add model'];
const REDRAW_MS = 200;
const REFRESH_MS = 5000;

class Item extends Widget {
  private timer = 0;

  constructor(chat: Chat, name: string, child: HTMLElement, draw: () => void) {
    super({ node: element('div', name, child) });
    const drawSoon = () => {
      clearTimeout(this.timer);
      this.timer = window.setTimeout(() => this.isDisposed || draw(), REDRAW_MS);
    };
    chat.changed.connect(draw, this);
    chat.model.contentChanged.connect(drawSoon, this);
    draw();
  }
}

function stopButton({ chat, id }: ChatPanel, commands: CommandRegistry): Widget {
  const stop = button('stop-all', 'Stop', 'stop', () => commands.execute(Commands.stop, { panel: id }));
  stop.title = 'Stop the reply. Your own code is never interrupted.';
  return new Item(chat, 'stop-item', stop, () => (stop.disabled = !chat.turns.length && !chat.compacting));
}

function modelPicker(panel: ChatPanel, commands: CommandRegistry): Widget {
  const { chat } = panel;
  const select = element('select', 'picker');
  select.setAttribute('aria-label', 'Model');
  let drawn = '';
  const draw = () => {
    const { models, default: usual, reason, locked } = chat.kernel.choices;
    const chosen = chat.chosenModel;
    const options = [
      [usual ? `${usual} (default)` : reason ? 'No model yet' : 'Default model', ''],
      ...[...new Set([...models, chosen])].filter(Boolean).map(name => [name, name]),
      ...(locked
        ? []
        : [
            ['Other model…', OTHER],
            ['Add model…', ADD]
          ])
    ];
    if (drawn !== JSON.stringify(options)) {
      drawn = JSON.stringify(options);
      select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
    }
    select.value = chosen;
    const why = chosen ? 'named in the file’s preamble' : reason;
    select.title = [chosen || usual, why].filter(Boolean).join('\n') || 'The model';
  };
  select.onchange = () => {
    const { value } = select;
    const args = { panel: panel.id, ...(value === OTHER ? {} : { model: value }) };
    void commands.execute(value === ADD ? Commands.addModel : Commands.pickModel, args).finally(draw);
  };
  const refresh = () => chat.kernel.refreshChoices();
  select.onpointerenter = refresh;
  panel.node.addEventListener('focusin', event => panel.node.contains(event.relatedTarget as Node) || refresh());
  // The settings or a budget may change under a chat that keeps the focus. A timer would keep an idle server alive.
  const inUse = new Throttler(refresh, { limit: REFRESH_MS, edge: 'leading' });
  for (const sign of ['keydown', 'pointermove']) {
    panel.node.addEventListener(sign, () => void inUse.invoke().catch(() => undefined), true);
  }
  panel.disposed.connect(() => inUse.dispose());
  NotebookActions.executed.connect((_, { notebook, cell }) => {
    if (notebook === panel.content && cell.model.type === 'code') {
      refresh();
    }
  }, panel);
  return new Item(chat, 'picker-item', select, draw);
}

function contextMeter({ chat, id }: ChatPanel, commands: CommandRegistry): Widget {
  const meter = Object.assign(element('meter', ''), { low: 0.8, high: 0.95, optimum: 0 });
  meter.setAttribute('aria-label', 'Context in use');
  const compact = button('compact', 'Compact', null, () => commands.execute(Commands.compact, { panel: id }));
  compact.title = 'Have the model write a summary, which is sent in place of the turns so far. No turn is removed.';
  const share = element('span', '');
  return new Item(chat, 'context', element('span', '', meter, share, compact), () => {
    const replies = unsummarised(chat.model.all);
    const full = replies.map(cell => stateOf(cell).record?.full).findLast(value => typeof value === 'number');
    meter.hidden = share.hidden = full === undefined;
    meter.value = full ?? 0;
    share.textContent = `${Math.round(meter.value * 100)}%`;
    meter.title = share.title = `The model’s context is ${share.textContent} full.`;
    compact.disabled = !!chat.compacting || !replies.length;
  });
}

function budgetMeter({ chat }: ChatPanel): Widget {
  const meter = Object.assign(element('meter', ''), { low: 0.1, high: 0.25, optimum: 1 });
  meter.setAttribute('aria-label', 'Budget left');
  const text = element('span', '');
  const both = element('span', '', meter, text);
  both.onpointerenter = () => void chat.kernel.loadStanding();
  let wasBusy = false;
  return new Item(chat, 'budget', both, () => {
    const { standing } = chat.kernel;
    meter.hidden = typeof standing?.share !== 'number';
    meter.value = standing?.share ?? 0;
    text.textContent = standing?.summary ?? '';
    both.title = standing?.details.join('\n') ?? '';
    both.dataset.low = String(!meter.hidden && meter.value <= meter.low);
    const isBusy = !!(chat.turns.length || chat.compacting);
    if (wasBusy && !isBusy) {
      void chat.kernel.loadStanding();
    }
    wasBusy = isBusy;
  });
}

function totals({ chat }: ChatPanel): Widget {
  const text = element('span', '');
  return new Item(chat, 'totals', text, () => {
    const records = chat.model.all
      .map(stateOf)
      .filter(({ role, record }) => record && (role === 'assistant' || record.summary))
      .flatMap(({ record }) => outcomesOf([{ role: 'assistant', text: '', thinking: '', record: record! }]).outcomes)
      .flatMap(outcome => outcome.blocks.map(block => block.record as ReplyRecord))
      .filter(record => record.model && !record.origin);
    const sum = (key: string) =>
      records.reduce((all, record) => all + (typeof record[key] === 'number' ? record[key] : 0), 0);
    const [input, output, cost] = [sum('input_tokens'), sum('output_tokens'), sum('cost')];
    const unpriced = records.filter(record => typeof record.cost !== 'number').length;
    const spent = cost ? ` · ${unpriced ? 'at least ' : ''}${price(cost)}` : '';
    const count = (tokens: number) => tokens.toLocaleString('en');
    text.textContent = input + output ? `${count(input + output)} tokens${spent}` : '';
    const unknown = unpriced ? ` The cost of ${unpriced} of the replies is not known.` : '';
    text.title = `${count(input)} in, ${count(output)} out.${unknown}`;
  });
}

export function toolbarOf(
  panel: ChatPanel,
  registry: IToolbarWidgetRegistry,
  commands: CommandRegistry
): DocumentRegistry.IToolbarItem[] {
  const stock = (name: string, item: Partial<ToolbarRegistry.IWidget> = {}) => ({
    name,
    widget: registry.createWidget('Notebook', panel, { name, ...item })
  });
  return [
    stock('save'),
    stock('insert', { command: 'notebook:insert-cell-below', icon: 'ui-components:add' }),
    stock('run', { command: Commands.run }),
    { name: 'stop', widget: stopButton(panel, commands) },
    { name: 'model', widget: modelPicker(panel, commands) },
    { name: 'budget', widget: budgetMeter(panel) },
    stock('interrupt', { command: 'notebook:interrupt-kernel' }),
    stock('restart', { command: 'notebook:restart-kernel' }),
    stock('restart-and-run', { command: Commands.restartRunAll }),
    stock('cut', { command: 'notebook:cut-cell' }),
    stock('copy', { command: 'notebook:copy-cell' }),
    stock('paste', { command: 'notebook:paste-cell-below' }),
    stock('spacer', { type: 'spacer' }),
    { name: 'context', widget: contextMeter(panel, commands) },
    { name: 'totals', widget: totals(panel) },
    stock('kernelName'),
    stock('executionProgress')
  ];
}
