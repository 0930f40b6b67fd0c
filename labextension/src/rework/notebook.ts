/** What the commands here need from the notebook in front. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { Cell } from '@jupyterlab/cells';
import { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';

export function currentPanel(app: JupyterFrontEnd): NotebookPanel | undefined {
  const widget = app.shell.currentWidget;
  return widget instanceof NotebookPanel ? widget : undefined;
}

export function roleOf(cell: Cell): string | undefined {
  return (cell.model.getMetadata('chatmd') as { role?: string } | undefined)?.role;
}

export async function kernelOf({ sessionContext }: NotebookPanel): Promise<Kernel.IKernelConnection> {
  if (sessionContext.hasNoKernel) {
    await sessionContext.startKernel();
  } else {
    await sessionContext.ready;
  }
  const kernel = sessionContext.session?.kernel;
  if (!kernel || (await kernel.info).language_info.name !== 'python') {
    throw new Error('This needs a Python kernel. Choose one with Kernel > Change Kernel.');
  }
  return kernel;
}
