import type { JupyterFrontEndPlugin } from '@jupyterlab/application';

import { exportPlugin } from './export';
import { revisePlugin } from './revise';

export const plugins: JupyterFrontEndPlugin<unknown>[] = [revisePlugin, exportPlugin];
