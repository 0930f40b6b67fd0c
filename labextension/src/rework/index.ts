import type { JupyterFrontEndPlugin } from '@jupyterlab/application';

import { revisePlugin } from './revise';

export const plugins: JupyterFrontEndPlugin<unknown>[] = [revisePlugin];
