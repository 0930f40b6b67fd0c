/** Files that are dragged from the file browser onto a prompt become links to them. */
import { PathExt } from '@jupyterlab/coreutils';
import type { Contents } from '@jupyterlab/services';
import type { MimeData } from '@lumino/coreutils';

import { dropPosition, insertLinks, linkTarget, type PromptAt } from './prompt';

const PATHS = 'application/x-jupyter-icontents';
const LAST_ITEM = 'application/x-jupyter-icontentsrich';

interface LuminoDrag extends MouseEvent {
  mimeData: MimeData;
  proposedAction: string;
  dropAction: string;
}

export function takeDrops(node: HTMLElement, promptAt: PromptAt): void {
  function onDrag(plain: Event): void {
    const event = plain as LuminoDrag;
    const paths = event.mimeData.getData(PATHS) as string[] | undefined;
    const item = event.mimeData.getData(LAST_ITEM) as { model: Contents.IModel } | undefined;
    const prompt = paths && item?.model.type !== 'directory' ? promptAt(event.target) : null;
    if (!paths || !prompt) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    event.dropAction = event.proposedAction;
    if (event.type === 'lm-drop') {
      const links = paths.map(path => `[#file](${linkTarget(PathExt.relative(prompt.folder, path))})`);
      insertLinks(prompt, links, dropPosition(prompt, event));
    }
  }

  for (const type of ['lm-dragenter', 'lm-dragover', 'lm-drop']) {
    node.addEventListener(type, onDrag, true);
  }
}
