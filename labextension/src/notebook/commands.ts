/** The chat notebook's commands. Each works on the active cell, or on the one that `panel` and `cell` name. */
import type { ISharedCell, ISharedCodeCell } from '@jupyter/ydoc';
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { showErrorMessage, type WidgetTracker } from '@jupyterlab/apputils';
import { NotebookActions } from '@jupyterlab/notebook';
import { fastForwardIcon, runIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';

import { clickedPanel, currentCell } from '../target';
import { messageOf } from '../view/dom';
import { addModel } from './add-model';
import { branchText, saveBeside } from './file/branch';
import { type CellRole, cellOf, changeState, isEmpty, isReply, newCell, roleOf, stateOf, typeOf } from './file/cells';
import { compact, unsummarised } from './turn/compact';
import { historyOf, outcomesOf, withoutComparison } from './turn/comparison';
import { askForModel, askForModels, chooseModel } from './dialogs';
import { CHOOSABLE_ROLES, Commands, FACTORY, ROLE_NAMES } from './ids';
import { ChatPanel } from './panel';
import { replaceCells, replyAt } from './turn/placing';
import { showRequest } from './request';
import { runCells } from './turn/run-all';
import { anchorOf, askBelow, asks, send } from './turn/sending';

interface Target {
  panel: ChatPanel;
  cell: ISharedCell;
  index: number;
  args: ReadonlyPartialJSONObject;
}

interface Definition extends Pick<CommandRegistry.ICommandOptions, 'label' | 'caption' | 'icon'> {
  applies?(target: Target): boolean;
  run(target: Target): unknown;
}

const EXPLAIN = 'Explain this error, and show the corrected code.';

const isStreaming = ({ cell }: Target) => !!stateOf(cell).turn;
const isPrompt = ({ cell }: Target) => roleOf(cell) === 'user' && !isEmpty(cell);
const isAnswer = (target: Target) =>
  roleOf(target.cell) === 'assistant' && !isEmpty(target.cell) && !isStreaming(target);
const isCompared = (target: Target) => isAnswer(target) && Array.isArray(stateOf(target.cell).record?.compared);

async function ask({ panel, index }: Target, models?: string[]): Promise<void> {
  const anchor = anchorOf(panel.chat.model, index);
  if (anchor) {
    await send(panel, anchor, models);
  }
}

async function run(target: Target): Promise<unknown> {
  const { panel, cell, args } = target;
  const { content, sessionContext, chat } = panel;
  const selected = content.widgets.filter(widget => content.isSelectedOrActive(widget));
  if (selected.length > 1) {
    return runCells(
      panel,
      selected.map(widget => widget.model.id)
    );
  }
  if (asks(cell)) {
    return ask(target);
  }
  if (roleOf(cell) === 'user' && target.index === content.widgets.length - 1) {
    return panel.edit(target.index);
  }
  const action = args.then === 'stay' ? 'run' : args.then === 'insert' ? 'runAndInsert' : 'runAndAdvance';
  const ran = NotebookActions[action](content, sessionContext, chat.services.dialogs);
  const next = chat.model.all[content.activeCellIndex];
  if (roleOf(next) === 'user' && isEmpty(next)) {
    void panel.edit(content.activeCellIndex);
  }
  return ran;
}

function runAll({ panel }: Target): Promise<void> {
  return runCells(
    panel,
    panel.chat.model.all.map(cell => cell.id)
  );
}

function setRole({ panel, cell, index, args }: Target): void {
  const role = args.role as CellRole;
  const { content, chat } = panel;
  if (typeOf(role) === cell.cell_type) {
    changeState(cell, { role });
  } else {
    const { hidden, record, thinking } = stateOf(cell);
    replaceCells(
      chat.model,
      index,
      [cell],
      [{ ...newCell(role, cell.getSource(), { hidden, record, thinking }), id: cell.id }]
    );
    content.activeCellIndex = index;
    void content.activeCell?.ready.then(() => content.activeCell?.node.focus());
  }
  chat.changed.emit();
}

function keep({ panel, index, args }: Target): void {
  const { model } = panel.chat;
  const reply = replyAt(model, index);
  const { outcomes } = outcomesOf(reply.flatMap(cell => model.contents(cell)));
  const blocks = historyOf(outcomes, Number(args.lane));
  if (blocks.length) {
    replaceCells(
      model,
      index,
      reply,
      blocks.map(block => cellOf(block))
    );
    panel.content.activeCellIndex = index;
    void panel.chat.disk.keep();
  }
}

function dropOthers({ panel, cell, index }: Target): void {
  const [block] = panel.chat.model.contents(cell);
  replaceCells(panel.chat.model, index, [cell], [cellOf({ ...block, record: withoutComparison(block.record) })]);
  panel.content.activeCellIndex = index;
}

function definitions(app: JupyterFrontEnd): Record<string, Definition> {
  return {
    [Commands.run]: {
      label: args => (args.toolbar ? '' : 'Send or Run the Selected Cell'),
      caption: 'Send this prompt, or run this cell',
      icon: args => (args.toolbar ? runIcon : undefined),
      run
    },
    [Commands.send]: {
      label: 'Send the Prompt',
      applies: target => !isEmpty(target.cell) || asks(target.cell),
      run: ask
    },
    [Commands.stop]: {
      label: 'Stop Answering',
      applies: ({ panel }) => panel.chat.turns.length > 0 || !!panel.chat.compacting,
      run: ({ panel }) => panel.chat.stop()
    },
    [Commands.askAgain]: {
      label: 'Ask Again',
      caption: 'Replace this reply with a new one. Undo brings it back.',
      applies: isAnswer,
      run: ask
    },
    [Commands.continue]: {
      label: 'Continue the Reply',
      caption: 'Carry this reply on from its last character',
      applies: ({ panel, cell, index }) => isReply(cell) && !isEmpty(cell) && !isReply(panel.chat.model.all[index + 1]),
      run: ({ panel, cell }) => send(panel, cell)
    },
    [Commands.compare]: {
      label: 'Compare Models…',
      caption: 'Ask several models side by side',
      applies: target => isPrompt(target) || isAnswer(target),
      run: async target => {
        const models = (target.args.models as string[] | undefined) ?? (await askForModels(target.panel.chat));
        return models && ask({ ...target, index: target.panel.chat.indexOf(target.cell.id) }, models);
      }
    },
    [Commands.keep]: { label: 'Keep This Compared Reply', applies: isCompared, run: keep },
    [Commands.dropOthers]: {
      label: 'Drop the Other Compared Replies',
      caption: 'Leave only the kept reply in the file',
      applies: isCompared,
      run: dropOthers
    },
    [Commands.compact]: {
      label: 'Compact the Chat',
      applies: ({ panel: { chat } }) => !chat.compacting && unsummarised(chat.model.all).length > 0,
      run: ({ panel }) => compact(panel)
    },
    [Commands.showRequest]: {
      label: 'Show Request',
      caption: 'See what this prompt sends, without sending it',
      applies: isPrompt,
      run: ({ panel, index }) => showRequest(panel.chat, index)
    },
    [Commands.branch]: {
      label: 'Branch from Here',
      caption: 'Copy the conversation up to this cell into a new file',
      applies: target => !isEmpty(target.cell) && roleOf(target.cell) !== 'preamble',
      run: async ({ panel: { chat }, index }) => {
        const path = await saveBeside(chat, 'branch', branchText(chat, index));
        await app.commands.execute('docmanager:open', { path, factory: FACTORY });
      }
    },
    [Commands.hide]: {
      label: 'Hide from the Model',
      caption: 'A hidden cell stays in the file, and is not sent',
      applies: ({ cell }) => !isEmpty(cell) && !['note', 'preamble', 'settings'].includes(roleOf(cell)!),
      run: ({ cell }) => changeState(cell, { hidden: !stateOf(cell).hidden || undefined })
    },
    [Commands.explain]: {
      label: 'Explain and Fix the Error',
      applies: ({ cell }) =>
        cell.cell_type === 'code' && (cell as ISharedCodeCell).outputs.some(one => one.output_type === 'error'),
      run: ({ panel, index }) => askBelow(panel, index, EXPLAIN)
    },
    [Commands.runAll]: {
      label: 'Run All Cells',
      caption: 'Run the Python, and ask the prompts that need it',
      run: runAll
    },
    [Commands.restartRunAll]: {
      label: args => (args.toolbar ? '' : 'Restart Kernel and Run All Cells…'),
      caption: 'Restart the kernel, run the Python, and ask the prompts that need it',
      icon: args => (args.toolbar ? fastForwardIcon : undefined),
      run: async target =>
        (await target.panel.chat.services.dialogs.restart(target.panel.sessionContext)) && runAll(target)
    },
    [Commands.setRole]: {
      label: args => `Change Role to ${ROLE_NAMES[args.role as CellRole]}`,
      applies: target => !isStreaming(target) && (CHOOSABLE_ROLES as readonly unknown[]).includes(target.args.role),
      run: setRole
    },
    [Commands.pickModel]: {
      label: 'Choose the Model…',
      run: async ({ panel: { chat }, args }) => {
        const name = (args.model as string | undefined) ?? (await askForModel(chat));
        return name !== null && chooseModel(chat, name);
      }
    },
    [Commands.addModel]: {
      label: 'Add a Model…',
      run: async ({ panel: { chat } }) => {
        const name = await addModel(chat);
        return name && chooseModel(chat, name === chat.kernel.choices.default ? '' : name);
      }
    }
  };
}

export function addCommands(app: JupyterFrontEnd, tracker: WidgetTracker<ChatPanel>): void {
  const targetOf = (args: ReadonlyPartialJSONObject): Target | null => {
    // In Notebook 7 a chat beside a notebook is in the sidebar, and so never the shell's current widget.
    const current = () => tracker.find(one => one.node.contains(document.activeElement)) ?? app.shell.currentWidget;
    const panel = args.panel ? tracker.find(one => one.id === args.panel) : (clickedPanel() ?? current());
    if (!(panel instanceof ChatPanel) || panel.isDisposed) {
      return null;
    }
    const index = panel.chat.indexOf((args.cell as string | undefined) ?? currentCell(panel)?.model?.id ?? '');
    const cell = panel.chat.model.all[index];
    return cell ? { panel, cell, index, args } : null;
  };
  for (const [command, { applies = () => true, run, ...looks }] of Object.entries(definitions(app))) {
    app.commands.addCommand(command, {
      ...looks,
      describedBy: { args: { type: 'object' } },
      isEnabled: args => {
        const target = targetOf(args);
        return !!args.toolbar || (!!target && applies(target));
      },
      isVisible: args => !!args.toolbar || !!targetOf(args),
      execute: async args => {
        const target = targetOf(args);
        try {
          await (target && applies(target) && run(target));
        } catch (error) {
          void showErrorMessage(
            app.commands.label(command, { ...args, toolbar: false }).replace('…', ''),
            messageOf(error)
          );
        }
      }
    });
  }
}
