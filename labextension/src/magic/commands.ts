/** Commands for a notebook's cells, and one for each button of a reply. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { type ICommandPalette, Notification } from '@jupyterlab/apputils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { callKernel, pythonKernel } from '../channel';
import { currentCell, currentPanel } from '../target';
import { explain, hasFailed, setHidden } from './marks';
import { isChatNotebook, isHidden } from './outputs';

/** Command, the button's action, label. */
const BUTTONS = [
  ['copy-block', 'copy', 'Copy the Code Block'],
  ['insert-block', 'insert', 'Insert the Code Block as a Cell'],
  ['run-block', 'run', 'Insert and Run the Code Block'],
  ['replace-cell', 'replace', 'Replace a Cell with the Code Block'],
  ['diff-block', 'diff', 'Compare the Code Block with Its File'],
  ['apply-block', 'apply', 'Apply the Code Block to Its File'],
  ['apply-all', 'diff-all', 'Apply All Edits of the Reply…'],
  ['send-back', 'send-back', 'Send the Refused Edit Back to the Model'],
  ['undo-block', 'undo', 'Undo the Applied Code Block'],
  ['keep-reply', 'keep', 'Keep the Next Compared Reply'],
  ['stop-reply', 'stop', 'Stop the Reply'],
  ['approve', 'answer-y', 'Approve the Tool Call'],
  ['approve-always', 'answer-a', 'Always Approve This Tool'],
  ['deny', 'answer-n', 'Deny the Tool Call']
];

/** In the card with the focus; otherwise the last one at or above the active cell. A running turn may be anywhere. */
function findButton({ content }: NotebookPanel, action: string): HTMLElement | undefined {
  const anywhere = action === 'stop' || action.startsWith('answer');
  const cells = content.widgets.slice(0, anywhere ? undefined : content.activeCellIndex + 1);
  const selector = `.chatmd-button[data-action="${action}"]`;
  if (action === 'keep') {
    const node = cells.findLast(cell => cell.node.querySelector(selector))?.node;
    return (
      node?.querySelector<HTMLElement>(`[data-kept] + * ${selector}`) ?? node?.querySelector(selector) ?? undefined
    );
  }
  const scopes = [...cells.map(cell => cell.node), content.node.querySelector('.chatmd-card:focus-within')];
  const scope = scopes.findLast(node => node?.querySelector(selector));
  return Array.from(scope?.querySelectorAll<HTMLElement>(selector) ?? []).pop();
}

export function addCommands(app: JupyterFrontEnd, palette: ICommandPalette | null): void {
  const { commands } = app;
  const current = () => currentPanel(app);
  const active = () => currentCell(current());
  const add: typeof commands.addCommand = (command, options) => {
    const added = commands.addCommand(command, { describedBy: { args: { type: 'object' } }, ...options });
    palette?.addItem({ command, category: 'Chat' });
    return added;
  };
  add('chatmd:toggle-hidden', {
    label: 'Hide Cell from the Model',
    isEnabled: () => !!active(),
    isToggled: () => !!active() && isHidden(active()!.model),
    execute: () => {
      const hidden = !!active() && isHidden(active()!.model);
      current()?.content.selectedCells.forEach(cell => setHidden(cell, !hidden));
    }
  });
  add('chatmd:explain-cell', {
    label: 'Explain and Fix the Error with %%chat',
    isVisible: () => !current() || !isChatNotebook(current()!),
    isEnabled: () => !!active() && hasFailed(active()!),
    execute: () => active() && explain(current()!, active()!)
  });
  add('chatmd:forget-approvals', {
    label: 'Take Back Every “Always” for Tools',
    isVisible: () => !!current(),
    isEnabled: () => !!current()?.sessionContext.session?.kernel,
    execute: async () => {
      await callKernel(await pythonKernel(current()!.sessionContext), 'chat.forget_approvals', {});
      Notification.info('Tools will ask again before they run.', { autoClose: 3000 });
    }
  });
  for (const [name, action, label] of BUTTONS) {
    const target = () => current() && findButton(current()!, action);
    add(`chatmd:${name}`, { label, isEnabled: () => !!target(), execute: () => target()?.click() });
  }
}
