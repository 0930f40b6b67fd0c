/** A chat beside a notebook: it shares the kernel, sees the cells, and has tools to work on them. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { LabIcon } from '@jupyterlab/ui-components';
import { UUID } from '@lumino/coreutils';

import { pythonKernel } from '../channel';
import { marker, split } from '../format';
import { notebookOf, withNotebook } from '../format/preamble';
import { FACTORY } from '../notebook/ids';
import { ChatPanel } from '../notebook/panel';
import { messageOf } from '../view/dom';
import { followFiles, links, saveLink } from './links';
import { listenAhead } from './listening';
import { isOneDocumentAPage, SideChat } from './side-chat';

const [OPEN, UNDO] = ['chatmd:open-beside', 'chatmd:undo-turn'];

/** The notebook's chat: the one it last had, else `NAME.chat.md` if that names it, else a new one. */
async function chatFor(contents: Contents.IManager, notebook: string): Promise<string> {
  const names = async (path: string, written: string) => {
    const file = await contents.get(path, { type: 'file', format: 'text', content: true }).catch(() => null);
    const found = file && notebookOf(split(file.content as string).preamble);
    return !!found && (found === written || PathExt.join(PathExt.dirname(path), found) === notebook);
  };
  for (const link of links().toReversed()) {
    if (link.notebook === notebook && (await names(link.chat, link.written))) {
      return link.chat;
    }
  }
  const [folder, written] = [PathExt.dirname(notebook), PathExt.basename(notebook)];
  const listing = (await contents.get(folder, { content: true })).content as Contents.IModel[];
  for (let count = 1; ; count++) {
    const name = `${PathExt.basename(notebook, PathExt.extname(notebook))}${count > 1 ? `-${count}` : ''}.chat.md`;
    const chat = PathExt.join(folder, name);
    const isTaken = listing.some(one => one.name.toLowerCase() === name.toLowerCase());
    if (!isTaken) {
      const content = `${withNotebook('', written)}\n\n${marker('user')}\n`;
      await contents.save(chat, { type: 'file', format: 'text', content });
    }
    if (!isTaken || (await names(chat, written))) {
      saveLink({ chat, notebook, written, id: UUID.uuid4() });
      return chat;
    }
  }
}

async function openBeside(app: JupyterFrontEnd, manager: IDocumentManager, panel: NotebookPanel): Promise<void> {
  await panel.context.ready;
  await pythonKernel(panel.sessionContext);
  const path = await chatFor(app.serviceManager.contents, panel.context.localPath);
  if (!isOneDocumentAPage(app)) {
    const place = { mode: 'split-right', ref: panel.id } as const;
    const opened = manager.openOrReveal(path, FACTORY, undefined, place);
    if (opened && panel.isHidden) {
      // It was open already, in the notebook's own group of tabs.
      app.shell.activateById(panel.id);
      app.shell.add(opened, 'main', place);
    }
    return;
  }
  // With this `ref`, Notebook 7 opens no new tab. Its main area is taken, so the chat stays unplaced.
  const chat = manager.findWidget(path, FACTORY) ?? manager.open(path, FACTORY, undefined, { ref: '_noref' });
  if (chat && !chat.parent) {
    chat.addClass('chatmd-in-sidebar');
    app.shell.add(chat, 'right');
  }
  (app.shell as unknown as { expandRight(id?: string): void }).expandRight(chat?.id);
}

const side: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:side',
  description: 'Opens a chat beside a notebook.',
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager],
  optional: [ICommandPalette],
  activate(app, notebooks: INotebookTracker, manager: IDocumentManager, palette: ICommandPalette | null) {
    listenAhead();
    app.docRegistry.addWidgetExtension(FACTORY, {
      createNew: panel => {
        const { chat } = panel as ChatPanel;
        chat.beside ??= new SideChat(chat, app, notebooks);
      }
    });
    const notebook = () => {
      const shown = notebooks.find(one => one === app.shell.currentWidget);
      return shown instanceof ChatPanel ? undefined : shown;
    };
    const sideChat = () => {
      const { currentWidget } = notebooks;
      return currentWidget instanceof ChatPanel ? (currentWidget.chat.beside as SideChat) : undefined;
    };
    let opening: Promise<unknown> = Promise.resolve();
    app.commands.addCommand(OPEN, {
      label: args => (args.toolbar ? 'Chat' : 'Open a Chat Beside This Notebook'),
      caption: 'Open a chat beside this notebook',
      icon: args => (args.toolbar ? LabIcon.resolve({ icon: 'chatmd:chat' }) : undefined),
      describedBy: { args: { type: 'object' } },
      isEnabled: args => !!args.toolbar || !!notebook(),
      execute: () => {
        const panel = notebook();
        // One at a time, so that a double click makes one file.
        opening = opening
          .then(() => panel && openBeside(app, manager, panel))
          .catch(error => void showErrorMessage('Chat beside this notebook', messageOf(error)));
        return opening;
      }
    });
    app.commands.addCommand(UNDO, {
      label: 'Undo This Turn in the Notebook',
      describedBy: { args: { type: 'object' } },
      isEnabled: () => !!sideChat()?.canUndo,
      execute: () => sideChat()?.undo()
    });
    [OPEN, UNDO].forEach(command => palette?.addItem({ command, category: 'Chat' }));
  }
};

/** Apart, since the page where Notebook 7 renames files has no notebooks. */
const renames: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:side-renames',
  description: 'Keeps a chat beside its notebook when either is renamed or moved.',
  autoStart: true,
  activate: ({ serviceManager }) => followFiles(serviceManager.contents)
};

export const plugins: JupyterFrontEndPlugin<unknown>[] = [side, renames];
