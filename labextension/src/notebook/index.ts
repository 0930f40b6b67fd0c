/** Opens a .chat.md file as a notebook. */
import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import {
  ICommandPalette,
  ISessionContextDialogs,
  IToolbarWidgetRegistry,
  SessionContextDialogs,
  WidgetTracker
} from '@jupyterlab/apputils';
import { IEditorServices } from '@jupyterlab/codeeditor';
import { IDocumentManager } from '@jupyterlab/docmanager';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { IMainMenu } from '@jupyterlab/mainmenu';
import {
  INotebookTracker,
  INotebookWidgetFactory,
  type NotebookTracker,
  type NotebookWidgetFactory
} from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStateDB } from '@jupyterlab/statedb';
import { LabIcon } from '@jupyterlab/ui-components';
import { DisposableSet } from '@lumino/disposable';

import { saveBeside } from './file/branch';
import { Chat } from './chat';
import { addCommands } from './commands';
import { restoreDraft } from './file/unsaved';
import { CHOOSABLE_ROLES, Commands, FACTORY, FILE_TYPE } from './ids';
import type { ChatModel } from './file/model';
import { ChatContentFactory, ChatModelFactory, type ChatPanel, ChatWidgetFactory, MODEL_NAME } from './panel';
import { route } from './route';
import { followStockCommands } from './stock';
import { toolbarOf } from './toolbar';

const PLUGIN = 'chatmd-jupyter:notebook';
const CATEGORY = 'Chat';
const DEFAULT_MEGABYTES = 50;
const NOT_IN_PALETTE: string[] = [Commands.create, Commands.keep, Commands.hide, Commands.setRole, Commands.send];

const icon = new LabIcon({
  name: 'chatmd:chat',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon-brand1 jp-icon-selectable" fill="#2196f3" fill-rule="evenodd"
      d="M5 3h14a3 3 0 013 3v9a3 3 0 01-3 3h-8l-5 4v-4H5a3 3 0 01-3-3V6a3 3 0 013-3zm1 4.5v2h12v-2zm0 4v2h8v-2z"/>
  </svg>`
});

const documents: JupyterFrontEndPlugin<void> = {
  id: PLUGIN,
  description: 'Opens .chat.md files as notebooks.',
  autoStart: true,
  requires: [
    INotebookTracker,
    INotebookWidgetFactory,
    IRenderMimeRegistry,
    IEditorServices,
    IToolbarWidgetRegistry,
    IDocumentManager
  ],
  optional: [ISessionContextDialogs, ISettingRegistry, ILayoutRestorer, IStateDB, IMainMenu],
  activate: (
    app: JupyterFrontEnd,
    notebooks: NotebookTracker,
    stock: NotebookWidgetFactory.IFactory,
    rendermime: IRenderMimeRegistry,
    editors: IEditorServices,
    toolbars: IToolbarWidgetRegistry,
    manager: IDocumentManager,
    dialogs: ISessionContextDialogs | null,
    settings: ISettingRegistry | null,
    restorer: ILayoutRestorer | null,
    state: IStateDB | null,
    menu: IMainMenu | null
  ) => {
    const { commands, docRegistry, serviceManager } = app;
    const tracker = new WidgetTracker<ChatPanel>({ namespace: 'chatmd' });
    const services = {
      contents: serviceManager.contents,
      dialogs: dialogs ?? new SessionContextDialogs(),
      autosaves: () => manager.autosave
    };
    const chats = new WeakMap<object, Chat>();
    const chatOf = (context: DocumentRegistry.IContext<ChatModel>) => {
      if (!chats.has(context)) {
        const chat = new Chat(context, services);
        const open = (path: string) => void manager.openOrReveal(path, FACTORY);
        chats.set(context, chat);
        void context.ready.then(
          () => context.isDisposed || restoreDraft(chat, text => saveBeside(chat, 'unsaved', text).then(open))
        );
      }
      return chats.get(context)!;
    };
    let loaded: ISettingRegistry.ISettings | undefined;
    const settingsLoaded = settings?.load(PLUGIN).then(found => (loaded = found));

    docRegistry.addFileType({
      name: FILE_TYPE,
      displayName: 'Chat',
      extensions: ['.chat.md'],
      mimeTypes: ['text/markdown'],
      icon
    });
    docRegistry.addModelFactory(
      new ChatModelFactory({
        kernelName: () => pythonKernel(app),
        maxMegabytes: () => (loaded?.composite.maxFileMegabytes as number | undefined) ?? DEFAULT_MEGABYTES
      })
    );
    const factory = new ChatWidgetFactory(
      {
        name: FACTORY,
        modelName: MODEL_NAME,
        fileTypes: [FILE_TYPE],
        defaultFor: [FILE_TYPE],
        defaultRendered: [FILE_TYPE],
        preferKernel: true,
        canStartKernel: true,
        rendermime,
        contentFactory: new ChatContentFactory({ editorFactory: editors.factoryService.newInlineEditor }),
        mimeTypeService: editors.mimeTypeService,
        toolbarFactory: panel => toolbarOf(panel as ChatPanel, toolbars, commands)
      },
      stock,
      chatOf,
      commands
    );
    factory.widgetCreated.connect((_, created) => {
      const panel = created as ChatPanel;
      panel.title.icon = icon;
      panel.context.pathChanged.connect(() => void tracker.save(panel), panel);
      // Being a notebook brings the cell commands, completion and widgets. But that tracker would restore it as JSON.
      const { path } = panel.context;
      void notebooks.add(panel).then(() => state?.remove(`${notebooks.namespace}:${path}`));
      // A widget has one name among all trackers, the last one given, and closing it removes only that from the workspace.
      void tracker.add(panel);
    });
    docRegistry.addWidgetFactory(factory);
    docRegistry.addWidgetExtension(FACTORY, {
      createNew: (panel, context) =>
        DisposableSet.from(
          [...docRegistry.widgetExtensions('Notebook')].flatMap(one => one.createNew(panel, context) ?? [])
        )
    });
    void restorer?.restore(tracker, {
      command: 'docmanager:open',
      args: panel => ({ path: panel.context.path, factory: FACTORY }),
      name: panel => panel.context.path,
      when: [serviceManager.ready, Promise.allSettled([settingsLoaded])]
    });
    // A workspace may name chats that its layout does not show.
    void app.restored.then(() => tracker.filter(one => !one.parent && !one.model?.dirty).forEach(one => one.dispose()));
    addCommands(app, tracker);
    followStockCommands(app, menu);
  }
};

/** The server's default kernel if that is Python, so that opening a chat never asks for one. */
function pythonKernel({ serviceManager }: JupyterFrontEnd): string {
  const { default: usual = '', kernelspecs = {} } = serviceManager.kernelspecs.specs ?? {};
  return [usual, 'python3', ...Object.keys(kernelspecs)].find(name => kernelspecs[name]?.language === 'python') ?? '';
}

const entrances: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:new-chat',
  description: 'Makes a new chat from the launcher, and lists the commands of the chat notebook in the palette.',
  autoStart: true,
  optional: [IDefaultFileBrowser, ILauncher, ICommandPalette],
  activate: (
    app: JupyterFrontEnd,
    browser: IDefaultFileBrowser | null,
    launcher: ILauncher | null,
    palette: ICommandPalette | null
  ) => {
    app.commands.addCommand(Commands.create, {
      label: args => (args.isPalette || args.isContextMenu ? 'New Chat' : 'Chat'),
      caption: 'Start a conversation in a new .chat.md file',
      icon: args => (args.isPalette ? undefined : icon),
      describedBy: { args: { type: 'object', properties: { cwd: { type: 'string' } } } },
      execute: async args => {
        const folder = (args.cwd as string | undefined) ?? browser?.model.path ?? '';
        const { path } = await app.serviceManager.contents.newUntitled({ path: folder, type: 'file', ext: '.chat.md' });
        return app.commands.execute('docmanager:open', { path, factory: FACTORY });
      }
    });
    // This section draws a card from a kernel's picture, and its heading from the icon of its first card.
    const kernelIconUrl = `data:image/svg+xml,${encodeURIComponent(icon.svgstr)}`;
    launcher?.add({ command: Commands.create, category: 'Notebook', rank: 1, kernelIconUrl });
    palette?.addItem({ command: Commands.create, category: CATEGORY, args: { isPalette: true } });
    for (const command of Object.values(Commands).filter(one => !NOT_IN_PALETTE.includes(one))) {
      palette?.addItem({ command, category: CATEGORY });
    }
    CHOOSABLE_ROLES.forEach(role =>
      palette?.addItem({ command: Commands.setRole, category: CATEGORY, args: { role } })
    );
  }
};

export const plugins: JupyterFrontEndPlugin<unknown>[] = [route, documents, entrances];
