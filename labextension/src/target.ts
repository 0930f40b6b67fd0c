/**
 * The notebook and the cell that a command is meant for.
 *
 * JupyterLab leaves the selection and the focus where they were after a right click inside a cell's editor.
 */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import type { Cell } from '@jupyterlab/cells';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';

/** Set for as long as the context menu is open. The cell may be one of several selected, and not the active one. */
let clicked: { panel: NotebookPanel; cell: Cell } | null = null;

export function clickedPanel(): NotebookPanel | undefined {
  return clicked?.panel;
}

export function currentPanel({ shell }: JupyterFrontEnd): NotebookPanel | undefined {
  return clickedPanel() ?? (shell.currentWidget instanceof NotebookPanel ? shell.currentWidget : undefined);
}

export function currentCell(panel: NotebookPanel | undefined): Cell | undefined {
  return (clicked && clicked.panel === panel ? clicked.cell : panel?.content.activeCell) ?? undefined;
}

function select({ content }: NotebookPanel, cell: Cell): void {
  if (!content.isSelectedOrActive(cell)) {
    content.deselectAll();
    content.activeCellIndex = content.widgets.indexOf(cell);
  }
  if (!content.activeCell?.node.contains(document.activeElement)) {
    content.activeCell?.node.focus({ preventScroll: true });
  }
}

export const targetPlugin: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:target',
  description: 'Makes a context menu act on the cell that was clicked.',
  autoStart: true,
  requires: [INotebookTracker],
  activate({ contextMenu: { menu } }, notebooks: INotebookTracker) {
    // A menu closes just before it runs its command.
    const forget = () => setTimeout(() => menu.isAttached || (clicked = null));
    const notice = ({ target, shiftKey }: MouseEvent) => {
      const holds = ({ node }: { node: Node }) => !shiftKey && target instanceof Node && node.contains(target);
      const panel = notebooks.find(holds);
      const cell = panel?.content.widgets.find(holds);
      clicked = panel && cell ? { panel, cell } : null;
      if (clicked) {
        select(clicked.panel, clicked.cell);
        forget();
      }
    };
    menu.aboutToClose.connect(forget);
    window.addEventListener('contextmenu', notice, true);
  }
};
