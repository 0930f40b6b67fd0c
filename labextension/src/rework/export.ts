/** The Export command: the chat in front, unsaved edits included, is downloaded as one HTML page. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IMainMenu } from '@jupyterlab/mainmenu';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { callKernel, pythonKernel } from '../channel';
import { ChatModel } from '../notebook/file/model';
import { currentPanel } from '../target';

const COMMAND = 'chatmd:export';

async function download(app: JupyterFrontEnd, panel: NotebookPanel, model: ChatModel): Promise<string> {
  const path = panel.context.path;
  const { text } = model.version();
  // The kernel reads plots from disk, where those made since the last save are not yet.
  await model.assets.write(app.serviceManager.contents, path, text);
  const page = await callKernel<string>(await pythonKernel(panel.sessionContext), 'export.html', { path, text });
  const link = document.createElement('a');
  link.download = `${PathExt.basename(path).replace(/(\.chat)?\.md$/i, '')}.html`;
  link.href = URL.createObjectURL(new Blob([page], { type: 'text/html' }));
  link.click();
  // The browser may first ask where to save it.
  setTimeout(() => URL.revokeObjectURL(link.href), 600_000);
  return link.download;
}

/** The server's exporters read a notebook's JSON, and so can only fail on a chat. No signal comes before a command. */
function takeOverStockExport(app: JupyterFrontEnd): void {
  const execute = app.commands.execute.bind(app.commands);
  app.commands.execute = (id, args) => {
    if (id !== 'notebook:export-to-format' || !(currentPanel(app)?.model instanceof ChatModel)) {
      return execute(id, args);
    }
    if (args?.format === 'html') {
      return execute(COMMAND);
    }
    const advice = 'A chat exports as HTML, which prints to PDF. For other formats, chatmd convert makes a notebook.';
    return Promise.resolve(Notification.info(advice, { autoClose: 10_000 }));
  };
}

function activate(app: JupyterFrontEnd, palette: ICommandPalette | null, menu: IMainMenu | null): void {
  app.commands.addCommand(COMMAND, {
    label: 'Export Chat as HTML',
    caption: 'Download this chat as one self-contained page, to print or hand out',
    describedBy: { args: { type: 'object', properties: {} } },
    isVisible: () => currentPanel(app)?.model instanceof ChatModel,
    isEnabled: () => currentPanel(app)?.model instanceof ChatModel,
    execute: () => {
      const panel = currentPanel(app);
      if (panel?.model instanceof ChatModel) {
        const busy = panel.sessionContext.kernelDisplayStatus === 'busy';
        Notification.promise(download(app, panel, panel.model), {
          pending: { message: busy ? 'The export waits for the kernel…' : 'Exporting…', options: { autoClose: false } },
          success: { message: name => `Exported ${name as string}.`, options: { autoClose: 3000 } },
          error: { message: error => `Export failed: ${(error as Error).message}` }
        });
      }
    }
  });
  takeOverStockExport(app);
  palette?.addItem({ command: COMMAND, category: 'Chat' });
  menu?.fileMenu.addGroup([{ command: COMMAND }], 10);
}

export const exportPlugin: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:export',
  description: 'Exports a chat as an HTML page.',
  autoStart: true,
  optional: [ICommandPalette, IMainMenu],
  activate
};
