/** The Proofread and Rewrite commands, for a Markdown cell of any notebook and the prose cells of a chat. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, InputDialog } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';

import { pythonKernel } from '../channel';
import { currentCell, currentPanel } from '../target';
import { roleOf } from './notebook';
import { Review } from './review';

function activate(app: JupyterFrontEnd, palette: ICommandPalette | null): void {
  const activeCell = () => currentCell(currentPanel(app));
  const review = () => Review.of(activeCell());
  const isProse = (cell?: Cell | null) => cell?.model.type === 'markdown' && roleOf(cell) !== 'preamble';
  const isEnabled = () => {
    const cell = activeCell();
    return !!cell && isProse(cell) && !cell.readOnly && !!cell.model.sharedModel.getSource().trim() && !review()?.busy;
  };
  let lastInstruction = '';

  async function start(instruction: () => Promise<string | null | undefined>): Promise<void> {
    const panel = currentPanel(app);
    const cell = activeCell();
    const chosen = isEnabled() ? await instruction() : undefined;
    if (!panel || !cell || cell.isDisposed || chosen === undefined) {
      return;
    }
    const preamble = panel.content.widgets.find(other => roleOf(other) === 'preamble');
    panel.content.mode = 'command';
    cell.node.focus({ preventScroll: true }); // A menu leaves the focus nowhere, and the panel takes it from its cell.
    void new Review(cell, chosen).run(pythonKernel(panel.sessionContext), preamble?.model.sharedModel.getSource() ?? '');
  }

  async function askInstruction(): Promise<string | undefined> {
    const { value } = await InputDialog.getText({
      title: 'Rewrite Cell',
      label: 'How? Code, maths and links stay as they are.',
      text: lastInstruction,
      placeholder: 'Shorten, simplify, translate…',
      okLabel: 'Rewrite'
    });
    lastInstruction = value?.trim() || lastInstruction;
    return value?.trim() || undefined;
  }

  const commands = {
    'chatmd:proofread': {
      label: 'Proofread Cell',
      caption: 'Correct spelling and grammar, without touching code',
      isEnabled,
      execute: () => start(async () => null)
    },
    'chatmd:rewrite': {
      label: 'Rewrite Cell…',
      caption: 'Rewrite the prose by an instruction, without touching code',
      isEnabled,
      execute: () => start(askInstruction)
    },
    'chatmd:accept-revision': {
      label: 'Accept Proofreading or Rewrite',
      isEnabled: () => review()?.state === 'proposed',
      execute: () => review()?.accept()
    },
    'chatmd:reject-revision': {
      label: 'Reject or Stop Proofreading or Rewrite',
      isEnabled: () => !!review(),
      execute: () => review()?.reject()
    },
    'chatmd:undo-revision': {
      label: 'Undo Proofreading or Rewrite',
      isEnabled: () => review()?.state === 'accepted',
      execute: () => review()?.undo()
    }
  };
  for (const [command, options] of Object.entries(commands)) {
    app.commands.addCommand(command, { ...options, describedBy: { args: { type: 'object', properties: {} } } });
    palette?.addItem({ command, category: 'Chat' });
  }
  const selector = '.jp-Notebook .jp-MarkdownCell';
  app.contextMenu.addItem({ type: 'separator', selector, rank: 0.1 });
  app.contextMenu.addItem({ command: 'chatmd:proofread', selector, rank: 0.2 });
  app.contextMenu.addItem({ command: 'chatmd:rewrite', selector, rank: 0.3 });
  app.contextMenu.addItem({ type: 'separator', selector, rank: 0.4 });
}

export const revisePlugin: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:revise',
  description: 'Proofreads and rewrites Markdown cells.',
  autoStart: true,
  optional: [ICommandPalette],
  activate
};
