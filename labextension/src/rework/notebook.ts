/** What the commands here need from the notebook in front. */
import type { Cell } from '@jupyterlab/cells';

export function roleOf(cell: Cell): string | undefined {
  return (cell.model.getMetadata('chatmd') as { role?: string } | undefined)?.role;
}
