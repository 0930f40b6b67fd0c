/** What a chat notebook can do for a reply in one of its cells. */
import type { Cell } from '@jupyterlab/cells';
import type { CommandRegistry } from '@lumino/commands';

import { replaceIn } from '../../edit/replace';
import { notebookHost } from '../../magic/host';
import type { ViewHost } from '../../view';
import { Commands } from '../ids';
import type { ChatPanel } from '../panel';
import { replyAt } from '../turn/placing';
import { askBelow } from '../turn/sending';

/** The cell is looked up at each use: moving it makes a new one, and a waiting turn has none yet. */
export function hostFor(panel: ChatPanel, commands: CommandRegistry, find: () => Cell | undefined): ViewHost {
  const cell = () => find() ?? panel.content.activeCell!;
  const execute = (command: string, args = {}) =>
    commands.execute(command, { ...args, panel: panel.id, cell: cell().model.id });
  // Code goes below the whole reply, never between a call and its result.
  const last = () => {
    const index = panel.content.widgets.indexOf(cell());
    return panel.content.widgets[index + Math.max(0, replyAt(panel.chat.model, index).length - 1)];
  };
  const beside = () => (panel.chat.beside?.isLinked ? panel.chat.beside : undefined);
  return {
    ...notebookHost(panel, cell()),
    async insert(...args) {
      const notebook = beside() && (await beside()!.reveal());
      const host = notebook ? notebookHost(notebook, notebook.content.activeCell!) : notebookHost(panel, last());
      return host.insert(...args);
    },
    replace: async code =>
      beside() ? replaceIn(await beside()!.reveal(), code) : notebookHost(panel, cell()).replace(code),
    keep: lane => execute(Commands.keep, { lane }),
    continue: () => execute(Commands.continue),
    followUp: prompt => askBelow(panel, panel.content.widgets.indexOf(last()), prompt)
  };
}
