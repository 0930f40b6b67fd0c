/** Editing a code cell in place, in any notebook. */
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { LabIcon } from '@jupyterlab/ui-components';

import { currentCell, currentPanel } from '../target';
import { editCell } from './edit';
import { errorOf } from './request';

const icon = new LabIcon({
  name: 'chatmd:edit',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" width="16">' +
    '<path class="jp-icon3" fill="#616161" d="M8 1l1.8 5.2L15 8l-5.2 1.8L8 15l-1.8-5.2L1 8l5.2-1.8z"/></svg>'
});

export const editPlugin: JupyterFrontEndPlugin<void> = {
  id: 'chatmd-jupyter:edit',
  description: 'Changes or fixes a code cell with a model, and shows the change first.',
  autoStart: true,
  optional: [ICommandPalette],
  activate(app, palette: ICommandPalette | null) {
    const { commands } = app;
    const panel = () => currentPanel(app);
    const cell = () => (currentCell(panel())?.model?.type === 'code' ? currentCell(panel()) : null);
    const isEnabled = () => !!cell() && !cell()!.readOnly;
    const describedBy = { args: { type: 'object' } };
    commands.addCommand('chatmd:edit-cell', {
      label: 'Edit Cell with the Model…',
      caption: 'Edit this cell with the model',
      icon,
      describedBy,
      isEnabled,
      execute: () => isEnabled() && editCell(panel()!, cell()!)
    });
    commands.addCommand('chatmd:fix-cell', {
      label: 'Fix the Error in Place',
      describedBy,
      isEnabled: () => isEnabled() && !!errorOf(cell()!),
      execute: () => isEnabled() && void editCell(panel()!, cell()!, true)
    });
    ['chatmd:edit-cell', 'chatmd:fix-cell'].forEach(command => palette?.addItem({ command, category: 'Chat' }));
  }
};
